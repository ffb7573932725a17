"""Train a stepper by gradient descent, with SOAP or Adam."""

import functools
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from core.operators.history import StepFunction
from core.operators.mono import MoNO
from core.operators.parameters import count_parameters
from core.tasks.pde_stepper.base_trainer import StepperTrainer
from core.tasks.pde_stepper.history_schedule import HistorySchedule
from core.tasks.pde_stepper.objective import Objective, TrainingBatch
from core.training import distributed
from core.training.clipping import OutlierClipper
from core.training.cuda_graph import GraphedBackward
from core.training.optimizers.serialization import restore_optimizer_state, serialize_optimizer_state
from core.training.optimizers.soap import SOAP
from core.training.schedules import compute_polynomial_decay, set_learning_rate
from core.utils.resources import get_world_size

RECENT_ERROR_WEIGHT = 0.02

BASE_LEARNING_RATES = {"soap": 0.015, "adam": 0.003}
MAX_BASE_RATE_PARAMETER_COUNT = 50_000
WARMUP_STEP_COUNT = 50
DECAY_POWER = 1.5


@dataclass(frozen=True, kw_only=True)
class GradientConfig:
    """The options of a `GradientTrainer`.

    Attributes:
        optimizer: "soap" or "adam".
        learning_rate: The peak learning rate; None to derive it from the optimizer and the parameter count.
        batch_size: The number of predictions per step.
        run_length: See `Objective.sample_batch`. Above 1, the network must be a MoNO with shared experts.
        use_squared_loss: Minimize the squared norm of each error instead of the norm.
        use_clipping: Clip gradients that are far larger than the recent ones.
        allow_cuda_graph: Whether the network's forward and backward passes may be replayed as a CUDA graph.
    """

    optimizer: str
    learning_rate: float | None
    batch_size: int
    run_length: int
    use_squared_loss: bool
    use_clipping: bool
    allow_cuda_graph: bool


class GradientTrainer(StepperTrainer):
    """Minimize the mean norm of the objective's errors, with a linear warm-up and a polynomial learning-rate decay.

    Under torchrun, every process samples the same batch and computes the gradient of its own shard.
    """

    def __init__(self, objective: Objective, history_schedule: HistorySchedule, config: GradientConfig) -> None:
        super().__init__(objective, history_schedule)
        self.config = config
        self.peak_learning_rate = config.learning_rate or _compute_default_learning_rate(self.model, config.optimizer)
        self._step_function = self._choose_step_function()

        self._parameters = list(self.model.parameters())
        self._reset_optimizer()

        devices = {parameter.device for parameter in self._parameters}
        use_graph = config.allow_cuda_graph and len(devices) == 1
        self.backward = GraphedBackward(self.model, self._compute_loss_and_error, use_graph=use_graph)

    def step(self, progress: float) -> dict[str, float]:
        config = self.config
        self.history_schedule.update_weight(progress)
        history_weight = self.model.network.history_weight
        run_length = config.run_length if history_weight else 1  # On one frame, consecutive samples save no pass.
        shard = distributed.get_batch_shard(self.objective.sample_batch(config.batch_size, run_length))
        loss, low_mode_error = self.backward(*shard, graph_key=history_weight)

        gradients = [parameter.grad for parameter in self._parameters if parameter.grad is not None]
        shard_fraction = len(shard[0]) / config.batch_size
        distributed.all_reduce_weighted([loss, low_mode_error, *gradients], shard_fraction)
        self.objective.update_recent_error(low_mode_error.item(), weight=RECENT_ERROR_WEIGHT)
        if config.use_clipping:
            self.clipper.clip_gradients(self._parameters)

        self.step_count += 1
        learning_rate = compute_polynomial_decay(
            self.learning_rate_factor * self.peak_learning_rate,
            step=self.step_count,
            warmup_step_count=WARMUP_STEP_COUNT,
            progress=progress,
            power=DECAY_POWER,
        )
        set_learning_rate(self.optimizer, learning_rate)
        self.optimizer.step()
        return {"loss": loss.item()}

    def restart_from_model(self) -> None:
        self._reset_optimizer()
        self.step_count = 0  # Repeats the warm-up, which the new optimizer state needs.

    def _reset_optimizer(self) -> None:
        self.clipper = OutlierClipper(self._parameters[0].device)
        self.optimizer: torch.optim.Optimizer
        if self.config.optimizer == "adam":
            can_fuse = not any(parameter.is_complex() for parameter in self._parameters)
            self.optimizer = torch.optim.Adam(self._parameters, fused=can_fuse)
        else:
            self.optimizer = SOAP(self._parameters)

    def _choose_step_function(self) -> StepFunction | None:
        """Return MoNO's faster pass over consecutive samples, unless sharding the batch would split their groups."""
        network = self.model.network
        run_length = self.config.run_length
        group_count = self.config.batch_size // run_length
        if isinstance(network, MoNO) and run_length > 1 and group_count % get_world_size() == 0:
            return functools.partial(network.forward_consecutive, run_length=run_length)
        return None

    def _compute_loss_and_error(self, *batch_tensors: Tensor) -> tuple[Tensor, Tensor]:
        errors = self.objective.compute_errors(TrainingBatch(*batch_tensors), self._step_function)
        # The gradient of an unsquared norm keeps its magnitude while the error falls by orders of magnitude.
        losses = errors.norm(dim=2)
        if self.config.use_squared_loss:
            losses = losses.square()
        return losses.mean(), self.objective.compute_low_mode_error(errors)

    def state_dict(self) -> dict[str, Any]:
        state = {
            "steps": self.step_count,
            "optimiser": serialize_optimizer_state(self.optimizer),
            **self.objective.state_dict(),
            **self.history_schedule.state_dict(),
        }
        if self.config.use_clipping:
            state["gradient_norm"] = self.clipper.typical_norm
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step_count = state["steps"]
        self.objective.load_state_dict(state)
        self.history_schedule.load_state_dict(state)
        restore_optimizer_state(self.optimizer, state["optimiser"])
        if self.config.use_clipping:
            self.clipper.typical_norm.copy_(state["gradient_norm"])


def _compute_default_learning_rate(model: nn.Module, optimizer: str) -> float:
    """Return a rate that falls as 1 / width for a large model, whose training otherwise diverges."""
    size_factor = min(1, MAX_BASE_RATE_PARAMETER_COUNT / count_parameters(model)) ** 0.5
    return BASE_LEARNING_RATES[optimizer] * size_factor
