"""How much a stepper's older frames contribute to its predictions."""

import numpy as np
import torch
from torch import Tensor

from core.metrics import to_finite_or_none
from core.operators.mono import MoNO
from core.operators.stepper import REFINER_NOISE_SEED, Stepper
from core.tasks.pde_stepper.spectral_analysis import Trajectories
from core.utils.progress import check_cancellation

ABLATION_SAMPLE_COUNT = 4  # Windows per trajectory.


@torch.no_grad()
def measure_history_use(model: Stepper, truth: Trajectories, conditioning: Tensor) -> dict[str, float | None]:
    """Replace every older frame by the newest one, and measure how far the predicted increment moves.

    The gate's weights cannot show this, since an expert with a small weight may have a large output.

    Args:
        model: The stepper.
        truth: Shape (trajectories, frames, fields, points), at the model's step.
        conditioning: Shape (trajectories, columns); see `Conditioning`.

    Returns:
        Nothing for a single-step model. Otherwise "history_contribution", the norm of that change divided by the
        norm of the increment, and for MoNO "older_gate_weight", the mean total weight of the older frames.
    """
    history = model.config.history
    if history == 1:
        return {}

    device = model.mean.device
    conditioning = conditioning.to(device)

    def predict_scaled_increment(frames: Tensor) -> Tensor:
        generator = torch.Generator(device).manual_seed(REFINER_NOISE_SEED)
        return model.predict_increment(frames, conditioning, generator=generator) / model.increment_std

    increments = []
    changes = []
    newest_gate_weights = []
    for start in np.linspace(0, truth.shape[1] - history - 1, ABLATION_SAMPLE_COUNT, dtype=int):
        check_cancellation()
        frames = model.config.to_model_grid(truth[:, start : start + history].to(model.mean))
        increment = predict_scaled_increment(frames)
        increments.append(increment)
        changes.append(predict_scaled_increment(frames[:, -1:].expand_as(frames)) - increment)

        if isinstance(model.network, MoNO):
            network_input = model.build_network_input(model.normalize(frames), conditioning)
            newest_gate_weights.append(model.network.compute_gate_weights(network_input)[:, -1])

    contribution = torch.cat(changes).norm() / torch.cat(increments).norm()
    metrics = {"history_contribution": to_finite_or_none(contribution.item())}
    if newest_gate_weights:
        metrics["older_gate_weight"] = to_finite_or_none(1 - torch.cat(newest_gate_weights).mean().item())
    return metrics
