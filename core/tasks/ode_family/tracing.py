"""Reference solutions on time grids that are refined until they resolve every spike."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from core.systems.ode.system import ODESystem
from core.tasks.ode_family.members import Family
from core.utils.progress import check_cancellation

# A segment is sampled up to this fraction of the time span before its end, to get the state before an event there.
LEFT_LIMIT_OFFSET = 1e-10
MAX_REFINEMENT_COUNT = 6
MAX_SUBDIVISION_COUNT = 64
REFINEMENT_THRESHOLD = 2  # An interval is refined if it is longer than this multiple of the target length.
MIN_LOCAL_TIME_STEP = 1e-9
MIN_LOGARITHMIC_FRACTION = 1e-14  # Of a state's maximum. Below it, the solver's output is noise.
MAX_OVERRUN_LENGTH_RATIO = 5  # A curve ends at this multiple of its arc length up to t_end.


@dataclass(frozen=True)
class Trace:
    """One segment of one member.

    Attributes:
        t: Increasing local times, which are 0 at the start of the segment and 1 at its end, of shape (points,).
        u: The states or their logarithms, of shape (points, states).
        arc_lengths: The length of the polygon through (u / state_scales, t) up to each point, of shape (points,).
    """

    t: np.ndarray
    u: np.ndarray
    arc_lengths: np.ndarray

    def resample(self, t: np.ndarray) -> np.ndarray:
        """Return `u` at the local times `t`, followed by `t`, of shape (times, states + 1)."""
        check_cancellation()
        return np.column_stack([CubicSpline(self.t, self.u)(t), t])


@dataclass(frozen=True, kw_only=True)
class MemberTracer:
    """Solves one member of a family.

    Attributes:
        family: The family.
        member: The member's system.
        boundaries: The start time, and the end time of each segment, of shape (segments + 1,).
    """

    family: Family
    member: ODESystem
    boundaries: np.ndarray

    def solve_segments(self, local_times: list[np.ndarray]) -> list[np.ndarray]:
        """Return the states of each segment at its `local_times`. After the last segment's end they may be NaN."""
        durations = np.diff(self.boundaries)
        max_times = self.boundaries[1:] - np.minimum(LEFT_LIMIT_OFFSET * self.family.duration, durations / 1000)
        max_times[-1] = np.inf

        segment_times = []
        for start, duration, max_time, fractions in zip(self.boundaries, durations, max_times, local_times):
            segment_times.append(np.minimum(start + duration * fractions, max_time))

        t, indices = np.unique(np.concatenate(segment_times), return_inverse=True)
        y = self.family.solve_member(self.member, t, may_fail_after_end=len(durations) == 1)
        return np.split(y[indices], np.cumsum([len(times) for times in local_times[:-1]], dtype=int))

    def trace_segments(
        self, t: np.ndarray, y: list[np.ndarray], *, is_logarithmic: np.ndarray, state_scales: np.ndarray
    ) -> list[Trace]:
        """Refine a solution until the points of each segment are about as close in arc length as `t` is in time.

        Args:
            t: The evenly spaced local times of the first solution, of shape (points,).
            y: The result of `solve_segments` at `t`.
            is_logarithmic: Which states are measured by their logarithms, of shape (states,).
            state_scales: The change of each state or its logarithm that counts as unit length, of shape (states,).
        """
        local_times = [t] * len(y)
        for refinement_count in range(MAX_REFINEMENT_COUNT + 1):
            traces = []
            for times, states in zip(local_times, y):
                traces.append(_build_trace(times, apply_logarithms(states, is_logarithmic), state_scales))

            local_times = [_refine_times(trace, length_fraction=t[1]) for trace in traces]
            is_resolved = all(len(times) == len(trace.t) for times, trace in zip(local_times, traces))
            if is_resolved or refinement_count == MAX_REFINEMENT_COUNT:
                break
            y = self.solve_segments(local_times)
        return traces


def apply_logarithms(y: np.ndarray, is_logarithmic: np.ndarray) -> np.ndarray:
    """Return `y`, of shape (..., points, states), with the logarithm of each state for which `is_logarithmic`."""
    floors = MIN_LOGARITHMIC_FRACTION * np.nanmax(y, axis=-2, keepdims=True)
    return np.log(np.maximum(y, floors), out=y.copy(), where=is_logarithmic)


def _build_trace(t: np.ndarray, u: np.ndarray, state_scales: np.ndarray) -> Trace:
    """Measure the arc length, and drop the points after a failure of the solver or too far beyond the end."""
    chords = np.diff(np.column_stack([u / state_scales, t]), axis=0)
    arc_lengths = np.append(0, np.cumsum(np.hypot.reduce(chords, axis=1)))

    is_kept = arc_lengths <= MAX_OVERRUN_LENGTH_RATIO * arc_lengths[t <= 1][-1]
    return Trace(t[is_kept], u[is_kept], arc_lengths[is_kept])


def _refine_times(trace: Trace, *, length_fraction: float) -> np.ndarray:
    """Subdivide each interval of `trace` that is much longer than `length_fraction` of the segment's arc length."""
    target_length = length_fraction * trace.arc_lengths[trace.t <= 1][-1]
    length_ratios = np.diff(trace.arc_lengths) / target_length

    max_counts = np.clip(np.diff(trace.t) // MIN_LOCAL_TIME_STEP, 1, MAX_SUBDIVISION_COUNT)
    if (np.minimum(length_ratios, max_counts) <= REFINEMENT_THRESHOLD).all():
        return trace.t

    # Interpolating t against the new index of each old point inserts evenly spaced points between them.
    subdivision_counts = np.minimum(np.ceil(length_ratios), max_counts)
    new_indices = np.append(0, np.cumsum(subdivision_counts))
    return np.interp(np.arange(new_indices[-1] + 1), new_indices, trace.t)
