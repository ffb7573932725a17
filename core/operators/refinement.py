"""The denoising steps of PDE-Refiner (Lippe et al. 2023): a DDPM of four levels that predicts the velocity.

With A the signal variance of a level, the network reads √A · y + √(1 - A) · noise for the scaled increment y, and
predicts √A · noise - √(1 - A) · y. At the highest level A is 0, so the first call is an ordinary one-step prediction.
"""

import itertools
import math
import operator
from collections.abc import Callable

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from core.operators.layers.types import Field

LEVEL_COUNT = 4
MIN_NOISE_VARIANCE = 4e-7

BETAS = [MIN_NOISE_VARIANCE ** (1 - level / (LEVEL_COUNT - 1)) for level in range(LEVEL_COUNT)]
SIGNAL_VARIANCES = list(itertools.accumulate([1 - beta for beta in BETAS], operator.mul))

Levels = Int[Tensor, "batch"]
# A one-hot encoding of the level, followed by the noisy increment of each field.
RefinerChannels = Float[Tensor, "batch _channels points"]


def build_refiner_channels(noisy_target: Field, levels: Levels) -> RefinerChannels:
    """Return the input channels that tell the network the level and the current estimate of each sample."""
    level_channels = nn.functional.one_hot(levels, LEVEL_COUNT).to(noisy_target)
    level_channels = level_channels[..., None].expand(-1, -1, noisy_target.shape[-1])
    return torch.cat([level_channels, noisy_target], dim=1)


def add_training_noise(target: Field) -> tuple[RefinerChannels, Field]:
    """Draw a level and noise for each sample of `target`, and return the network's channels and expected output."""
    levels = torch.randint(LEVEL_COUNT, (len(target),), device=target.device)
    signal_variances = target.new_tensor(SIGNAL_VARIANCES)[levels, None, None]
    signal_scales = signal_variances.sqrt()
    noise_scales = (1 - signal_variances).sqrt()

    noise = torch.randn_like(target)
    noisy_target = signal_scales * target + noise_scales * noise
    velocity = signal_scales * noise - noise_scales * target
    return build_refiner_channels(noisy_target, levels), velocity


def denoise_target(predict_velocity: Callable[[Tensor], Tensor], sample_noise: Callable[[], Tensor]) -> Field:
    """Take the DDPM steps from unit noise to an estimate of y, without clipping.

    Args:
        predict_velocity: The network, as a function of the result of `build_refiner_channels`.
        sample_noise: Returns new unit noise of shape (batch, fields, points).
    """

    def estimate_target(noisy_target: Tensor, level: int) -> Tensor:
        levels = torch.full_like(noisy_target[:, 0, 0], level, dtype=torch.long)
        velocity = predict_velocity(build_refiner_channels(noisy_target, levels))
        signal_variance = SIGNAL_VARIANCES[level]
        return math.sqrt(signal_variance) * noisy_target - math.sqrt(1 - signal_variance) * velocity

    noisy_target = sample_noise()
    for level in range(LEVEL_COUNT - 1, 0, -1):
        beta = BETAS[level]
        noise_variance = 1 - SIGNAL_VARIANCES[level]
        next_signal_variance = SIGNAL_VARIANCES[level - 1]

        estimate_weight = math.sqrt(next_signal_variance) * beta / noise_variance
        sample_weight = math.sqrt(1 - beta) * (1 - next_signal_variance) / noise_variance
        posterior_std = math.sqrt(beta * (1 - next_signal_variance) / noise_variance)

        posterior_mean = estimate_weight * estimate_target(noisy_target, level) + sample_weight * noisy_target
        noisy_target = posterior_mean + posterior_std * sample_noise()
    return estimate_target(noisy_target, 0)
