"""Validation that applies to every kind of run."""

from collections.abc import Collection

from core import registry
from core.errors import SettingError
from core.tasks.base import SettingsT

DEFAULT_SECONDS = 60.0


def check_budget(seconds: float | None, steps: int | None) -> None:
    """Raise a `SettingError` if both a time budget and a step budget are given."""
    if seconds and steps:
        raise SettingError(
            "$seconds and $steps are mutually exclusive; got {seconds:g} and {steps}. Give only one.",
            seconds=seconds,
            steps=steps,
        )


def resolve_budget(settings: SettingsT) -> SettingsT:
    """Return `settings` with exactly one budget: the given one, or else `DEFAULT_SECONDS`."""
    check_budget(settings.seconds, settings.steps)
    if settings.seconds or settings.steps:
        return settings
    return settings.replace(seconds=DEFAULT_SECONDS)


def infer_kind(setting_names: Collection[str]) -> str:
    """Return the first registered kind whose subject is in `setting_names`, or else the first registered kind."""
    for kind in registry.TASKS:
        subject_name = registry.load_task_spec(kind).settings_class.subject_name
        if subject_name in setting_names:
            return kind
    return next(iter(registry.TASKS))
