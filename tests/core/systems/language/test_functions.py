"""The values and derivatives of the functions that equations may call."""

import numpy as np
import pytest

from core.systems.language.functions import FUNCTIONS
from core.systems.ode.parser import parse_system
from tests.helpers.systems import evaluate_rhs, linearize_at_start

# Every other function is called on x alone.
ARGUMENTS_BY_FUNCTION = {
    "if": "x < 2, x^2, 1",
    "piecewise": "1, x < 0, x^2, x > 0",
    "mod": "x, 0.3",
    "min": "x, 2",
    "max": "x, 0",
}
DIFFERENCE_STEP = 1e-6


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_in_torch_matches_numpy_value_and_finite_difference(name):
    x = 1.4 if name.endswith("cosh") else 0.4  # acosh is defined only from 1.
    arguments = ARGUMENTS_BY_FUNCTION.get(name, "x")
    system = parse_system(f"x' = {name}({arguments})\nx(0) = {x}")

    def evaluate_at(state):
        return float(evaluate_rhs(system, 0.0, np.array([state]))[0])

    value, derivative = linearize_at_start(system)

    central_difference = (evaluate_at(x + DIFFERENCE_STEP) - evaluate_at(x - DIFFERENCE_STEP)) / (2 * DIFFERENCE_STEP)
    assert value.item() == pytest.approx(evaluate_at(x), rel=1e-7)
    assert derivative.item() == pytest.approx(central_difference, rel=1e-7)
