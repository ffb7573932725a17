import functools

import pytest
import torch

from core.operators.refinement import LEVEL_COUNT, SIGNAL_VARIANCES, add_training_noise, denoise_target
from tests.helpers.random_tensors import sample_normal


def split_channels(channels):
    """Return the signal variance (batch, 1, 1) and the noisy target of a refiner's input channels."""
    levels = channels[:, :LEVEL_COUNT, 0].argmax(dim=1)
    return channels.new_tensor(SIGNAL_VARIANCES)[levels, None, None], channels[:, LEVEL_COUNT:]


def compute_exact_velocity(target, channels):
    signal_variances, noisy_target = split_channels(channels)
    return (signal_variances.sqrt() * noisy_target - target) / (1 - signal_variances).sqrt()


def test_add_training_noise_returns_velocity_of_its_sample():
    target = sample_normal(32, 2, 8)
    channels, velocity = add_training_noise(target)

    torch.testing.assert_close(velocity, compute_exact_velocity(target, channels))


def test_denoise_target_visits_training_distribution_and_recovers_target():
    target = sample_normal(64, 1, 256)
    noise_ratios = []

    def predict_velocity(channels):
        signal_variances, noisy_target = split_channels(channels)
        noise = (noisy_target - signal_variances.sqrt() * target) / (1 - signal_variances).sqrt()
        noise_ratios.append(noise.std().item())
        return compute_exact_velocity(target, channels)

    estimate = denoise_target(predict_velocity, functools.partial(torch.randn_like, target))

    torch.testing.assert_close(estimate, target)
    assert noise_ratios == pytest.approx([1] * LEVEL_COUNT, rel=0.05)
