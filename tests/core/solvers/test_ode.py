"""The accuracy of the reference ODE solver, against closed forms and SciPy's LSODA."""

import math
import signal
from concurrent.futures import ThreadPoolExecutor

import casadi
import numpy as np
import pytest
import sympy
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.stats import poisson

from core.errors import InputError
from core.solvers.casadi_expressions import Converter, SplitTime
from core.solvers.cvodes import _defer_keyboard_interrupt
from core.solvers.ode import integrate_ode, solve_ode
from core.systems.language.functions import where
from core.systems.language.opaque import IMPLEMENTATIONS, OpaqueFunction, evaluate_expression
from core.systems.ode.catalog import load_system
from core.systems.ode.parser import parse_system
from core.utils.progress import Cancelled, cancel_when
from tests.helpers.solver import integrate_lines
from tests.helpers.systems import evaluate_rhs

# Pulses of unit area, with the center or start c and the width w.
UNIT_PULSES = {
    "box": "if(abs(t - c) < w/2, 1/w, 0)",
    "steps": "(heaviside(t - c) - heaviside(t - c - w))/w",
    "triangle": "max(0, 1 - abs(t - c)/w)/w",
    "gaussian": "exp(-((t - c)/w)^2)/(w*sqrt(pi))",
    "sech": "1/(2*w*cosh((t - c)/w)^2)",
    "tanh": "(tanh((t - c)/w) - tanh((t - c - w)/w))/(2*w)",
    "logistic": "(1/(1 + exp((c - t)/w)) - 1/(1 + exp((c + w - t)/w)))/w",
    "alpha": "if(t > c, (t - c)/w^2*exp(-(t - c)/w), 0)",
    "clock": "exp(-((clock - c)/w)^2)/(w*sqrt(pi))",
    "clock_box": "if(abs(clock - c) < w/2, 1/w, 0)",
}


@pytest.mark.parametrize("name", ["brusselator", "goodwin", "mpf"])
def test_solve_ode_matches_lsoda(name):
    system = load_system(name)
    t = np.linspace(0, system.t_end, 3000)

    expected = solve_ivp(
        lambda time, state: evaluate_rhs(system, time, state),
        t_span=(t[0], t[-1]),
        y0=system.initial_state,
        method="LSODA",
        t_eval=t,
        rtol=1e-13,
        atol=1e-15,
    ).y.T

    relative_errors = np.linalg.norm(solve_ode(system, t) - expected, axis=0) / np.linalg.norm(expected, axis=0)
    assert relative_errors.max() < 1e-8


def test_solve_ode_matches_lsoda_on_stiff_kinetics():
    system = parse_system(
        "a' = -0.04*a + 1e4*b*c\nb' = 0.04*a - 1e4*b*c - 3e7*b^2\nc' = 3e7*b^2\na(0) = 1\nb(0) = 0\nc(0) = 0"
    )
    t = np.logspace(-6, 8, 15)

    expected = solve_ivp(
        lambda time, state: evaluate_rhs(system, time, state), (0, t[-1]), [1, 0, 0], "LSODA", t, rtol=1e-11, atol=1e-22
    )

    np.testing.assert_allclose(solve_ode(system, t), expected.y.T, rtol=1e-6, atol=1e-18)


@pytest.mark.parametrize("shape", UNIT_PULSES)
def test_solve_ode_integrates_random_pulses(shape):
    clock_lines = "\nclock' = 1\nclock(0) = 0" if "clock" in shape else ""
    system = parse_system(f"x' = {UNIT_PULSES[shape]}\nx(0) = 0\nc = 1\nw = 1{clock_lines}")
    generator = np.random.default_rng(0)

    for relative_width in [1e-6, *10 ** generator.uniform(-6, -2.5, size=4)]:
        span = 10 ** generator.uniform(-3, 6)
        values = {"c": span * generator.uniform(0.1, 0.9), "w": span * relative_width}
        assert solve_ode(system.with_values(values), np.array([0, span]))[-1, 0] == pytest.approx(1, rel=1e-6)


