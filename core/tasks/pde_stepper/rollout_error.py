"""The error of rollouts from the first usable frames, beside that of repeating the last given frame."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from core.operators.stepper import Stepper
from core.tasks.pde_stepper.rollout import DIVERGENCE_THRESHOLD, map_over_batches, roll_out_in_chunks
from core.tasks.pde_stepper.spectral_analysis import Trajectories

# Any rollout of a chaotic equation ends as far from the truth as persistence does, so longer ones would compare chance.
MAX_ERROR_STEP_COUNT = 200
MIN_VARIATION = 1e-3  # Relative to the training data's standard deviation. It applies to a constant trajectory.

SquaredErrors = Float[np.ndarray, "trajectories steps fields"]


@dataclass(frozen=True)
class RolloutErrors:
    """Each frame's mean squared error, divided by the variance of that field over its true trajectory.

    Attributes:
        rollout: Of the model. A diverged frame counts as `DIVERGENCE_THRESHOLD` standard deviations off.
        persistence: Of the last given frame.
        is_diverged: Whether each rollout diverged.
    """

    rollout: SquaredErrors
    persistence: SquaredErrors
    is_diverged: Bool[np.ndarray, "trajectories"]

    def compute_metrics(self) -> dict[str, float]:
        """Return the relative L2 errors over space and time, averaged over the fields and the trajectories."""
        return {
            "rollout_error": float(np.sqrt(self.rollout.mean(axis=1)).mean()),
            "persistence_error": float(np.sqrt(self.persistence.mean(axis=1)).mean()),
        }

    def compute_curves(self) -> Float[np.ndarray, "2 steps"]:
        """Return the mean relative L2 error at each step, of the rollouts and of persistence."""
        return np.sqrt([self.rollout, self.persistence]).mean(axis=(1, 3)).astype(np.float32)


def measure_rollout_errors(model: Stepper, truth: Trajectories, conditioning: Tensor) -> RolloutErrors:
    """Roll `model` out from the first frames of `truth`, for at most `MAX_ERROR_STEP_COUNT` steps, on all cores.

    Args:
        model: The stepper.
        truth: Shape (trajectories, frames, fields, points), at the model's step.
        conditioning: Shape (trajectories, columns); see `Conditioning`.
    """
    frame_count = model.config.history + MAX_ERROR_STEP_COUNT

    def measure_batch(model_copy: Stepper, batch_slice: slice) -> RolloutErrors:
        return _measure_batch(model_copy, truth[batch_slice, :frame_count], conditioning[batch_slice])

    batches = map_over_batches(measure_batch, model, len(truth))
    return RolloutErrors(
        rollout=np.concatenate([batch.rollout for batch in batches]),
        persistence=np.concatenate([batch.persistence for batch in batches]),
        is_diverged=np.concatenate([batch.is_diverged for batch in batches]),
    )


def _measure_batch(model: Stepper, truth: Trajectories, conditioning: Tensor) -> RolloutErrors:
    history = model.config.history
    truth = truth.to(model.mean)
    start_frames = truth[:, :history]
    expected = truth[:, history:]

    predicted = torch.cat(list(roll_out_in_chunks(model, start_frames, expected.shape[1], conditioning)), dim=1)
    squared_errors = (predicted - expected).square().mean(dim=-1)
    is_diverged_frame = squared_errors.isnan()

    std = model.std[:, 0]
    squared_errors = torch.where(is_diverged_frame, (DIVERGENCE_THRESHOLD * std).square(), squared_errors)
    persistence_errors = (start_frames[:, -1:] - expected).square().mean(dim=-1)
    variances = expected.var(dim=(1, 3), correction=0).maximum((MIN_VARIATION * std).square())[:, None]
    return RolloutErrors(
        rollout=(squared_errors / variances).cpu().numpy(),
        persistence=(persistence_errors / variances).cpu().numpy(),
        is_diverged=is_diverged_frame[:, -1, 0].cpu().numpy(),
    )
