"""The budgets with which a run was trained: its own, and then one for each resume with a further budget."""

import itertools
from typing import Any, NamedTuple

from core.tracking.run import Run
from core.tracking.run_format import PENDING_STATUSES, StatusRecord


class TrainingStage(NamedTuple):
    """One budget of a run. Either `seconds` or `steps` is set.

    Attributes:
        seconds: The time budget.
        steps: The step budget.
        is_truncated: Whether `steps` is only the number of steps taken, because the budget was replaced before its
            end or is not recorded.
    """

    seconds: float | None
    steps: int | None
    is_truncated: bool = False


def list_replaced_budgets(record: StatusRecord) -> list[dict[str, Any]]:
    """Return the `earlier_budgets` of `record` after a new budget replaces its current one."""
    budgets = list(record.get("earlier_budgets", []))
    has_started = "after_steps" in record["budget"]
    if has_started:
        is_completed = record["status"] not in PENDING_STATUSES
        budgets.append(record["budget"] | {"completed": is_completed})
    return budgets


def list_training_stages(run: Run) -> list[TrainingStage]:
    """Return the budgets that repeat `run` when they are trained in order. The last one is its current budget."""
    record = run.read_stored_record()
    unstarted_budget = {"after_steps": record["steps"]}
    budgets = [*record.get("earlier_budgets", []), unstarted_budget | record["budget"]]

    stages = []
    unrecorded_step_count = budgets[0]["after_steps"]  # Earlier releases stored only the current budget.
    if unrecorded_step_count:
        is_original_budget = unrecorded_step_count == run.settings["steps"]
        stages.append(TrainingStage(None, unrecorded_step_count, is_truncated=not is_original_budget))

    for budget, next_budget in itertools.pairwise(budgets):
        step_count = next_budget["after_steps"] - budget["after_steps"]
        if budget["completed"]:
            stages.append(TrainingStage(budget["seconds"], budget["steps"]))
        elif step_count:
            stages.append(TrainingStage(None, step_count, is_truncated=True))

    stages.append(TrainingStage(budgets[-1]["seconds"], budgets[-1]["steps"]))
    return stages
