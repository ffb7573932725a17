"""Ramps: smooth step functions of time, which a `TrajectoryNetwork` uses as additional inputs.

A ramp's shape is the row (start, rise, steepness). It is exactly 0 up to `start`, is 1/2 at `start + rise`, and tends
to 1:

    ramp(t) = (1 + erf(steepness · log((t - start) / rise))) / 2
"""

import torch
from jaxtyping import Float
from torch import Tensor

RampShapes = Float[Tensor, "ramps 3"]

CHUNK_POINT_COUNT = 512
ERF_SATURATION_ARGUMENT = 6.0  # erf(6) rounds to 1 in float64.
MIN_LOG_ARGUMENT = 1e-300


def evaluate_ramps(t: Float[Tensor, "points"], shapes: RampShapes) -> Float[Tensor, "points ramps"]:
    """Evaluate every ramp at every time.

    Args:
        t: Times, of shape (points,).
        shapes: Of shape (ramps, 3).

    Returns:
        Values in [0, 1], of shape (points, ramps).
    """
    start, rise, steepness = shapes.unbind(1)
    relative_time = (t[:, None] - start) / rise

    # In place, to avoid allocating a (points, ramps) tensor per operation.
    erf_argument = relative_time.clamp_min_(MIN_LOG_ARGUMENT).log_().mul_(steepness)
    return erf_argument.erf_().add_(1).mul_(0.5)


def compute_ramp_ends(shapes: RampShapes) -> Float[Tensor, "ramps"]:
    """Return, for each row of `shapes`, the time from which the ramp is 1 in float64."""
    start, rise, steepness = shapes.unbind(1)
    return start + rise * (ERF_SATURATION_ARGUMENT / steepness).exp()


def sum_ramps(
    t: Float[Tensor, "points"], shapes: RampShapes, weight: Float[Tensor, "ramps width"]
) -> Float[Tensor, "points width"]:
    """Compute `evaluate_ramps(t, shapes) @ weight`, evaluating each ramp only where it is neither 0 nor 1.

    Args:
        t: Increasing times, of shape (points,).
        shapes: Of shape (ramps, 3).
        weight: Of shape (ramps, width).

    Returns:
        Shape (points, width).
    """
    starts = shapes[:, 0]
    ends = compute_ramp_ends(shapes)

    chunk_sums = []
    for times in t.split(CHUNK_POINT_COUNT):
        is_saturated = ends < times[0]
        is_rising = ~is_saturated & (starts < times[-1])

        saturated_sum = weight[is_saturated].sum(dim=0)
        rising_sum = evaluate_ramps(times, shapes[is_rising]) @ weight[is_rising]
        chunk_sums.append(saturated_sum + rising_sum)

    return torch.cat(chunk_sums)
