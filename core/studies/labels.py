"""Display text for the settings of a study's trials, in figures and verdicts."""

from typing import Any

from core import registry
from core.studies.study import Study


def format_group_label(study: Study, values_by_column: dict[str, Any]) -> str:
    """Return a label such as "MoNO, history = 4". A list stands for any of its values."""
    parts = []
    for column, value in values_by_column.items():
        alternatives = value if isinstance(value, list) else [value]
        text = " or ".join(format_value(study, alternative) for alternative in alternatives)

        is_name = all(isinstance(alternative, str) for alternative in alternatives)
        parts.append(text if is_name else f"{format_column_name(column)} = {text}")
    return ", ".join(parts)


def format_column_name(column: str) -> str:
    """Return the short name of a column of the results table, such as "B" for "parameters.B"."""
    return column.removeprefix("parameters.")


def format_value(study: Study, value: object) -> str:
    """Return the display text of one value of a setting."""
    if isinstance(value, str):
        return study.task_spec.value_labels.get(value, registry.get_title(value))
    return str(value).removesuffix(".0")
