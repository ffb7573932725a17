import numpy as np
import pytest
import torch

import core
from core.cli.main import main
from core.metrics import compute_relative_l2
from core.operators.probe import capture_activations
from core.solvers.ode import ODESolution

# A dose at the start, at an output time and at the end, after a start time other than 0.
DOSED_LINES = ["x' = -x", "at t = -2 every 2: x = x + 5", "x(-2) = 0", "t_end = 2"]


def compute_dosed_solution(t):
    return sum(5 * np.exp(dose_time - t) * (t >= dose_time) for dose_time in (-2, 0, 2))


def run_fit(system, *, steps=600, **settings):
    return core.fit(system, steps=steps, progress=False, **settings)


@pytest.mark.parametrize("system", ["brusselator", "mpf", "goodwin"])
def test_fit_accuracy_on_paper_systems(system):
    run = run_fit(system, out="fit.npz")
    assert run.status == "finished"
    assert run.metrics["nmse"] < 1e-10

    written_y = np.load("fit.npz")["y"]
    with torch.no_grad():
        np.testing.assert_array_equal(written_y, run.model())

    error = compute_relative_l2(written_y, core.solve(system).y)
    assert error == pytest.approx(run.metrics["relative_l2"], rel=0.05)


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "wno", "wavelet": "bior3.5", "points": 1001},
        {"model": "fno", "points": 777},
        {"model": "pinn"},
        {"wavelet": "db2", "levels": 6, "points": 2048, "blocks": 3, "width": 20},
    ],
    ids=["wno", "fno", "pinn", "mawno"],
)
def test_fit_accuracy_for_each_model(settings):
    run = run_fit("brusselator", t_end=8, **settings)
    assert run.metrics["nmse"] < 1e-8


@pytest.mark.parametrize(
    ("lines", "exact_solution"),
    [
        (["x' = 1e6*v", "v' = -1e-6*x", "x(0) = 0", "v(0) = 1e-3"], lambda t: 1e3 * np.sin(t)),
        (["x' = -1e5*(x - sin(t)) + cos(t)", "x(0) = 0"], np.sin),
        (["x' = -x^2", "x(0) = 1"], lambda t: 1 / (1 + t)),
    ],
    ids=["badly scaled", "stiff and forced", "positive"],
)
def test_fit_matches_exact_solution(write_equations, lines, exact_solution):
    run = run_fit(write_equations(*lines, "t_end = 10"))
    t, y, _ = core.predict(run)

    expected = exact_solution(t)
    assert np.linalg.norm(y[:, 0] - expected) < 1e-5 * np.linalg.norm(expected)


@pytest.mark.parametrize("recipe", ["fast", "full"])
def test_fit_is_independent_of_reference_solution(monkeypatch, recipe):
    expected_run = run_fit("brusselator", recipe=recipe, steps=30)

    def return_ones(system, t):
        return ODESolution(y=np.ones((len(t), 2)), sensitivities=np.zeros(0), failure=None)

    monkeypatch.setattr("core.tasks.ode_fit.task.integrate_ode", return_ones)
    run = run_fit("brusselator", recipe=recipe, steps=30)

    assert run.metrics["relative_l2"] != expected_run.metrics["relative_l2"]
    np.testing.assert_array_equal(core.predict(run).y, core.predict(expected_run).y)


def test_fit_with_too_few_steps_converges_after_resume():
    run = run_fit("brusselator", steps=10)
    assert run.status == "not converged"
    assert 0 < run.metrics["reached"] < 17

    resumed_run = core.resume(run, steps=600, progress=False)
    assert resumed_run.status == "finished"


@pytest.mark.parametrize("rhs", ["x^2", "-1 + 0.01*log(x)"])
def test_fit_of_singular_solution_diverges_and_keeps_reached_part(write_equations, rhs):
    path = write_equations(f"x' = {rhs}", "x(0) = 1", "t_end = 2")
    run = run_fit(path, steps=150)
    assert run.status == "diverged"
    assert "t_end" in run.summary()["message"]

    t, y, _ = core.predict(run)
    reference = core.solve(path).y
    np.testing.assert_allclose(y[t < 0.8], reference[t < 0.8], rtol=0.02)


