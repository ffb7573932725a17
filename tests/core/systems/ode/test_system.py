"""`ODESystem`: its compiled right-hand side, its Jacobian and its overridden values."""

import numpy as np
import pytest
import torch

from core.errors import InputError
from core.systems.ode.catalog import find_builtin_systems, load_system
from core.systems.ode.parser import parse_system
from core.systems.ode.system import Quantity
from core.systems.parameter import Parameter
from core.tasks.ode_fit.physics.rhs import TensorRHS
from tests.helpers.systems import evaluate_rhs, linearize_at_start


def test_compile_rhs_matches_brusselator_formula():
    x = 0.7
    y = 2.1
    system = load_system("brusselator").with_values({"B": 5})

    assert evaluate_rhs(system, 0, [x, y]) == pytest.approx([1 - 6 * x + x * x * y, 5 * x - x * x * y])


@pytest.mark.parametrize("name", find_builtin_systems())
def test_compile_rhs_jacobian_matches_autograd(name):
    rhs = TensorRHS(load_system(name), np.array([0.0, 1.0]), torch.device("cpu"))
    t = torch.zeros(1, dtype=torch.float64)
    y = rhs.initial_state[None] + 0.1

    _, jacobians = rhs.linearize(t, y)

    expected = torch.autograd.functional.jacobian(lambda state: rhs(t, state), y)[0, :, 0]
    torch.testing.assert_close(jacobians[0], expected)


def test_compile_rhs_differentiates_state_in_exponent():
    _, jacobian = linearize_at_start(parse_system("x' = 2^x + x^x\nx(0) = 3"))

    assert jacobian.item() == pytest.approx(8 * np.log(2) + 27 * (np.log(3) + 1))


def test_with_values_propagates_to_dependent_initial_values():
    lines = [
        "x' = total - x",
        "y' = -y(t)",
        "x(0) = 2*a",
        "y(0) = sum(0) + 1",
        "sum = x + t",
        "total = x(0) + y(0)",
        "a = 1",
    ]
    system = parse_system("\n".join(lines))

    overridden_system = system.with_values({"x(0)": 5})

    assert system.initial_state.tolist() == [2, 3]
    assert evaluate_rhs(overridden_system, 0, [0, 6]) == [11, -6]


def test_validate_initial_state_names_non_finite_value():
    system = parse_system("x' = -x\nx(0) = log(a)\na = 1").with_values({"a": 0})

    with pytest.raises(InputError, match=r"x\(0\) = -inf is not finite"):
        system.validate_initial_state()


@pytest.mark.parametrize(
    ("quantity", "expected"),
    [
        (Quantity(3, (2, 8), "steepness"), Parameter(3, 2, 8, "steepness")),
        (Quantity(9, (2, 8)), Parameter(9, 2, 9, "")),
        (Quantity(-2), Parameter(-2, -4, -1, "")),
        (Quantity(0, comment="a comment that is too long for a label"), Parameter(0, 0, 1, "")),
    ],
)
def test_quantity_to_parameter_gives_range_and_label(quantity, expected):
    assert quantity.to_parameter() == expected
