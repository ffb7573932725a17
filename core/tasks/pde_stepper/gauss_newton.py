"""Train a stepper of a few hundred parameters by damped Gauss-Newton with a sketched curvature."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from core.tasks.pde_stepper.base_trainer import StepperTrainer
from core.tasks.pde_stepper.history_schedule import HistorySchedule
from core.tasks.pde_stepper.jacobian_sketch import sketch_jacobian
from core.tasks.pde_stepper.objective import Errors, Objective, TrainingBatch
from core.training.linear_algebra import compute_cholesky, solve_cholesky
from core.utils.progress import check_cancellation

# The batch grows with the step count, because gradient noise comes to dominate the error.
MIN_BATCH_SIZE = 32
MAX_BATCH_SIZE = 512
BATCH_DOUBLING_STEP_COUNT = 250

SKETCH_BATCH_SIZE = 96
RECENT_ERROR_WEIGHT = 0.5  # Of the newest value in the moving average.

LEARNING_RATE = 0.35
MOMENTUM = 0.93
MOMENTUM_WARMUP_STEP_COUNT = 20
MAX_LOSS_GROWTH = 1.5  # A step that multiplies the loss by more has overshot, and is rejected.

FINAL_LEARNING_RATE_FACTOR = 0.1

INITIAL_DAMPING = 1e-2
MAX_DAMPING = 1e3
MIN_DAMPING_PER_LOSS = 1e-6
DAMPING_INCREASE_FACTOR = 4
DAMPING_DECREASE_FACTOR = 3
MAX_DAMPING_ATTEMPTS = 6


@dataclass(frozen=True, kw_only=True)
class GaussNewtonConfig:
    """The choices that trade the accuracy of a step against its time.

    Attributes:
        sketch_rows_per_parameter: The number of Jacobian rows that a step computes, divided by the parameter count.
        curvature_weight: The weight of those rows in the curvature's moving average.
        cooldown_fraction: The last fraction of the budget, in which the learning rate and the momentum decay.
        cooldown_batch_factor: Multiplies the batch size in that fraction.
    """

    sketch_rows_per_parameter: float
    curvature_weight: float
    cooldown_fraction: float
    cooldown_batch_factor: int


STANDARD_CONFIG = GaussNewtonConfig(
    sketch_rows_per_parameter=0.8, curvature_weight=0.5, cooldown_fraction=0.1, cooldown_batch_factor=4
)
# Its steps take half as long. That is better for a short time budget, but on a longer one some seeds stall.
SHORT_BUDGET_CONFIG = GaussNewtonConfig(
    sketch_rows_per_parameter=0.32, curvature_weight=0.25, cooldown_fraction=0.4, cooldown_batch_factor=2
)
MAX_SHORT_BUDGET_SECONDS = 15


class GaussNewtonTrainer(StepperTrainer):
    """Step along (JᵀJ + damping · I)⁻¹ · gradient, from a look-ahead point given by Nesterov momentum.

    Each row of J is the gradient of a random projection of one sample's errors, and the curvature JᵀJ is a moving
    average over steps. The rows come from a float32 copy of the model. The model itself is float64, because its
    errors must fall below the rounding error of float32.

    Args:
        objective: The model, its data and its errors.
        history_schedule: When the model reads its older frames.
        learning_rate: The fraction of the full step that is taken; None for the default.
        batch_size: The number of samples in the gradient; None for one that grows.
        budget_seconds: The time budget, which selects the `GaussNewtonConfig`; None for a budget of steps.
    """

    def __init__(
        self,
        objective: Objective,
        history_schedule: HistorySchedule,
        *,
        learning_rate: float | None,
        batch_size: int | None,
        budget_seconds: float | None,
    ) -> None:
        super().__init__(objective, history_schedule)
        self.peak_learning_rate = learning_rate or LEARNING_RATE
        self.batch_size = batch_size
        is_short_budget = budget_seconds is not None and budget_seconds <= MAX_SHORT_BUDGET_SECONDS
        self.config = SHORT_BUDGET_CONFIG if is_short_budget else STANDARD_CONFIG

        self.sketch_objective = type(objective)(copy.deepcopy(self.model), objective.sampler, objective.config)
        self.sketch_objective.model.network.float()

        self.weights = parameters_to_vector(self.model.parameters()).detach()
        self.previous_weights = self.weights
        self.curvature = self.weights.new_zeros(len(self.weights), len(self.weights))
        self.damping = INITIAL_DAMPING

    def step(self, progress: float) -> dict[str, float]:
        if self.history_schedule.update_weight(progress):
            self.restart_from_model()
        self.sketch_objective.model.network.history_weight = self.model.network.history_weight

        remaining_fraction = 1 - progress
        lookahead_weights = self._compute_lookahead_weights(remaining_fraction)
        self._update_curvature(lookahead_weights)

        batch = self.objective.sample_batch(self.batch_size or self._compute_batch_size(remaining_fraction))
        _set_weights(self.model, lookahead_weights)
        errors = self.objective.compute_errors(batch)
        lookahead_loss = _compute_loss(errors)
        self._update_input_noise(errors)

        gradients = torch.autograd.grad(lookahead_loss, list(self.model.parameters()), materialize_grads=True)
        decay_factor = min(1, FINAL_LEARNING_RATE_FACTOR + remaining_fraction / self.config.cooldown_fraction)
        learning_rate = self.learning_rate_factor * self.peak_learning_rate * decay_factor
        scaled_gradient = learning_rate * parameters_to_vector(gradients)
        new_weights, new_loss = self._search_damping(lookahead_weights, lookahead_loss.item(), scaled_gradient, batch)

        current_loss = self._evaluate_loss(self.weights, batch)
        is_accepted = new_loss < MAX_LOSS_GROWTH * current_loss  # False for NaN.
        if not is_accepted:
            new_weights = self.weights
            new_loss = current_loss
            self._increase_damping()

        self.previous_weights = self.weights
        self.weights = new_weights
        self.step_count += 1
        self.export_weights()
        return {"loss": math.sqrt(2 * new_loss)}

    def _compute_lookahead_weights(self, remaining_fraction: float) -> Tensor:
        cooldown_factor = remaining_fraction / self.config.cooldown_fraction
        warmup_factor = self.step_count / MOMENTUM_WARMUP_STEP_COUNT
        momentum = MOMENTUM * min(1, cooldown_factor, warmup_factor)
        return self.weights + momentum * (self.weights - self.previous_weights)

    def _compute_batch_size(self, remaining_fraction: float) -> int:
        growth_factor = 1 + (self.step_count / BATCH_DOUBLING_STEP_COUNT) ** 2
        batch_size = int(min(MIN_BATCH_SIZE * growth_factor, MAX_BATCH_SIZE))
        if remaining_fraction < self.config.cooldown_fraction:
            return self.config.cooldown_batch_factor * batch_size
        return batch_size

    def _update_curvature(self, weights: Tensor) -> None:
        _set_weights(self.sketch_objective.model, weights)
        batch_count = max(1, round(self.config.sketch_rows_per_parameter * len(weights) / SKETCH_BATCH_SIZE))
        sketches = []
        for _ in range(batch_count):
            check_cancellation()
            batch = self.sketch_objective.sample_batch(SKETCH_BATCH_SIZE)
            sketches.append(sketch_jacobian(self.sketch_objective, batch))

        rows = torch.cat(sketches).double()
        if rows.isfinite().all():
            weight = max(self.config.curvature_weight, 1 / (self.step_count + 1))
            self.curvature.addmm_(rows.T, rows, beta=1 - weight, alpha=weight / len(rows))

    def _update_input_noise(self, errors: Errors) -> None:
        """Let the noise follow the error downward only: if the model amplifies noise, both would grow without bound."""
        previous_error = self.objective.recent_error
        low_mode_error = self.objective.compute_low_mode_error(errors).item()
        self.objective.update_recent_error(low_mode_error, weight=RECENT_ERROR_WEIGHT)

        recent_error = min(previous_error, self.objective.recent_error)
        self.objective.recent_error = recent_error
        self.sketch_objective.recent_error = recent_error

    @torch.no_grad()
    def _search_damping(
        self, start_weights: Tensor, start_loss: float, gradient: Tensor, batch: TrainingBatch
    ) -> tuple[Tensor, float]:
        """Increase the damping until a step lowers the loss. Return that step's weights and loss, or the start's."""
        for _ in range(MAX_DAMPING_ATTEMPTS):
            check_cancellation()
            damped_curvature = self.curvature.clone()
            damped_curvature.diagonal().add_(self.damping)
            factor = compute_cholesky(damped_curvature)

            if factor is not None:
                weights = start_weights - solve_cholesky(factor, gradient)
                loss = self._evaluate_loss(weights, batch)
                if loss < start_loss:
                    self.damping = max(self.damping / DAMPING_DECREASE_FACTOR, MIN_DAMPING_PER_LOSS * loss)
                    return weights, loss

            self._increase_damping()
        return start_weights, start_loss

    def _increase_damping(self) -> None:
        self.damping = min(DAMPING_INCREASE_FACTOR * self.damping, MAX_DAMPING)

    @torch.no_grad()
    def _evaluate_loss(self, weights: Tensor, batch: TrainingBatch) -> float:
        _set_weights(self.model, weights)
        return _compute_loss(self.objective.compute_errors(batch)).item()

    def restart_from_model(self) -> None:
        self.weights = parameters_to_vector(self.model.parameters()).detach()
        self.previous_weights = self.weights

    def export_weights(self) -> None:
        _set_weights(self.model, self.weights)

    def state_dict(self) -> dict[str, Any]:
        return {
            "weights": self.weights,
            "previous": self.previous_weights,
            "curvature": self.curvature,
            "damping": self.damping,
            "steps": self.step_count,
            **self.objective.state_dict(),
            **self.history_schedule.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.weights = state["weights"]
        self.previous_weights = state["previous"]
        self.curvature = state["curvature"]
        self.damping = state["damping"]
        self.step_count = state["steps"]
        self.objective.load_state_dict(state)
        self.history_schedule.load_state_dict(state)
        self.sketch_objective.load_state_dict(state)


def _compute_loss(errors: Errors) -> Tensor:
    """Return half the mean squared norm of `errors`."""
    return errors.square().sum(dim=2).mean() / 2


@torch.no_grad()
def _set_weights(model: nn.Module, weights: Tensor) -> None:
    """Copy the vector `weights` into the parameters of `model`, which keep their dtype and storage."""
    parameters = list(model.parameters())
    sizes = [parameter.numel() for parameter in parameters]
    for parameter, values in zip(parameters, weights.split(sizes)):
        parameter.copy_(values.view_as(parameter))
