"""The curves that a family's operator learns from."""

import itertools
from dataclasses import dataclass

import numpy as np
import torch

from core.errors import SettingError
from core.operators.chebyshev import evaluate_chebyshev_products
from core.operators.family_config import FamilyConfig, count_segment_points
from core.tasks.ode_family.alignment import align_curves, grade_segment_times, smooth_time_steps
from core.tasks.ode_family.members import Family
from core.tasks.ode_family.segments import find_segment_boundaries
from core.tasks.ode_family.sizes import FAMILY_SIZES
from core.tasks.ode_family.tracing import MemberTracer, Trace, apply_logarithms
from core.utils.progress import advance_progress, track_progress

TRACED_POINT_COUNT = 512  # Of a first solution, which is refined where it is steep.
MIN_LOGARITHMIC_FRACTION = 1e-7  # A state is logarithmic if it stays above this fraction of its maximum.
MIN_SCALE_FRACTION = 0.05  # Of the state's largest range in any member.
SCALE_DEGREE = 3
STRETCH_DEGREE = 4
SMOOTHING_MEMBER_COUNT = 128

OSCILLATION_THRESHOLD = 2.5  # A state oscillates if its total variation exceeds this multiple of its scale.
MAX_OVERRUN_TIME = 5  # For alignment, an oscillating member is solved up to this multiple of the time span.
MAX_ARC_LENGTH = 128  # Of one segment, in state scales.


@dataclass(frozen=True)
class TrainingCurves:
    """The training data of a family.

    Attributes:
        config: The layout of the curves.
        coordinates: The position of each member, of shape (members, varied values).
        boundaries: The start time, and the end time of each segment, of shape (members, segments + 1).
        curves: The states or their logarithms, then the local time, of shape (members, segments, points, states + 1).
        is_logarithmic: Which states are given as logarithms, of shape (states,).
    """

    config: FamilyConfig
    coordinates: np.ndarray
    boundaries: np.ndarray
    curves: np.ndarray
    is_logarithmic: np.ndarray


def compute_training_curves(
    family: Family, *, config: FamilyConfig | None = None, is_logarithmic: np.ndarray | None = None
) -> TrainingCurves:
    """Solve every training member, and resample its segments along their arc length.

    Args:
        family: The equations and the ranges.
        config: The layout of a network that exists. By default it is chosen from the solutions.
        is_logarithmic: The states whose logarithms that network predicts, of shape (states,).

    Raises:
        SettingError: If a member blows up or its curve is too long, or if the jumps are not supported.
    """
    size = FAMILY_SIZES[len(family.varied_names)]
    coordinates = family.make_training_coordinates(size.member_count)

    if config is not None and config.segment_count == 1:
        boundaries = np.tile([family.t_start, family.t_end], (len(coordinates), 1))
    else:
        boundaries = find_segment_boundaries(family, coordinates)

    tracers = []
    for member_coordinates, member_boundaries in zip(coordinates, boundaries):
        member = family.build_member(member_coordinates)
        tracers.append(MemberTracer(family=family, member=member, boundaries=member_boundaries))

    segment_count = boundaries.shape[1] - 1
    t = np.linspace(0, 1, count_segment_points(TRACED_POINT_COUNT, segment_count) + 1)
    y = _solve_members(tracers, t, segment_count)
    whole_y = y.reshape(len(y), -1, y.shape[-1])

    if is_logarithmic is None:
        is_logarithmic = (whole_y > MIN_LOGARITHMIC_FRACTION * whole_y.max(axis=1, keepdims=True)).all(axis=(0, 1))
    u = apply_logarithms(whole_y, is_logarithmic)
    state_scales = _fit_state_scales(u, coordinates)

    if config is None:
        config = _choose_config(family, u / state_scales[:, None], segment_count)

    if config.has_overrun:
        t = np.linspace(0, MAX_OVERRUN_TIME, MAX_OVERRUN_TIME * (len(t) - 1) + 1)

    traces = []
    with track_progress("Refining the family's solutions", len(tracers)):
        for tracer, member_y, member_scales in zip(tracers, y, state_scales):
            segment_y = tracer.solve_segments([t]) if config.has_overrun else list(member_y)
            traces.append(
                tracer.trace_segments(t, segment_y, is_logarithmic=is_logarithmic, state_scales=member_scales)
            )
            _check_arc_lengths(traces[-1], tracer)
            advance_progress()

    curves = _resample_traces(traces, config, coordinates=coordinates, state_scales=state_scales)
    return TrainingCurves(config, coordinates, boundaries, curves, is_logarithmic)


