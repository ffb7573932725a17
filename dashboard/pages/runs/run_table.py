"""The sortable table of all runs. The server sorts it, and sends only the page that is shown."""

import math
from collections.abc import Callable, Collection
from datetime import datetime
from html import escape
from typing import Any, NamedTuple
from urllib.parse import urlencode
from weakref import WeakKeyDictionary

import pandas as pd
import panel as pn
from bokeh.models import HTMLTemplateFormatter

from core.execution.formatting import format_progress
from core.tracking.run import Run
from core.tracking.run_format import STATUS_FILE, RunStatus, StatusRecord
from core.utils.files import read_web_asset
from core.utils.ordering import make_natural_key
from dashboard.components.command_region import Command, CommandRegion
from dashboard.components.layout import FULL_WIDTH
from dashboard.components.run_markup import render_status
from dashboard.services.run_cache import RunScan

PAGE_SIZE = 12
TICK_COMMAND = "tick"
PLOTS_COMMAND = "plots"

# Each of these columns holds a sort key, and shows the escaped HTML in the hidden column "<name>_html".
SORTED_COLUMNS = ("Run", "Status", "Result", "Seconds", "Created")
HTML_COLUMNS = [f"{column}_html" for column in SORTED_COLUMNS]
COLUMNS = [*SORTED_COLUMNS, "Plots", *HTML_COLUMNS]
COLUMN_WIDTHS = {"Status": 92, "Result": 120, "Seconds": 74, "Created": 70, "Plots": 42}


class TableRow(NamedTuple):
    """A run's values by column, the state that they show, and the lowercase text that the filter searches."""

    record: StatusRecord
    is_ticked: bool
    search_text: str
    cells: dict[str, Any]


class RunTable:
    """Lists runs, each with a checkbox and a link to its plots.

    Args:
        on_command: Receives `TICK_COMMAND` or `PLOTS_COMMAND`, with the run's name as the value.

    Attributes:
        layout: The component to show.
        listed_names: The names of the runs that match the filter, on any page.
        errors: A message for each run that cannot be listed.
    """

    def __init__(self, *, on_command: Callable[[Command], None]) -> None:
        self.listed_names: set[str] = set()
        self.errors: list[str] = []
        self._filter_text = ""
        self._rows: list[dict[str, Any]] = []
        self._rows_by_run: WeakKeyDictionary[Run, TableRow] = WeakKeyDictionary()
        self._table = _build_tabulator()
        self.layout = CommandRegion(self._table, on_command=on_command)

    def show_runs(self, scan: RunScan, *, filter_text: str, ticked_names: Collection[str]) -> None:
        """List the runs whose name, model, kind and status together contain every word of `filter_text`."""
        words = filter_text.casefold().split()
        self.listed_names = set()
        self.errors = list(scan.errors)

        rows = []
        for run, record in scan.records.items():
            try:
                row = self._get_row(run, record, is_ticked=run.name in ticked_names)
            except (KeyError, TypeError, ValueError, OverflowError):
                self.errors.append(str(run.make_damaged_file_error(STATUS_FILE)))
                continue
            if all(word in row.search_text for word in words):
                self.listed_names.add(run.name)
                rows.append(row.cells)

        if filter_text != self._filter_text:
            self._filter_text = filter_text
            self.show_first_page()
        if rows != self._rows:
            self._rows = rows
            page_count = max(math.ceil(len(rows) / PAGE_SIZE), 1)
            self._table.page = min(self._table.page, page_count)
            self._table.value = _build_frame(rows)

    def show_first_page(self) -> None:
        """Go to the first page, keeping the sort order."""
        self._table.page = 1

    def _get_row(self, run: Run, record: StatusRecord, *, is_ticked: bool) -> TableRow:
        """Return the cached row of `run`, which is rebuilt if its state has changed."""
        row = self._rows_by_run.get(run)
        if row is None or row.record != record or row.is_ticked != is_ticked:
            row = _build_row(run, record, is_ticked=is_ticked)
            self._rows_by_run[run] = row
        return row


