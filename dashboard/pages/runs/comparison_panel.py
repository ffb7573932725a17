"""The area beside the table of runs: the comparison of the ticked runs, or the plots of one run."""

from collections.abc import Callable, Mapping
from html import escape

import panel as pn

from core import plots
from core.errors import InputError
from core.plots.colors import assign_colors
from core.plots.runs import build_run_plots
from core.tracking.run import Run
from core.tracking.run_format import StatusRecord
from core.utils.files import read_web_asset
from dashboard.components.button import Button
from dashboard.components.html_view import HtmlView, render_hint
from dashboard.components.layout import make_grid
from dashboard.components.plot_view import PlotView
from dashboard.components.run_markup import render_repeat_commands
from dashboard.pages.runs.comparison_table import render_comparison
from dashboard.services import run_cache

COMPARISON_PLOT_HEIGHT = 200
RUN_PLOT_HEIGHT = 260
PLOT_COLUMNS = "repeat(auto-fit,minmax(min(340px,100%),1fr))"
NO_RUN_METRIC = "relative_l2"


class PlotGrid:
    """Shows any number of plots, in as many columns as fit. A plot's view is created when it is first needed."""

    def __init__(self, *, height: int) -> None:
        self.layout = make_grid(columns=PLOT_COLUMNS)
        self._height = height
        self._views: dict[str, PlotView] = {}

    def show_plots(self, plots_by_name: Mapping[str, plots.Plot], *, empty_message: str = "") -> None:
        """Show exactly `plots_by_name`. `empty_message` appears in each plot that has no data."""
        for name, plot in plots_by_name.items():
            if name not in self._views:
                self._views[name] = PlotView(name, height=self._height)
            self._views[name].show(plot, empty_message=empty_message)

        layouts = [self._views[name].layout for name in plots_by_name]
        if layouts != self.layout.objects:
            self.layout.objects = layouts


class ComparisonPanel:
    """The training curves of the ticked runs, their differences, and the commands that repeat them."""

    def __init__(self) -> None:
        self._plot_grid = PlotGrid(height=COMPARISON_PLOT_HEIGHT)
        self._table_view = HtmlView(stylesheet=read_web_asset("runs.css"))
        self._command_view = HtmlView()
        self._drawn_items: list[tuple[Run, StatusRecord]] | None = None
        self.layout: pn.Column = make_grid(self._plot_grid.layout, self._table_view, self._command_view)

    def show_runs(self, records: Mapping[Run, StatusRecord]) -> None:
        """Compare the runs in `records`. Each metric that any of their kinds logs gets a plot."""
        self._command_view.html = render_repeat_commands(records)  # A command can depend on the names of other runs.
        items = list(records.items())
        if items == self._drawn_items:
            return
        self._drawn_items = items

        logs = run_cache.load_logs({_format_legend_label(run): run for run in records})
        metric_names = dict.fromkeys(run.task_spec.live_metric for run in records)

        plots_by_name = {"loss": plots.convergence(logs, "loss")}
        for number, metric_name in enumerate(metric_names or [NO_RUN_METRIC], start=1):
            plot_name = "score" if number == 1 else f"score-{number}"
            plots_by_name[plot_name] = plots.convergence(logs, metric_name)
        self._plot_grid.show_plots(plots_by_name, empty_message="Nothing is logged yet." if records else "Tick a run.")

        colors = assign_colors(logs).values()
        self._table_view.html = render_comparison(records, colors) if records else ""


class RunPlotsPanel:
    """The plots of one run, as `oplab plot` writes them.

    Args:
        on_close: Called when the user returns to the comparison.
    """

    def __init__(self, *, on_close: Callable[[], None]) -> None:
        self._plot_grid = PlotGrid(height=RUN_PLOT_HEIGHT)
        self._title_view = HtmlView()
        self._drawn_version: tuple[Run, int] | None = None

        close_button = Button("Back to comparison", description="Show the ticked runs again.", on_click=on_close)
        header = make_grid(self._title_view, close_button, columns="1fr 160px")
        self.layout: pn.Column = make_grid(header, self._plot_grid.layout)

    def show_run(self, run: Run) -> None:
        """Show the plots of the latest snapshot of `run`, or the reason why there are none."""
        version = (run, run_cache.get_snapshot_version(run))
        if version == self._drawn_version:
            return
        self._drawn_version = version

        html = f'<p class="verdict">Plots of {escape(run.name)}</p>'
        try:
            run_plots = build_run_plots(run)
        except InputError as error:
            run_plots = {}
            html += render_hint(escape(str(error)))

        self._title_view.html = html
        self._plot_grid.show_plots({f"run-{name}": plot for name, plot in run_plots.items()})


def _format_legend_label(run: Run) -> str:
    return f"{run.task_spec.format_short_model_title(run.settings)} · {run.name}"
