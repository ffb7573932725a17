"""Text about runs of any kind: progress lines, and the command or Python call that creates a run."""

import shlex
from collections.abc import Mapping
from typing import Any

from core import registry
from core.settings import format_flag
from core.tracking.run import Run
from core.tracking.run_format import RunStatus, StatusRecord

SECONDS_PER_MINUTE = 60
SECONDS_PER_HOUR = 3600
MAX_DURATION_VALUE = 100  # From this many seconds or minutes, a duration is shown in the next larger unit.


def format_progress(run: Run, record: StatusRecord) -> str:
    """Return one line about `run` in the state `record`: its message, its training progress, or else its status."""
    if record["message"]:
        return record["message"]
    if record["status"] != RunStatus.RUNNING:
        return str(record["status"])

    parts = [f"step {record['steps']:,}"]
    parts.extend(run.task_spec.format_live_metrics(record.get("latest", {})))

    used_fraction = record["progress"]
    if used_fraction:
        used_seconds = record["seconds"] - record["budget"].get("after_seconds", 0)
        remaining_seconds = used_seconds * (1 - used_fraction) / used_fraction
        parts.append(f"at most {remaining_seconds:.0f} s left")
    return ", ".join(parts)


def format_data_description(description: Mapping[str, str]) -> str:
    """Format what was inferred about a data file as two aligned columns."""
    return "\n".join(f"{key:<11} {text}" for key, text in description.items())


def format_duration(seconds: float) -> str:
    """Format a duration as a whole number of seconds, minutes or hours."""
    if seconds < MAX_DURATION_VALUE:
        return f"{seconds:,.0f} seconds"
    if seconds < MAX_DURATION_VALUE * SECONDS_PER_MINUTE:
        return f"{seconds / SECONDS_PER_MINUTE:,.0f} minutes"
    return f"{seconds / SECONDS_PER_HOUR:,.0f} hours"


def format_repeat_command(kind: str, settings: Mapping[str, Any]) -> str:
    """Return the shell command that creates a run of `kind` with `settings`. Default values are omitted."""
    if registry.is_custom_model(settings["model"]):
        return "# A model that is not registered is trained from Python."

    subject, options = _split_settings(kind, settings)
    return shlex.join(["oplab", kind, subject, *format_options(options)])


def format_options(options: Mapping[str, Any]) -> list[str]:
    """Return the command-line arguments that give each setting its value in `options`."""
    argv = []
    for name, value in options.items():
        argv.extend(_format_option(name, value))
    return argv


def format_repeat_python(kind: str, settings: Mapping[str, Any]) -> str:
    """Return the Python call that creates a run of `kind` with `settings`. Default values are omitted."""
    subject, options = _split_settings(kind, settings)
    expressions = {name: repr(value) for name, value in options.items()}
    if registry.is_custom_model(settings["model"]):
        expressions["model"] = "factory"

    arguments = [repr(subject)]
    arguments.extend(f"{name}={expression}" for name, expression in expressions.items())
    return f"core.{kind}({', '.join(arguments)})"


def _split_settings(kind: str, settings: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the subject, and the other settings that differ from their defaults."""
    settings_class = registry.load_task_spec(kind).settings_class
    declarations = settings_class.get_declarations()

    options = {name: value for name, value in settings.items() if value != declarations[name].default}
    options.pop(settings_class.subject_name, None)
    return settings[settings_class.subject_name], options


def _format_option(name: str, value: Any) -> list[str]:
    """Return the command-line arguments that give the setting `name` this value."""
    if isinstance(value, bool):
        return [format_flag(name if value else f"no_{name}")]

    if isinstance(value, dict):
        arguments = []
        for key, item in value.items():
            arguments.extend([format_flag(name), f"{key}={_format_value(item)}"])
        return arguments

    return [format_flag(name), _format_value(value)]


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return ":".join(_format_value(item) for item in value)
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value)