def test_paper_recipe_lowers_loss_and_trains_attention():
    short_run = run_fit("brusselator", recipe="paper", points=512, steps=1)
    long_run = run_fit("brusselator", recipe="paper", points=512, steps=150)

    losses = [record["loss"] for record in long_run.log() if "loss" in record]
    assert losses[-1] < losses[0] / 5

    parameter_name = "operator.blocks.1.spectral.on_detail.query_key_value.weight"
    initial_weight = short_run.model.get_parameter(parameter_name)
    trained_weight = long_run.model.get_parameter(parameter_name)
    assert not torch.allclose(initial_weight, trained_weight)


def test_full_recipe_trains_every_weight_and_converges():
    initial_model = run_fit("brusselator", recipe="full", t_end=8, steps=1).model
    run = run_fit("brusselator", recipe="full", t_end=8, steps=350)

    assert run.status == "finished"
    assert len(run.model.ramp_shapes) == 0
    for name, weight in run.model.operator.named_parameters():
        assert not torch.allclose(weight, initial_model.operator.get_parameter(name)), name

    coefficients, attention_weights = capture_activations(run.model, 2)
    np.testing.assert_array_equal(run.snapshot()["block_coefficients"][2], coefficients)
    np.testing.assert_array_equal(run.snapshot()["attention"][2], attention_weights)


@pytest.mark.parametrize(
    ("lines", "settings", "exact_solution"),
    [
        (["x' = -1e5*(x - sin(t)) + cos(t)", "x(0) = 0"], {"model": "wno", "wavelet": "db4"}, np.sin),
        (["x' = 0.01*cos(t)", "x(0) = 300"], {"grid": "uniform", "points": 301}, lambda t: 300 + 0.01 * np.sin(t)),
        (["x' = -x^2", "x(0) = 1"], {"model": "pinn"}, lambda t: 1 / (1 + t)),
    ],
    ids=["stiff and crossing zero", "large offset", "pinn"],
)
def test_full_recipe_matches_exact_solution(write_equations, lines, settings, exact_solution):
    run = run_fit(write_equations(*lines, "t_end = 5"), recipe="full", steps=200, blocks=2, **settings)
    t, y, _ = core.predict(run)

    expected = exact_solution(t)
    np.testing.assert_allclose(y[:, 0], expected, atol=0.02 * np.ptp(expected), rtol=0)


@pytest.mark.parametrize(
    ("settings", "tolerance"), [({"recipe": "fast"}, 1e-4), ({"recipe": "full", "steps": 250, "blocks": 2}, 0.1)]
)
def test_fit_follows_events_from_start_time(write_equations, settings, tolerance):
    run = run_fit(write_equations(*DOSED_LINES), points=401, **settings)
    t, y, _ = core.predict(run)

    assert run.metrics["reached"] == 2
    np.testing.assert_array_equal(t, np.linspace(-2, 2, 401))
    np.testing.assert_allclose(y[:, 0], compute_dosed_solution(t), atol=tolerance)


def test_paper_recipe_follows_events_from_start_time(write_equations):
    path = write_equations("x' = t", "at t = 0: x = x + 0.1", "x(-1) = 0", "t_end = 1")
    run = run_fit(path, recipe="paper", model="pinn", points=41, steps=600, residual_weight=1)
    t, y, _ = core.predict(run)

    np.testing.assert_allclose(y[:, 0], (t**2 - 1) / 2 + 0.1 * (t >= 0), atol=0.03)


def test_fit_resolves_variation_around_large_offset(write_equations):
    run = run_fit(write_equations("T' = 0.01*cos(3*t)", "T(0) = 300", "t_end = 20"), points=2048)
    t, y, _ = core.predict(run)

    assert run.status == "finished"
    np.testing.assert_allclose(y[:, 0] - 300, 0.01 / 3 * np.sin(3 * t), atol=5e-6)


def test_predict_of_unfinished_fit_writes_nan_and_fails(capsys):
    run = run_fit("brusselator", steps=10)

    assert main(["predict", run.name, "--out", "y.npz"]) == 1
    assert "reached only t = " in "".join(capsys.readouterr())

    written = np.load("y.npz")
    is_unreached = written["t"] > run.metrics["reached"]
    np.testing.assert_array_equal(np.isnan(written["y"]).T, [is_unreached, is_unreached])
