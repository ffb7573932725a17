"""Keep the weights that do best on validation data, and return to them after a loss spike."""

import itertools
import math
import statistics
from typing import Any

import torch
from torch import Tensor

from core.operators.stepper import Stepper
from core.tasks.pde_stepper.base_trainer import StepperTrainer
from core.tasks.pde_stepper.objective import MAX_RECENT_ERROR
from core.tasks.pde_stepper.spectral_analysis import Trajectories
from core.tracking.checkpoint import get_weights, load_weights
from core.training.loop import Trainer

VALIDATION_WINDOW_COUNT = 8
VALIDATION_STEP_COUNT = 32
VALIDATIONS_PER_BUDGET = 10
INCREMENT_FRAME_STRIDE = 8  # Between the one-step samples of a window.

LOSS_CHECK_STEP_COUNT = 20
MAX_LOSS_RATIO = 10  # Of the median loss between two checks to the lowest such median.
ROLLBACK_RATE_FACTOR = 0.5
MAX_ROLLBACK_COUNT = 10


class Validator:
    """Scores a stepper on short rollouts, which end before chaos makes their error a matter of chance.

    Args:
        model: The stepper.
        trajectories: Validation data of shape (trajectories, frames, fields, points), at the model's step. Each
            gives a window from its first frame, and later ones if there are too few trajectories.
        conditioning: Shape (trajectories, columns); see `Conditioning`.
    """

    def __init__(self, model: Stepper, trajectories: Trajectories, conditioning: Tensor) -> None:
        self.model = model
        trajectory_count, frame_count, _, _ = trajectories.shape
        window_length = min(model.config.history + VALIDATION_STEP_COUNT, frame_count)
        start_count = max(VALIDATION_WINDOW_COUNT // trajectory_count, 1)
        starts = torch.linspace(0, frame_count - window_length, start_count).long().unique().tolist()

        windows = torch.cat([trajectories[:, start : start + window_length] for start in starts])
        self.windows = windows.to(model.mean.device)
        self.conditioning = conditioning.repeat(len(starts), 1).to(model.mean.device)

    def compute_error(self) -> float:
        """Return the mean over the windows of the root-mean-square normalized error; infinity if it is not finite."""
        errors = self._compute_rollout_errors(self.windows, self.conditioning) / self.model.std
        window_errors = errors.square().mean(dim=(1, 2, 3)).sqrt()
        return window_errors.mean().nan_to_num(math.inf, math.inf).item()

    def compute_increment_error(self) -> float:
        """Return the norm of the one-step errors divided by that of the increments; infinity if it is not finite."""
        config = self.model.config
        samples = self.windows.unfold(1, config.history + 1, INCREMENT_FRAME_STRIDE).movedim(-1, 2)
        conditioning = self.conditioning.repeat_interleave(samples.shape[1], dim=0)
        samples = samples.flatten(0, 1)

        errors = self._compute_rollout_errors(samples, conditioning) / self.model.increment_std
        increments = config.to_model_grid(samples[:, -2:].double().diff(dim=1)) / self.model.increment_std
        return (errors.norm() / increments.norm()).nan_to_num(math.inf, math.inf).item()

    @torch.no_grad()
    def _compute_rollout_errors(self, windows: Trajectories, conditioning: Tensor) -> Tensor:
        """Return predicted minus true frames on the model's grid, for all of `windows` after its first `history`."""
        model = self.model
        history = model.config.history
        expected = model.config.to_model_grid(windows[:, history:].double())

        # The stepper itself stays in training mode, in which it skips the average over the reflected input.
        model.network.eval()
        frames = model.roll_out(windows[:, :history], conditioning)
        predicted = torch.stack(list(itertools.islice(frames, expected.shape[1])), dim=1)
        model.network.train()
        return predicted - expected


class GuardedTrainer(Trainer):
    """Validates at each tenth of the budget. After a loss spike, it resumes from the best weights at half the rate.

    Every decision depends on the budget's fraction and the losses only, so that a step budget stays reproducible and
    all ranks decide alike.

    Attributes:
        best_error: The lowest validation error so far; None until a finite one is measured.
        rollback_count: The number of loss spikes so far.
    """

    def __init__(self, trainer: StepperTrainer, validator: Validator) -> None:
        self.trainer = trainer
        self.validator = validator
        self.model = trainer.model
        self.best_weights = self._copy_weights()
        self.best_error: float | None = None
        self.rollback_count = 0

        self._stage = 0
        self._recent_losses: list[float] = []
        self._lowest_median_loss: float | None = None

    def step(self, progress: float) -> dict[str, float]:
        validation_metrics = self._enter_stage(int(progress * VALIDATIONS_PER_BUDGET))

        history_weight = self.model.network.history_weight
        metrics = self.trainer.step(progress)
        if self.model.network.history_weight != history_weight:
            self._forget_losses()  # The loss is expected to rise while the older frames fade in.

        if self._detect_spike(metrics["loss"]) and self.rollback_count < MAX_ROLLBACK_COUNT:
            self._roll_back()
            return {**validation_metrics, **self.step(progress), "rollbacks": float(self.rollback_count)}
        return metrics | validation_metrics

    def restore_best_weights(self) -> None:
        """Validate the final weights, and replace them if earlier ones did better."""
        error = self._validate()
        if self.best_error is not None and self.best_error < error:
            self._load_best_weights()

    def _enter_stage(self, stage: int) -> dict[str, float]:
        previous_stage = self._stage
        self._stage = stage
        if stage < previous_stage:
            self._forget_losses()  # A further budget raises the learning rate, and with it the loss.
        if stage <= previous_stage:
            return {}
        return {"valid_error": self._validate()}

    def _validate(self) -> float:
        self.trainer.export_weights()
        error = self.validator.compute_error()
        if error < (math.inf if self.best_error is None else self.best_error):
            self.best_error = error
            self.best_weights = self._copy_weights()
        return error

    def _detect_spike(self, loss: float) -> bool:
        if not math.isfinite(loss):
            return True

        self._recent_losses.append(loss)
        if len(self._recent_losses) < LOSS_CHECK_STEP_COUNT:
            return False

        median_loss = statistics.median(self._recent_losses)
        self._recent_losses = []
        if self._lowest_median_loss is None or median_loss < self._lowest_median_loss:
            self._lowest_median_loss = median_loss
        return median_loss > MAX_LOSS_RATIO * self._lowest_median_loss

    def _roll_back(self) -> None:
        self.rollback_count += 1
        self.trainer.learning_rate_factor = ROLLBACK_RATE_FACTOR**self.rollback_count
        self.trainer.objective.recent_error = MAX_RECENT_ERROR
        self._load_best_weights()
        self._forget_losses()

    def _forget_losses(self) -> None:
        self._recent_losses = []
        self._lowest_median_loss = None

    def _copy_weights(self) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in get_weights(self.model).items()}

    def _load_best_weights(self) -> None:
        load_weights(self.model, self.best_weights)
        self.trainer.restart_from_model()

    def export_weights(self) -> None:
        self.trainer.export_weights()

    def state_dict(self) -> dict[str, Any]:
        safeguards = {
            "weights": self.best_weights,
            "error": self.best_error,
            "rollbacks": self.rollback_count,
            "stage": self._stage,
            "losses": list(self._recent_losses),
            "lowest_loss": self._lowest_median_loss,
        }
        return {**self.trainer.state_dict(), "safeguards": safeguards}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.trainer.load_state_dict(state)

        safeguards = state["safeguards"]
        self.best_weights = safeguards["weights"]
        self.best_error = safeguards["error"]
        self.rollback_count = safeguards["rollbacks"]
        self._stage = safeguards["stage"]
        self._recent_losses = list(safeguards["losses"])
        self._lowest_median_loss = safeguards["lowest_loss"]
        self.trainer.learning_rate_factor = ROLLBACK_RATE_FACTOR**self.rollback_count
