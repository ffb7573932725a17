import numpy as np
import torch

from core.systems.ode.parser import parse_system
from core.tasks.ode_fit.physics.radau import WeightedResidual, compute_node_times
from core.tasks.ode_fit.physics.rhs import TensorRHS


def test_weighted_residual_equals_error_for_linear_system():
    torch.manual_seed(0)
    edges = np.linspace(0, 6, 25)
    rhs = TensorRHS(parse_system("x' = y\ny' = -x\nx(0) = 0\ny(0) = 1"), edges, torch.device("cpu"))
    state_units = torch.ones(2, dtype=torch.float64)
    residual = WeightedResidual(rhs, edges, state_units=state_units, initial_state=rhs.initial_state)

    t = torch.tensor(compute_node_times(edges))
    exact_solution = torch.stack([t.sin(), t.cos()], dim=1)
    error = 0.1 * torch.randn_like(exact_solution)

    torch.testing.assert_close(residual.linearize(exact_solution + error), error, atol=1e-6, rtol=0)


def test_weighted_residual_carries_error_through_event():
    torch.manual_seed(0)
    output_times = np.linspace(0, 2, 8)
    rhs = TensorRHS(parse_system("x' = -x\nat t = 1: x = 3*x + 2\nx(0) = 1"), output_times, torch.device("cpu"))
    edges = np.union1d(output_times, rhs.jumps.times)
    state_units = torch.ones(1, dtype=torch.float64)
    residual = WeightedResidual(rhs, edges, state_units=state_units, initial_state=rhs.initial_state)

    t = torch.tensor(compute_node_times(edges))[:, None]
    exact_solution = torch.where(t < 1, 1, 3 + 2 * torch.tensor(np.e)) * (-t).exp()
    error = 0.1 * torch.randn_like(exact_solution)

    torch.testing.assert_close(residual.linearize(exact_solution + error), error, atol=1e-5, rtol=0)
