"""Resampling of a family's curves, so that their corners are smooth and their spikes have the same indices.

In arc length a spike takes as many points as a slow phase, and does not move when a parameter shifts it in time. That
makes a family of steep trajectories smooth enough to learn.

A curve is an array of shape (points, states + 1): the states or their logarithms, then the local time.
"""

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial import KDTree

from core.tasks.ode_family.tracing import Trace
from core.utils.progress import check_cancellation

TIME_OVERRUN = 1.03  # An aligned curve reaches at least this local time.
ARC_LENGTH_MARGIN = 1.6  # It is at most this much longer than the longest curve up to that time.
GRADING_RATE = 0.12  # γ in `_compute_graded_lengths`.
GRADING_STEP_COUNT = 320  # The ratio of a curve's arc length, up to its end time, to `arc_step` there.
MIN_GRADING_STEP_COUNT = 16
NEIGHBOR_COUNT = 4
STRETCH_ITERATION_COUNT = 3
BLEND_FRACTIONS = np.linspace(0, 1, 11)


class GradedCurve:
    """A trace as a function of its graded length.

    Args:
        trace: The reference solution.
        total_arc_length: The part of `trace` to use.
        arc_step: The step in arc length whose time steps are graded.
    """

    def __init__(self, trace: Trace, total_arc_length: float, arc_step: float) -> None:
        check_cancellation()
        self.trace = trace
        step_count = max(round(total_arc_length / arc_step), 1)
        arc_lengths = np.linspace(0, total_arc_length, 2 * step_count + 1)

        # At a corner the time step changes abruptly, so the first quadrature only provides the grid of the second.
        times = np.interp(arc_lengths, trace.arc_lengths, trace.t)
        lengths = _compute_graded_lengths(times, arc_lengths, arc_step)

        self.times = PchipInterpolator(lengths, times)(np.linspace(0, lengths[-1], len(times)))
        arc_lengths = PchipInterpolator(trace.t, trace.arc_lengths)(self.times)
        self.lengths = _compute_graded_lengths(self.times, arc_lengths, arc_step)
        self._time_spline = PchipInterpolator(self.lengths, self.times)

    def sample_times(self, total_length: float, point_count: int) -> np.ndarray:
        """Return the local times of `point_count` even graded lengths from 0 to `total_length`."""
        return self._time_spline(np.linspace(0, total_length, point_count))


