"""The request to stop a run, as the process that trains it sees it."""

import time
from contextlib import AbstractContextManager

from core.tracking.run import Run
from core.utils.progress import cancel_when

GRACE_SECONDS = 0.7  # For the current training step and a last evaluation, from when a request is first seen.


class StopRequest:
    """Watches the stop file of `run`."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._first_seen_time: float | None = None

    def is_pending(self) -> bool:
        """Return whether the run has been asked to stop."""
        if self._first_seen_time is None and self._run.stop_path.exists():
            self._first_seen_time = time.monotonic()
        return self._first_seen_time is not None

    def cancel_immediately(self) -> AbstractContextManager[None]:
        """Return a context in which a request raises `Cancelled` at the next check."""
        return cancel_when(self.is_pending)

    def cancel_after_grace(self) -> AbstractContextManager[None]:
        """Return a context in which a request raises `Cancelled` only after `GRACE_SECONDS`."""
        return cancel_when(self._is_grace_over)

    def _is_grace_over(self) -> bool:
        self.is_pending()
        return self._first_seen_time is not None and time.monotonic() > self._first_seen_time + GRACE_SECONDS
