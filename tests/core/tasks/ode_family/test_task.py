import dataclasses

import numpy as np
import pytest
import torch

import core
from core.metrics import compute_relative_l2
from core.tasks.ode_family.sizes import FAMILY_SIZES
from tests.helpers.stored_runs import copy_stored_run

SMALL_NETWORK = {"model": "pinn", "blocks": 1, "width": 8, "points": 241, "progress": False}


def compute_dosed_decay(t, rate, dose_times):
    """Return the solution of x' = -rate · x, to which each of `dose_times` adds 1."""
    elapsed_times = t[:, None] - np.array(dose_times)
    return np.where(elapsed_times > -1e-9, np.exp(-rate * elapsed_times), 0).sum(axis=1, keepdims=True)


def test_family_over_three_values_matches_exact_solution(write_equations, monkeypatch, small_family_config):
    monkeypatch.setitem(FAMILY_SIZES, 3, dataclasses.replace(FAMILY_SIZES[3], member_count=128, degree=5))
    path = write_equations("x' = c - k*x", "k = 1", "c = 0", "x(0) = 1", "t_end = 3")

    run = core.family(path, vary={"k": (0.5, 2), "c": (-0.5, 1), "x(0)": (1, 3)}, steps=100, **SMALL_NETWORK)
    assert run.status == "finished"
    assert "Supervised" in run.summary()["message"]

    t, y, _ = core.predict(run, parameters={"k": 1.234, "c": 0.3, "x(0)": 2.2})
    steady_state = 0.3 / 1.234
    expected = steady_state + (2.2 - steady_state) * np.exp(-1.234 * t)[:, None]
    assert compute_relative_l2(y, expected) < 2e-3


def test_family_with_jumping_rate_matches_exact_solution(write_equations, small_family_config):
    path = write_equations("x' = -k*x + if(4 <= t < 4.5, 6, 0)", "k = 1", "x(0) = 2", "t_end = 12")

    run = core.family(path, vary={"k": (0.2, 0.9)}, steps=1, **SMALL_NETWORK)

    t, y, _ = core.predict(run, parameters={"k": 0.37})
    infused = np.exp(-0.37 * (t - 4.5).clip(min=0)) - np.exp(-0.37 * (t - 4).clip(min=0))
    expected = 2 * np.exp(-0.37 * t) + 6 / 0.37 * infused
    assert compute_relative_l2(y, expected[:, None]) < 1e-4


@pytest.mark.parametrize(
    ("event", "vary", "value", "dose_times"),
    [
        pytest.param("at t = 3 every 3", {"k": (0.2, 0.9)}, 0.5, [3, 6, 9, 12], id="event at the end time"),
        pytest.param("at t = s", {"s": (0, 14)}, 5, [5], id="varied time"),
        pytest.param("at t = s", {"s": (0, 14)}, 0, [0], id="varied time at the start"),
        pytest.param("at t = s every s", {"s": (3.5, 7)}, 5.5, [5.5, 11], id="varied number of events"),
    ],
)
def test_family_with_events_matches_exact_solution(
    write_equations, small_family_config, event, vary, value, dose_times
):
    path = write_equations("x' = -k*x + 0*s", f"{event}: x = x + 1", "k = 0.5", "s = 4", "x(0) = 1", "t_end = 12")

    run = core.family(path, vary=vary, steps=1, **SMALL_NETWORK)

    t, y, _ = core.predict(run, parameters=dict.fromkeys(vary, value))
    assert compute_relative_l2(y, compute_dosed_decay(t, 0.5, [0, *dose_times])) < 1e-3


def test_family_starts_at_start_time_of_equations(write_equations, small_family_config):
    path = write_equations("x' = k*x/t", "k = 1", "x(2) = 1", "t_end = 5")

    run = core.family(path, vary={"k": (-1, 2)}, steps=1, **SMALL_NETWORK)

    t = np.linspace(2, 5, SMALL_NETWORK["points"])
    y = core.predict(run, parameters={"k": 1.5}).y
    assert compute_relative_l2(y, (t[:, None] / 2) ** 1.5) < 1e-4


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["x' = k*x^2"], r"With k = 0\.\d+: .*blows up"),
        (["x' = k", "when x > 1.5: x = 0"], "when x > 1.5"),
        (["x' = k", "at t = 0 every 0.01: x = 0"], "jump 200 times"),
        (["x' = 1", "at t = k - 0.5: x = 0"], "until every member has the same jumps"),
    ],
)
def test_family_rejects_unsupported_members(write_equations, home_directory, small_family_config, lines, message):
    path = write_equations(*lines, "k = 0", "x(0) = 1", "t_end = 2")

    with pytest.raises(core.InputError, match=message):
        core.family(path, vary={"k": (0, 1)}, progress=False)

    assert not list(home_directory.glob("runs/*"))


def test_format_1_family_keeps_its_accuracy_when_resumed(small_family_config):
    run = core.show(copy_stored_run("family", "stored"))
    stored_error = run.metrics["median_relative_l2"]
    expected = core.solve("brusselator", parameters={"B": 2.4}, t_end=1, points=64).y

    core.resume(run, steps=1, progress=False)

    assert compute_relative_l2(core.predict(run, parameters={"B": 2.4}).y, expected) < stored_error


def test_format_1_family_has_finite_gradient_at_ends_of_range():
    model = core.show(copy_stored_run("family", "stored")).model
    values = torch.tensor([[2.0], [3.0]], requires_grad=True)

    model(values, torch.linspace(0, 1, 5)).sum().backward()

    assert values.grad.isfinite().all()


@pytest.mark.parametrize("steepness", [2, 2.5, 3.137, 4.5, 5.81, 6, 7.3, 8])
def test_shipped_family_accuracy(steepness):
    parameters = {"B": steepness}

    prediction = core.predict("brusselator-family", parameters=parameters).y
    reference = core.solve("brusselator", parameters=parameters, t_end=25).y

    assert compute_relative_l2(prediction, reference) < 2e-4
