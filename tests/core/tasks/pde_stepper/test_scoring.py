import numpy as np
import pytest

import core
from core.tasks.pde_stepper.scoring import judge_metrics
from tests.helpers.steppers import train_stepper


def test_rollout_error_is_relative_to_variation_from_first_frames(wave_trajectories):
    trajectories = 300 + wave_trajectories
    run = train_stepper(trajectories, dt=0.1, history=2, size=600, steps=30)

    truth = trajectories[-1]
    predicted = core.rollout(run, start=truth[None, :2], steps=38)[0]
    variation = np.linalg.norm(truth[2:] - truth[2:].mean())

    assert run.metrics["rollout_error"] == pytest.approx(np.linalg.norm(predicted - truth[2:]) / variation, rel=1e-3)
    assert run.metrics["persistence_error"] == pytest.approx(np.linalg.norm(truth[1] - truth[2:]) / variation, rel=1e-3)
    assert run.snapshot()["rollout_errors"].shape == (2, 38)


def test_untrained_model_is_not_converged(wave_trajectories):
    assert train_stepper(wave_trajectories, dt=0.1, steps=1).status == "not converged"


@pytest.mark.parametrize(
    ("diverged_count", "rollout_error", "expected_status"),
    [(0, 0.1, "finished"), (1, 0.5, "finished"), (0, 1.0, "not converged"), (5, 50.0, "diverged")],
)
def test_judge_metrics_status(diverged_count, rollout_error, expected_status):
    metrics = {"diverged": diverged_count, "trajectories": 8, "rollout_error": rollout_error, "persistence_error": 1.0}
    status, _ = judge_metrics(metrics)
    assert status == expected_status


def test_history_contribution_is_zero_until_older_frames_fade_in(wave_trajectories):
    single_frame_run = train_stepper(wave_trajectories, dt=0.1, history=3, size=600, grow=0.9)
    history_run = train_stepper(wave_trajectories, dt=0.1, history=3, size=600)

    assert single_frame_run.metrics["history_contribution"] == 0
    assert single_frame_run.metrics["older_gate_weight"] == 0
    assert history_run.metrics["history_contribution"] > 0


def test_rollout_warns_only_far_outside_training_range(wave_trajectories, caplog):
    run = train_stepper(wave_trajectories, dt=0.1, size=600)

    core.rollout(run, start=1.1 * wave_trajectories[:, :1], steps=1)
    assert not caplog.text

    core.rollout(run, start=3 * wave_trajectories[:2, :1], steps=1)
    assert "2 of 2 rollouts start far outside the training range" in caplog.text
