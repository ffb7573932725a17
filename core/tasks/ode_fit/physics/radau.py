"""The physics loss: the residual of Radau collocation on a mesh, weighted by the error that it causes."""

import numpy as np
import torch
from jaxtyping import Float
from numpy.polynomial import Legendre
from torch import Tensor

from core.tasks.ode_fit.physics.rhs import TensorRHS

NodeValues = Float[Tensor, "nodes states"]

# Radau IIA with 4 stages has order 7 and is L-stable: it damps modes that are too fast for the mesh.
STAGE_COUNT = 4


def _compute_butcher_tableau() -> tuple[np.ndarray, np.ndarray]:
    """Return the stage times c on (0, 1], and the matrix A with Σⱼ Aᵢⱼ p(cⱼ) = ∫₀^cᵢ p for deg p < STAGE_COUNT."""
    radau_polynomial = Legendre.basis(STAGE_COUNT) - Legendre.basis(STAGE_COUNT - 1)
    stage_times = (1 + radau_polynomial.roots().real) / 2

    powers = np.arange(STAGE_COUNT)
    monomials = stage_times[:, None] ** powers
    monomial_integrals = stage_times[:, None] ** (powers + 1) / (powers + 1)
    return stage_times, monomial_integrals @ np.linalg.inv(monomials)


STAGE_TIMES, QUADRATURE_MATRIX = _compute_butcher_tableau()


def compute_node_times(edges: np.ndarray) -> np.ndarray:
    """Return the times at which the residual is evaluated.

    Args:
        edges: The increasing edges of the mesh, of shape (intervals + 1,).

    Returns:
        The first edge, then the stages of each interval, of shape (1 + intervals · STAGE_COUNT,).
        The last stage of an interval is its end.
    """
    stage_times = edges[:-1, None] + np.diff(edges)[:, None] * STAGE_TIMES
    stage_times[:, -1] = edges[1:]  # Rounding must not move a node past a jump.
    return np.concatenate([edges[:1], stage_times.ravel()])


