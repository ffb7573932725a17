"""Linear algebra for the second-order trainers, which uses every core for a large matrix on the CPU."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext

import torch
from torch import Tensor

from core.utils.devices import map_in_parallel, use_thread_count
from core.utils.resources import get_core_count

MIN_PARALLEL_ORDER = 1500  # For a smaller matrix, more threads cost more than they save.


def run_tiles(process_tile: Callable[[int], None], tile_indices: Iterable[int], matrix: Tensor) -> None:
    """Call `process_tile` on each of `tile_indices`, in parallel if `matrix` is large and on the CPU.

    Args:
        process_tile: Computes one tile and writes it in place. The tiles must be independent of each other.
        tile_indices: The argument of each call.
        matrix: The matrix that is being computed, of shape (order, order).
    """
    if _should_parallelize(matrix):
        # Inference mode is thread-local, and only in it can a worker write to an inference tensor.
        map_in_parallel(torch.inference_mode()(process_tile), tile_indices)
        return

    for index in tile_indices:
        process_tile(index)


def compute_cholesky(matrix: Tensor) -> Tensor | None:
    """Compute the lower triangular L with L Lᵀ = matrix.

    Args:
        matrix: A symmetric matrix of shape (order, order). Only its lower triangle is read.

    Returns:
        L, of the same shape, or None if `matrix` is not positive definite.
    """
    with use_thread_count(get_core_count()) if _should_parallelize(matrix) else nullcontext():
        factor, error_code = torch.linalg.cholesky_ex(matrix)
    return None if error_code else factor


def solve_cholesky(factor: Tensor, right_hand_side: Tensor) -> Tensor:
    """Solve L Lᵀ x = right_hand_side. Unlike `torch.cholesky_solve`, this does not copy the factor.

    Args:
        factor: L, from `compute_cholesky`, of shape (order, order).
        right_hand_side: Of shape (order,) or (order, columns).

    Returns:
        x, with the shape of `right_hand_side`.
    """
    columns = right_hand_side.reshape(len(right_hand_side), -1)
    forward_solution = torch.linalg.solve_triangular(factor, columns, upper=False)
    solution = torch.linalg.solve_triangular(factor.T, forward_solution, upper=True)
    return solution.reshape(right_hand_side.shape)


def _should_parallelize(matrix: Tensor) -> bool:
    return matrix.is_cpu and len(matrix) >= MIN_PARALLEL_ORDER
