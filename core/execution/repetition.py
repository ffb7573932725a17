"""The shell command and the Python code that repeat a stored run, with its own input files and all of its budgets."""

import shlex
from typing import Any

from core import registry
from core.execution.formatting import format_options, format_repeat_command, format_repeat_python
from core.tracking.budgets import TrainingStage, list_training_stages
from core.tracking.fingerprints import is_data_unchanged
from core.tracking.locations import choose_unused_run_name
from core.tracking.run import Run


def format_run_command(run: Run) -> str:
    """Return the shell command that repeats `run`, followed by a comment line for each reason why it may not.

    A run that was resumed with further budgets is repeated by a chain of commands, because a learning-rate schedule
    restarts with each budget.
    """
    stages = list_training_stages(run)
    settings = _build_first_settings(run, stages[0])
    command = format_repeat_command(run.kind, settings)
    if registry.is_custom_model(settings["model"]):
        return command

    if len(stages) > 1:
        name = choose_unused_run_name(f"{run.name}-repeat")
        command += " " + shlex.join(["--name", name])
        for stage in stages[1:]:
            command += " && " + shlex.join(["oplab", "resume", name, *format_options(_get_budget_option(stage))])
    return "\n".join([command, *_list_warning_comments(run, stages)])


def format_run_python(run: Run) -> str:
    """Return the Python statements that repeat `run`, one per budget."""
    first_stage, *later_stages = list_training_stages(run)
    call = format_repeat_python(run.kind, _build_first_settings(run, first_stage))
    if not later_stages:
        return call

    statements = [f"run = {call}"]
    for stage in later_stages:
        for name, value in _get_budget_option(stage).items():
            statements.append(f"run = core.resume(run, {name}={value!r})")
    return "\n".join(statements)


def _build_first_settings(run: Run, stage: TrainingStage) -> dict[str, Any]:
    subject_name = run.task_spec.settings_class.subject_name
    subject = run.task_spec.get_repeat_subject(run)
    return run.settings | {subject_name: subject, "seconds": stage.seconds, "steps": stage.steps}


def _get_budget_option(stage: TrainingStage) -> dict[str, float | None]:
    if stage.steps:
        return {"steps": stage.steps}
    return {"seconds": stage.seconds}


def _list_warning_comments(run: Run, stages: list[TrainingStage]) -> list[str]:
    comments = []
    if any(stage.is_truncated for stage in stages):
        comments.append("# A budget was replaced before its end, so the learning-rate schedule may differ.")

    if not is_data_unchanged(run):
        comments.append("# The data file was modified or removed after this run was created.")
    return comments
