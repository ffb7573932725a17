import h5py
import numpy as np
import pytest
import torch

import core
from core import registry
from core.tasks.pde_stepper.gradient_trainer import GradientTrainer
from tests.helpers.steppers import train_stepper


@pytest.mark.parametrize("model", registry.BACKBONES)
def test_train_beats_persistence_with_each_backbone(ks_file, model):
    step_count = {"fno": 300, "tied-fno": 40}.get(model, 150)
    with h5py.File(ks_file) as file:
        trajectories = file["train/pde_81-256"][:]
    persistence_error = np.linalg.norm(np.diff(trajectories, axis=1)) / np.linalg.norm(trajectories)

    size = None if model == "tied-fno" else 15_000
    run = train_stepper(ks_file, model=model, size=size, steps=step_count)

    assert run.metrics["one_step_error"] < persistence_error / 5


def test_train_learns_two_fields_on_odd_grid():
    x = np.linspace(0, 2 * np.pi, 45, endpoint=False)
    phases = x - 0.1 * np.arange(30)[:, None] + np.arange(10)[:, None, None]
    trajectories = np.stack([np.sin(phases), 100 + 5 * np.cos(phases)], axis=2)

    run = train_stepper(trajectories, dt=0.1, steps=200, size=3000)

    predicted = core.rollout(run, start=trajectories[-1:, :1], steps=5)
    np.testing.assert_allclose(predicted, trajectories[-1:, 1:6], atol=0.05)


def test_train_uses_test_split_for_score_only(wave_trajectories):
    altered_trajectories = np.concatenate([wave_trajectories[:-1], 3 * wave_trajectories[-1:]])

    run = train_stepper(wave_trajectories, dt=0.1, steps=20)
    altered_run = train_stepper(altered_trajectories, dt=0.1, steps=20)

    torch.testing.assert_close(run.model.state_dict(), altered_run.model.state_dict(), atol=0, rtol=0)
    assert run.metrics["one_step_error"] != altered_run.metrics["one_step_error"]


def test_train_without_safeguards_restores_finite_weights_after_nan_loss(wave_trajectories, monkeypatch):
    original_step = GradientTrainer.step

    def step_with_nan_weights(trainer, progress):
        if trainer.step_count == 3:
            next(trainer.model.parameters()).data.fill_(torch.nan)
        return original_step(trainer, progress)

    monkeypatch.setattr(GradientTrainer, "step", step_with_nan_weights)
    run = train_stepper(wave_trajectories, dt=0.1, steps=10, safeguards=False)

    assert run.status == "diverged"
    assert all(parameter.isfinite().all() for parameter in run.model.parameters())


def test_evaluate_reproduces_stored_metrics(ks_file):
    run = train_stepper(ks_file, steps=20)
    assert core.evaluate(run).metrics == run.metrics
