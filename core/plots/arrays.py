"""Preparation of arrays for display: conversion, downsampling and axis ranges."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

Interval = tuple[float, float]

MAX_DRAWN_MAGNITUDE = 1e38  # Just below the largest float32.
DOWNSAMPLING_BIN_COUNT = 300

DEFAULT_LINEAR_RANGE = (0.0, 1.0)
DEFAULT_LOG_RANGE = (1e-6, 1.0)
TOP_MARGIN = 0.08  # Relative to the extent of the data.
MIN_RANGE_STEP_COUNT = 4
MIN_DECADE_COUNT = 2


def replace_undrawable_values(values: ArrayLike) -> np.ndarray:
    """Return a floating-point copy of `values` with NaN, which is drawn as a gap, for those that overflow float32."""
    array = np.asarray(values)
    return np.where(np.abs(array) < MAX_DRAWN_MAGNITUDE, array, np.nan)


def compute_peak_magnitudes(y: np.ndarray) -> np.ndarray:
    """Compute a positive scale for each column.

    Args:
        y: Of shape (samples, columns).

    Returns:
        Each column's largest finite magnitude, or 1 if it has no nonzero finite value; shape (columns,).
    """
    columns = np.ascontiguousarray(y.T)  # NumPy reduces the long first axis of a narrow array slowly.
    magnitudes = np.abs(columns).max(axis=1, where=np.isfinite(columns), initial=0)
    return np.where(magnitudes > 0, magnitudes, 1)


def downsample_min_max(y: np.ndarray, *, include_minima: bool = True) -> np.ndarray:
    """Select few enough samples to draw quickly, without losing a peak.

    Args:
        y: Of shape (samples,).
        include_minima: False selects the upper envelope only.

    Returns:
        The ascending indices of both end points, and of the minimum and maximum in each of at most
        `DOWNSAMPLING_BIN_COUNT` bins.
    """
    bin_size = math.ceil(len(y) / DOWNSAMPLING_BIN_COUNT)
    if bin_size <= 2:
        return np.arange(len(y))

    padding = -len(y) % bin_size
    bins = np.nan_to_num(np.pad(y, (0, padding), mode="edge")).reshape(-1, bin_size)
    bin_starts = bin_size * np.arange(len(bins))

    last_index = len(y) - 1
    selections = [np.array([0, last_index]), bin_starts + bins.argmax(axis=1)]
    if include_minima:
        selections.append(bin_starts + bins.argmin(axis=1))
    return np.unique(np.concatenate(selections).clip(max=last_index))


def get_cell_range(cell_count: int) -> Interval:
    """Return the extent of heatmap cells that are centered on 1, 2, ..., `cell_count`."""
    return 0.5, cell_count + 0.5


def round_linear_range(low: float, high: float) -> Interval:
    """Widen an interval to multiples of a power of two, so that an axis stays fixed while its data changes slightly.

    Args:
        low: The smallest value to show.
        high: The largest value to show.

    Returns:
        The limits of the axis.
    """
    extent = (high - low) or abs(high) or 1.0
    step = 2.0 ** math.floor(math.log2(extent / MIN_RANGE_STEP_COUNT))
    start = step * math.floor(low / step)
    end = step * math.ceil((high + TOP_MARGIN * extent) / step)
    return start, end


def compute_axis_range(series: Sequence[ArrayLike], *, is_log: bool = False) -> Interval:
    """Compute rounded limits for an axis.

    Args:
        series: One-dimensional arrays of the values to show. Values that the axis cannot show are ignored.
        is_log: Whether the axis is logarithmic.

    Returns:
        The limits of the axis; default ones if there is nothing to show.
    """
    values = replace_undrawable_values(np.concatenate([np.empty(0), *series]))
    if is_log:
        return _compute_log_range(values[values > 0])

    finite_values = values[np.isfinite(values)]
    if len(finite_values) == 0:
        return DEFAULT_LINEAR_RANGE
    return round_linear_range(finite_values.min(), finite_values.max())


def _compute_log_range(positive_values: np.ndarray) -> Interval:
    if len(positive_values) == 0:
        return DEFAULT_LOG_RANGE

    # Bokeh spaces the ticks linearly unless the range exceeds two decades, hence the minimum and the 0.1% margins.
    top_exponent = math.floor(math.log10(positive_values.max()) + 1)
    bottom_exponent = math.floor(math.log10(positive_values.min()))
    bottom_exponent = min(bottom_exponent, top_exponent - MIN_DECADE_COUNT)
    return 0.999 * 10.0**bottom_exponent, 1.001 * 10.0**top_exponent
