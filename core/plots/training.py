"""Plots of training logs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from core.plots.arrays import compute_axis_range
from core.plots.colors import assign_colors
from core.plots.elements import Axes, Plot
from core.plots.metadata import LineStyle
from core.plots.runs import RunPlots, accept_run
from core.tracking.run import Run


class MetricStyle(NamedTuple):
    """The presentation of a logged metric."""

    title: str
    y_label: str
    log_y: bool


METRIC_STYLES = {
    "relative_l2": MetricStyle("Convergence", "Relative L2 error", log_y=True),
    "loss": MetricStyle("Training loss", "Loss", log_y=True),
    "valid_hct_0.9": MetricStyle("Validation high-correlation time", "HCT 0.9", log_y=False),
}


@accept_run
def convergence(
    logs: Mapping[str, Sequence[Mapping[str, Any]]], figure: str = "relative_l2", *, title: str | None = None
) -> Plot:
    """Plot a logged metric against training time.

    Args:
        logs: For each label, the result of `Run.log()`. Records in which the metric is missing or 0 are skipped.
            Or a `Run`, for which `figure` is by default the metric that its kind logs beside the loss.
        figure: The metric, such as "relative_l2", "loss" or "valid_hct_0.9".
        title: The title of the plot; by default that of the metric.

    Returns:
        An overlay of curves.
    """
    style = METRIC_STYLES.get(figure, MetricStyle(figure, figure, log_y=False))
    colors = assign_colors(logs)

    seconds = {}
    values = {}
    for label, log in logs.items():
        records = [record for record in log if record.get(figure)]
        if records:
            seconds[label] = np.array([record["seconds"] for record in records])
            values[label] = np.array([record[figure] for record in records])

    axes = Axes(
        "Training time (s)",
        style.y_label,
        x_range=compute_axis_range(list(seconds.values())),
        y_range=compute_axis_range(list(values.values()), is_log=style.log_y),
        log_y=style.log_y,
    )
    elements = []
    for label in values:
        elements.append(axes.make_curve(seconds[label], values[label], LineStyle(colors[label]), series=label))
        if len(values[label]) == 1:  # A curve of one sample is invisible.
            columns = {"x": seconds[label], "y": values[label]}
            elements.append(axes.make_dots(columns, {}, color=colors[label], series=label))
    return axes.make_overlay(elements, title or style.title)


def get_run_label(run: Run) -> str:
    """Return the label of the curves of `run` in its own plots, such as "MAWNO"."""
    return run.task_spec.format_short_model_title(run.settings)


def plot_run_convergence(run: Run, figure: str | None = None, *, title: str | None = None) -> Plot:
    """Plot the logged metric `figure` of `run`; by default the one that its kind logs beside the loss."""
    return convergence({get_run_label(run): run.log()}, figure or run.task_spec.live_metric, title=title)


def build_log_plots(run: Run) -> dict[str, Plot]:
    """Return the plots of the loss and of the other logged metric of `run`, by name."""
    return {"loss": plot_run_convergence(run, "loss"), "convergence": plot_run_convergence(run)}


# For a kind of run that declares no plots of its own.
LOG_PLOTS = RunPlots(build_log_plots, {"convergence": plot_run_convergence})
