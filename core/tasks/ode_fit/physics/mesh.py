"""The time mesh: how far the window may grow, how intervals are split, and where the network needs ramps."""

import math

import numpy as np
from torch import Tensor

from core.tasks.ode_fit.physics.jump_schedule import JumpSchedule
from core.tasks.ode_fit.physics.rhs import TensorRHS
from core.tasks.ode_fit.physics.scales import StateScales

STRIDE_REDUCTION_FACTOR = 0.8
MAX_STRIDE_REDUCTIONS = 40
FORCING_SAMPLE_COUNT = 128
FORCING_TOLERANCE = 0.02

STEEP_INTERVAL_FRACTION = 0.01  # An interval shorter than this fraction of t_end is steep.
RAMP_LEAD_INTERVALS = 5  # A ramp leaves zero this many intervals before its own.
# An existing ramp covers an interval if its center is within MAX_RAMP_OFFSET of its own width from the interval's
# center, and its width is below MAX_RAMP_WIDTH_RATIO times the interval's length.
MAX_RAMP_OFFSET = 0.7
MAX_RAMP_WIDTH_RATIO = 1.6
STEP_RISE = 1e-100  # A ramp with this rise is 1 at the first float after its start.


def choose_stride(
    rhs: TensorRHS, t: float, y: Tensor, *, error_scales: Tensor, scales: StateScales, max_stride: float
) -> float:
    """Return the longest stride from (t, y) whose first three Taylor terms stay small, so that it skips no spike.

    Args:
        rhs: The equations.
        t: The time at which the window ends.
        y: The states at `t`, of shape (states,).
        error_scales: The bound on each state's Taylor terms, of shape (states,).
        scales: The scales of the fit. The terms of a logarithmic state are those of its logarithm.
        max_stride: The upper bound of the result.
    """
    rhs_values, jacobians = rhs.linearize(y.new_tensor([t]), y[None])
    derivative = rhs_values[0].cpu().numpy()
    jacobian = jacobians[0].cpu().numpy()
    shifted_state = (y + scales.shift).cpu().numpy()
    is_logarithmic = scales.is_logarithmic.cpu().numpy()
    bounds = error_scales.cpu().numpy()

    max_growth_rate = max(np.linalg.eigvals(jacobian).real.max(), 1e-300)
    stride = min(max_stride, 2 / max_growth_rate)

    for _ in range(MAX_STRIDE_REDUCTIONS):
        terms = _compute_taylor_terms(derivative, jacobian, stride, shifted_state, is_logarithmic)
        if np.abs(terms / bounds).max() < 1 and _is_forcing_resolved(rhs, t, y, stride, bounds):
            break
        stride *= STRIDE_REDUCTION_FACTOR
    return stride


def _compute_taylor_terms(
    derivative: np.ndarray, jacobian: np.ndarray, stride: float, shifted_state: np.ndarray, is_logarithmic: np.ndarray
) -> np.ndarray:
    """Return the terms of order 1, 2 and 3 of the linearized solution over `stride`, of shape (3, states)."""
    # The implicit filter (I - stride / 4 · J)⁻¹ keeps a stiff state, which hardly moves, from appearing fast.
    filtered_stride = stride * np.linalg.inv(np.eye(len(derivative)) - stride / 4 * jacobian)
    first = filtered_stride @ derivative
    second = filtered_stride @ jacobian @ first
    third = filtered_stride @ jacobian @ second

    # Exponential growth or decay is linear in the logarithm, so its share of the higher terms is removed.
    has_growth_rate = is_logarithmic & (shifted_state > 1e-150)
    growth = np.divide(first, shifted_state, out=np.zeros_like(first), where=has_growth_rate)

    linear_term = first / (1 + is_logarithmic)
    quadratic_term = (second - growth * first) / 2
    cubic_term = (third - 3 * growth * second + 2 * growth**2 * first) / 6
    return np.stack([linear_term, quadratic_term, cubic_term])


