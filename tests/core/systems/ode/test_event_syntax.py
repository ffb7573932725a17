"""The statements `at`, `when` and `require`, checked against closed-form solutions."""

import numpy as np
import pytest

from core.errors import InputError
from core.solvers.ode import integrate_ode, solve_ode
from core.systems.ode.parser import parse_system

TIMES = np.array([0, 0.5, 1.5, 2.5, 3.5])


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ("at t = 1: x = x + dose", [0, 0, 2, 2, 2]),
        ("at t = 1, 3: x += dose", [0, 0, 2, 2, 4]),
        ("at t = 0 every 1: x = x + dose", [2, 2, 4, 6, 8]),
        ("at t = 0.1 every 0.1 until 0.3: x = x + 1", [0, 3, 3, 3, 3]),
        ("at t = 1: x = y, y = x\nat t = 2: x = x + y", [0, 0, 1, 1, 1]),
        ("when t > 1 and y > 0:\n  x = dose\n  y = 0", [0, 0, 2, 2, 2]),
        ("when t > 1 with delay = dose: x = t", [0, 0, 0, 0, 1]),
        ("when t > 1 with delay = dose, values_from = execution: x = t", [0, 0, 0, 0, 3]),
        ("when 1 < t < 2 with delay = dose, persistent = false: x = 1", [0, 0, 0, 0, 0]),
        ("when y > 0: x = 1", [0, 0, 0, 0, 0]),
        ("when y > 0 with at_start = true: x = 1", [1, 1, 1, 1, 1]),
        ("at t = 1 with priority = 1: x = 2x\nat t = 1 with priority = 2: x = x + 1", [0, 0, 2, 2, 2]),
    ],
)
def test_event_assigns_at_expected_times(event, expected):
    system = parse_system(f"x' = 0\ny' = 0\nx(0) = 0\ny(0) = 1\ndose = 2\n{event}")

    assert solve_ode(system, TIMES)[:, 0] == pytest.approx(expected)


def test_event_turns_assigned_parameter_into_state():
    system = parse_system("x' = k\nx(0) = 0\nk = 1\nat t = 1: k = -k").with_values({"k(0)": 2})

    assert solve_ode(system, TIMES)[:, 0] == pytest.approx(2 - 2 * abs(TIMES - 1))


def test_event_assigns_derivative_of_bouncing_ball():
    system = parse_system("h'' = -2\nh(0) = 1\nh'(0) = 0\nwhen h < 0: dh/dt = -dh/dt")

    assert solve_ode(system, TIMES)[:, 0] == pytest.approx([1, 0.75, 0.75, 0.75, 0.75], abs=1e-7)


def test_constraint_reports_its_comment_when_violated():
    system = parse_system("x' = -1\nx(0) = 1\nrequire x >= 0  # the tank is empty")

    failure = integrate_ode(system, TIMES).failure

    assert failure.time == pytest.approx(1)
    assert "the tank is empty" in failure.message


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ("at t = x: x = 1", "only on numbers and parameters"),
        ("at t = 0 every 0: x = 1", "positive"),
        ("at t = 0,5: x = 1", "decimals"),
        ("at t = 1:", "assigns nothing"),
        ("at t = 1: y = 1", "Unknown name 'y'"),
        ("at t = 1: flux = 1", "flux, which an event assigns"),
        ("at t = 1: x = 1, x = 2", "twice"),
        ("when x = 0: x = 1", "inequality"),
        ("when x < 0 with dealy = 1: x = 1", "Did you mean 'delay'"),
        ("when x < 0 with persistent = no: x = 1", "true or false"),
        ("when x < 0 then x = 1", "colon"),
    ],
)
def test_event_error_names_cause(event, message):
    with pytest.raises(InputError, match=message):
        parse_system(f"x' = -flux\nflux = 2x\nx(0) = 1\n{event}")
