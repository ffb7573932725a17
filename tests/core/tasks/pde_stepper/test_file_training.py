"""Training on a user's trajectories, whatever their units, boundary, spacing and size."""

import numpy as np
import pytest
import torch

import core
from core.data.datasets.file import FileDataset
from core.execution import runner
from core.tasks.pde_stepper import sampling
from core.training.loop import run_training_loop
from tests.helpers.trajectory_files import POSITIONS, TIMES, write_lpsda

SMALL_POOL_BYTES = 30_000  # Divides the 10 training trajectories of `wave_trajectories` into several pools.
STOP_STEP = 11


def train_small_stepper(data, *, steps=3, **settings):
    return core.train(data, steps=steps, size=3000, progress=False, **settings)


@pytest.fixture
def loaded_pools(monkeypatch):
    """Force training to use several pools, and return a list to which the indices of each loaded pool are appended."""
    pools = []
    read_trajectories = FileDataset.read_trajectories

    def record_read(dataset, split, indices):
        if split == "train" and len(indices) < dataset.get_trajectory_count(split):
            pools.append(indices)
        return read_trajectories(dataset, split, indices)

    monkeypatch.setattr(sampling, "MAX_CPU_POOL_BYTES", SMALL_POOL_BYTES)
    monkeypatch.setattr(sampling, "MAX_GPU_POOL_BYTES", SMALL_POOL_BYTES)
    monkeypatch.setattr(FileDataset, "read_trajectories", record_read)
    return pools


def test_train_learns_from_single_trajectory():
    u = np.sin(POSITIONS - 0.1 * np.arange(300)[:, None])
    run = train_small_stepper(u, dt=0.1, steps=100)
    assert run.metrics["hct_0.9"] is None  # The correlation stays above 0.9 up to the horizon.


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 1e6), (1e-50, 0), (1e50, 0)])
def test_train_is_invariant_to_units_and_offset(wave_trajectories, scale, offset):
    transformed = scale * (wave_trajectories + offset)
    original_run = train_small_stepper(wave_trajectories, dt=0.1, steps=5)
    transformed_run = train_small_stepper(transformed, dt=0.1, steps=5)

    expected = core.rollout(original_run, start=wave_trajectories[:1], steps=3)
    prediction = core.rollout(transformed_run, start=transformed[:1], steps=3)

    np.testing.assert_allclose(prediction / scale - offset, expected, atol=1e-3)
    assert transformed_run.metrics["rollout_error"] == pytest.approx(original_run.metrics["rollout_error"], rel=1e-2)
    truth = transformed_run.snapshot()["truth"].astype(float) / scale
    np.testing.assert_allclose(truth, original_run.snapshot()["truth"].astype(float) + offset, rtol=1e-6, atol=1e-6)


def test_train_learns_heat_equation_with_dirichlet_boundary():
    x = np.linspace(0, np.pi, 41)
    t = TIMES[:20, None]
    wavenumbers = np.arange(1, 5)[:, None, None, None]
    amplitudes = np.random.default_rng(0).normal(size=(4, 40, 1, 1))
    u = (amplitudes * np.exp(-0.2 * wavenumbers**2 * t) * np.sin(wavenumbers * x)).sum(axis=0)

    run = train_small_stepper(u, dt=0.1, steps=300)

    start = u[-4:, :1]
    expected = u[-4:, 1:11]
    prediction = core.rollout(run, start=start, steps=10)
    assert run.summary()["data"]["periodic"].startswith("no")
    assert np.linalg.norm(prediction - expected) < 0.1 * np.linalg.norm(start - expected)


def test_rollout_restores_repeated_end_point(wave_trajectories):
    point_indices = np.arange(33) % 32
    with_repeated_point = wave_trajectories[..., point_indices]
    periodic_run = train_small_stepper(wave_trajectories, dt=0.1)
    repeated_run = train_small_stepper(with_repeated_point, dt=0.1)

    expected = core.rollout(periodic_run, start=wave_trajectories[:1], steps=2)
    prediction = core.rollout(repeated_run, start=with_repeated_point[:1], steps=2)

    np.testing.assert_allclose(prediction, expected[..., point_indices], atol=1e-5)


def test_train_conditions_model_on_varying_spacing():
    dt, dx, phase = np.random.default_rng(0).uniform([0.08, 0.16, 0], [0.12, 0.24, 6], (60, 3)).T
    displacement = 2 * (dt / dx)[:, None] * TIMES
    u = np.sin(POSITIONS + (phase[:, None] - displacement)[..., None])
    failed_index = 3
    dt[failed_index] = 0
    u[failed_index] = 0

    run = train_small_stepper(write_lpsda(u, dt=dt, dx=dx), steps=300)

    fastest_index = (dt / dx).argmax()
    start = u[[fastest_index], :1]
    expected = u[fastest_index, 1]
    with_true_spacing = core.rollout(run, start=start, steps=1, dt=dt[fastest_index], dx=dx[fastest_index])
    with_median_spacing = core.rollout(run, start=start, steps=1)
    assert "1 failed" in run.summary()["data"]["split"]
    assert np.abs(with_true_spacing - expected).max() < np.abs(with_median_spacing - expected).max() / 5


def test_train_applies_field_selection_grid_and_noise(wave_trajectories):
    u = np.stack([wave_trajectories, wave_trajectories + 1], axis=2)
    run = train_small_stepper(u, dt=0.1, fields=["u2"], grid=16, noise=0.01)

    assert run.model.config.data_point_count == 16
    assert run.model.config.mean == [pytest.approx(1, abs=0.01)]


def test_train_rotates_through_all_pools(wave_trajectories, loaded_pools):
    train_small_stepper(wave_trajectories, dt=0.1, steps=40)

    loaded_indices = {index for pool in loaded_pools if len(pool) > 1 for index in pool}
    assert loaded_indices == set(range(10))


def test_resume_continues_pool_rotation(wave_trajectories, loaded_pools, monkeypatch):
    def run_loop_and_request_stop(trainer, budget, progress):
        for step_metrics in run_training_loop(trainer, budget, progress):
            if progress.step_count == STOP_STEP:
                core.show("stopped").stop_path.touch()
            yield step_metrics

    with monkeypatch.context() as patch:
        patch.setattr(runner, "run_training_loop", run_loop_and_request_stop)
        stopped_run = train_small_stepper(wave_trajectories, dt=0.1, steps=40, name="stopped")
    assert stopped_run.status == "stopped"
    assert stopped_run.summary()["steps"] == STOP_STEP
    assert loaded_pools[-1].start > 0, "The run must stop in another pool than the one in which a new run starts."

    resumed_run = core.resume("stopped", progress=False)
    uninterrupted_run = train_small_stepper(wave_trajectories, dt=0.1, steps=40)

    assert resumed_run.summary()["steps"] == 40
    assert resumed_run.metrics == uninterrupted_run.metrics
    torch.testing.assert_close(resumed_run.model.state_dict(), uninterrupted_run.model.state_dict(), atol=0, rtol=0)
