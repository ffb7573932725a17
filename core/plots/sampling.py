"""Selection of the samples that a page draws of the visible range, so that zooming in reveals the full resolution."""

import math

import holoviews as hv
import numpy as np

from core.plots.arrays import DOWNSAMPLING_BIN_COUNT, Interval, downsample_min_max
from core.plots.metadata import get_metadata

ARC_LENGTH_POINT_COUNT = 500
MAX_UNPOOLED_COLUMN_COUNT = 512
POOLED_COLUMN_COUNT = 256


def select_curve_samples(curve: hv.Curve, x_range: Interval, y_range: Interval) -> tuple[np.ndarray, np.ndarray]:
    """Return the x and y values of `curve` to draw in the given ranges: all visible ones, if they are few."""
    x = curve.data["x"]
    y = curve.data["y"]
    sampling = get_metadata(curve).sampling
    if sampling == "all" or len(x) <= 2 * DOWNSAMPLING_BIN_COUNT:
        return x.astype(np.float64), y.astype(np.float32)

    if sampling == "arc-length":
        indices = _select_by_arc_length(x, y, x_range, y_range)
    else:
        # One sample beyond each edge continues the curve to that edge.
        first_index, end_index = np.searchsorted(x, x_range)
        first_index = max(first_index - 1, 0)
        visible_y = y[first_index : end_index + 1]
        indices = first_index + downsample_min_max(visible_y, include_minima=sampling == "min-max")
    return x[indices].astype(np.float64), y[indices].astype(np.float32)


def select_heatmap_columns(heatmap: hv.Image, x_range: Interval) -> tuple[np.ndarray, Interval]:
    """Return the values to draw, top row first, and their horizontal extent. Many magnitudes are max-pooled."""
    left, _, right, _ = heatmap.bounds.lbrt()
    column_count = heatmap.data.shape[1]
    if get_metadata(heatmap).sampling == "all" or column_count <= MAX_UNPOOLED_COLUMN_COUNT:
        return heatmap.data.astype(np.float32), (left, right)

    column_width = (right - left) / column_count
    first_index = min(max(math.floor((x_range[0] - left) / column_width), 0), column_count - 1)
    end_index = min(max(math.ceil((x_range[1] - left) / column_width), first_index + 1), column_count)
    values = heatmap.data[:, first_index:end_index]

    if values.shape[1] > MAX_UNPOOLED_COLUMN_COUNT:
        bin_starts = np.arange(POOLED_COLUMN_COUNT) * values.shape[1] // POOLED_COLUMN_COUNT
        values = np.maximum.reduceat(values, bin_starts, axis=1)
    return values.astype(np.float32), (left + first_index * column_width, left + end_index * column_width)


def downsample_element(element: hv.Element, x_range: Interval, y_range: Interval) -> hv.Element:
    """Return `element` with only the samples to draw in the given ranges."""
    if isinstance(element, hv.Image):
        values, (left, right) = select_heatmap_columns(element, x_range)
        _, bottom, _, top = element.bounds.lbrt()
        return element.clone(values, bounds=(left, bottom, right, top), xdensity=None, ydensity=None)
    if type(element) is not hv.Curve:  # An `Area` is a subclass.
        return element

    x, y = select_curve_samples(element, x_range, y_range)
    return element.clone({"x": x, "y": y})


def _select_by_arc_length(x: np.ndarray, y: np.ndarray, x_range: Interval, y_range: Interval) -> np.ndarray:
    """Return indices at even distances along the visible parts, so that fast and slow phases are resolved alike."""
    is_visible = (x >= x_range[0]) & (x <= x_range[1]) & (y >= y_range[0]) & (y <= y_range[1])
    # Both ends of each segment that crosses an edge are kept, so that no line is drawn across the view.
    crossing_starts = np.flatnonzero(is_visible[1:] != is_visible[:-1])
    edge_indices = np.concatenate([[0, len(x) - 1], crossing_starts, crossing_starts + 1])

    x_steps = np.diff(x, prepend=x[0]) / (x_range[1] - x_range[0])
    y_steps = np.diff(y, prepend=y[0]) / (y_range[1] - y_range[0])
    step_lengths = np.nan_to_num(np.sqrt(x_steps**2 + y_steps**2))

    selections = [edge_indices]
    for lengths in (step_lengths * is_visible, step_lengths * ~is_visible):
        arc_lengths = np.cumsum(lengths)
        selections.append(np.searchsorted(arc_lengths, np.linspace(0, arc_lengths[-1], ARC_LENGTH_POINT_COUNT)))
    if is_visible.sum() <= ARC_LENGTH_POINT_COUNT:
        selections.append(np.flatnonzero(is_visible))
    return np.unique(np.concatenate(selections).clip(max=len(x) - 1))
