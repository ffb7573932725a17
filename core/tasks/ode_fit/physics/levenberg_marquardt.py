"""One Levenberg-Marquardt (damped Gauss-Newton) step on the physics loss of a window, in kernel form.

Let e be the weighted residual at the fitted nodes and s its error scales, both in units of the network's output u,
and let J = ∂u/∂θ. The residual is weighted so that ∂e/∂u is the identity. The step minimizes

    ‖(e + J δ) / s‖² + μ ‖δ‖²,    which gives    δ = -Jᵀ a,    (J Jᵀ + D) a = e,    D = μ diag(s²).

The matrix has one row per residual, however many weights there are. The linear model predicts that the step leaves
the residual e - J Jᵀ a = D a.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from core.tasks.ode_fit.physics.pointwise import Activations
from core.tasks.ode_fit.physics.pointwise_window import PointwiseWindow
from core.tasks.ode_fit.physics.weights import Weights
from core.training.linear_algebra import compute_cholesky, solve_cholesky
from core.utils.progress import check_cancellation

MAX_FACTORIZATIONS = 5
MAX_CHORD_ITERATIONS = 4
DIAGONAL_JITTER = 3e-15  # Relative to the kernel's diagonal. It outweighs the kernel's rounding errors.
DAMPING_INCREASE_FACTOR = 10
MIN_DAMPING = 1e-17
MIN_RECOVERY_DAMPING = 1e-14  # After a factorization has failed.
PREDICTION_SLACK = 1.5  # A step meets the prediction if its norm is below this multiple of the predicted norm.
STAGNATION_RATIO = 0.6  # Chord iterations end once one of them leaves more than this fraction of the norm.


@dataclass(frozen=True)
class _Trial:
    """The best weights that one factorization leads to, and the norms of the residual on the way."""

    weights: Weights
    activations: Activations
    predicted_norm: float
    first_norm: float
    final_norm: float


def take_damped_step(window: PointwiseWindow, damping: float, *, tolerance: float) -> float:
    """Move `window` to weights with a smaller residual, raising the damping until a step succeeds.

    If none does within MAX_FACTORIZATIONS, the window stays as it is.

    Args:
        window: The window to update in place.
        damping: μ, relative to the mean diagonal entry of J Jᵀ.
        tolerance: A norm of the relative residual below which the step is not refined further.

    Returns:
        The damping for the next step.
    """
    problem = _LinearizedProblem(window)

    for _ in range(MAX_FACTORIZATIONS):
        check_cancellation()
        factor, diagonal_shift = problem.factorize(damping)
        if factor is None:
            damping = max(DAMPING_INCREASE_FACTOR * damping, MIN_RECOVERY_DAMPING)
            continue

        trial = problem.run_chord_iterations(factor, diagonal_shift, tolerance)
        if trial is not None and trial.final_norm < problem.initial_norm:
            window.set_weights(trial.weights, trial.activations)
            return max(damping * _choose_damping_factor(trial, problem.initial_norm), MIN_DAMPING)

        damping *= DAMPING_INCREASE_FACTOR

    return damping


class _LinearizedProblem:
    """The least-squares problem at a window's current weights. Vectors have the shape (fitted nodes · states,)."""

    def __init__(self, window: PointwiseWindow) -> None:
        self._window = window
        self._dy_du = window.scales.compute_derivative(window.y[window.fitted_nodes]).flatten()
        self._error_scales = self._to_output_units(window.error_scales)

        residual = self._to_output_units(window.error)
        self.initial_norm = self._compute_norm(residual)
        # The output is of order 1, so the linear model does not hold for a larger change.
        self._clipped_residual = residual.nan_to_num(nan=0, posinf=0, neginf=0).clamp(-1, 1)

        self._jacobian = window.build_jacobian()
        self._kernel = self._jacobian.compute_kernel()
        self._kernel_diagonal = self._kernel.diagonal().clone()

    def _to_output_units(self, node_values: Tensor) -> Tensor:
        return node_values[self._window.fitted_nodes].flatten() / self._dy_du

    def _compute_norm(self, residual: Tensor) -> float:
        """Return ‖residual / s‖, or infinity in place of NaN."""
        norm = torch.linalg.vector_norm(residual / self._error_scales)
        return float(norm.nan_to_num(nan=math.inf, posinf=math.inf))

    def factorize(self, damping: float) -> tuple[Tensor | None, Tensor]:
        """Return the Cholesky factor of J Jᵀ + D, or None if that is not positive definite, and the diagonal of D."""
        diagonal = self._kernel_diagonal
        diagonal_shift = damping * diagonal.mean() * self._error_scales**2 + DIAGONAL_JITTER * diagonal
        self._kernel.diagonal().copy_(diagonal + diagonal_shift)

        # The transpose of the symmetric kernel is column-major, which is the layout that LAPACK reads.
        return compute_cholesky(self._kernel.T), diagonal_shift

    def run_chord_iterations(self, factor: Tensor, diagonal_shift: Tensor, tolerance: float) -> _Trial | None:
        """Take the step, then reuse `factor` to cancel what the network's curvature adds to the predicted residual.

        Returns None if the first step's residual is not finite.
        """
        multipliers = solve_cholesky(factor, self._clipped_residual)
        predicted_residual = diagonal_shift * multipliers
        predicted_norm = self._compute_norm(predicted_residual)

        trial = None
        previous_norm = math.inf
        for _ in range(MAX_CHORD_ITERATIONS):
            weights = self._jacobian.apply_step(-multipliers)
            activations, error = self._window.evaluate_weights(weights)
            residual = self._to_output_units(error)
            norm = self._compute_norm(residual)
            if norm >= previous_norm:
                break

            first_norm: float = norm if trial is None else trial.first_norm
            trial = _Trial(weights, activations, predicted_norm, first_norm=first_norm, final_norm=norm)

            is_stagnating = STAGNATION_RATIO * previous_norm < norm < self.initial_norm
            if is_stagnating or norm < max(PREDICTION_SLACK * predicted_norm, tolerance):
                break

            multipliers = multipliers + solve_cholesky(factor, residual - predicted_residual)
            previous_norm = norm

        return trial


def _choose_damping_factor(trial: _Trial, initial_norm: float) -> float:
    """Return the factor for the damping after a successful step: the better the prediction was, the smaller."""
    target_norm = PREDICTION_SLACK * trial.predicted_norm
    if trial.first_norm < target_norm:
        return 0.03
    if trial.final_norm < target_norm:
        return 0.2

    halfway_norm = math.sqrt(trial.predicted_norm * initial_norm)
    if trial.final_norm < max(0.3 * initial_norm, halfway_norm):
        return 1.0
    return 2.0
