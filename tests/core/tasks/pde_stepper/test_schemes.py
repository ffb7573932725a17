import numpy as np
import pytest
import torch

import core
from core import registry
from core.execution.launch import create_run
from core.tasks.pde_stepper.settings import TrainSettings
from core.tasks.pde_stepper.task import StepperTask
from core.utils.fourier import synthesize_field
from tests.helpers.steppers import train_stepper

SCHEMES = ["pushforward", "refiner"]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_scheme_beats_persistence(wave_trajectories, scheme):
    run = train_stepper(wave_trajectories, dt=0.1, scheme=scheme, size=3000, depth=1, steps=300)

    assert run.metrics["rollout_error"] < run.metrics["persistence_error"] / 5
    assert core.evaluate(run).metrics == run.metrics


@pytest.mark.parametrize("model", registry.BACKBONES)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_scheme_trains_each_backbone_with_history(wave_trajectories, scheme, model):
    run = train_stepper(wave_trajectories[:, :6], dt=0.1, scheme=scheme, model=model, history=2, size=600, steps=2)

    assert np.isfinite(run.metrics["one_step_error"])


def test_pushforward_batch_starts_half_of_its_samples_from_predictions(wave_trajectories):
    settings = TrainSettings(dt=0.1, scheme="pushforward", loss="mse", size=600, safeguards=False)
    objective = StepperTask(create_run(settings, array=wave_trajectories), torch.device("cpu")).trainer.objective
    torch.manual_seed(0)
    spectra, _ = objective.sampler.sample_windows(4, 3)
    truth = synthesize_field(spectra, 32)

    torch.manual_seed(0)
    batch = objective.sample_batch(4)
    targets = batch.frames[:, -1] + synthesize_field(batch.target_spectra[:, 0], 32)
    predicted = truth[2:, 0] + objective.model.predict_increment(truth[2:, :1])

    assert not batch.frames.requires_grad
    torch.testing.assert_close(batch.frames[:, 0], torch.cat([truth[:2, 0], predicted]))
    torch.testing.assert_close(targets, torch.cat([truth[:2, 1], truth[2:, 2]]), atol=1e-2, rtol=0)
