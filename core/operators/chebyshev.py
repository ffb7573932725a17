"""Chebyshev polynomials in one or more variables."""

import functools
import itertools

import torch
from jaxtyping import Float
from torch import Tensor


def evaluate_chebyshev(x: Tensor, degree: int) -> Tensor:
    """Evaluate T₀ to T_degree by the recurrence Tₙ₊₁ = 2x Tₙ - Tₙ₋₁, whose gradient is also finite at x = ±1.

    Args:
        x: Points of [-1, 1], of any shape.
        degree: The highest degree, at least 1.

    Returns:
        Shape (*x.shape, degree + 1).
    """
    polynomials = [torch.ones_like(x), x]
    doubled_x = 2 * x
    for _ in range(degree - 1):
        polynomials.append(doubled_x * polynomials[-1] - polynomials[-2])
    return torch.stack(polynomials, dim=-1)


@functools.cache
def list_multi_indices(axis_count: int, degree: int, total_degree: int) -> list[tuple[int, ...]]:
    """Return, in lexicographic order, the degrees along each axis of the terms of `evaluate_chebyshev_products`."""
    candidates = itertools.product(range(degree + 1), repeat=axis_count)
    return [degrees for degrees in candidates if sum(degrees) <= total_degree]


def evaluate_chebyshev_products(
    coordinates: Float[Tensor, "batch axes"], *, degree: int, total_degree: int | None = None
) -> Float[Tensor, "batch terms"]:
    """Evaluate the basis functions Πᵢ T_nᵢ(xᵢ).

    Args:
        coordinates: Points of [-1, 1]ᵈ, of shape (batch, d).
        degree: The limit on each nᵢ.
        total_degree: The limit on Σᵢ nᵢ; by default `degree`.

    Returns:
        Shape (batch, terms). The first term is the constant 1.
    """
    axis_count = coordinates.shape[1]
    multi_indices = list_multi_indices(axis_count, degree, total_degree or degree)
    degrees_by_axis = torch.tensor(multi_indices, device=coordinates.device).T

    polynomials = evaluate_chebyshev(coordinates, degree)
    products = polynomials[:, 0, degrees_by_axis[0]]
    for axis in range(1, axis_count):
        products = products * polynomials[:, axis, degrees_by_axis[axis]]
    return products
