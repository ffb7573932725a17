"""Derivatives, start times, functions and the independent variable, checked against closed-form solutions."""

import numpy as np
import pytest

from core.errors import InputError
from core.solvers.ode import solve_ode
from core.systems.ode.parser import parse_system
from tests.helpers.systems import evaluate_rhs


@pytest.mark.parametrize(
    "equation",
    [
        "m y'' + 2y' + 3y = 0",
        "m d²y/dt² = -2 dy/dt - 3 y",
        "m*d2y/dt2 + 2*d/dt(y) + 3*y(t) = 0",
        "m ÿ + 2ẏ + 3y = 0",
        r"m\ddot{y} + 2\frac{\mathrm{d}y}{\mathrm{d}t} + 3y &= 0 \\",
        "ode = m*diff(y, t, 2) + 2*diff(y) == -3*y;",
        "m D[y[t], {t, 2}] + 2 y'[t] + 3 y[t] == 0",
        "force = m y''\nforce = -2y' - 3y",
        "y_ddot = -(2*y_dot + 3*y)/m",
    ],
)
def test_derivative_notations_give_same_first_order_system(equation):
    system = parse_system(f"{equation}\ny(0) = 1\ny'(0) = 0\nm = 4")

    assert system.states == ["y", "y'"]
    assert evaluate_rhs(system, 0.0, [0.5, 0.25]) == pytest.approx([0.25, -0.5])


@pytest.mark.parametrize(
    ("text", "compute_expected"),
    [
        pytest.param("y'' + y = 0\ny(0) = pi/4\ny'(0) = 0", lambda t: np.pi / 4 * np.cos(t), id="second order"),
        pytest.param("y⁽³⁾ = 6\ny(0) = y'(0) = y''(0) = 0", lambda t: t**3, id="third order"),
        pytest.param("dv/dt + v/(R*C) = 0\nR = 1, C = 2, v(0) = 5", lambda t: 5 * np.exp(-t / 2), id="implicit"),
        pytest.param("y' = 3t^2\ny(-2) = -8", lambda t: t**3, id="start in the initial value"),
        pytest.param("y' = 3t^2\ny(t_start) = t^3\nt_start = -2", lambda t: t**3, id="t_start"),
        pytest.param("y' = y(1)\ny(t = 1) = 2", lambda t: 2 * t, id="initial value on the right"),
        pytest.param("x dy/dx = t y\nt = 2\ny(1) = 1", lambda x: x**2, id="another independent variable"),
        pytest.param("y'(r) = cos r\ny(0) = 0", np.sin, id="independent variable as an argument"),
        pytest.param("d[A]/dt = -k[A]^2\n[A]_0 = 1\nk = 2", lambda t: 1 / (1 + 2 * t), id="concentration"),
        pytest.param(
            "y' = u(t - 1)\nu(t) = 2w\nw = heaviside(t)\ny(0) = 0", lambda t: 2 * np.maximum(t - 1, 0), id="shift"
        ),
        pytest.param(
            "y' = f(2, y)\nf(y, a) = -y*g(a)\ng(b) = k b\nk = 0.5\ny(0) = g(2)", lambda t: np.exp(-t), id="functions"
        ),
    ],
)
def test_declarations_solve_to_closed_form(text, compute_expected):
    system = parse_system(text)
    t = system.t_start + np.linspace(0, 3, 7)

    assert solve_ode(system, t)[:, 0] == pytest.approx(compute_expected(t), abs=1e-7)


def test_coupled_derivatives_match_linear_solve_where_a_pivot_is_zero():
    system = parse_system("x x' + y' = 1\n2x' + y y' + z' = t\nx' - z' = z\nx(0) = y(0) = z(0) = 0")
    x, y, z = [0.0, 0.7, 0.2]

    expected = np.linalg.solve([[x, 1, 0], [2, y, 1], [1, 0, -1]], [1, 0.5, z])
    assert evaluate_rhs(system, 0.5, [x, y, z]) == pytest.approx(expected)


def test_highest_derivative_is_usable_in_equations_and_outputs():
    system = parse_system("x'' = -x\ny' = 2x''\npower = x' x''\nx(0) = x'(0) = y(0) = 0\nshow power, y'")

    outputs = system.evaluate_outputs(np.zeros(1), np.array([[2.0, 3.0, 0.0]]))

    assert outputs.tolist() == [[-6, -4]]


