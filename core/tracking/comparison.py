"""The definition of "the same settings", by which pages and studies find existing runs."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from core import registry
from core.settings import RunSettings

if TYPE_CHECKING:
    from core.tracking.run import Run

SettingsKey = Hashable


def make_settings_key(
    settings: RunSettings, input_files: Mapping[str, Any] | None = None, *, names: Iterable[str] | None = None
) -> SettingsKey:
    """Return a hashable key that is equal for settings that describe the same run.

    Inactive settings are ignored, and numbers are compared by value, so that 5 equals 5.0.

    Args:
        settings: The settings, normally resolved.
        input_files: The run's input files, by name. If they include the subject's own file, its text is compared
            instead of the subject, so that equations are the same wherever their file is.
        names: The settings to compare; by default all.
    """
    values = settings.to_dict()

    subject_file_name = registry.load_task_spec(settings.kind).subject_file_name
    if subject_file_name and input_files and subject_file_name in input_files:
        values[settings.subject_name] = input_files[subject_file_name]

    compared_names = set(values if names is None else names)
    compared_names.difference_update(settings.get_inactive_settings())
    compared_values = {name: values[name] for name in compared_names}
    return settings.kind, _make_hashable(compared_values)


def make_run_key(run: "Run") -> SettingsKey:
    """Return `make_settings_key` of the settings and input files that `run` stores.

    Raises:
        InputError: If the stored settings are invalid.
        OSError: If the subject's file cannot be read.
    """
    return make_settings_key(run.typed_settings, read_subject_file(run))


def read_subject_file(run: "Run") -> dict[str, str]:
    """Return the text of the file that `run` stores for its subject, by file name; empty if its kind stores none.

    Raises:
        OSError: If the file cannot be read.
    """
    file_name = run.task_spec.subject_file_name
    if file_name is None:
        return {}
    return {file_name: (run.folder / file_name).read_text(encoding="utf-8", errors="replace")}


def _make_hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _make_hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(_make_hashable(item) for item in value)
    return value
