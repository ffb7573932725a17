"""The table that compares the selected runs."""

import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from core.tracking.budgets import list_training_stages
from core.tracking.comparison import read_subject_file
from core.tracking.run import Run
from core.tracking.run_format import StatusRecord
from core.utils.html import render_table
from dashboard.components.run_markup import render_legend_entry

MISSING_VALUE = "–"
MAX_EQUATION_LINES = 12
METRIC_FORMAT = ".4g"
SETTING_FORMAT = ".15g"  # Settings that differ must not look equal.

Cells = dict[str, str]  # The HTML of one run's column, by row label.


def render_comparison(records: Mapping[Run, StatusRecord], colors: Iterable[str]) -> str:
    """Return a table with a column for each run. For several runs, it omits the settings that all of them share."""
    is_single_run = len(records) == 1
    settings = [_render_settings(run) for run in records]
    results = [_render_results(run, record) for run, record in records.items()]

    rows = _build_rows(settings, include_equal=is_single_run)
    rows += _build_rows(_render_equation_differences(list(records)), include_equal=True)
    rows += _build_rows(results, include_equal=True)

    title = "Settings and results" if is_single_run else "Settings that differ, and results"
    column_titles = [render_legend_entry(run.name, color) for run, color in zip(records, colors)]
    table = render_table(title, [title, *column_titles], rows)
    return f'<div class="wide-table">{table}</div>'


def _render_settings(run: Run) -> Cells:
    cells = {}
    for name, value in run.settings.items():
        entries = value if isinstance(value, dict) else {}
        for key, entry in entries.items():
            cells[f"{name}.{key}"] = _render_value(entry, SETTING_FORMAT)
        if value is not None and not isinstance(value, dict):
            cells[name] = _render_value(value, SETTING_FORMAT)

    further_budgets = []
    for stage in list_training_stages(run)[1:]:
        further_budgets.append(f"{stage.steps:,} steps" if stage.steps else f"{stage.seconds:g} s")
    if further_budgets:
        cells["resumed for"] = ", ".join(_render_number(text) for text in further_budgets)
    return cells


def _render_results(run: Run, record: StatusRecord) -> Cells:
    cells = {}
    for name, value in record["metrics"].items():
        if value is None:
            cells[name] = escape(run.task_spec.format_missing_metric(name, record["metrics"]))
        else:
            cells[name] = _render_value(value, METRIC_FORMAT)
    if record["message"]:
        cells["note"] = _render_value(record["message"], METRIC_FORMAT)
    return cells


def _render_equation_differences(runs: Sequence[Run]) -> list[Cells]:
    """Return for each run the lines of its equations that some other run lacks; no cells if all are the same."""
    lines_by_run = {}
    for run in runs:
        try:
            texts = list(read_subject_file(run).values())
        except OSError:
            texts = ["(missing file)"]
        if texts:
            lines_by_run[run] = [line.strip() for line in texts[0].splitlines() if line.strip()]

    columns: dict[Run, Cells] = {run: {} for run in runs}
    if len({tuple(lines) for lines in lines_by_run.values()}) > 1:
        shared_lines = set.intersection(*map(set, lines_by_run.values()))
        for run, lines in lines_by_run.items():
            differing_lines = [line for line in lines if line not in shared_lines]
            columns[run]["equations"] = _render_equation_lines(differing_lines)
    return list(columns.values())


def _render_equation_lines(lines: list[str]) -> str:
    if not lines:
        return "only the shared lines"

    html = ""
    for line in lines[:MAX_EQUATION_LINES]:
        words = " ".join(_render_number(word) for word in line.split())
        html += f'<span class="equation">{words}</span>'
    if len(lines) > MAX_EQUATION_LINES:
        html += f"<small>and {len(lines) - MAX_EQUATION_LINES:,} more lines</small>"
    return html


def _build_rows(columns: Sequence[Cells], *, include_equal: bool) -> list[list[str]]:
    """Return a row for each label in any of `columns`."""
    all_cells: Cells = {}
    for column in columns:
        all_cells |= column

    rows = []
    for label in all_cells:
        cells = [column.get(label, MISSING_VALUE) for column in columns]
        if include_equal or len(set(cells)) > 1:
            rows.append([escape(label), *cells])
    return rows


def _render_value(value: object, number_format: str) -> str:
    if isinstance(value, list):
        return " to ".join(_render_value(end, number_format) for end in value)
    if isinstance(value, str):
        return f'<span class="long">{escape(value)}</span>'
    if isinstance(value, float):
        return _render_number(format(value, number_format))
    return _render_number(json.dumps(value))


def _render_number(text: str) -> str:
    """Return `text` as HTML that is never broken across lines."""
    return f'<span class="number">{escape(text)}</span>'