def test_solve_ode_integrates_pulse_trains():
    solution = integrate_lines(
        "x' = if(mod(t, 10) < 1e-4, 1e4, 0) + if(33 < t < 33.0001, 5e4, 0)",
        "y' = exp(-1e8*sin(t/10 - 0.5)^2)*1e3/sqrt(pi)",
        "x(0) = 0",
        "y(0) = 0",
        times=[95],
    )

    np.testing.assert_allclose(solution.y[-1], [15, 3], rtol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_solve_ode_matches_matrix_exponential_over_long_times(seed):
    generator = np.random.default_rng(seed)
    state_count = generator.integers(2, 7)
    skew = generator.normal(size=(state_count, state_count))
    matrix = skew - skew.T - np.diag(10 ** generator.uniform(-2, 3, state_count))
    initial_state = generator.normal(size=state_count) * (np.arange(state_count) % 2 == 0)
    times = np.logspace(-3, generator.uniform(3, 9), 30)

    lines = []
    for index, row in enumerate(matrix):
        lines.append(f"x{index}' = " + " + ".join(f"({entry:.17g})*x{column}" for column, entry in enumerate(row)))
        lines.append(f"x{index}(0) = {initial_state[index]:.17g}")
    expected = np.array([expm(matrix * time) @ initial_state for time in times])

    np.testing.assert_allclose(integrate_lines(*lines, times=times).y, expected, rtol=1e-6, atol=1e-10)


def test_solve_ode_decays_through_a_long_chain():
    lines = ["x0' = -x0", "x0(0) = 1"]
    for index in range(1, 100):
        lines.extend([f"x{index}' = x{index - 1} - x{index}", f"x{index}(0) = 0"])
    times = np.array([0.01, 50, 1e4])

    expected = poisson.pmf(np.arange(100), times[:, None])

    np.testing.assert_allclose(integrate_lines(*lines, times=times).y, expected, rtol=1e-6, atol=1e-13)


@pytest.mark.parametrize("unit", [1e-24, 1, 1e18])
def test_solve_ode_accuracy_is_independent_of_units(unit):
    solution = integrate_lines(f"x' = {unit}*cos(t)*y", "y' = 0", "x(0) = 0", "y(0) = 1", times=[1, 20])

    np.testing.assert_allclose(solution.y[:, 0], unit * np.sin([1, 20]), rtol=1e-8)


def test_solve_ode_conserves_an_invariant_through_deep_troughs():
    solution = integrate_lines("x' = x*(1 - y)", "y' = y*(x - 1)", "x(0) = 90", "y(0) = 1", times=[150])

    assert np.sum(solution.y - np.log(solution.y)) == pytest.approx(91 - math.log(90), rel=1e-8)


def test_solve_ode_grows_from_a_tiny_initial_value():
    solution = integrate_lines("x' = x*(1 - x)", "x(0) = 1e-200", times=[200 * math.log(10)])

    assert solution.y[0, 0] == pytest.approx(0.5, rel=1e-7)


@pytest.mark.parametrize("lines", [["x' = x + 1e-30"], ["x' = x + y", "y' = 1e-30", "y(0) = 0"]])
def test_solve_ode_grows_from_a_tiny_source(lines):
    solution = integrate_lines(*lines, "x(0) = 0", times=[100])

    assert solution.y[0, 0] == pytest.approx(1e-30 * math.exp(100), rel=1e-7)


def test_solve_ode_loosens_a_tolerance_below_the_rounding_error_of_the_rates():
    solution = integrate_lines(
        "a' = k*(b - 3*a)", "b' = 3*k*a - k*b - r*b", "a(0) = 1", "b(0) = 0", "k = 1e6", "r = 1e-5", times=[1e5]
    )

    assert solution.y.sum() == pytest.approx(math.exp(-0.75), rel=1e-5)


def test_solve_ode_drains_a_tank_to_zero():
    solution = integrate_lines("h' = -sqrt(h)", "h(0) = 1", times=[1, 3, 10])

    np.testing.assert_allclose(solution.y[:, 0], [0.25, 0, 0], atol=1e-10)


def test_solve_ode_locates_state_switches():
    period = 4 * math.sqrt(2)
    solution = integrate_lines("x' = v", "v' = -sign(x)", "x(0) = 1", "v(0) = 0", times=[5 * period + 1])

    np.testing.assert_allclose(solution.y[0], [0.5, -1], rtol=1e-8)


def test_solve_ode_crosses_into_a_branch_that_guards_a_domain():
    solution = integrate_lines("x' = -1", "y' = if(x > 1, sqrt(x - 1), 0)", "x(0) = 2", "y(0) = 0", times=[3])

    assert solution.y[0, 1] == pytest.approx(2 / 3, rel=1e-7)


def test_solve_ode_accepts_repeated_times_and_any_start_time():
    solution = integrate_lines("y' = 3*t^2", "y(-2) = -8", times=[-2, -2, 0, 1, 1])

    np.testing.assert_allclose(solution.y[:, 0], [-8, -8, 0, 1, 1], atol=1e-10)


def test_solve_ode_accepts_a_start_time_far_from_zero():
    solution = integrate_lines("x' = cos(t)", "x(1e9) = 0", times=[1e9 + 10])

    assert solution.y[0, 0] == pytest.approx(math.sin(1e9 + 10) - math.sin(1e9), rel=1e-5)


def test_solve_ode_gives_equal_results_in_threads():
    text = load_system("brusselator").text
    t = np.linspace(0, 5, 50)

    def solve_member(system, value):
        return solve_ode(system.with_values({"B": value}), t)

    shared_system = parse_system(text)
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(solve_member, [shared_system] * 8, range(8)))

    np.testing.assert_array_equal(results, [solve_member(parse_system(text), value) for value in range(8)])


