"""The page "Studies": the results of each study, beside the values in its paper."""

import shlex
import subprocess
from html import escape
from pathlib import Path

import panel_material_ui as ui

from core.execution.formatting import format_repeat_command
from core.plots import Plot
from core.studies import storage
from core.studies.config import SCALES, Study, list_builtin_studies
from core.studies.figures import build_plots
from core.studies.report import render_findings, render_introduction, render_value
from core.studies.results import Row, find_row_settings, is_row_result, mark_active_rows_stopped, read_results
from core.studies.storage import RESULTS_FILE, SHIPPED
from core.tracking.run import Run
from core.utils.files import get_modification_time_ns, read_web_asset
from core.utils.html import render_table
from core.utils.resources import build_module_command
from dashboard.components.button import Button
from dashboard.components.command_region import CommandRegion
from dashboard.components.html_view import HtmlView, render_hint
from dashboard.components.layout import make_grid
from dashboard.components.page import Navigator, Page
from dashboard.components.plot_view import PlotView, make_plot_row
from dashboard.components.query import Query
from dashboard.components.widgets import make_select
from dashboard.services import run_cache

DEFAULT_STUDY = "history"
RESULTS_BY_LABEL = {
    "Shipped": SHIPPED,
    "Yours: quick": "quick",
    "Yours: default": "default",
    "Yours: paper's size": "paper",
}
DURATIONS_BY_SCALE = {"quick": "up to 3 minutes", "default": "about 30 minutes on two cores", "paper": "GPU-hours"}
PLOT_HEIGHT = 350
DIALOG_WIDTH = 520


