"""Supervised training of a family's operator with SOAP."""

import copy
from typing import Any

import torch
from torch import Tensor

from core.operators.family import FamilyNetwork
from core.tasks.ode_family.sizes import FAMILY_SIZES
from core.training.cuda_graph import GraphedBackward
from core.training.loop import Trainer
from core.training.optimizers.serialization import restore_optimizer_state, serialize_optimizer_state
from core.training.optimizers.soap import SOAP
from core.training.schedules import compute_polynomial_decay, set_learning_rate

LEARNING_RATE = 0.015
WARMUP_STEP_COUNT = 50
MIN_TIME_STEP = 1e-13
MIN_TARGET_STD = 1e-12

# A point's weight falls along a sigmoid, centered at the local time CUTOFF_TIME, from about 1 to MIN_POINT_WEIGHT.
CUTOFF_TIME = 1.15
CUTOFF_STEEPNESS = 25
MIN_POINT_WEIGHT = 0.01


class FamilyTrainer(Trainer):
    """Trains a float32 copy of `model` to output the states and the logarithms of the time steps along each curve.

    The loss is the mean over a batch of members of the weighted RMS error of the standardized outputs. The
    constructor stores the mean and the standard deviation of the targets in `model`.

    Args:
        model: The network, in float64.
        coordinates: The members' positions, of shape (members, varied values).
        t: The local times, of shape (members, segments, points).
        u: The states or their logarithms, of shape (members, segments, points, states).
    """

    def __init__(self, model: FamilyNetwork, coordinates: Tensor, *, t: Tensor, u: Tensor) -> None:
        self._model = model
        self._coordinates = coordinates
        self._batch_size = FAMILY_SIZES[coordinates.shape[1]].batch_size
        self._point_weights = MIN_POINT_WEIGHT + torch.sigmoid(CUTOFF_STEEPNESS * (CUTOFF_TIME - t.flatten(1)))

        self._targets = torch.cat([u, compute_log_time_steps(t)[..., None]], dim=3).flatten(1, 2)
        target_std = self._targets.std(dim=(0, 1))
        model.origin.copy_(self._targets.mean(dim=(0, 1)))
        model.unit.copy_(torch.where(target_std > 0, target_std, MIN_TARGET_STD))

        self._float32_model = copy.deepcopy(model).float()
        self.optimizer = SOAP(self._float32_model.operator.parameters())
        self._backward = GraphedBackward(self._float32_model, self._compute_loss)
        self._step_count = 0

    def _compute_loss(self, member_indices: Tensor) -> tuple[Tensor]:
        features = self._float32_model.compute_features(self._coordinates[member_indices].float())
        outputs = self._float32_model.operator.output(features)

        targets = (self._targets[member_indices] - self._model.origin) / self._model.unit
        squared_errors = (outputs - targets.float()).square()
        weighted_errors = squared_errors * self._point_weights[member_indices, :, None].float()
        return (weighted_errors.mean(dim=(1, 2)).sqrt().mean(),)

    def _sample_member_indices(self) -> Tensor:
        """Draw each member of the batch from its own part of the first range."""
        device = self._coordinates.device
        member_count = len(self._coordinates)
        strata = torch.arange(self._batch_size, device=device)
        fractions = (strata + torch.rand(self._batch_size, device=device)) / self._batch_size
        return (fractions * member_count).long().clamp_max(member_count - 1)

    def step(self, progress: float) -> dict[str, float]:
        (loss,) = self._backward(self._sample_member_indices())

        self._step_count += 1
        learning_rate = compute_polynomial_decay(
            LEARNING_RATE, step=self._step_count, warmup_step_count=WARMUP_STEP_COUNT, progress=progress, power=1
        )
        set_learning_rate(self.optimizer, learning_rate)
        self.optimizer.step()

        # A correction is valid only for the operator weights that it was fitted to.
        self._model.correction.data.zero_()
        return {"loss": loss.item()}

    def export_weights(self) -> None:
        self._model.operator.load_state_dict(self._float32_model.operator.state_dict())

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self._step_count, "optimiser": serialize_optimizer_state(self.optimizer)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._step_count = state["steps"]
        restore_optimizer_state(self.optimizer, state["optimiser"])
        self._float32_model.operator.load_state_dict(self._model.operator.state_dict())


def compute_log_time_steps(t: Tensor) -> Tensor:
    """Return the logarithm of the time step that ends at each point of the last axis. The first repeats the second."""
    time_steps = t.diff(dim=-1).clamp_min(MIN_TIME_STEP)
    return torch.cat([time_steps[..., :1], time_steps], dim=-1).log()
