"""Rate limiting for the work that is done between training steps."""

import math
import time
from collections.abc import Callable


class PeriodicCallback:
    """Call `callback` at most once per `min_interval_seconds`, and for at most `max_time_fraction` of wall time.

    Args:
        callback: The function to call.
        min_interval_seconds: The shortest time between the starts of two calls.
        max_time_fraction: The interval is lengthened to keep the callback's share of wall time below this.
        initial_delay_seconds: The time from now until the first call is due.
    """

    def __init__(
        self,
        callback: Callable[[], None],
        *,
        min_interval_seconds: float,
        max_time_fraction: float,
        initial_delay_seconds: float,
    ) -> None:
        self._callback = callback
        self._min_interval_seconds = min_interval_seconds
        self._max_time_fraction = max_time_fraction
        self._due_time = time.perf_counter() + initial_delay_seconds
        self._previous_duration = math.inf

    def call_if_due(self) -> None:
        """Call the callback if its interval has elapsed."""
        start_time = time.perf_counter()
        if start_time < self._due_time:
            return

        self._callback()
        duration = time.perf_counter() - start_time

        # The shorter of the last two durations is used, or one slow disk write would suspend the calls for minutes.
        typical_duration = min(duration, self._previous_duration)
        interval_seconds = max(self._min_interval_seconds, typical_duration / self._max_time_fraction)
        self._due_time = start_time + interval_seconds
        self._previous_duration = duration