def test_solve_ode_timeout_error_names_t_end():
    with pytest.raises(InputError, match="takes too long") as error_info:
        solve_ode(load_system("brusselator"), np.linspace(0, 1, 5), timeout_seconds=-1.0)

    assert error_info.value.setting_names == ["t_end"]


def test_solve_ode_can_be_cancelled():
    with pytest.raises(Cancelled), cancel_when(lambda: True):
        solve_ode(load_system("brusselator"), np.linspace(0, 1, 5))


def test_integrate_ode_rejects_an_unknown_sensitivity_name():
    with pytest.raises(InputError, match="Did you mean 'B'"):
        integrate_ode(load_system("brusselator"), np.ones(1), sensitivity_names=["b"])


def test_defer_keyboard_interrupt_raises_after_the_block():
    completed_steps = []
    with pytest.raises(KeyboardInterrupt), _defer_keyboard_interrupt():
        signal.raise_signal(signal.SIGINT)
        completed_steps.append("block")

    assert completed_steps == ["block"]


def list_function_classes(base_class):
    for subclass in base_class.__subclasses__():
        yield subclass
        yield from list_function_classes(subclass)


@pytest.mark.parametrize("name", IMPLEMENTATIONS)
def test_converter_matches_numpy(name):
    function = next(item for item in list_function_classes(OpaqueFunction) if item.__name__ == name)
    symbols = sympy.symbols("a b c")
    split_time = SplitTime(sympy.Symbol("t"), casadi.SX(0), casadi.SX(0))
    call = function(*symbols[: 3 if function is where else min(function.nargs)])

    for values in [(0.5, 2.0, 3.0), (-1.5, -1.5, 1.0), (0.0, 1.0, 2.0), (12.0, 3.0, 0.0)]:
        converter = Converter(dict(zip(symbols, map(casadi.SX, values))), noise_levels={}, split_time=split_time)
        expected = evaluate_expression(call, dict(zip("abc", values)))
        np.testing.assert_allclose(float(converter.convert(call)), expected, rtol=1e-14)
