"""The training loop, the `Trainer` interface that it drives, and the budget that ends it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from core.training.distributed import broadcast_object


class Trainer(ABC):
    """An algorithm that trains one model, a step at a time.

    Attributes:
        is_finished: Whether further steps cannot improve the model. Setting it ends the training loop.
    """

    is_finished: bool = False

    @abstractmethod
    def step(self, progress: float) -> dict[str, float]:
        """Take one training step.

        Args:
            progress: The fraction of the budget that has been used, in [0, 1).

        Returns:
            The metrics of the step, which include "loss".
        """

    def export_weights(self) -> None:  # noqa: B027
        """Write the current weights into the model. A trainer that updates the model in place needs no override."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """Return the state, other than the model's weights, that is needed to resume training exactly."""

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict`. The model's weights have already been loaded."""


@dataclass
class TrainingProgress:
    """The training time and the number of steps of a run, summed over all of its budgets."""

    seconds: float = 0.0
    step_count: int = 0

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form."""
        return {"seconds": self.seconds, "steps": self.step_count}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Read the result of `to_dict`."""
        return cls(seconds=stored["seconds"], step_count=stored["steps"])


@dataclass(frozen=True)
class Budget:
    """A limit on training, in seconds or in steps, counted from the progress that earlier budgets made.

    Attributes:
        seconds: The time limit. It is ignored if `step_count` is set.
        step_count: The step limit, or None.
        start_seconds: The run's training time when this budget began.
        start_step: The run's step count when this budget began.
    """

    seconds: float | None
    step_count: int | None
    start_seconds: float = 0.0
    start_step: int = 0

    def get_fraction(self, progress: TrainingProgress) -> float:
        """Return the fraction of this budget that is used at `progress`. It is not clamped to [0, 1]."""
        if self.step_count:
            return (progress.step_count - self.start_step) / self.step_count
        return (progress.seconds - self.start_seconds) / (self.seconds or 1)

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form."""
        return {
            "seconds": self.seconds,
            "steps": self.step_count,
            "after_seconds": self.start_seconds,
            "after_steps": self.start_step,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], start: TrainingProgress | None = None) -> Self:
        """Read the result of `to_dict`.

        Args:
            stored: The stored form. A budget that has not begun has only "seconds" and "steps".
            start: The progress from which a budget that has not begun counts. The default is zero.
        """
        if start is None:
            start = TrainingProgress()

        return cls(
            seconds=stored["seconds"],
            step_count=stored["steps"],
            start_seconds=stored.get("after_seconds", start.seconds),
            start_step=stored.get("after_steps", start.step_count),
        )


def run_training_loop(trainer: Trainer, budget: Budget, progress: TrainingProgress) -> Iterator[dict[str, float]]:
    """Step `trainer` until it is finished or `budget` is used up.

    A step is not started if it would exceed the budget, assuming that it takes as long as the previous one.

    Args:
        trainer: The algorithm to step.
        budget: The limit on time or steps.
        progress: Updated in place. Time that the caller uses between steps counts as training time.

    Yields:
        The metrics of each step.
    """
    clock_origin = time.perf_counter() - progress.seconds
    last_step_seconds = 0.0

    while not trainer.is_finished:
        step_start_seconds = time.perf_counter() - clock_origin
        progress.seconds = step_start_seconds

        projected_progress = TrainingProgress(step_start_seconds + last_step_seconds, progress.step_count)
        if budget.get_fraction(projected_progress) >= 1:
            return

        # Under torchrun, the other ranks wait for this fraction and take the same step.
        fraction = broadcast_object(budget.get_fraction(progress))
        metrics = trainer.step(fraction)

        progress.seconds = time.perf_counter() - clock_origin
        progress.step_count += 1
        last_step_seconds = progress.seconds - step_start_seconds
        yield metrics