def test_t_start_argument_moves_initial_values():
    system = parse_system("y' = 1\ny(0) = 2t", t_start=3)

    assert system.t_start == 3
    assert system.constants == {"y(0)": 6}


def test_start_time_is_not_a_parameter_that_could_be_set_without_effect():
    system = parse_system("y' = t - t0\ny(t0) = 1\nt0 = 2\nt_end = t0 + 1")

    assert system.t_end == 3
    assert system.parameters == {}


@pytest.mark.parametrize("name", ["t_start", "at", "when", "require", "xdot", "ẋ", "diff", "sec", "and", "Pi"])
def test_keyword_remains_parameter_where_equation_uses_it(name):
    system = parse_system(f"x' = {name}*x\nx(0) = 1\n{name} = 2")

    assert system.t_start == 0
    assert system.parameters == {name: 2}


def test_quotient_of_defined_names_is_no_derivative():
    system = parse_system("dx/dt = dx/dt\nx(0) = 1\ndx = 1\ndt = 4")

    assert evaluate_rhs(system, 0.0, [1.0]) == [0.25]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y'' = -y\ny(0) = 0\ny(pi) = 1", "Line 3.*boundary value problem"),
        ("u' = v\nv' = 1\nu(0) = 0\nv(1) = 0", "Line 4.*boundary value problem"),
        ("y' = u(t - 1)\nu(t) = y\ny(0) = 1", "Line 1.*delay"),
        ("y' = 1\ny(0) = 1\nt_start = -8", r"Line 3.*y\(t_start\)"),
        ("y' = 1\ny(5) = 1\nt_end = 4", "Line 3.*above 5"),
        ("y'' = -y\ny(1) = 0", r"Line 1.*y'\(1\) = "),
        ("y' = -y\ny0 = 2", r"y\(0\) = y0"),
        ("y' = -y\ny(0) = 1\ny'(0) = 1", "Line 3.*order 1"),
        ("y' = x*y\ny(0) = 1", "dy/dx"),
        ("y'^2 = y\ny(0) = 1", "not linear in y'"),
        ("y' + sign(y') = 1\ny(0) = 1", "not linear in y'"),
        ("x' + y' = 1\n2x' + 2y' = 3\nx(0) = y(0) = 0", "singular"),
        ("x' + y' = 1\nx(0) = y(0) = 0", "needs one equation"),
        ("x' = 1\nx + y = 1\nx(0) = 1", "Line 2.*algebraic"),
        ("x' = u'\nu = sin(t)\nx(0) = 1", "u is a definition"),
        ("x' = 1\nx' = 2\nx(0) = 1", "Line 2.*twice"),
        ("x' = f(x)\nf(a) = f(a - 1)\nx(0) = 1", "circular"),
        ("x' = f(x, 1)\nf(a) = a\nx(0) = 1", "takes 1 argument"),
        ("x' = f(9)\nf(a) = a^a^a^a\nx(0) = 1", "too large"),
        ("d(m*v)/dt = 1\nv(0) = 1\nm = 2", "expand the derivative"),
        ("∂u/∂t = ∂²u/∂x²", "PDE"),
        ("x(n+1) = 2 x(n)", "difference equation"),
        ("dX = -X dt + dW", "stochastic"),
        ("x' = -a*x\npar a=1,b=3\ninit x=1\n@ total=5\ndone", "Line 2.*XPPAUT"),
        ("function dydt = f(t, y)\ndydt = [y(2); -y(1)];\nend", "Line 1.*program code"),
        ("x' = 1\nx(0) = 1\n0 <= t <= 10", "Line 3.*t_end"),
        ("x' = -g\nx(0) = 1\ng = 9.81 m/s^2", "Line 3.*unit"),
        ("x' = a\nx(0) = 1 a = 2", "Line 2.*commas"),
    ],
)
def test_declarations_error_names_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_system(text)


def test_declarations_limit_state_count():
    text = "".join(f"x{index}'' = 1\n" for index in range(1001))

    with pytest.raises(InputError, match="too many states"):
        parse_system(text)
