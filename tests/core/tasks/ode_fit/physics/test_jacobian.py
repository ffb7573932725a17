import numpy as np
import pytest
import torch

from core.operators import MAWNO
from core.operators.trajectory import TrajectoryNetwork
from core.tasks.ode_fit.physics.jacobian import NetworkJacobian
from core.tasks.ode_fit.physics.pointwise import PointwiseNetwork

GRID_POINT_COUNT = 512
STEP_SIZE = 1e-9


@pytest.mark.parametrize("ramps_only", [False, True])
def test_kernel_matches_finite_difference(ramps_only):
    torch.manual_seed(0)
    model = TrajectoryNetwork(MAWNO(1, 2, GRID_POINT_COUNT), 1.0, GRID_POINT_COUNT).double()
    network = PointwiseNetwork(model)
    ramp_shapes = network.to_tensor(np.array([[0.2, 0.3, 2.0]]))
    weights = network.initialize_weights().add_ramps(ramp_shapes)

    inputs = network.build_inputs(np.linspace(0, 1, 100), weights, trainable_from=0)
    activations = network(inputs, weights)
    jacobian = NetworkJacobian(network, weights, inputs, activations, ramps_only=ramps_only)

    cotangent = torch.randn(activations.output.numel(), dtype=torch.float64)
    perturbed_output = network(inputs, jacobian.apply_step(STEP_SIZE * cotangent)).output
    finite_difference = (perturbed_output - activations.output).flatten() / STEP_SIZE

    torch.testing.assert_close(finite_difference, jacobian.compute_kernel() @ cotangent, atol=1e-3, rtol=1e-4)
