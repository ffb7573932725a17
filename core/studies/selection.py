"""The tables by which a study's figures and claims select trials: `where`, `larger`, `smaller` and `requires`."""

from collections.abc import Iterator
from typing import Any

from core.errors import InputError, make_unknown_name_error
from core.studies.results import Row, select_rows
from core.studies.study import SettingValues, Study
from core.studies.trials import DEFAULT_VALUE
from core.tracking.run_format import RunStatus

STATUS_KEY = "status"


def select_trial_rows(study: Study, rows: list[Row], where: SettingValues) -> list[Row]:
    """Return the `rows` that match `where`. A setting that `study` does not vary is compared with its fixed value."""
    fixed_keys = where.keys() - {*study.varied_keys, "seed", STATUS_KEY}
    for key in fixed_keys:
        if study.base.get(key, _get_default_value(study, key)) not in _list_alternatives(where[key]):
            return []

    return select_rows(rows, {key: value for key, value in where.items() if key not in fixed_keys})


def check_selections(study: Study, all_scales: list[Study]) -> None:
    """Check the keys and values that the figures and claims of `study` refer to.

    Args:
        study: The study.
        all_scales: The same file at each of its scales. A selection may match at only one of them.

    Raises:
        InputError: If a key is not a setting, or a value matches no trial.
    """
    trial_values = [values for scaled_study in all_scales for values in scaled_study.iterate_trial_values()]
    known_keys = dict.fromkeys(key for values in trial_values for key in values)
    known_keys |= dict.fromkeys([*study.task_spec.settings_class.get_declarations(), STATUS_KEY])

    for table_name, selection in _iterate_selections(study):
        for key, value in selection.items():
            if key not in known_keys:
                raise make_unknown_name_error(f"setting in {table_name}:", key, known_keys)
            for alternative in _list_alternatives(value):
                _check_value(study, trial_values, table_name=table_name, key=key, value=alternative)

    for figure in study.figures:
        keys_by_name = {"x": [figure.x_key], "series": figure.series_keys, "each": figure.panel_keys}
        for name, keys in keys_by_name.items():
            for key in keys:
                if str(key) not in known_keys:
                    raise make_unknown_name_error(f"setting in {name}:", key, known_keys)


def _iterate_selections(study: Study) -> Iterator[tuple[str, SettingValues]]:
    for figure in study.figures:
        yield "where", figure.where

    for claim in study.claims:
        tables = {"where": claim.where, "larger": claim.larger, "smaller": claim.smaller, "requires": claim.requires}
        for table_name, table in tables.items():
            if isinstance(table, dict):
                yield table_name, table


def _check_value(study: Study, trial_values: list[SettingValues], *, table_name: str, key: str, value: object) -> None:
    """Raise an `InputError` unless some trial can have `value` for `key`."""
    if key == STATUS_KEY:
        if value not in list(RunStatus):
            raise make_unknown_name_error(f"status in {table_name}:", value, RunStatus)
        return

    set_values = [values[key] for values in trial_values if key in values]
    possible_values = list(set_values)
    default_value = _get_default_value(study, key)
    is_sometimes_unset = len(set_values) < len(trial_values)
    if is_sometimes_unset:
        possible_values.append(DEFAULT_VALUE if default_value is None else default_value)

    # A default that depends on the subject is known only once a trial is resolved. A requirement need not be met.
    may_be_resolved = bool(set_values) and is_sometimes_unset and default_value is None and "." not in key
    if may_be_resolved or table_name == "requires":
        study.build_settings({key: value})
        return

    if value not in possible_values:
        listed_values = ", ".join(dict.fromkeys(repr(possible_value) for possible_value in possible_values))
        raise InputError(f"In {table_name}, {key} = {value!r} matches no trial; its values are {listed_values}.")


def _get_default_value(study: Study, key: str) -> Any:
    declaration = study.task_spec.settings_class.get_declarations().get(key)
    return None if declaration is None else declaration.default


def _list_alternatives(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