def grade_segment_times(trace: Trace, *, point_count: int, segment_count: int) -> np.ndarray:
    """Return local times from 0 to 1, evenly spaced in the graded length of one of `segment_count` segments."""
    step_count = min(max(GRADING_STEP_COUNT // segment_count, MIN_GRADING_STEP_COUNT), point_count)
    curve = GradedCurve(trace, trace.arc_lengths[-1], trace.arc_lengths[-1] / step_count)
    return curve.sample_times(curve.lengths[-1], point_count)


def smooth_time_steps(t: np.ndarray, *, known_basis: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Fit the logarithms of the time steps by smooth functions, so that the network spends nothing on their details.

    Args:
        t: Local times from 0 to 1 for some of the members, of shape (known members, segments, points).
        known_basis: Smooth functions of the coordinates of those members, of shape (known members, terms).
        basis: The same functions for every member, of shape (members, terms).

    Returns:
        Local times from 0 to 1, of shape (members, segments, points).
    """
    log_steps = np.log(np.diff(t))
    coefficients = np.tensordot(np.linalg.pinv(known_basis), log_steps, axes=1)
    steps = np.exp(np.tensordot(basis, coefficients, axes=1))

    times = np.insert(steps.cumsum(axis=2), 0, 0, axis=2)
    return times / times[..., -1:]


def align_curves(
    traces: list[Trace], *, state_scales: np.ndarray, coordinates: np.ndarray, basis: np.ndarray, point_count: int
) -> np.ndarray:
    """Resample each curve evenly in its graded length, up to a total length that aligns it with its neighbors.

    Args:
        traces: The solution of each member, which continues beyond the end time.
        state_scales: The range of each state along each curve, of shape (members, states).
        coordinates: The members' positions on [-1, 1]ᵈ, of shape (members, d).
        basis: Smooth functions of `coordinates` that span the logarithm of the total length, as (members, terms).
        point_count: The number of points on each resampled curve.

    Returns:
        The curves, of shape (members, point_count, states + 1).
    """
    longest_arc_length = max(np.interp(TIME_OVERRUN, trace.t, trace.arc_lengths) for trace in traces)
    arc_step = longest_arc_length / GRADING_STEP_COUNT

    curves = []
    for trace in traces:
        arc_length = min(trace.arc_lengths[-1], ARC_LENGTH_MARGIN * longest_arc_length)
        curves.append(GradedCurve(trace, arc_length, arc_step))

    available_lengths = np.array([curve.lengths[-1] for curve in curves])
    required_lengths = np.array([np.interp(TIME_OVERRUN, curve.times, curve.lengths) for curve in curves])
    channel_scales = np.column_stack([state_scales, np.ones(len(traces))])[:, None]

    log_stretches = np.zeros(len(traces))
    for _ in range(STRETCH_ITERATION_COUNT):
        lengths = _choose_total_lengths(log_stretches, required_lengths, available_lengths)
        normalized_curves = _resample_curves(curves, lengths, point_count) / channel_scales
        log_stretches = _fit_log_stretches(normalized_curves, np.log(lengths), coordinates, basis)

    lengths = _choose_total_lengths(log_stretches, required_lengths, available_lengths)
    return _resample_curves(curves, lengths, point_count)


def _compute_graded_lengths(t: np.ndarray, arc_lengths: np.ndarray, arc_step: float) -> np.ndarray:
    """Return ∫ dt / h(t) at the times `t`, for a time step h that follows arc length but changes only gradually.

    With k(s) = arc_step · dt/ds the time step at the arc length s,

        h(t)⁻⁴ = ∫ (k(s)² + γ² (t - t(s))²)⁻² ds / arc_step,

    which is a smooth form of h(t) = minₛ (k(s) + γ |t - t(s)|). This integral uses every second point.
    """
    coarse_times = t[::2]
    quadrature_weights = np.diff(arc_lengths[::2]) / arc_step
    time_steps = (np.diff(coarse_times) / quadrature_weights).astype(np.float32)
    coarse_centers = (coarse_times[1:] + coarse_times[:-1]) / 2
    centers = (t[1:] + t[:-1]) / 2

    graded_distances = GRADING_RATE * (centers[:, None] - coarse_centers).astype(np.float32)
    kernel = (time_steps**2 + graded_distances**2 + 1e-18) ** -1
    density = (kernel**2 @ quadrature_weights.astype(np.float32)) ** 0.25
    return np.append(0, np.cumsum(density * np.diff(t)))


def _resample_curves(curves: list[GradedCurve], total_lengths: np.ndarray, point_count: int) -> np.ndarray:
    resampled_curves = []
    for curve, total_length in zip(curves, total_lengths):
        resampled_curves.append(curve.trace.resample(curve.sample_times(total_length, point_count)))
    return np.array(resampled_curves)


def _fit_log_stretches(
    curves: np.ndarray, log_lengths: np.ndarray, coordinates: np.ndarray, basis: np.ndarray
) -> np.ndarray:
    """Return the logarithms of the total lengths, in the span of `basis`, that best match each curve to its neighbors.

    `curves` have the total lengths exp(log_lengths). Increasing a logarithm by a small g changes the point at index σ
    by g · σ · du/dσ, so this is a linear least-squares problem, with one equation for each pair of neighbors.
    """
    u = curves[..., :-1]
    is_before_end = curves[..., -1:] < 1
    stretch_derivatives = np.arange(u.shape[1])[:, None] * np.gradient(u, axis=1) * is_before_end
    distances, neighbor_indices = KDTree(coordinates).query(coordinates, k=range(2, NEIGHBOR_COUNT + 2))

    matrices = []
    targets = []
    for root_distances, neighbors in zip(np.sqrt(distances.T), neighbor_indices.T):
        derivatives = (stretch_derivatives + stretch_derivatives[neighbors]) / 2
        derivative_norms = np.linalg.norm(derivatives, axis=(1, 2)) + 1e-12
        projected_differences = ((u - u[neighbors]) * derivatives).sum(axis=(1, 2)) / derivative_norms**2

        weights = derivative_norms / root_distances
        matrices.append(weights[:, None] * (basis[neighbors] - basis))
        targets.append(weights * (projected_differences + log_lengths[neighbors] - log_lengths))

    coefficients = np.linalg.lstsq(np.concatenate(matrices), np.concatenate(targets))[0]
    return basis @ coefficients


def _choose_total_lengths(
    log_stretches: np.ndarray, required_lengths: np.ndarray, available_lengths: np.ndarray
) -> np.ndarray:
    """Return the shortest lengths in proportion to exp(log_stretches) that are at least `required_lengths`.

    If a curve was not traced that far, the proportions are blended towards those of `required_lengths`.
    """
    for blend_fraction in BLEND_FRACTIONS:
        proportions = np.exp((1 - blend_fraction) * log_stretches) * required_lengths**blend_fraction
        total_lengths = proportions * (required_lengths / proportions).max()
        if (total_lengths <= available_lengths).all():
            break
    return total_lengths
