"""The adaptive time grid of the `full` recipe. Its spacing is a smooth function of the index.

The operator sees a trajectory as a sequence, so it can represent a front only if that spans many points, and only
if the spacing changes slowly. The functions here therefore work on the logarithm of the spacing.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

# The grid resolves a state if, from point to point and relative to its error scale, its first difference is below
# MAX_FIRST_DIFFERENCE and its second difference below MAX_SECOND_DIFFERENCE.
MAX_FIRST_DIFFERENCE = 0.05
MAX_SECOND_DIFFERENCE = 0.0016
MIN_POINT_COUNT = 400  # From 0 to t_end.
MIN_RELATIVE_SPACING = 1e-10  # Of the time. It keeps the points distinct near a singularity.

MAX_LOG_SPACING_SLOPE = 0.04  # Per point.
SMOOTHING_POINT_COUNT = 12.0  # The standard deviation of a Gaussian filter.
RELAXATION_RATE = 0.3  # Per step.
MOVING_POINT_COUNT = 48  # Only about this many points before the front, and those after it, move.
TAPER_POINT_COUNT = 6.0

RESERVE_POINT_COUNT = 64  # The grid is extended once fewer points than this remain after the front.
MIN_GROWTH_FACTOR = 1.25
MAX_GROWTH_FACTOR = 3.0
GROWTH_MARGIN = 1.1


def make_initial_grid(size: int, *, first_spacing: float, t_end: float) -> np.ndarray:
    """Return `size` times from 0, whose spacing grows from about `first_spacing` to its maximum."""
    log_spacings = np.log(first_spacing) + MAX_LOG_SPACING_SLOPE * np.arange(size - 1)
    return _integrate_spacings(_cap_and_smooth(log_spacings, t_end))


def estimate_density(t: np.ndarray, slopes: np.ndarray, error_scales: np.ndarray) -> np.ndarray:
    """Return the number of points per unit of time that resolves every state, at the times `t[1:-1]`.

    Args:
        t: Increasing times, of shape (times,).
        slopes: The mean derivative of the states between consecutive times, of shape (times - 1, states).
        error_scales: The magnitude against which each state's change is measured, of shape (times, states).
    """
    first_derivatives = (slopes[1:] + slopes[:-1]) / 2 / error_scales[1:-1]
    second_derivatives = 2 * np.diff(slopes, axis=0) / (t[2:] - t[:-2])[:, None] / error_scales[1:-1]

    squared_densities = (first_derivatives / MAX_FIRST_DIFFERENCE) ** 2
    squared_densities += np.abs(second_derivatives) / MAX_SECOND_DIFFERENCE
    return np.sqrt(squared_densities.max(axis=1))


def relax_grid(grid: np.ndarray, t: np.ndarray, density: np.ndarray, *, t_end: float) -> np.ndarray:
    """Move the points near and after the front, `t[-1]`, toward the given density. The others stay.

    Args:
        grid: The increasing times, of shape (size,).
        t: The increasing times at which the density is known, of shape (times,).
        density: The result of `estimate_density`, of shape (times,).
        t_end: The end time of the fit.

    Returns:
        The new grid, of the same size.
    """
    centers = (grid[1:] + grid[:-1]) / 2
    known_targets = -np.log(np.hypot(density, MIN_POINT_COUNT / t_end))
    targets = np.interp(centers, t, known_targets)
    np.minimum.at(targets, np.searchsorted(grid, t) - 1, known_targets)  # For a pulse between two centers.

    # Nothing is known far after the front, so the spacing returns to its maximum there.
    offsets = np.arange(len(centers)) - np.searchsorted(grid, t[-1])
    targets += MAX_LOG_SPACING_SLOPE / 2 * np.maximum(offsets - MOVING_POINT_COUNT, 0)
    targets = np.maximum(targets, np.log(MIN_RELATIVE_SPACING * centers))
    targets = _cap_and_smooth(_limit_slope(targets), t_end)

    log_spacings = np.log(np.diff(grid))
    rates = RELAXATION_RATE * expit((offsets + MOVING_POINT_COUNT) / TAPER_POINT_COUNT)
    return _integrate_spacings(log_spacings + rates * np.clip(targets - log_spacings, -1, 1))


def extend_grid(grid: np.ndarray, *, front_time: float, t_end: float, max_size: int) -> np.ndarray:
    """Return `grid`, with further points if `front_time` is near its end and that is before `t_end`."""
    covers_end = grid[-RESERVE_POINT_COUNT // 4] >= t_end
    if covers_end or front_time < grid[-RESERVE_POINT_COUNT]:
        return grid

    growth_factor = np.clip(GROWTH_MARGIN * t_end / front_time, MIN_GROWTH_FACTOR, MAX_GROWTH_FACTOR)
    added_count = min(int(growth_factor * len(grid)), max_size) - len(grid)
    added_times = grid[-1] + (grid[-1] - grid[-2]) * np.arange(1, added_count + 1)
    return np.append(grid, added_times)


def _limit_slope(log_spacings: np.ndarray) -> np.ndarray:
    """Return the largest sequence below `log_spacings` whose differences are within ±MAX_LOG_SPACING_SLOPE."""
    slope = MAX_LOG_SPACING_SLOPE * np.arange(len(log_spacings))
    limited_rise = np.minimum.accumulate(log_spacings - slope) + slope
    return np.minimum.accumulate((limited_rise + slope)[::-1])[::-1] - slope


def _cap_and_smooth(log_spacings: np.ndarray, t_end: float) -> np.ndarray:
    capped = np.minimum(log_spacings, np.log(t_end / MIN_POINT_COUNT))
    return gaussian_filter1d(capped, SMOOTHING_POINT_COUNT, mode="nearest")


def _integrate_spacings(log_spacings: np.ndarray) -> np.ndarray:
    return np.append(0, np.exp(log_spacings).cumsum())
