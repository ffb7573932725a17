"""The boundary type of a field on a one-dimensional grid."""

from typing import TYPE_CHECKING, Final, Literal, TypeVar

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

Boundary = Literal["periodic", "repeated", "nonperiodic"]
ArrayOrTensor = TypeVar("ArrayOrTensor", np.ndarray, "Tensor")

PERIODIC: Final = "periodic"
REPEATED: Final = "repeated"  # Periodic, on a grid whose last point duplicates the first.
NONPERIODIC: Final = "nonperiodic"

STORED_NAMES: dict[Boundary, str] = {PERIODIC: "periodic", REPEATED: "repeated", NONPERIODIC: "walls"}


def serialize_boundary(boundary: Boundary) -> str:
    """Return the string that represents `boundary` in a stored run."""
    return STORED_NAMES[boundary]


def parse_boundary(stored_name: str) -> Boundary:
    """Return the boundary type that `stored_name` represents in a stored run.

    Raises:
        ValueError: If `stored_name` is not a result of `serialize_boundary`.
    """
    for boundary, name in STORED_NAMES.items():
        if name == stored_name:
            return boundary
    raise ValueError(f"Unknown stored boundary {stored_name!r}; expected one of {list(STORED_NAMES.values())}.")


def count_distinct_points(point_count: int, boundary: Boundary) -> int:
    """Return the number of points that `drop_repeated_point` leaves of a grid of `point_count` points."""
    if boundary == REPEATED:
        return point_count - 1
    return point_count


def drop_repeated_point(u: ArrayOrTensor, boundary: Boundary) -> ArrayOrTensor:
    """Remove the last grid point if it duplicates the first.

    Args:
        u: An array or tensor of shape (..., points).
        boundary: The boundary type of `u`.

    Returns:
        A view of shape (..., points - 1) if `boundary` is "repeated", and otherwise `u`.
    """
    if boundary == REPEATED:
        return u[..., :-1]
    return u


def restore_repeated_point(u: ArrayOrTensor, boundary: Boundary) -> ArrayOrTensor:
    """Append a copy of the first grid point if `boundary` requires one: the inverse of `drop_repeated_point`.

    Args:
        u: An array or tensor of shape (..., points), without a repeated point.
        boundary: The boundary type of the result.

    Returns:
        A copy of shape (..., points + 1) if `boundary` is "repeated", and otherwise `u`.
    """
    if boundary != REPEATED:
        return u
    if isinstance(u, np.ndarray):
        return np.concatenate([u, u[..., :1]], axis=-1)

    import torch

    return torch.cat([u, u[..., :1]], dim=-1)
