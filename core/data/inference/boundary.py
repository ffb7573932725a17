"""Inference of the boundary type from the values near the ends of the grid."""

import numpy as np

from core.systems.pde.boundary import NONPERIODIC, PERIODIC, REPEATED, Boundary, drop_repeated_point

EQUALITY_TOLERANCE = 1e-6  # Relative to the range of the values.
MAX_SECOND_DIFFERENCE_RATIO = 2
END_INDICES = [0, -1]
NEIGHBOR_INDICES = [1, 2, 3, -4, -3, -2]


@np.errstate(all="ignore")
def infer_boundary(u: np.ndarray) -> Boundary:
    """Infer the boundary type of one field.

    The field is periodic if its mean absolute second difference at the wrap-around is at most
    `MAX_SECOND_DIFFERENCE_RATIO` times that at the neighboring points.

    Args:
        u: Samples of the field, of shape (..., points).

    Returns:
        The boundary type along the last axis.
    """
    end_difference = np.abs(u[..., 0] - u[..., -1]).max()
    are_ends_equal = end_difference <= EQUALITY_TOLERANCE * np.ptp(u, axis=-1).max()
    if not are_ends_equal:
        return PERIODIC if _is_smooth_at_wraparound(u) else NONPERIODIC

    # A constant end value indicates a Dirichlet condition, even if the ends would join smoothly.
    is_end_constant = np.ptp(u[..., 0]) <= EQUALITY_TOLERANCE * np.ptp(u)
    if is_end_constant:
        return NONPERIODIC

    period = drop_repeated_point(u, REPEATED)
    return REPEATED if _is_smooth_at_wraparound(period) else NONPERIODIC


def has_constant_ends(u: np.ndarray) -> bool:
    """Return whether each end of the last axis has one value in all samples `u`, as under a Dirichlet condition."""
    tolerance = EQUALITY_TOLERANCE * np.ptp(u)
    return all(np.ptp(u[..., index]) <= tolerance for index in END_INDICES)


def _is_smooth_at_wraparound(u: np.ndarray) -> bool:
    samples = u.reshape(-1, u.shape[-1]).astype(float)
    second_differences = np.roll(samples, 1, axis=-1) - 2 * samples + np.roll(samples, -1, axis=-1)
    magnitudes = np.abs(second_differences).mean(axis=0)
    return bool(magnitudes[END_INDICES].max() <= MAX_SECOND_DIFFERENCE_RATIO * magnitudes[NEIGHBOR_INDICES].max())