class StudiesPage(Page):
    """Shows a study's shipped or local results, and runs a built-in study."""

    title = "Studies"

    def __init__(self, query: Query, navigate: Navigator) -> None:
        super().__init__(query, navigate)
        self.is_loaded = True  # The plots depend on the study, so none of them is deferred.
        self._study: Study | None = None
        self._rows: list[Row] = []
        self._plot_views: dict[str, PlotView] = {}
        self._is_running = False
        self._process: subprocess.Popen[bytes] | None = None

        self._introduction_view = HtmlView()
        self._trial_view = HtmlView(stylesheet=read_web_asset("runs.css"))
        self._findings_view = HtmlView(stylesheet=read_web_asset("runs.css"))
        self._hint_view = HtmlView()
        self._plot_area = make_grid()

        study_names = storage.list_study_names()
        study_select = make_select("Study", description="The question.", options=study_names, value=DEFAULT_STUDY)
        results_select = make_select("Results", description="Ours, or those made here.", options=RESULTS_BY_LABEL)
        self.controls.add_widget("study", study_select)
        self.controls.add_widget("results", results_select)
        self._run_button = self.make_action_button(
            "Run", description="Train the runs that it still lacks.", action=self._start_study, variant="primary"
        )
        self._stop_button = self.make_action_button(
            "Stop", description="Stop, keeping every finished run.", action=self._stop_study
        )
        button_row = make_grid(self._run_button, self._stop_button, columns="1fr 1fr")

        close_button = Button("Close", description="Return to the study.", on_click=self._close_trial)
        trial_details = make_grid(self._trial_view, close_button, width=DIALOG_WIDTH)
        self._trial_dialog = ui.Dialog(trial_details, title="Trial", close_on_click=True, width_option="md")
        findings = CommandRegion(self._findings_view, on_command=lambda command: self._select_trial(command["value"]))

        if "results" not in query:
            self._select_default_results()
        self.dispatch_change("results")
        self.set_layout(
            sidebar=[study_select, results_select, button_row, self._hint_view],
            main=[self._introduction_view, self._plot_area, findings, self._trial_dialog],
        )

    @property
    def _study_name(self) -> str:
        return self.controls.get_value("study")

    @property
    def _is_builtin(self) -> bool:
        return self._study_name in list_builtin_studies()

    @property
    def _is_process_alive(self) -> bool:
        """Whether the process that the Run button started is running the study, or is about to."""
        return self._process is not None and self._process.poll() is None

    @property
    def _results_source(self) -> str:
        """`SHIPPED`, or the scale of the local results."""
        return self.controls.get_value("results")

    @property
    def _run_scale(self) -> str:
        """The scale at which the Run button runs the study."""
        return "quick" if self._results_source == SHIPPED else self._results_source

    def handle_change(self, key: str) -> None:
        has_results = self._get_local_results_path(self._results_source).exists()
        if key == "study" or not (has_results or self._is_builtin):
            self._select_default_results()

    def poll_state(self) -> object:
        self.controls.widgets["study"].options = storage.list_study_names()
        self._is_running = storage.is_study_running(self._study_name, self._results_source)
        results_path = self._get_local_results_path(self._results_source)
        return results_path, get_modification_time_ns(results_path), self._is_running, self._is_process_alive

    def draw(self) -> None:
        study, results_path = storage.load_stored_study(self._study_name, self._results_source)
        self._study = study
        self._rows = read_results(results_path) if results_path.exists() else []
        if not self._is_running:  # A process that was killed leaves the table as it was.
            self._rows = mark_active_rows_stopped(self._rows)

        self._draw_sidebar(study)
        self._introduction_view.html = render_introduction(study, self._rows)

        if self._rows:
            self._findings_view.html = render_findings(study, self._rows, render_run_name=_render_run_button)
            self._draw_plots(build_plots(study, self._rows))
        else:
            self._findings_view.html = "<p>There are no results at this scale yet. Press Run, or choose Shipped.</p>"
            self._draw_plots([])

    def _get_local_results_path(self, scale: str) -> Path:
        return storage.get_study_directory(self._study_name, scale) / RESULTS_FILE

    def _select_default_results(self) -> None:
        """Select the results that are being made, or else the shipped ones, or else the most recent ones."""
        running_scales = [scale for scale in SCALES if storage.is_study_running(self._study_name, scale)]
        if running_scales:
            source = running_scales[0]
        elif self._is_builtin:
            source = SHIPPED
        else:
            source = max(SCALES, key=lambda scale: get_modification_time_ns(self._get_local_results_path(scale)))
        self.controls.widgets["results"].value = source

    def _build_arguments(self, name_or_path: str) -> list[str]:
        """Return the arguments of `oplab` that run a study at `_run_scale`."""
        arguments = ["study", name_or_path]
        if self._run_scale != "default":
            arguments.append(f"--{self._run_scale}")
        return arguments

    def _draw_sidebar(self, study: Study) -> None:
        self._run_button.disabled = self._is_running or self._is_process_alive or not self._is_builtin
        self._stop_button.disabled = not self._is_running

        if self._is_builtin:
            duration = DURATIONS_BY_SCALE[self._run_scale]
            hint = f"Run trains it here at the {self._run_scale} scale, which takes {duration}."
            arguments = self._build_arguments(self._study_name)
        else:
            hint = "Run it with:"
            arguments = self._build_arguments(str(study.directory / f"{study.name}.toml"))

        command = shlex.join(["oplab", *arguments])
        self._hint_view.html = f"{render_hint(hint)}<pre>{escape(command)}</pre><p>Click a dot to open its run.</p>"

    def _draw_plots(self, plots: list[Plot]) -> None:
        """Update the plots in place, or replace their views if they belong to another study."""
        names = [f"{self._study_name}-{number}" for number in range(1, len(plots) + 1)]
        has_same_views = names == list(self._plot_views)
        if not has_same_views:
            self._plot_views = {
                name: PlotView(name, height=PLOT_HEIGHT, on_select=self._select_trial) for name in names
            }

        for view, plot in zip(self._plot_views.values(), plots):
            view.show(plot, empty_message="No run has ended yet.")
        if not has_same_views:
            self._plot_area.objects = [make_plot_row(self._plot_views.values())]

    def _select_trial(self, run_name: str) -> None:
        with self.report_errors():
            for row in self._rows:
                if run_name and row["run"] == run_name:  # The markers of a paper's values have no run.
                    self._open_trial(row)
                    return

    def _open_trial(self, row: Row) -> None:
        """Open the run that produced `row` on the runs page, or show `row` if that run is not on this machine."""
        run = None if self._results_source == SHIPPED else _find_row_run(row)
        if run is not None:
            self.navigate("runs", {"picked": run.name})
        elif self._study is not None:
            self._trial_view.html = _render_trial(self._study, row)
            self._trial_dialog.open = True

    def _close_trial(self) -> None:
        self._trial_dialog.open = False

    def _start_study(self) -> None:
        self.controls.widgets["results"].value = self._run_scale
        command = build_module_command("core.cli", *self._build_arguments(self._study_name))
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True)

    def _stop_study(self) -> None:
        storage.request_study_stop(self._study_name, self._results_source)


def _find_row_run(row: Row) -> Run | None:
    """Return the run that has the results in `row`, under its name in `row` if possible, or else under any other."""
    run_cache.invalidate_scan()
    records = run_cache.scan_runs().records
    matching_runs = [run for run, record in records.items() if is_row_result(row, run, record)]
    return max(matching_runs, key=lambda run: run.name == row["run"], default=None)


def _render_run_button(run_name: str) -> str:
    name = escape(run_name)
    return f'<button class="link" id="trial-{name}" data-command="open" data-value="{name}">{name}</button>'


def _render_trial(study: Study, row: Row) -> str:
    """Return the command that repeats the run of `row`, and the values in `row`."""
    settings = find_row_settings(study, row)
    command = format_repeat_command(study.kind, settings.to_dict())

    table_rows = []
    for key, value in row.items():
        if key != "run" and value not in (None, ""):
            table_rows.append([escape(key), render_value(value)])

    return (
        f'<p class="verdict">{escape(row["run"])}</p>'
        f"<p>Its weights are not on this machine. To train it again:</p><pre>{escape(command)}</pre>"
        f'<div class="trial">{render_table("Run", ["Setting or result", "Value"], table_rows)}</div>'
    )
