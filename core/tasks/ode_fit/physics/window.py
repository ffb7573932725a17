"""A trajectory and its weighted residual on consecutive intervals of a mesh."""

import math

import numpy as np
import torch
from torch import Tensor

from core.tasks.ode_fit.physics.radau import NodeValues, WeightedResidual, compute_node_times
from core.tasks.ode_fit.physics.rhs import TensorRHS
from core.tasks.ode_fit.physics.scales import StateScales


class Window:
    """The error of a network's output at the collocation nodes, as the residual estimates it.

    Args:
        rhs: The equations.
        scales: The map from the network's output to the states.
        edges: The increasing edges of the window's intervals, of shape (intervals + 1,).
        initial_state: The exact state at `edges[0]`, of shape (states,).

    Attributes:
        t: The times of the nodes, of shape (nodes,).
        u: The network's output, of shape (nodes, states), as are the following. `set_output` sets them.
        y: The trajectory.
        error: The weighted residual of `y`, which estimates its error.
        error_scales: What `error` is divided by to give the relative error.
    """

    def __init__(self, rhs: TensorRHS, *, scales: StateScales, edges: np.ndarray, initial_state: Tensor) -> None:
        self.scales = scales
        self.t = compute_node_times(edges)
        self._residual = WeightedResidual(rhs, edges, state_units=scales.amplitude, initial_state=initial_state)

    def set_output(self, u: NodeValues, *, keeps_linearization: bool = False) -> None:
        """Move to the network's output `u`, and linearize the residual there unless `keeps_linearization`."""
        self.u = u
        self.y = self.scales.to_states(u)
        self.error = self._residual(self.y) if keeps_linearization else self._residual.linearize(self.y)
        self.error_scales = self.scales.compute_error_scales(self.y)

    def compute_relative_errors(self) -> np.ndarray:
        """Return the largest relative error of any state at each node, of shape (nodes,). NaN becomes infinity."""
        relative_errors = (self.error / self.error_scales).abs().amax(dim=1)
        return relative_errors.nan_to_num(nan=math.inf, posinf=math.inf).cpu().numpy()

    def estimate_exact_state(self, time: float) -> Tensor:
        """Return the trajectory minus its estimated error at the node nearest to `time`, of shape (states,)."""
        node_index = int(np.abs(self.t - time).argmin())
        return self.y[node_index] - self.error[node_index]

    def estimate_relative_l2(self, duration: float) -> float:
        """Estimate the worst state's relative L2 error from the weighted residual, without a reference solution.

        The result is the larger of ‖error‖ / ‖y‖ and the RMS of the relative error over `duration`, divided by √10.
        """
        time_steps = self.y.new_tensor(np.gradient(self.t))[:, None]
        error_energy = (time_steps * self.error**2).sum(0)
        state_energy = (time_steps * self.y**2).sum(0).clamp_min(1e-300)
        mean_square_relative_error = (time_steps * (self.error / self.error_scales) ** 2).sum(0) / duration

        squared_estimates = torch.maximum(error_energy / state_energy, mean_square_relative_error / 10)
        return float(squared_estimates.max().sqrt().nan_to_num(nan=math.inf))
