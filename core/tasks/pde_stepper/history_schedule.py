"""Decide when a stepper with history begins to read its older frames."""

from collections.abc import Callable
from typing import Any

from core.operators.history import HistoryNetwork

FADE_IN_FRACTION = 0.05  # Of the budget.
SUFFICIENT_FRAME_GROW = 0.7

# The errors are one-step validation errors, relative to the increment.
TRIAL_CHECK_STEP_COUNT = 25
MAX_SUFFICIENT_ERROR = 0.05
MAX_TRIAL_STEP_COUNT = 300
MAX_TRIAL_FRACTION = 0.25  # Of the budget.


class HistorySchedule:
    """Sets `history_weight`: 0 for the fraction `grow` of the budget, and then rising to 1.

    If `grow` is None, training begins with a trial on the newest frame alone. If the validation error falls below
    `MAX_SUFFICIENT_ERROR`, one frame suffices for this network, and `grow` becomes `SUFFICIENT_FRAME_GROW`. Otherwise
    it becomes 0, and the older frames are read at once.

    Args:
        network: The network, whose `history_weight` is set.
        grow: The fraction of the budget in which the network reads the newest frame only, or None.
        compute_error: Returns the one-step validation error, relative to the increment.
    """

    def __init__(self, network: HistoryNetwork, grow: float | None, compute_error: Callable[[], float]) -> None:
        self.network = network
        self.grow = grow
        self._compute_error = compute_error
        self._trial_step_count = 0
        network.history_weight = 1.0 if grow == 0 else 0.0

    def update_weight(self, progress: float) -> bool:
        """Set the weight for the step at `progress`. A further budget does not fade the older frames out again.

        Returns:
            Whether the fade-in begins, which may change the network's parameters.
        """
        if self.grow is None:
            self.grow = self._advance_trial(progress)

        if self.grow == 0:
            self.network.history_weight = 1.0
        if not self.grow or progress <= self.grow:
            return False

        is_first_step = self.network.history_weight == 0
        if is_first_step:
            self.network.prepare_fade_in()

        scheduled_weight = (progress - self.grow) / FADE_IN_FRACTION
        self.network.history_weight = min(max(scheduled_weight, self.network.history_weight), 1.0)
        return is_first_step

    def _advance_trial(self, progress: float) -> float | None:
        """Return `grow` if the trial ends before this step, and otherwise None."""
        step_count = self._trial_step_count
        self._trial_step_count += 1

        is_last_check = step_count >= MAX_TRIAL_STEP_COUNT or progress >= MAX_TRIAL_FRACTION
        is_regular_check = step_count > 0 and step_count % TRIAL_CHECK_STEP_COUNT == 0
        if not (is_last_check or is_regular_check):
            return None

        if self._compute_error() < MAX_SUFFICIENT_ERROR:
            return SUFFICIENT_FRAME_GROW
        return 0.0 if is_last_check else None

    def state_dict(self) -> dict[str, Any]:
        """Return the state that a resumed run needs, under its stored keys."""
        return {"grow": self.grow, "trial_steps": self._trial_step_count}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict`. A run of format 1 lacks its keys, and has `grow` in its settings."""
        self.grow = state.get("grow", self.grow)
        self._trial_step_count = state.get("trial_steps", 0)
