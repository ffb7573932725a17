"""The length of each window. A short one wastes a restart of CVODES, and a long one the steps after a change."""

import math

from core.solvers.cvodes import MAX_STEPS_BETWEEN_OUTPUTS, MIN_STEPS_PER_WINDOW

TARGET_STEPS = MIN_STEPS_PER_WINDOW * MAX_STEPS_BETWEEN_OUTPUTS / 4
MAX_GROWTH = 32

# With monitors, the target is half of the steps since the last change, but at least this many.
MIN_MONITORED_TARGET_STEPS = 400
MAX_MONITORED_GROWTH = 3


class WindowSizer:
    """Chooses the length of the next window from the step counts of the last ones.

    Args:
        start_time: The start of the integration.
        span: Its duration.
        is_monitored: Whether the system has state switches or state markers, whose changes end a window.

    Attributes:
        length: The length of the next window.
    """

    def __init__(self, start_time: float, span: float, *, is_monitored: bool) -> None:
        self._span = span
        self._is_monitored = is_monitored
        self._last_change_time = start_time
        self._steps_since_change = 0
        self.length = span / MIN_STEPS_PER_WINDOW if is_monitored else math.inf

    def record_success(self, duration: float, step_count: int) -> None:
        """Grow after a window of `duration` that reached its end without a change."""
        self._steps_since_change += step_count
        target_steps = TARGET_STEPS
        max_growth = MAX_GROWTH
        if self._is_monitored:
            target_steps = min(max(MIN_MONITORED_TARGET_STEPS, self._steps_since_change / 2), TARGET_STEPS)
            max_growth = MAX_MONITORED_GROWTH

        growth = min(target_steps / max(step_count, 1), max_growth)
        self.length = duration * max(growth, 1)

    def record_overshoot(self, step_count: int) -> None:
        """Shrink after a window in which a monitor changed, if its `step_count` exceeds the next window's target."""
        self.length *= MIN_MONITORED_TARGET_STEPS / max(step_count, MIN_MONITORED_TARGET_STEPS)

    def record_change(self, time: float) -> None:
        """Shrink after a change that was located at `time`, because the next one probably takes about as long."""
        interval = time - self._last_change_time
        self.length = min(self.length, max(2 * interval, min(self.length, self._span) / 4))
        self._last_change_time = time
        self._steps_since_change = 0
