"""The runs page: which runs are ticked, and the layout of the table beside their comparison."""

from html import escape

from core.errors import make_unknown_name_error
from core.settings import split_names
from core.tracking.run import Run
from core.utils.files import read_web_asset
from dashboard.components.command_region import Command
from dashboard.components.html_view import HtmlView, render_hint
from dashboard.components.layout import make_grid
from dashboard.components.page import Navigator, Page
from dashboard.components.query import Query
from dashboard.components.widgets import make_text_input
from dashboard.pages.runs.actions import RunActions
from dashboard.pages.runs.comparison_panel import ComparisonPanel, RunPlotsPanel
from dashboard.pages.runs.run_table import PLOTS_COMMAND, RunTable
from dashboard.services import run_cache

DEFAULT_SELECTION = "ks-unet,ks-mono"
MAX_LISTED_ERRORS = 200


class RunsPage(Page):
    """Lists all runs, compares the ticked ones, and stops, resumes, renames, downloads, imports or deletes them."""

    title = "Runs"

    def __init__(self, query: Query, navigate: Navigator) -> None:
        super().__init__(query, navigate)
        run_cache.invalidate_scan()  # The query may name a run that is newer than the cached scan.
        self._scan = run_cache.scan_runs()
        self._ticked_names = split_names(query.get("picked", DEFAULT_SELECTION))
        self._plotted_name = query.get("plots", "")

        self._table = RunTable(on_command=lambda command: self.run_action(lambda: self._handle_command(command)))
        self._actions = RunActions(self, on_new_runs=self._tick_new_runs)
        self._comparison = ComparisonPanel()
        self._run_plots = RunPlotsPanel(on_close=lambda: self.run_action(self._close_run_plots))
        self._detail_area = make_grid()
        self._hint_view = HtmlView()
        self._damaged_view = HtmlView(stylesheet=read_web_asset("runs.css"))

        self._filter_input = make_text_input("Filter", placeholder="Name, model, kind or status")
        self._filter_input.value = query.get("filter", "")
        self._filter_input.param.watch(lambda _event: self.dispatch_change("filter"), "value_input")
        self._untick_button = self.make_action_button(
            "Untick all", description="Untick every run, listed or not.", action=self._untick_runs
        )

        filter_row = make_grid(self._filter_input, self._untick_button, columns="1fr 96px", gap="8px")
        list_area = make_grid(self._actions.layout, filter_row, self._hint_view, self._table.layout, self._damaged_view)
        content = make_grid(list_area, self._detail_area, columns="clamp(570px,44%,720px) 1fr", gap="18px")
        self.set_layout(sidebar=[], main=[content, self._actions.delete_dialog])

        with self.report_errors():
            self._check_names([*self._ticked_names, self._plotted_name])
        self.refresh()

    def to_query(self) -> Query:
        optional_values = {"filter": self._filter_input.value_input, "plots": self._plotted_name}
        query = {key: value for key, value in optional_values.items() if value}
        return query | {"picked": ",".join(self._ticked_names)}

    def prepare_to_show(self) -> None:
        self._table.show_first_page()  # The browser rebuilds the table, whose pager then starts at 1.

    def poll_state(self) -> object:
        self._scan = run_cache.scan_runs()
        return self._scan

    def draw(self) -> None:
        runs_by_name = {run.name: run for run in self._scan.records}
        self._ticked_names = [name for name in dict.fromkeys(self._ticked_names) if name in runs_by_name]
        ticked_runs = [runs_by_name[name] for name in self._ticked_names]
        selection = {run: self._scan.records[run] for run in ticked_runs}

        self._table.show_runs(self._scan, filter_text=self._filter_input.value_input, ticked_names=self._ticked_names)
        self._actions.set_selection(selection)
        self._untick_button.disabled = not selection
        self._hint_view.html = render_hint(self._format_hint())
        self._damaged_view.html = _render_errors(self._table.errors)

        if self._plotted_name in runs_by_name:
            self._run_plots.show_run(runs_by_name[self._plotted_name])
            detail_layout = self._run_plots.layout
        else:
            self._plotted_name = ""
            self._comparison.show_runs(selection)
            detail_layout = self._comparison.layout

        if self._detail_area.objects != [detail_layout]:
            self._detail_area.objects = [detail_layout]

    def _check_names(self, names: list[str]) -> None:
        """Raise an `InputError` for the first of `names` that is neither empty nor the name of a run."""
        run_names = [run.name for run in self._scan.records]
        for name in names:
            if name and name not in run_names:
                raise make_unknown_name_error("run", name, run_names)

    def _format_hint(self) -> str:
        hint = (
            f"{len(self._table.listed_names):,} of {len(self._scan.records):,} runs, {len(self._ticked_names)} ticked"
        )
        hidden_count = len(set(self._ticked_names) - self._table.listed_names)
        if hidden_count:
            hint += f" ({hidden_count} hidden by the filter)"
        if self._actions.is_read_only:
            return f"{hint}. Shipped and active runs are read-only."
        return f"{hint}."

    def _handle_command(self, command: Command) -> None:
        run_name = command["value"]
        if command["name"] == PLOTS_COMMAND:
            self._plotted_name = run_name
            return

        self._close_run_plots()
        self._ticked_names = [name for name in self._ticked_names if name != run_name]
        if command["is_checked"]:
            self._ticked_names.append(run_name)

    def _tick_new_runs(self, runs: list[Run]) -> None:
        run_cache.invalidate_scan()
        self._close_run_plots()
        self._ticked_names = [run.name for run in runs]

    def _untick_runs(self) -> None:
        self._ticked_names = []

    def _close_run_plots(self) -> None:
        self._plotted_name = ""


def _render_errors(messages: list[str]) -> str:
    paragraphs = "".join(f'<p class="alert">{escape(message)}</p>' for message in messages[:MAX_LISTED_ERRORS])
    return f'<div class="errors">{paragraphs}</div>'
