"""The interface through which a study trains its runs."""

from abc import ABC, abstractmethod

from core.tracking.run import Run


class Executor(ABC):
    """Trains runs in other processes. No method waits for a run to end.

    Attributes:
        on_gpu: Whether the runs are known to train on GPUs. A forecast then waits for measured step times.
    """

    on_gpu: bool = False

    @abstractmethod
    def get_slot_count(self) -> int:
        """Return how many runs can train at the same time."""

    @abstractmethod
    def submit_run(self, run: Run) -> None:
        """Start training a queued run whose lock is free."""

    @abstractmethod
    def poll_run(self, run: Run) -> bool:
        """Return whether `run` has ended, in which case its results are in its directory.

        `run` may also be one that another process is training. A `request_stop` takes effect while it is polled.
        """

    @abstractmethod
    def close(self) -> None:
        """Release the executor's processes and connections."""
