import pytest
import torch

from core.training.linear_algebra import MIN_PARALLEL_ORDER, compute_cholesky, solve_cholesky
from tests.helpers.random_tensors import sample_normal


def build_positive_definite_matrix(order):
    """Return a matrix whose smallest eigenvalue is 1."""
    rows = sample_normal(order, 20)
    return rows @ rows.T + torch.eye(order)


@pytest.mark.parametrize("order", [30, MIN_PARALLEL_ORDER])
def test_compute_cholesky_reads_lower_triangle_only(order):
    matrix = build_positive_definite_matrix(order)
    is_upper = torch.ones_like(matrix, dtype=torch.bool).triu(1)

    factor = compute_cholesky(matrix.masked_fill(is_upper, torch.nan))

    torch.testing.assert_close(factor @ factor.T, matrix)


@pytest.mark.parametrize("order", [30, MIN_PARALLEL_ORDER])
def test_compute_cholesky_returns_none_for_indefinite_matrix(order):
    matrix = build_positive_definite_matrix(order) - 2 * torch.eye(order)

    assert compute_cholesky(matrix) is None


@pytest.mark.parametrize("shape", [(30,), (30, 2)])
def test_solve_cholesky_matches_dense_solve(shape):
    matrix = build_positive_definite_matrix(30)
    right_hand_side = sample_normal(*shape, seed=1)

    solution = solve_cholesky(compute_cholesky(matrix), right_hand_side)

    torch.testing.assert_close(solution, torch.linalg.solve(matrix, right_hand_side))
