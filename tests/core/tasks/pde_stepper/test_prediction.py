import numpy as np
import pytest
import torch

import core
from core import registry
from tests.helpers.steppers import train_stepper


@pytest.mark.parametrize("model", registry.BACKBONES)
@pytest.mark.parametrize(
    "settings",
    [
        {"history": 8, "mixing": "stack"},
        {"history": 3, "dt": 0.4},
        {"history": 2, "experts": "separate", "prediction": "direct"},
    ],
)
def test_rollout_matches_repeated_model_calls(wave_trajectories, model, settings):
    run = train_stepper(wave_trajectories, model=model, data_dt=0.1, grow=0, **settings)
    start_frames = wave_trajectories[:2, :8]

    frames = torch.tensor(start_frames[:, :, None])
    with torch.no_grad():
        for _ in range(2):
            frames = torch.cat([frames, run.model(frames)[:, None]], dim=1)

    np.testing.assert_allclose(core.rollout(run, start=start_frames, steps=2), frames[:, 8:, 0], atol=1e-4)


def test_rollout_divergence_is_counted_and_affects_one_trajectory(wave_trajectories):
    run = train_stepper(wave_trajectories, dt=0.1, steps=20)
    trajectories = wave_trajectories[:2] * np.array([1, 1e4])[:, None, None]
    np.save("diverging.npy", trajectories)

    predicted = core.rollout(run, start=trajectories[:, :1], steps=3)

    assert np.isfinite(predicted[0]).all()
    assert np.isnan(predicted[1]).all()
    assert core.evaluate(run, data="diverging.npy").metrics["diverged"] >= 1


@pytest.mark.parametrize("shape", [(2, 32), (2, 1, 32), (2, 2, 31), (2, 2, 2, 32)])
def test_rollout_rejects_wrong_start_shape(wave_trajectories, shape):
    run = train_stepper(wave_trajectories, dt=0.1, history=2, steps=1)
    with pytest.raises(core.InputError, match=r"trajectories, .*frames"):
        core.rollout(run, start=np.ones(shape), steps=1)
