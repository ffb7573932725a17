import pytest
import torch

from core.tasks.pde_stepper.gradient_trainer import GradientTrainer
from tests.helpers.steppers import train_stepper


@pytest.fixture
def corrupt_weights(monkeypatch):
    """A function that makes training multiply all weights by a factor, once, after a number of steps."""
    original_step = GradientTrainer.step

    def schedule_corruption(step_count, factor):
        pending_factors = {step_count: factor}

        def step_and_corrupt(trainer, progress):
            metrics = original_step(trainer, progress)
            current_factor = pending_factors.pop(trainer.step_count, 1)
            for parameter in trainer.model.parameters():
                parameter.data *= current_factor
            return metrics

        monkeypatch.setattr(GradientTrainer, "step", step_and_corrupt)

    return schedule_corruption


@pytest.mark.parametrize("factor", [torch.nan, 8.0])
def test_guarded_trainer_recovers_from_loss_spike(wave_trajectories, corrupt_weights, factor):
    corrupt_weights(65, factor)
    run = train_stepper(wave_trajectories, dt=0.1, steps=200, size=2000, depth=1)

    assert run.status == "finished"
    assert run.metrics["rollout_error"] < 0.05
    assert max(entry.get("rollbacks", 0) for entry in run.log()) == 1


def test_guarded_trainer_keeps_best_weights(wave_trajectories, corrupt_weights):
    corrupt_weights(120, 3.0)
    run = train_stepper(wave_trajectories, dt=0.1, steps=120, size=2000, depth=1)

    assert run.metrics["rollout_error"] < 0.05