class WeightedResidual:
    """The collocation residual of a trajectory y, expressed as the error that it causes at each node.

    In interval i, which has length hᵢ and starts at the node yᵢ₀, the plain residual of stage s is

        rᵢₛ = yᵢₛ - yᵢ₀ - hᵢ Σⱼ Aₛⱼ f(tᵢⱼ, yᵢⱼ).

    The weighted residual e is the Newton correction (∂r/∂y)⁻¹ r, with the derivative taken at the trajectory last
    passed to `linearize`. The derivative is block bidiagonal, so e follows from a recurrence over the intervals:

        eᵢ = Mᵢ⁻¹ rᵢ + Pᵢ eᵢ₀,    Mᵢ = I - hᵢ A ⊗ ∂f/∂y,    Pᵢ = Mᵢ⁻¹ (1 ⊗ I),    e₀₀ = y₀₀ - initial_state.

    An event at the start of an interval replaces yᵢ₀ by its result, and multiplies Pᵢ by its derivative.

    A stiff state's large but harmless residual thus gets a small weight, and a small residual that delays a spike
    gets a large one.

    Args:
        rhs: The equations.
        edges: The increasing edges of the mesh, of shape (intervals + 1,).
        state_units: The magnitude of each state, which keeps Mᵢ well scaled, of shape (states,).
        initial_state: The exact state at `edges[0]`, of shape (states,).
    """

    _inverse_blocks: Tensor  # Mᵢ⁻¹: (intervals, stages · states, stages · states)
    _propagators: Tensor  # Pᵢ: (intervals, stages · states, states)
    _scan_propagators: list[Tensor]

    def __init__(self, rhs: TensorRHS, edges: np.ndarray, *, state_units: Tensor, initial_state: Tensor) -> None:
        self._rhs = rhs
        self._edges = edges
        self._state_units = state_units
        self._initial_state = initial_state
        self._interval_count = len(edges) - 1
        self._state_count = len(state_units)
        self._stage_times = state_units.new_tensor(compute_node_times(edges)[1:])
        self._quadrature = state_units.new_tensor(np.diff(edges)[:, None, None] * QUADRATURE_MATRIX)  # hᵢ A

    def __call__(self, y: NodeValues) -> NodeValues:
        """Return the weighted residual of `y`, with the weights of the last call to `linearize`."""
        start_states, _ = self._rhs.apply_events(self._edges, y[:-1:STAGE_COUNT])
        return self._compute_weighted_residual(y, start_states, self._rhs(self._stage_times, y[1:]))

    def linearize(self, y: NodeValues) -> NodeValues:
        """Set the weights for trajectories near `y`, and return the weighted residual of `y`."""
        rhs_values, jacobians = self._rhs.linearize(self._stage_times, y[1:])

        self._inverse_blocks = self._invert_diagonal_blocks(jacobians)
        by_stage = self._inverse_blocks.view(self._interval_count, -1, STAGE_COUNT, self._state_count)
        self._propagators = by_stage.sum(dim=2)

        start_states, event_derivatives = self._rhs.apply_events(self._edges, y[:-1:STAGE_COUNT])
        for index, derivative in event_derivatives.items():
            self._propagators[index] = self._propagators[index] @ self._to_state_units(derivative)

        self._scan_propagators = self._compose_propagators()
        return self._compute_weighted_residual(y, start_states, rhs_values)

    def _to_state_units(self, jacobians: Tensor) -> Tensor:
        return jacobians * (self._state_units / self._state_units[:, None])

    def _invert_diagonal_blocks(self, jacobians: Tensor) -> Tensor:
        """Return each Mᵢ⁻¹, in `state_units`, from ∂f/∂y at every stage. Non-finite entries become 0."""
        state_count = self._state_count
        scaled_jacobians = self._to_state_units(jacobians)
        by_stage = scaled_jacobians.view(self._interval_count, 1, STAGE_COUNT, state_count, state_count)

        # The axes are (interval, row stage, row state, column stage, column state).
        blocks = -self._quadrature[:, :, None, :, None] * by_stage.transpose(2, 3)
        blocks = blocks.reshape(self._interval_count, STAGE_COUNT * state_count, -1)
        blocks.diagonal(dim1=1, dim2=2).add_(1)

        inverses = torch.linalg.inv_ex(blocks).inverse
        return inverses.nan_to_num_(nan=0.0, posinf=0.0, neginf=0.0).contiguous()

    def _compose_propagators(self) -> list[Tensor]:
        """Return the propagators across 1, 2, 4, ... intervals, with which the recurrence is a parallel scan."""
        start_to_end = self._propagators[:-1, -self._state_count :]
        levels = [start_to_end]
        span = 1
        while 2 * span < self._interval_count:
            levels.append(levels[-1][span:] @ levels[-1][:-span])
            span *= 2
        return levels

    def _compute_weighted_residual(self, y: NodeValues, start_states: Tensor, rhs_values: Tensor) -> NodeValues:
        stage_shape = (self._interval_count, STAGE_COUNT, self._state_count)
        increments = y[1:].view(stage_shape) - start_states[:, None]
        residuals = torch.baddbmm(increments, self._quadrature, rhs_values.view(stage_shape), alpha=-1)

        # Mᵢ⁻¹ rᵢ: the error that arises within each interval.
        local_errors = self._inverse_blocks @ (residuals / self._state_units).view(self._interval_count, -1, 1)
        initial_error = (y[:1] - self._initial_state) / self._state_units

        # eᵢ₀: the error with which each interval starts, in log₂(intervals) passes.
        start_errors = torch.cat([initial_error[..., None], local_errors[:-1, -self._state_count :]])
        for level, propagators in enumerate(self._scan_propagators):
            span = 2**level
            start_errors[span:] += propagators @ start_errors[:-span]

        stage_errors = torch.baddbmm(local_errors, self._propagators, start_errors).view(-1, self._state_count)
        return torch.cat([initial_error, stage_errors]) * self._state_units
