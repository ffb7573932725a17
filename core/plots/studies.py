"""Plots of a study: a dot per run, and the median or a box plot over the seeds."""

from collections.abc import Mapping, Sequence

import holoviews as hv
import numpy as np

from core.plots.arrays import compute_axis_range
from core.plots.colors import NEUTRAL_COLOR, assign_colors
from core.plots.elements import Axes, Plot
from core.plots.metadata import LineStyle, get_indexed_dash

ValuesByRun = dict[str, float]  # A metric of runs that differ only in their seeds, by run name.
PublishedValues = Sequence[tuple[int, float]]  # Pairs of a category index and a value.

# Horizontal sizes are in units of the distance between categories.
LINE_SERIES_SPACING = 0.06
BOX_GROUP_WIDTH = 0.8
BOX_WIDTH_FRACTION = 0.5  # Of the spacing between series.
THIN_LINE_WIDTH = 1.5


def seed_statistics(
    samples: Mapping[str, list[ValuesByRun]],
    *,
    categories: list[str],
    published: Mapping[str, PublishedValues],
    show_boxes: bool,
    title: str,
    x_label: str,
    y_label: str,
    log_y: bool,
) -> Plot:
    """Plot a metric against categories.

    Args:
        samples: For each series, its runs in each category. A single series may have the label "".
        categories: The labels along the x axis.
        published: For each source, published values to show for comparison.
        show_boxes: Whether to draw box plots instead of lines through the medians.
        title: The title of the plot.
        x_label: The label of the x axis.
        y_label: The label of the y axis.
        log_y: Whether the y axis is logarithmic.

    Returns:
        An overlay, whose dots have the name of their run in the dimension "run".
    """
    values = []
    for series in samples.values():
        values += [list(sample.values()) for sample in series]
    for points in published.values():
        values.append([value for _, value in points])

    axes = Axes(
        x_label,
        y_label,
        x_range=(-0.5, max(len(categories), 1) - 0.5),
        y_range=compute_axis_range(values, is_log=log_y),
        log_y=log_y,
        categories=tuple(categories),
    )
    colors = assign_colors(samples)
    series_spacing = BOX_GROUP_WIDTH / len(samples) if show_boxes else LINE_SERIES_SPACING
    center_index = (len(samples) - 1) / 2

    elements = []
    for series_index, (label, series) in enumerate(samples.items()):
        offset = (series_index - center_index) * series_spacing
        samples_by_x = {index + offset: sample for index, sample in enumerate(series) if sample}
        color = colors[label]
        if show_boxes:
            box_width = BOX_WIDTH_FRACTION * series_spacing
            elements.append(_make_boxes(axes, samples_by_x, series=label, color=color, box_width=box_width))
            elements.append(_make_run_dots(axes, samples_by_x, series=label, color=color, label=label))
        else:
            medians = [_compute_median(sample) for sample in samples_by_x.values()]
            series_label = label or "Median"
            elements.append(axes.make_curve(list(samples_by_x), medians, LineStyle(color), series=series_label))
            elements.append(_make_run_dots(axes, samples_by_x, series=series_label, color=color, label=series_label))

    for index, (label, points) in enumerate(published.items()):
        dash = get_indexed_dash(index + 1)
        elements += _make_published_series(axes, label, points, dash=dash, connect_points=not show_boxes)
    return axes.make_overlay(elements, title)


def _compute_median(sample: ValuesByRun) -> float:
    return float(np.median(list(sample.values())))


def _make_run_dots(
    axes: Axes, samples_by_x: Mapping[float, ValuesByRun], *, series: str, color: str, label: str
) -> hv.Scatter:
    columns: dict[str, list] = {"x": [], "y": [], "category": [], "run": [], "median": []}
    for x, sample in samples_by_x.items():
        for run_name, value in sample.items():
            if not np.isfinite(value):
                continue
            columns["x"].append(x)
            columns["y"].append(value)
            columns["category"].append(axes.categories[round(x)])
            columns["run"].append(run_name)
            columns["median"].append(_compute_median(sample))

    extra_labels = {"category": "Group", "run": "Run", "median": "Median over seeds"}
    return axes.make_dots(columns, extra_labels, color=color, series=series, label=label)


def _make_boxes(
    axes: Axes, samples_by_x: Mapping[float, ValuesByRun], *, series: str, color: str, box_width: float
) -> hv.Curve:
    vertices = []
    for x, sample in samples_by_x.items():
        finite_values = [value for value in sample.values() if np.isfinite(value)]
        if finite_values:
            vertices += _trace_box_outline(finite_values, x=x, width=box_width)
            vertices.append((np.nan, np.nan))

    vertex_x, vertex_y = np.reshape(vertices, (-1, 2)).T
    return axes.make_guide(vertex_x, vertex_y, LineStyle(color, THIN_LINE_WIDTH), series=series)


def _make_published_series(
    axes: Axes, label: str, points: PublishedValues, *, dash: str, connect_points: bool
) -> list[hv.Element]:
    indices = [index for index, _ in points]
    values = [value for _, value in points]
    columns: dict[str, list] = {"x": indices, "y": values, "category": [axes.categories[index] for index in indices]}
    dots = axes.make_dots(
        columns, {"category": "Group"}, color=NEUTRAL_COLOR, series=label, marker="diamond", label=label
    )
    if not connect_points:
        return [dots]
    return [axes.make_curve(indices, values, LineStyle(width=THIN_LINE_WIDTH, dash=dash), series=label), dots]


def _trace_box_outline(values: list[float], *, x: float, width: float) -> list[tuple[float, float]]:
    """Trace the quartile box, the median and whiskers to the extremes as a single polyline."""
    minimum, lower_quartile, median, upper_quartile, maximum = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
    left = x - width / 2
    right = x + width / 2

    return [
        (x, minimum),
        (x, lower_quartile),
        (left, lower_quartile),
        (left, median),
        (right, median),
        (left, median),
        (left, upper_quartile),
        (x, upper_quartile),
        (x, maximum),
        (x, upper_quartile),
        (right, upper_quartile),
        (right, lower_quartile),
        (x, lower_quartile),
    ]
