"""`run.model` of a family, as users call it."""

import numpy as np
import pytest
import torch

import core
from core.solvers.ode import integrate_ode
from core.systems.ode.catalog import load_system

TIMES = torch.linspace(0, 25, 201, dtype=torch.float64)


@pytest.fixture(scope="module")
def model():
    return core.show("brusselator-family").model


@pytest.mark.parametrize("steepness", [2.0, 3.3, 8.0])
def test_family_network_gradient_matches_solver_sensitivities(model, steepness):
    system = load_system("brusselator").with_values({"B": steepness})
    expected = integrate_ode(system, TIMES.numpy(), tolerance=1e-10, sensitivity_names=["B"]).sensitivities[..., 0]
    cotangent = np.sign(expected)
    values = torch.tensor([[steepness]], dtype=torch.float64, requires_grad=True)

    model(values, TIMES)[0].backward(torch.from_numpy(cotangent))

    assert values.grad.item() == pytest.approx(np.abs(expected).sum(), rel=0.02)


@pytest.mark.parametrize(
    ("values", "t", "message"),
    [
        ([[3.0], [8.001]], [1.0], "B from 2 to 8; got B = 8.001"),
        ([[1.999]], [1.0], "got B = 1.999"),
        ([[np.nan]], [1.0], "got B = nan"),
        ([[3.0]], [1.0, 25.5], "t from 0 to 25; got t = 25.5"),
        ([[3.0]], [-1.0], "got t = -1"),
        ([3.0], [1.0], r"shape \(batch, 1\), with one column for each of B; got \(1,\)"),
        ([[3.0]], [[1.0]], r"t must have the shape \(times,\)"),
    ],
)
def test_family_network_rejects_input_outside_its_domain(model, values, t, message):
    with pytest.raises(core.InputError, match=message):
        model(torch.tensor(values, dtype=torch.float64), torch.tensor(t, dtype=torch.float64))


def test_family_network_accepts_float32_batches_and_unsorted_times(model):
    expected = core.predict("brusselator-family", parameters={"B": 8}).y[[-1, 0]]

    y = model(torch.tensor([[2.0], [8.0]]), torch.tensor([25.0, 0.0]))

    np.testing.assert_allclose(y[1].detach(), expected, rtol=1e-9)
