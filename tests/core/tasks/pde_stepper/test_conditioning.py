"""Steppers that are conditioned on per-trajectory parameters, from training to export."""

import numpy as np
import pytest
import torch

import core
from tests.helpers.layouts import DT, make_positions, make_times
from tests.helpers.steppers import train_stepper

X = 2 * np.pi * make_positions(32)
T = make_times(16)


def solve_advection_diffusion(nu, velocity=0.0, *, seed=0):
    """Return the exact solutions of u_t + velocity u_x = nu u_xx, with the shape (trajectories, frames, points)."""
    rng = np.random.default_rng(seed)
    nu, velocity = (values[:, None, None] for values in np.broadcast_arrays(nu, velocity))

    u = np.zeros((len(nu), len(T), len(X)))
    for wavenumber in range(1, 5):
        amplitude, phase = rng.uniform(0, 2 * np.pi, (2, len(nu), 1, 1))
        decay = np.exp(-nu * wavenumber**2 * T[:, None])
        u += amplitude * decay * np.sin(wavenumber * (X - velocity * T[:, None]) + phase)
    return u


NU = np.random.default_rng(1).uniform(0.02, 0.3, 40)
U = solve_advection_diffusion(NU)


def write_file(file_name="heat.npz", u=U, **parameters):
    np.savez(file_name, u=u, t=T, x=X, **parameters)
    return file_name


@pytest.fixture(scope="module")
def conditioned_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("conditioned")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPLAB_HOME", str(directory))
        return train_stepper(write_file(directory / "heat.npz", nu=NU), size=2000, depth=1, steps=150)


def test_train_lowers_error_by_conditioning(conditioned_run):
    unconditioned_run = train_stepper(write_file(nu=NU), condition_on="none", size=2000, depth=1, steps=150)
    assert conditioned_run.metrics["rollout_error"] < unconditioned_run.metrics["rollout_error"] / 2


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "tied-fno", "size": 300},
        {"model": "fno", "history": 2, "scheme": "pushforward"},
        {"model": "wno", "history": 2, "mixing": "stack", "unroll": 2},
        {"model": "mawno", "periodic": "no"},
        {"model": "resnet", "scheme": "refiner"},
    ],
    ids=lambda settings: settings["model"],
)
def test_rollout_depends_on_parameter_for_every_model(settings):
    file_name = write_file(u=U[:8, :], nu=NU[:8])
    run = train_stepper(file_name, **({"size": 1000, "depth": 1, "symmetries": "none"} | settings))

    frames = core.rollout(run, start=U[[0, 0], :2], steps=1, parameters={"nu": [0.05, 0.25]})
    repeated = core.rollout(run, start=U[[0, 0], :2], steps=1, parameters={"nu": [0.05, 0.05]})

    np.testing.assert_array_equal(frames[0], repeated[0])
    assert not np.array_equal(frames[1], repeated[1])


def test_rollout_command_follows_given_parameter(conditioned_run, run_cli):
    np.save("start.npy", U[:1, :1])
    for nu in (0.05, 0.25):
        run_cli(f"rollout {conditioned_run.folder} --start start.npy --steps 10 --set nu={nu} --out u.npy")
        expected = solve_advection_diffusion(np.full(40, nu))[:1, 1:11]
        with_mean_parameter = solve_advection_diffusion(np.full(40, 0.15))[:1, 1:11]
        assert np.linalg.norm(np.load("u.npy") - expected) < np.linalg.norm(with_mean_parameter - expected) / 2


@pytest.mark.parametrize("parameters", [{}, {"mu": 0.1}, {"nu": [0.1, 0.2, 0.3]}, {"nu": float("nan")}, {"nu": "a"}])
def test_rollout_rejects_wrong_parameters(conditioned_run, parameters):
    with pytest.raises(core.InputError, match="nu") as exception_info:
        core.rollout(conditioned_run, start=U[:2, :1], steps=1, parameters=parameters)
    assert exception_info.value.setting_names == ["parameters"]


def test_rollout_warns_outside_parameter_range(conditioned_run, caplog):
    core.rollout(conditioned_run, start=U[:1, :1], steps=1, parameters={"nu": 0.6})
    assert "nu = 0.6 is far outside" in caplog.text


def test_evaluate_takes_parameter_from_file(conditioned_run):
    u = solve_advection_diffusion(np.full(4, 0.25), seed=2)
    true_metrics = core.evaluate(conditioned_run, data=write_file(u=u, nu=0.25)).metrics
    false_metrics = core.evaluate(conditioned_run, data=write_file(u=u, nu=0.05)).metrics

    assert true_metrics["rollout_error"] < false_metrics["rollout_error"] / 3
    with pytest.raises(core.InputError, match="conditioned on nu"):
        core.evaluate(conditioned_run, data=write_file(u=u))


def test_export_takes_parameters_as_second_input(conditioned_run):
    program = torch.export.load(core.export(conditioned_run, out="model.pt2")).module()
    frames = U[:3, :1, None].astype(np.float32)

    exported = program(torch.from_numpy(frames), torch.tensor(NU[:3, None], dtype=torch.float32))

    expected = core.rollout(conditioned_run, start=frames, steps=1, parameters={"nu": NU[:3]})[:, 0]
    np.testing.assert_allclose(exported, expected, atol=1e-4)


@pytest.mark.parametrize(("name", "has_reflection"), [("nu", True), ("velocity", False)])
def test_inspect_infers_symmetries_at_fixed_parameter(name, has_reflection):
    parameters = {"nu": 0.1, "velocity": 0.0}
    parameters[name] = NU if name == "nu" else NU - NU.mean()
    u = solve_advection_diffusion(**parameters)

    symmetries = core.inspect(write_file(u=u, **parameters), data_dt=DT)["symmetries"]

    assert "shift" in symmetries
    assert ("odd" in symmetries or "even" in symmetries) == has_reflection


@pytest.mark.parametrize(
    ("response", "expected"),
    [(T[:, None] + 0 * X, "shift, even"), (10 * (1 - np.exp(-0.1 * T[:, None])) * np.sin(X), "mean")],
    ids=["uniform", "sinusoidal"],
)
def test_inspect_drops_symmetry_that_source_parameter_breaks(response, expected):
    amplitudes = 10 * (NU - NU.mean())
    u = solve_advection_diffusion(np.full(40, 0.1)) + amplitudes[:, None, None] * response
    assert core.inspect(write_file(u=u, amplitude=amplitudes))["symmetries"] == expected
