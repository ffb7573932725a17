"""Events and sensitivities in the ODE solver."""

import math

import numpy as np
import pytest

from core.errors import InputError
from core.solvers.ode import integrate_ode, solve_ode
from core.solvers.work import WorkMeter
from core.systems.ode.parser import parse_system
from tests.helpers.solver import integrate_lines

COUNTER_LINES = ["x' = 1", "n' = 0", "x(0) = 0", "n(0) = 0"]
DECAY_TEXT = "x' = -k*x\nx(0) = 2*a\nk = 0.7\na = 1.5\nc = 1.3\nw = 0.9\n"


def test_integrate_ode_adds_repeated_doses():
    t = np.linspace(0, 0.9, 10)
    solution = integrate_lines("x' = -x", "x(0) = 0", "at t = 0 every 0.3: x = x + 1", times=t)

    expected = sum(np.where(t > dose_time - 1e-9, np.exp(dose_time - t), 0) for dose_time in [0, 0.3, 0.6, 0.9])
    np.testing.assert_allclose(solution.y[:, 0], expected, rtol=1e-10)


def test_integrate_ode_resets_at_each_threshold_crossing():
    solution = integrate_lines(
        "v' = 2 - v", "n' = 0", "v(0) = 0", "n(0) = 0", "when v > 1: v = 0, n = n + 1", times=[30.5 * math.log(2)]
    )

    np.testing.assert_allclose(solution.y[0], [2 - math.sqrt(2), 30], rtol=1e-9)


def test_integrate_ode_finds_crossings_between_distant_outputs():
    solution = integrate_lines(
        "x' = v", "v' = -x", "n' = 0", "x(0) = 0", "v(0) = 1", "n(0) = 0", "when x > 0.9: n = n + 1", times=[200]
    )

    assert solution.y[0, 2] == 32


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (["when t >= 1: n = 1"], [0, 1, 1, 1]),
        (["when t > 1: n = 1"], [0, 0, 1, 1]),
        (["when t > 1 with delay = 1: n = 1"], [0, 0, 0, 1]),
        (["when t >= 0.7 with delay = 0.3: n = 1"], [0, 1, 1, 1]),
        (["when t == 2: n = 1"], [0, 0, 1, 1]),
        (["when x >= 0: n = 1"], [0, 0, 0, 0]),
        (["when x >= 0 with at_start = true: n = 1"], [1, 1, 1, 1]),
        (["when x > 0.5 with delay = 1: n = x"], [0, 0, 0.5, 0.5]),
        (["when x > 0.5 with delay = 1, values_from = execution: n = x"], [0, 0, 1.5, 1.5]),
        (["when 0.5 < x < 0.6 with delay = 1: n = 1"], [0, 0, 1, 1]),
        (["when 0.5 < x < 0.6 with delay = 1, persistent = false: n = 1"], [0, 0, 0, 0]),
        (["when x > 0.5 with priority = 1: n = 1", "when x > 0.5 with priority = 2: n = 2"], [0, 1, 1, 1]),
        (["at t = 1: n = 1", "when n > 0.5: n = 5"], [0, 5, 5, 5]),
    ],
)
def test_integrate_ode_follows_sbml_event_semantics(events, expected):
    solution = integrate_lines(*COUNTER_LINES, *events, times=[0, 1, 2, 3])

    np.testing.assert_allclose(solution.y[:, 1], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("events", "message"),
    [
        (["when x > 1 with delay = -x: n = 1"], "must not be negative"),
        (["at t = 1: n = 1", "when n > 0: n = -1", "when n < 0: n = 1"], "without end"),
        (["when x^2 == 2: n = 1"], "holds only for an instant"),
        (["at t = 0 every 1e-9: n = 1"], "repeats over"),
    ],
)
def test_integrate_ode_rejects_invalid_event_timing(events, message, monkeypatch):
    monkeypatch.setattr("core.systems.ode.event_queue.MAX_SIMULTANEOUS_EXECUTIONS", 100)

    with pytest.raises(InputError, match=message):
        integrate_lines(*COUNTER_LINES, *events, times=[3])


@pytest.mark.parametrize(
    "text",
    [
        DECAY_TEXT + "y' = x^c - y^w\ny(0) = 0",
        DECAY_TEXT + "y' = if(c <= t < c + w, a*x, 0) - y\ny(0) = 0",
        DECAY_TEXT + "y' = if(mod(t, c) < w, a, 0) - y\ny(0) = 0",
        DECAY_TEXT + "y' = if(x < c, a, w) - y\ny(0) = 0",
        DECAY_TEXT + "y' = exp(-((t - c)/w)^2) - y\ny(0) = 0",
        DECAY_TEXT + "at t = c every w: x = x^2/4 + a*t",
        DECAY_TEXT + "when t >= c with delay = w: x = x + a",
        DECAY_TEXT + "when x < c with delay = w: x = x + a",
    ],
)
def test_integrate_ode_sensitivities_match_finite_differences(text):
    system = parse_system(text)
    t = np.array([0, 0.5, 1.7, 2.95, 4.7])
    names = ["k", "a", "c", "w", "x(0)"]
    step = 1e-5

    differences = []
    for name in names:
        above = solve_ode(system.with_values({name: system.constants[name] + step}), t)
        below = solve_ode(system.with_values({name: system.constants[name] - step}), t)
        differences.append((above - below) / (2 * step))
    solution = integrate_ode(system, t, tolerance=1e-10, sensitivity_names=names)

    np.testing.assert_allclose(solution.sensitivities, np.stack(differences, axis=-1), rtol=1e-5, atol=1e-6)


def test_integrate_ode_resolves_a_fast_sensitivity_at_the_event_of_a_straight_trajectory():
    lines = ["x' = 1", "y' = a*cos(40*t)", "x(0) = 0", "y(0) = 0", "a = 0", "when x > 7.3: y = 2*y"]

    solution = integrate_lines(*lines, times=[10], tolerance=1e-10, sensitivity_names=["a"])

    assert solution.sensitivities[0, 1, 0] == pytest.approx((np.sin(400) + np.sin(292)) / 40, abs=1e-7)


def test_integrate_ode_locates_events_in_few_windows(monkeypatch):
    step_counts = []
    monkeypatch.setattr(WorkMeter, "add_window", lambda _, *, work, step_count: step_counts.append(step_count))

    solution = integrate_lines("x' = -x", "x(0) = 2", "when x < 1: x = 2", times=[20.5 * np.log(2)])

    assert solution.y[0, 0] == pytest.approx(np.sqrt(2), rel=1e-9)
    assert len(step_counts) <= 3 * 20