def _solve_members(tracers: list[MemberTracer], t: np.ndarray, segment_count: int) -> np.ndarray:
    """Return the states at the local times `t` of every segment, of shape (members, segments, points, states)."""
    solutions = []
    with track_progress("Solving the family", len(tracers)):
        for tracer in tracers:
            solutions.append(tracer.solve_segments([t] * segment_count))
            advance_progress()
    return np.array(solutions)


def _evaluate_basis(coordinates: np.ndarray, degree: int) -> np.ndarray:
    return evaluate_chebyshev_products(torch.from_numpy(coordinates), degree=degree).numpy()


def _fit_state_scales(u: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """Return the range of each state of `u`, as (members, states), smoothed over the members as the curves must be."""
    state_ranges = np.ptp(u, axis=1)
    largest_ranges = state_ranges.max(axis=0)
    scales = np.maximum(state_ranges, MIN_SCALE_FRACTION * largest_ranges)
    scales = np.where(largest_ranges == 0, 1.0, scales)

    basis = _evaluate_basis(coordinates, SCALE_DEGREE)
    return np.exp(basis @ np.linalg.lstsq(basis, np.log(scales))[0])


def _choose_config(family: Family, scaled_u: np.ndarray, segment_count: int) -> FamilyConfig:
    """Return the layout for solutions of shape (members, points, states). Only oscillations need to be aligned."""
    size = FAMILY_SIZES[len(family.varied_names)]
    total_variations = np.abs(np.diff(scaled_u, axis=1)).sum(axis=1)
    is_oscillating = bool(total_variations.max() > OSCILLATION_THRESHOLD)
    point_count = size.oscillating_point_count if is_oscillating else size.point_count

    return FamilyConfig(
        state_count=family.system.state_count,
        has_log_scale=family.has_log_scale.tolist(),
        degree=size.degree,
        total_degree=size.degree,
        segment_count=segment_count,
        segment_point_count=count_segment_points(point_count, segment_count),
        has_overrun=is_oscillating and segment_count == 1,
    )


def _check_arc_lengths(traces: list[Trace], tracer: MemberTracer) -> None:
    if any(np.interp(1, trace.t, trace.arc_lengths) > MAX_ARC_LENGTH for trace in traces):
        raise SettingError(
            "With {values} the solution oscillates too often or too strongly for one operator to follow; "
            "reduce $t_end, or narrow the range in $vary.",
            values=tracer.family.format_values(tracer.member),
        )


def _resample_traces(
    traces: list[list[Trace]], config: FamilyConfig, *, coordinates: np.ndarray, state_scales: np.ndarray
) -> np.ndarray:
    """Return `TrainingCurves.curves` from the traces of each member's segments."""
    point_count = config.segment_point_count
    if config.has_overrun:
        aligned_curves = align_curves(
            [member_traces[0] for member_traces in traces],
            state_scales=state_scales,
            coordinates=coordinates,
            basis=_evaluate_basis(coordinates, STRETCH_DEGREE),
            point_count=point_count,
        )
        return aligned_curves[:, None]

    time_degree = FAMILY_SIZES[coordinates.shape[1]].time_degree
    if time_degree is None:
        t = _grade_times(traces, config)
    else:
        stride = max(len(traces) // SMOOTHING_MEMBER_COUNT, 1)
        basis = _evaluate_basis(coordinates, time_degree)
        t = smooth_time_steps(_grade_times(traces[::stride], config), known_basis=basis[::stride], basis=basis)

    curves = []
    for trace, segment_t in zip(itertools.chain.from_iterable(traces), t.reshape(-1, point_count)):
        curves.append(trace.resample(segment_t))
    return np.reshape(curves, (*t.shape, -1))


def _grade_times(traces: list[list[Trace]], config: FamilyConfig) -> np.ndarray:
    """Return the local times of the points of each member's curve, of shape (members, segments, points)."""
    times = []
    for trace in itertools.chain.from_iterable(traces):
        times.append(
            grade_segment_times(trace, point_count=config.segment_point_count, segment_count=config.segment_count)
        )
    return np.reshape(times, (len(traces), config.segment_count, -1))
