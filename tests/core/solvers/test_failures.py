"""The failures of the ODE solver are named for their cause."""

import numpy as np
import pytest

from core.solvers.failures import FailureKind
from tests.helpers.solver import integrate_lines

BALL_LINES = ["h' = v", "v' = -2", "h(0) = 1", "v(0) = 0", "when h < 0: v = -v/2"]


@pytest.mark.parametrize(
    ("lines", "kind", "time", "text"),
    [
        (["x' = x^2", "x(0) = 1"], FailureKind.BLOW_UP, 1, "blows up at t = 1, where x"),
        (["x' = 1000*x", "x(0) = 1"], FailureKind.BLOW_UP, 0.703, "blows up"),
        (["x' = 1/(1 - t)", "x(0) = 1"], FailureKind.BLOW_UP, 1, "blows up"),
        (["x' = -1/x", "x(0) = 1"], FailureKind.NON_FINITE_RATE, 0.5, "rate of x"),
        (["x' = -1", "y' = sqrt(x)", "x(0) = 2", "y(0) = 0"], FailureKind.NON_FINITE_RATE, 2, "rate of y"),
        (["x' = log(x - 2)", "x(0) = 1"], FailureKind.NON_FINITE_RATE, 0, "rate of x"),
        (["x' = 0", "x(0) = 0", "at t = 1: x = 1/x"], FailureKind.NON_FINITE_RATE, 1, "assigns inf to x"),
        (["x' = if(x < 1, 1, -1)", "x(0) = 0"], FailureKind.CHATTERING, 1, "x < 1"),
        (["x' = 1", "x(0) = 0", "when x > 1: x = 1 - 1e-12"], FailureKind.CHATTERING, 1, "when x > 1"),
        (BALL_LINES, FailureKind.CHATTERING, 3, "when h < 0"),
        (["x' = -1", "x(0) = 2", "require x >= 0  # x is an amount"], FailureKind.CONSTRAINT, 2, "x is an amount"),
    ],
)
def test_integrate_ode_names_the_failure(lines, kind, time, text, capfd):
    solution = integrate_lines(*lines, times=np.linspace(0, 4, 10))

    assert solution.failure.kind == kind
    assert solution.failure.time == pytest.approx(time, rel=0.02)
    assert text in solution.failure.message
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("lines", "t_end", "expected"),
    [
        (["x' = 32*x", "x(0) = 0"], 1, [0]),
        (["a' = 1e9*(b - a)", "b' = 1e9*(a - b)", "a(0) = 1", "b(0) = 0"], 1e12, [0.5, 0.5]),
    ],
)
def test_integrate_ode_is_silent_on_a_singular_newton_matrix(lines, t_end, expected, capfd):
    solution = integrate_lines(*lines, times=[t_end])

    np.testing.assert_allclose(solution.y[0], expected, rtol=1e-6)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("tolerance", [1e-13, 1e-9])
def test_integrate_ode_stops_at_a_pole_in_time(tolerance):
    solution = integrate_lines("x' = 1/cos(t)", "x(0) = 1000", times=[3], tolerance=tolerance)

    assert solution.failure.time == pytest.approx(np.pi / 2)


def test_integrate_ode_returns_nan_only_after_a_blow_up():
    t = np.linspace(0, 2, 200)
    x = integrate_lines("x' = x^2", "x(0) = 1", times=t).y[:, 0]

    np.testing.assert_allclose(x[t < 1], 1 / (1 - t[t < 1]), rtol=1e-8)
    assert np.isnan(x[t > 1]).all()


def test_integrate_ode_refuses_too_much_work(monkeypatch):
    monkeypatch.setattr("core.solvers.work.PERIOD_WORK", 0)

    solution = integrate_lines("x' = v", "v' = -x", "x(0) = 1", "v(0) = 0", times=[1e9])

    assert solution.failure.kind == FailureKind.TOO_MUCH_WORK


def test_integrate_ode_ignores_its_own_error_in_constraints():
    solution = integrate_lines(
        "a' = -a", "b' = a", "a(0) = 1", "b(0) = 0", "require a >= 0", "require a + b <= 1", times=[1e6]
    )

    assert solution.failure is None