def _is_forcing_resolved(rhs: TensorRHS, t: float, y: Tensor, stride: float, error_scales: np.ndarray) -> bool:
    """Return whether f(·, y), at the fixed states `y`, is nearly quadratic in time over `stride`."""
    if not rhs.system.is_time_dependent:
        return True

    fractions = np.linspace(0, 1, FORCING_SAMPLE_COUNT)
    rhs_values = rhs(y.new_tensor(t + stride * fractions), y.expand(len(fractions), -1)).cpu().numpy()

    quadratic_basis, _ = np.linalg.qr(np.vander(fractions, 3))
    quadratic_fit = quadratic_basis @ (quadratic_basis.T @ rhs_values)
    deviation = np.abs(rhs_values - quadratic_fit).max(axis=0)

    absolute_tolerance = FORCING_TOLERANCE * error_scales / stride
    # The relative tolerance is for stiff states, whose right-hand side is large at any stride.
    relative_tolerance = FORCING_TOLERANCE * np.abs(rhs_values).max(axis=0)
    return bool((deviation <= np.maximum(absolute_tolerance, relative_tolerance)).all())


def bisect_intervals(edges: np.ndarray, interval_indices: np.ndarray) -> np.ndarray:
    """Return `edges` with the midpoint of each interval in `interval_indices` inserted."""
    midpoints = (edges[interval_indices] + edges[interval_indices + 1]) / 2
    return np.insert(edges, interval_indices + 1, midpoints)


def place_missing_steps(jumps: JumpSchedule, existing_shapes: np.ndarray, *, end: float) -> np.ndarray:
    """Return the shapes, (new ramps, 3), of ramps that are exact steps, one at each new jump before `end`."""
    existing_steps = existing_shapes[existing_shapes[:, 1] == STEP_RISE]
    starts = np.setdiff1d(jumps.times[jumps.times < end], existing_steps[:, 0])
    return np.stack([starts, np.full_like(starts, STEP_RISE), np.ones_like(starts)], axis=1)


def place_missing_ramps(
    edges: np.ndarray, existing_shapes: np.ndarray, *, first_interval: int, t_end: float
) -> np.ndarray:
    """Place a ramp on each steep interval that has no ramp of about its length nearby.

    A ramp with the shape (start, rise, steepness) is centered on start + rise, and has the width
    rise / (steepness · √2). A new ramp has the center and the length of its interval.

    Args:
        edges: The increasing edges of the mesh, of shape (intervals + 1,).
        existing_shapes: The shapes of the network's ramps, of shape (ramps, 3).
        first_interval: The index of the first interval to consider.
        t_end: The end time of the fit.

    Returns:
        The shapes of the new ramps, of shape (new ramps, 3).
    """
    lengths = np.diff(edges)
    steep_indices = first_interval + np.flatnonzero(lengths[first_interval:] < STEEP_INTERVAL_FRACTION * t_end)
    centers = (edges[:-1] + lengths / 2)[steep_indices]
    widths = lengths[steep_indices]

    # The first ramps have no earlier edges, so they start at the mirror image of edges[1], before t = 0.
    padded_edges = np.append(-edges[1], edges)
    lead_edges = padded_edges[np.maximum(steep_indices + 1 - RAMP_LEAD_INTERVALS, 0)]
    starts = np.minimum(lead_edges, centers - 2 * widths)
    rises = centers - starts
    shapes = np.stack([starts, rises, rises / widths / math.sqrt(2)], axis=1)

    return shapes[~_find_covered_intervals(centers, widths, existing_shapes)]


def _find_covered_intervals(centers: np.ndarray, lengths: np.ndarray, ramp_shapes: np.ndarray) -> np.ndarray:
    """Return the mask of the intervals that one of the ramps is near to and narrow enough for."""
    ramp_starts, ramp_rises, ramp_steepnesses = ramp_shapes.T
    ramp_widths = ramp_rises / ramp_steepnesses / math.sqrt(2)

    is_near = np.abs(centers[:, None] - ramp_starts - ramp_rises) < MAX_RAMP_OFFSET * ramp_widths
    is_narrow = ramp_widths < MAX_RAMP_WIDTH_RATIO * lengths[:, None]
    return (is_near & is_narrow).any(axis=1)
