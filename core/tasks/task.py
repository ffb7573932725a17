"""`Task`: the model, trainer and evaluation that a kind of run supplies to the runner."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar, cast

import torch
from torch import nn

from core.tasks.base import EvaluationFile, EvaluationResult, SettingsT
from core.tracking.checkpoint import load_stored_model, load_weights
from core.tracking.run import Run
from core.training.loop import Trainer
from core.utils.torch_state import isolate_torch_state

ModelT = TypeVar("ModelT", bound=nn.Module)


class Task(ABC, Generic[SettingsT, ModelT]):
    """One run, set up for training. A subclass's constructor sets `model`, `trainer` and `model_config`.

    Args:
        run: The run to train. Its checkpoint, if any, is restored after construction.
        device: The device to train on.

    Attributes:
        model: The network, on `device`.
        trainer: Takes the training steps.
        model_config: The JSON values, stored in the checkpoint, from which `build_model` rebuilds the network.
        preview_interval_seconds: The minimum time between calls of `evaluate_preview`.
        finalization_seconds: The part of a time budget that is reserved for `finalize_training`.
    """

    model: ModelT
    trainer: Trainer
    model_config: dict[str, Any]
    preview_interval_seconds = 0.2
    finalization_seconds = 0.0

    def __init__(self, run: Run, device: torch.device) -> None:
        self.run = run
        self.settings = cast(SettingsT, run.typed_settings)
        self.device = device

    @classmethod
    @abstractmethod
    def build_model(cls, run: Run, model_config: dict[str, Any]) -> ModelT:
        """Build the untrained network of `run`, on the CPU."""

    @classmethod
    def load_model(cls, run: Run) -> ModelT:
        """Load the stored network of `run`, on the CPU and in evaluation mode. The global RNG state is preserved."""
        with isolate_torch_state():
            stored_model = load_stored_model(run.state_path)
            model = cls.build_model(run, stored_model.model_config)
            load_weights(model, stored_model.weights)
        return model.eval()

    @classmethod
    def load_cached_model(cls, run: Run) -> ModelT:
        """Return `run.load_cached_model()`, typed as this task's network. It is shared, so do not modify it."""
        return cast(ModelT, run.load_cached_model())

    @abstractmethod
    def evaluate_preview(self) -> EvaluationResult:
        """Evaluate `model` cheaply during training, without test data and without drawing random numbers."""

    def finalize_training(self) -> None:
        """Perform any training stage that follows the last step."""
        return

    @abstractmethod
    def evaluate_final(self, *, was_stopped: bool) -> EvaluationResult:
        """Evaluate `model` once it is saved. `was_stopped` is True if the user ended the training early."""

    @classmethod
    @abstractmethod
    def evaluate_run(cls, run: Run, device: torch.device) -> EvaluationResult:
        """Evaluate the stored network of `run`, without modifying the run."""

    @classmethod
    def evaluate_file(cls, run: Run, device: torch.device, file: EvaluationFile) -> EvaluationResult:
        """Evaluate the stored network of `run` on `file`. Required if the spec sets `supports_evaluation_file`."""
        raise NotImplementedError(f"{cls.__name__} does not implement evaluate_file.")
