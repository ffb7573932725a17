"""The remaining time of a study, from the measured speed of its own runs."""

from typing import NamedTuple

from core import registry
from core.studies.trials import Trial
from core.tasks.base import TimeCosts
from core.tracking.run_format import StatusRecord

MIN_TIMED_SECONDS = 1.0  # Before this much training, one-time costs distort the step time.


class Calibration(NamedTuple):
    """The ratios of measured times to the nominal ones of `TaskSpec.estimate_time_costs`.

    Attributes:
        step_ratio: For one step. It also scales the time of an evaluation.
        budget_ratio: For a whole budget. It is smaller if runs converge before their budget is used.
    """

    step_ratio: float = 1.0
    budget_ratio: float = 1.0


def measure_calibration(trials: list[Trial]) -> Calibration | None:
    """Compare the trials' training times so far with their nominal ones. Return None if too little has been timed."""
    measured_seconds = 0.0
    nominal_step_seconds = 0.0
    nominal_budget_seconds = 0.0

    for trial in trials:
        record = _read_record(trial)
        if record is None:
            continue
        measured_seconds += record["seconds"]
        nominal_step_seconds += record["steps"] * _estimate_time_costs(trial).step_seconds
        nominal_budget_seconds += record["progress"] * _estimate_nominal_budget_seconds(trial)

    if measured_seconds < MIN_TIMED_SECONDS or not nominal_budget_seconds:
        return None
    return Calibration(measured_seconds / nominal_step_seconds, measured_seconds / nominal_budget_seconds)


def estimate_remaining_seconds(trials: list[Trial], slot_count: int, calibration: Calibration) -> float:
    """Estimate the wall time of the pending trials: their total over `slot_count`, or the longest if that is more."""
    durations = []
    for trial in trials:
        if not trial.is_pending:
            continue

        record = _read_record(trial)
        remaining_fraction = 1.0 if record is None else 1 - record["progress"]
        training_seconds = remaining_fraction * calibration.budget_ratio * _estimate_nominal_budget_seconds(trial)
        evaluation_seconds = calibration.step_ratio * _estimate_time_costs(trial).evaluation_seconds
        durations.append(training_seconds + evaluation_seconds)

    parallel_seconds = sum(durations) / max(slot_count, 1)
    return max([parallel_seconds, *durations])


def _read_record(trial: Trial) -> StatusRecord | None:
    return None if trial.run is None else trial.run.read_stored_record()


def _estimate_time_costs(trial: Trial) -> TimeCosts:
    return registry.load_task_spec(trial.settings.kind).estimate_time_costs(trial.settings)


def _estimate_nominal_budget_seconds(trial: Trial) -> float:
    return trial.settings.seconds or trial.settings.steps * _estimate_time_costs(trial).step_seconds
