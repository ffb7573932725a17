"""The window of the `fast` recipe: a `PointwiseNetwork` at the nodes, half of which are held out."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from core.tasks.ode_fit.physics.jacobian import NetworkJacobian
from core.tasks.ode_fit.physics.pointwise import Activations, PointwiseNetwork
from core.tasks.ode_fit.physics.radau import STAGE_COUNT
from core.tasks.ode_fit.physics.rhs import TensorRHS
from core.tasks.ode_fit.physics.scales import StateScales
from core.tasks.ode_fit.physics.weights import Weights
from core.tasks.ode_fit.physics.window import Window

# The stages of each interval that enter the loss. The other two are held out, and show where to refine.
FITTED_STAGES = [1, 3]
COARSE_ERROR_RATIO = 1.5


@dataclass(frozen=True)
class IntervalErrors:
    """The relative errors in each interval of a window. Every field has the shape (intervals,).

    Attributes:
        fitted: The largest error at the interval's fitted stages.
        overall: The largest error at any of its stages.
        is_coarse: Whether the interval is too long: its held-out stages are worse, by COARSE_ERROR_RATIO, than the
            fitted nodes around them.
    """

    fitted: np.ndarray
    overall: np.ndarray
    is_coarse: np.ndarray

    @classmethod
    def from_node_errors(cls, node_errors: np.ndarray, *, ignored_interval_count: int) -> Self:
        """Reduce `node_errors`, of shape (nodes,). The first `ignored_interval_count` intervals get the error 0."""
        stage_errors = node_errors[1:].reshape(-1, STAGE_COUNT)
        fitted = stage_errors[:, FITTED_STAGES].max(axis=1)
        overall = stage_errors.max(axis=1)
        fitted[:ignored_interval_count] = 0
        overall[:ignored_interval_count] = 0

        start_errors = node_errors[:-1:STAGE_COUNT]
        is_coarse = overall > COARSE_ERROR_RATIO * np.maximum(fitted, start_errors)
        return cls(fitted, overall, is_coarse)


class PointwiseWindow(Window):
    """A `Window` that evaluates a `PointwiseNetwork` at its nodes. The other arguments are those of `Window`.

    A window that starts after t = 0 trains only the ramps that start within it. A ramp is exactly zero before its
    start, so the earlier trajectory does not change.

    Args:
        network: The network.
        weights: The initial weights.

    Attributes:
        fitted_nodes: The indices of the nodes that enter the loss: the first node, and each interval's FITTED_STAGES.
        weights: The current weights.
    """

    def __init__(
        self,
        network: PointwiseNetwork,
        rhs: TensorRHS,
        *,
        weights: Weights,
        scales: StateScales,
        edges: np.ndarray,
        initial_state: Tensor,
    ) -> None:
        super().__init__(rhs, scales=scales, edges=edges, initial_state=initial_state)
        self._network = network
        self._ramps_only = bool(edges[0] > 0)

        trainable_from = edges[0] if self._ramps_only else -math.inf
        self._inputs = network.build_inputs(self.t, weights, trainable_from=trainable_from)

        first_stage_nodes = 1 + STAGE_COUNT * np.arange(len(edges) - 1)
        fitted_stage_nodes = first_stage_nodes[:, None] + FITTED_STAGES
        self.fitted_nodes = torch.tensor(np.append(0, fitted_stage_nodes), device=initial_state.device)

        self.set_weights(weights, network(self._inputs, weights))

    def set_weights(self, weights: Weights, activations: Activations) -> None:
        """Move to `weights`, whose forward pass gave `activations`, and linearize the residual there."""
        self.weights = weights
        self._activations = activations
        self.set_output(activations.output)

    def evaluate_weights(self, weights: Weights) -> tuple[Activations, Tensor]:
        """Evaluate trial `weights` without moving to them.

        Returns:
            Their activations, and their weighted residual under the current linearization, of shape (nodes, states).
        """
        activations = self._network(self._inputs, weights)
        return activations, self._residual(self.scales.to_states(activations.output))

    def build_jacobian(self) -> NetworkJacobian:
        """Return the Jacobian of `u` at the fitted nodes by the weights that this window trains."""
        return NetworkJacobian(
            self._network,
            self.weights,
            self._inputs.select_points(self.fitted_nodes),
            self._activations.select_points(self.fitted_nodes),
            ramps_only=self._ramps_only,
        )
