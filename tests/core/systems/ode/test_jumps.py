"""The jumps of an ODE system that are known without solving it."""

import numpy as np
import pytest

from core.systems.language.opaque import evaluate_expression
from core.systems.ode.intervals import Interval, bound_expression
from core.systems.ode.jumps import find_jump_times, schedule_events
from core.systems.ode.parser import parse_system


@pytest.mark.parametrize(
    "formula",
    [
        "sin(3*t) - cos(t^2)*t",
        "tan(t) + 1/(t - 0.3)^3",
        "abs(t)^1.5 - cosh(t) + 2^t",
        "if(sin(5*t) > 0.5, t^2, -t) + mod(t, 0.7)",
        "max(t, 1 - t)*min(t^-2, 3) + acos(t/4)",
        "if(or(t < -1, floor(t) == 1), 1, 0) - sign(t)",
    ],
)
def test_bound_expression_encloses_every_sample(formula):
    expression = parse_system(f"x' = {formula}\nx(0) = 0").rhs["x"]
    generator = np.random.default_rng(0)
    low = generator.uniform(-3, 2, size=200)
    high = low + 10 ** generator.uniform(-3, 0, size=200)

    bounds = bound_expression(expression, Interval(low, high), {})
    samples = evaluate_expression(expression, {"t": np.linspace(low, high, 50)})

    assert np.all(bounds.low - 1e-9 <= samples)
    assert np.all(samples <= bounds.high + 1e-9)


def test_find_jump_times_lists_switches_and_known_events():
    system = parse_system(
        "x' = if(abs(t - 5000) < 1e-3, 1, 0) + if(x > 1, 1, 0)\nx(0) = 0\n"
        "at t = 0, 7: x = 1\nwhen t >= 20 with delay = 3: x = 2\nwhen x > 2: x = 0"
    )

    np.testing.assert_allclose(find_jump_times(system, 86400), [7, 23, 4999.999, 5000.001], rtol=1e-14)


def test_find_jump_times_searches_next_to_an_undefined_region():
    system = parse_system("x' = if(sqrt(t - 1) < 0.001, 1, 0)\nx(0) = 0")

    np.testing.assert_allclose(find_jump_times(system, 3), [1, 1.000001], rtol=1e-14)


def test_find_jump_times_ends_on_an_undecidable_condition():
    system = parse_system("x' = if(max(t, 1) <= t, 1, 0)\nx(0) = 0")

    assert find_jump_times(system, 3).tolist() == [1]


@pytest.mark.parametrize(("trigger", "expected"), [("at t = 1", 8), ("when t >= 1", 6)])
def test_schedule_events_composes_simultaneous_events(trigger, expected):
    system = parse_system(f"x' = 0\nx(0) = 3\n{trigger}: x = x + 1\n{trigger}: x = 2*x")

    (scheduled,) = schedule_events(system, 2)

    assert system.compile_event(scheduled.event, np)(scheduled.time, 3, 3) == [expected]
