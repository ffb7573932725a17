"""The last stage of a family's training: linear least squares for `FamilyNetwork.correction`.

At each point of the curve, a standardized channel is fitted by Σₖ cₖ Tₖ(x) + (1 - d) · g(x), where x are a member's
coordinates, Tₖ the Chebyshev basis, and g the operator's output. Where the series alone is more accurate than the
operator, as it usually is for one varied value, the discarded fraction d approaches 1. Where a member's curve has
passed the end time, that member has almost no weight.
"""

import time

import torch
from torch import Tensor

from core.operators.chebyshev import list_multi_indices
from core.operators.family import FamilyNetwork
from core.operators.interpolation import interpolate_lagrange
from core.tasks.ode_family.alignment import TIME_OVERRUN
from core.tasks.ode_family.trainer import compute_log_time_steps
from core.utils.progress import check_cancellation

CHUNK_MEMBER_COUNT = 16
CHUNK_POINT_COUNT = 4  # Neighboring points share their weights, and so one factorization.
CUTOFF_STEEPNESS = 100.0  # Of the sigmoid that removes the weight of points past TIME_OVERRUN.
MIN_WEIGHT = 1e-6
TIME_DEGREE_FRACTION = 2 / 3  # The states depend on the predicted times, so their series needs the higher degree.


class CorrectionSolver:
    """Fits `model.correction` to the training curves: first the time steps, and then the states.

    The states are fitted at the times that the network itself predicts, so that the errors of both cancel.

    Args:
        model: The network, in float64.
        coordinates: The members' positions, of shape (members, varied values).
        t: The local times, of shape (members, segments, points).
        u: The states or their logarithms, of shape (members, segments, points, states).
    """

    def __init__(self, model: FamilyNetwork, coordinates: Tensor, *, t: Tensor, u: Tensor) -> None:
        self._model = model
        self._coordinates = coordinates
        self._t = t
        self._u = u
        self._basis = model.compute_chebyshev_basis(coordinates)
        self._weights = MIN_WEIGHT + torch.sigmoid(CUTOFF_STEEPNESS * (TIME_OVERRUN - t.flatten(1)))

        config = model.config
        multi_indices = list_multi_indices(coordinates.shape[1], config.degree, config.total_degree)
        max_time_degree = TIME_DEGREE_FRACTION * config.degree
        self._time_terms = [index for index, degrees in enumerate(multi_indices) if sum(degrees) <= max_time_degree]

    @torch.no_grad()
    def fit_correction(self) -> None:
        """Replace `model.correction` with the least-squares solution for the operator's current weights."""
        model = self._model
        model.correction.zero_()
        chunks = [slice(start, start + CHUNK_MEMBER_COUNT) for start in range(0, len(self._t), CHUNK_MEMBER_COUNT)]
        outputs = torch.cat([self._compute_outputs(members) for members in chunks])
        standardized_outputs = (outputs - model.origin) / model.unit

        time_residuals = compute_log_time_steps(self._t).flatten(1)[..., None] - outputs[..., -1:]
        time_outputs = standardized_outputs[..., -1:]
        time_basis = self._basis[:, self._time_terms]
        time_solution = self._fit_points(time_basis, time_outputs, time_residuals / model.unit[-1])
        model.correction[[*self._time_terms, -1], :, -1:] = time_solution

        time_corrections = torch.tensordot(time_basis, time_solution[:-1], dims=1) - time_solution[-1] * time_outputs
        outputs[..., -1:] += model.unit[-1] * time_corrections

        state_residuals = torch.cat([self._compute_state_residuals(members, outputs[members]) for members in chunks])
        state_outputs = standardized_outputs[..., :-1]
        model.correction[..., :-1] = self._fit_points(self._basis, state_outputs, state_residuals / model.unit[:-1])

    @torch.no_grad()
    def estimate_seconds(self) -> float:
        """Estimate the duration of `fit_correction` by timing one chunk of members and one chunk of points."""
        members = slice(CHUNK_MEMBER_COUNT)
        weights = self._weights[:, :CHUNK_POINT_COUNT]
        states = self._u[:, 0, :CHUNK_POINT_COUNT]
        self._compute_outputs(members)  # The first calls also load libraries, which takes far longer.
        _solve_least_squares(self._basis, states, states, weights)

        start_time = time.perf_counter()
        self._compute_state_residuals(members, self._compute_outputs(members)).cpu()
        member_seconds = (time.perf_counter() - start_time) * len(self._t) / CHUNK_MEMBER_COUNT

        start_time = time.perf_counter()
        _solve_least_squares(self._basis, states, states, weights).cpu()
        return member_seconds + (time.perf_counter() - start_time) * self._weights.shape[1] / CHUNK_POINT_COUNT

    def _fit_points(self, basis: Tensor, outputs: Tensor, residuals: Tensor) -> Tensor:
        """Apply `_solve_least_squares` to each chunk of points."""
        chunks = [tensor.split(CHUNK_POINT_COUNT, dim=1) for tensor in (outputs, residuals, self._weights)]
        return torch.cat([_solve_least_squares(basis, *chunk) for chunk in zip(*chunks)], dim=1)

    def _compute_outputs(self, members: slice) -> Tensor:
        check_cancellation()
        return self._model.compute_outputs(self._coordinates[members])

    def _compute_state_residuals(self, members: slice, outputs: Tensor) -> Tensor:
        """Return the errors of the states in `outputs` at the times in `outputs`, as (members, points, states)."""
        check_cancellation()
        true_t = self._t[members]
        predicted_t, predicted_u = self._model.to_curves(outputs)

        segment_indices = torch.arange(true_t.shape[1], device=true_t.device)[:, None].expand_as(true_t)
        query_t = predicted_t.minimum(true_t[..., -1:])
        target_u = interpolate_lagrange(true_t, self._u[members], query_t.flatten(1), segment_indices.flatten(1))
        return target_u - predicted_u.flatten(1, 2)


def _solve_least_squares(basis: Tensor, outputs: Tensor, residuals: Tensor, weights: Tensor) -> Tensor:
    """Minimize the weighted norm of residuals - (basis · c - d · outputs), with d in [0, 1].

    Args:
        basis: Of shape (members, terms).
        outputs: The operator's standardized outputs, of shape (members, points, channels).
        residuals: What they lack, of the same shape.
        weights: Of shape (members, points). Each member's largest applies to all of the points.

    Returns:
        c followed by d, of shape (terms + 1, points, channels).
    """
    check_cancellation()
    member_weights = weights.amax(dim=1)
    weighted_basis = member_weights[:, None] * basis
    targets = torch.cat([outputs.flatten(1), residuals.flatten(1)], dim=1)
    coefficients = torch.linalg.solve(weighted_basis.T @ basis, weighted_basis.T @ targets)

    # d is determined by the parts of both that the basis does not span.
    output_remainders, residual_remainders = (targets - basis @ coefficients).chunk(2, dim=1)
    covariances = member_weights @ (output_remainders * residual_remainders)
    variances = member_weights @ output_remainders.square()
    discarded_fractions = (-covariances / variances).nan_to_num().clamp(0, 1)

    output_coefficients, residual_coefficients = coefficients.chunk(2, dim=1)
    series = residual_coefficients + discarded_fractions * output_coefficients
    return torch.cat([series, discarded_fractions[None]]).unflatten(1, outputs.shape[1:])