def _build_tabulator() -> pn.widgets.Tabulator:
    formatters = {"Plots": {"type": "html"}}
    titles = {"Plots": ""}
    for column, html_column in zip(SORTED_COLUMNS, HTML_COLUMNS):
        formatters[column] = HTMLTemplateFormatter(template=f"<%= {html_column} %>")
        titles[column] = f'<button aria-label="Sort by {column}">{column}</button>'  # A heading takes no focus.

    return pn.widgets.Tabulator(
        _build_frame([]),
        formatters=formatters,
        titles=titles,
        widths=COLUMN_WIDTHS,
        editors=dict.fromkeys(COLUMNS),  # A cell that has an editor takes the keyboard focus.
        hidden_columns=HTML_COLUMNS,
        sortable={"Plots": False},
        text_align=dict.fromkeys(SORTED_COLUMNS, "left"),
        layout="fit_columns",
        pagination="remote",
        page_size=PAGE_SIZE,
        show_index=False,
        container_popup=False,
        selectable=False,
        disabled=True,
        theme="simple",
        stylesheets=[read_web_asset("run_table.css")],
        configuration={
            "columnDefaults": {"resizable": False, "headerTooltip": False, "vertAlign": "middle"},
            "paginationButtonCount": 3,
            "placeholder": "No run matches the filter.",
            "renderVertical": "basic",
        },
        **FULL_WIDTH,
    )


def _build_frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=COLUMNS)
    return frame.astype({"Result": float, "Seconds": float, "Created": float})


def _build_row(run: Run, record: StatusRecord, *, is_ticked: bool) -> TableRow:
    model_title = run.task_spec.format_model_title(run.settings)
    cells = {
        "Run": make_natural_key(run.name),
        "Run_html": _render_checkbox(run, f"{model_title} · {run.kind}", is_ticked=is_ticked),
        "Status": str(record["status"]),
        "Status_html": f'<div title="{escape(format_progress(run, record))}">{render_status(record)}</div>',
        "Result": _get_primary_metric(run, record),
        "Result_html": _render_result(run, record),
        "Seconds": record["seconds"],
        "Seconds_html": f"{record['seconds']:.1f}",
        "Created": run.created,
        "Created_html": _render_creation_time(run),
        "Plots": _render_plots_link(run),
    }
    search_text = f"{run.name} {model_title} {run.kind} {record['status']}".casefold()
    return TableRow(record, is_ticked, search_text, cells)


def _get_primary_metric(run: Run, record: StatusRecord) -> float:
    """Return the run's primary metric, the bound that it exceeds, or else NaN, which is sorted last."""
    name = run.task_spec.primary_metric
    value = record["metrics"].get(name)
    if value is None:
        value = run.task_spec.get_censored_value(name, record["metrics"])
    return math.nan if value is None else float(value)


def _render_checkbox(run: Run, subtitle: str, *, is_ticked: bool) -> str:
    name = escape(run.name)
    state = "checked" if is_ticked else ""
    attributes = f'id="tick-{name}" aria-label="{name}" data-command="{TICK_COMMAND}" data-value="{name}" {state}'
    return f'<label><input type="checkbox" {attributes}><span>{name}<small>{escape(subtitle)}</small></span></label>'


def _render_result(run: Run, record: StatusRecord) -> str:
    if record["status"] == RunStatus.RUNNING:
        activity = record["message"] or f"step {record['steps']:,}"
        return f"<small>{escape(activity)}</small>"
    return escape(run.task_spec.format_primary_metric(record["metrics"]))


def _render_creation_time(run: Run) -> str:
    if run.is_shipped:
        return "shipped"
    return datetime.fromtimestamp(run.created).strftime("<div>%d %b<small>%H:%M</small></div>")


def _render_plots_link(run: Run) -> str:
    name = escape(run.name)
    query = escape(urlencode({"page": "runs", "plots": run.name}))
    attributes = f'id="plots-{name}" aria-label="Plots of {name}" data-command="{PLOTS_COMMAND}" data-value="{name}"'
    return f'<a href="?{query}" {attributes}>Plots</a>'
