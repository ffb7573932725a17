"""A study's results table, with one row per trial, and its CSV file."""

import csv
import itertools
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

from core.errors import InputError
from core.settings import RunSettings, parse_number
from core.studies.study import BUDGET_KEYS, SettingValues, Study, override_values
from core.studies.trials import DEFAULT_VALUE, Trial
from core.tracking.run import Run
from core.tracking.run_format import ACTIVE_STATUSES, PENDING_STATUSES, RunStatus, StatusRecord
from core.utils.files import write_atomically

Row = dict[str, Any]  # Values by column name.

TEXT_COLUMNS = ("run", "status", "message")  # Never parsed as numbers.
CSV_LITERALS = {"": None, "True": True, "False": False}

# A spreadsheet executes such text as a formula unless a quote precedes it. Leading quotes are matched as well, so that
# escaping can be undone.
FORMULA_PATTERN = re.compile(r"'*[=+\-@\t\r]")


def get_column_name(setting_key: str) -> str:
    """Return the column of a varied setting. Budgets get a prefix, because `seconds` and `steps` are what was used."""
    if setting_key in BUDGET_KEYS:
        return f"budget_{setting_key}"
    return setting_key


def build_row(trial: Trial) -> Row:
    """Return the current row of `trial`: its run, status and varied settings, then the run's scalar metrics."""
    run_name = None if trial.run is None else trial.run.name
    row: Row = {"run": run_name, "status": trial.status}
    for key, value in trial.values.items():
        row[get_column_name(key)] = value

    if trial.run is None:
        row["message"] = trial.error_message
        return row

    record = trial.run.read_record()
    return row | _get_result_values(record) | {"message": record["message"]}


def _get_result_values(record: StatusRecord) -> Row:
    values = {name: value for name, value in record["metrics"].items() if not isinstance(value, list)}
    values["seconds"] = record["seconds"]
    values["steps"] = record["steps"]
    values["parameters"] = record["parameters"]
    return values


def list_columns(rows: list[Row]) -> list[str]:
    """Return every column of `rows`, in order of first appearance."""
    return list(dict.fromkeys(itertools.chain.from_iterable(rows)))


def write_results(path: Path, rows: list[Row]) -> None:
    """Write `rows` atomically as CSV, with the message in the last column."""
    columns = sorted(list_columns(rows), key=lambda column: column == "message")

    with write_atomically(path) as temporary_path, temporary_path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        for row in rows:
            writer.writerow({column: _escape_formula(value) for column, value in row.items()})


def read_results(path: Path) -> list[Row]:
    """Read the rows that `write_results` wrote to `path`."""
    rows = []
    with path.open(encoding="utf-8", newline="") as file:
        for text_row in csv.DictReader(file):
            rows.append({column: _parse_value(column, text) for column, text in text_row.items()})
    return rows


def _escape_formula(value: object) -> object:
    if isinstance(value, str) and FORMULA_PATTERN.match(value):
        return f"'{value}"
    return value


def _parse_value(column: str, text: str) -> Any:
    if text.startswith("'") and FORMULA_PATTERN.match(text):
        return text[1:]
    if column in TEXT_COLUMNS:
        return text
    if text in CSV_LITERALS:
        return CSV_LITERALS[text]
    return parse_number(text)


def select_rows(rows: list[Row], where: SettingValues) -> list[Row]:
    """Filter `rows` by their settings.

    Args:
        rows: The results table.
        where: The required value of each setting, or a list of allowed values.

    Returns:
        The rows that satisfy every condition. A setting that had no effect on a run matches any value.
    """
    selected_rows = rows
    for key, value in where.items():
        column = get_column_name(key)
        allowed_values = [None, *value] if isinstance(value, list) else [None, value]
        selected_rows = [row for row in selected_rows if row.get(column) in allowed_values]
    return selected_rows


def get_metric(study: Study, row: Row, metric: str) -> float | None:
    """Return the value of `metric` that statistics use for `row`.

    Returns:
        None if the run has not ended. A value beyond what could be measured is replaced by that bound, and an
        undefined value of a diverged run by infinity. Any other undefined value is None.
    """
    if row["status"] in PENDING_STATUSES:
        return None

    value = row.get(metric)
    if isinstance(value, int | float):
        return value

    censored_value = study.task_spec.get_censored_value(metric, row)
    if censored_value is not None:
        return censored_value
    return math.inf if row["status"] == RunStatus.DIVERGED else None


def find_row_settings(study: Study, row: Row) -> RunSettings:
    """Return the settings of the trial of `study` that `row` describes.

    Raises:
        InputError: If `study` has no such trial.
    """
    row_values = {}
    for key in (*study.varied_keys, "seed"):
        value = row.get(get_column_name(key))
        if value is not None:
            row_values[key] = value

    for values in study.iterate_trial_values():
        shared_keys = row_values.keys() & values.keys()
        if all(_is_cell_value(row_values[key], values[key]) for key in shared_keys):
            # A grid that does not vary a setting matches any value of it, so the row supplies that value.
            explicit_values = {key: value for key, value in row_values.items() if value != DEFAULT_VALUE}
            return study.build_settings(override_values(explicit_values, values))
    raise InputError(f"Run {row['run']!r} matches no trial of study {study.name!r}; run the study again.")


def _is_cell_value(cell: object, value: object) -> bool:
    """Return whether `cell` holds `value`. CSV has no types, so a list is read as text and "1" as a number."""
    return cell == value or str(cell) == str(value)


def is_row_result(row: Row, run: Run, record: StatusRecord) -> bool:
    """Return whether `row` has the seed of `run` and the results in its `record`.

    A name does not identify a run: the run can be renamed or trained further, and another can take its name.
    """
    values = _get_result_values(record) | {"seed": run.settings["seed"]}
    return all(row.get(column) == value for column, value in values.items())


def mark_active_rows_stopped(rows: list[Row]) -> list[Row]:
    """Return the `rows` of a study that is not running, with "stopped" in place of "queued" and "running"."""
    stopped_rows = []
    for row in rows:
        status = RunStatus.STOPPED if row["status"] in ACTIVE_STATUSES else row["status"]
        stopped_rows.append(row | {"status": status})
    return stopped_rows


def format_status_counts(rows: list[Row]) -> str:
    """Return the number of rows with each status, such as "4 finished, 1 failed"."""
    status_counts = Counter(row["status"] for row in rows)
    return ", ".join(f"{count} {status}" for status, count in status_counts.most_common())
