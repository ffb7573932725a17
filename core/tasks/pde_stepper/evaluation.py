"""Compare a stepper's rollouts with true trajectories."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from core import metrics
from core.operators.stepper import Conditioning, Stepper
from core.tasks.pde_stepper.rollout import map_over_batches, move_conditioning, roll_out_in_chunks
from core.tasks.pde_stepper.rollout_start import choose_start_index
from core.tasks.pde_stepper.spectral_analysis import MIN_TOTAL_ENERGY, Trajectories
from core.utils.fourier import compute_spectrum
from core.utils.progress import check_cancellation

MIN_PREVIEW_CORRELATION = 0.6  # Below this mean correlation, further steps add nothing to a preview.
ONE_STEP_SAMPLE_COUNT = 16


@dataclass
class RolloutComparison:
    """Rollouts compared with the true trajectories from which they start.

    Attributes:
        correlations: The correlation with the truth at each step, averaged over the fields.
        is_diverged: Whether each rollout diverged.
        spectra: The energy per mode of the truth and of the rollout, averaged over the second half of the steps.
        first_rollout: The predicted frames of the first trajectory.
    """

    correlations: Float[np.ndarray, "trajectories steps"]
    is_diverged: Bool[np.ndarray, "trajectories"]
    spectra: Float[np.ndarray, "trajectories 2 modes"]
    first_rollout: Float[np.ndarray, "steps fields points"]

    def compute_metrics(self, dt: float) -> dict[str, Any]:
        """Return the rollout metrics under their stored keys, for a model whose step is `dt`."""
        correlation_times: dict[str, Any] = {}
        for threshold in metrics.CORRELATION_THRESHOLDS:
            key = f"hct_{threshold}"
            correlation_times[key] = metrics.compute_high_correlation_time(self.correlations, dt, threshold)
            correlation_times[f"{key}_interval"] = metrics.compute_bootstrap_interval(self.correlations, dt, threshold)

        true_spectrum, rollout_spectrum = self.compute_mean_spectra()
        spectrum_error = np.abs(rollout_spectrum - true_spectrum).sum() / max(true_spectrum.sum(), MIN_TOTAL_ENERGY)
        trajectory_count, step_count = self.correlations.shape
        return {
            **correlation_times,
            "diverged": int(self.is_diverged.sum()),
            "spectrum_error": metrics.to_finite_or_none(spectrum_error),
            "trajectories": trajectory_count,
            "horizon": round(step_count * dt, 10),
        }

    def compute_mean_spectra(self) -> Float[np.ndarray, "2 modes"]:
        """Average `spectra` over the rollouts that did not diverge, or over all if every one did."""
        if self.is_diverged.all():
            return self.spectra.mean(axis=0)
        return self.spectra[~self.is_diverged].mean(axis=0)


def compare_rollouts(
    model: Stepper, truth: Trajectories, conditioning: Conditioning = None, *, timeout_seconds: float | None = None
) -> RolloutComparison:
    """Roll `model` out along `truth` as one batch, from the frame that `choose_start_index` gives.

    Args:
        model: The stepper.
        truth: Shape (trajectories, frames, fields, points), at the model's step.
        conditioning: Shape (trajectories, columns); see `Conditioning`.
        timeout_seconds: If given, stop after this time, or once the mean correlation is below
            `MIN_PREVIEW_CORRELATION`.
    """
    start_time = time.perf_counter()
    frame_count = truth.shape[1]
    next_index = choose_start_index(frame_count, model.config.history) + 1

    correlations = []
    energies = []
    first_rollout = []
    for predicted in roll_out_in_chunks(model, truth[:, :next_index], frame_count - next_index, conditioning):
        expected = truth[:, next_index : next_index + predicted.shape[1]].to(predicted)
        next_index += predicted.shape[1]

        chunk_correlations, chunk_energies = _compare_chunk(model, expected, predicted)
        correlations.append(chunk_correlations)
        energies.append(chunk_energies)
        first_rollout.append(predicted[0].clone())

        if timeout_seconds is not None:
            is_timed_out = time.perf_counter() > start_time + timeout_seconds
            if is_timed_out or chunk_correlations[:, -1].mean() < MIN_PREVIEW_CORRELATION:
                break

    late_energies = torch.stack(energies[len(energies) // 2 :]).mean(dim=0)
    return RolloutComparison(
        correlations=torch.cat(correlations, dim=1).double().cpu().numpy(),
        is_diverged=predicted[:, -1, 0, 0].isnan().cpu().numpy(),
        spectra=late_energies.double().cpu().numpy(),
        first_rollout=torch.cat(first_rollout).cpu().numpy(),
    )


def _compare_chunk(
    model: Stepper, expected: Trajectories, predicted: Trajectories
) -> tuple[Float[Tensor, "trajectories frames"], Float[Tensor, "trajectories 2 modes"]]:
    """Return the correlation of each frame, and the energy spectra of the last expected and predicted frames."""
    fluctuations = torch.stack([model.normalize(expected).float(), model.normalize(predicted).float()], dim=1)
    fluctuations -= fluctuations.mean(dim=-1, keepdim=True)

    directions = fluctuations / fluctuations.norm(dim=-1, keepdim=True)
    field_correlations = (directions[:, 0] * directions[:, 1]).sum(dim=-1).nan_to_num(0)

    last_spectra = torch.view_as_real(compute_spectrum(fluctuations[:, :, -1]))
    energies = (last_spectra * model.std[..., None]).square().sum(dim=(2, 4))
    return field_correlations.mean(dim=-1), energies


def compare_rollouts_in_parallel(model: Stepper, truth: Trajectories, conditioning: Tensor) -> RolloutComparison:
    """Apply `compare_rollouts` to batches of `truth` on all cores, and concatenate the results."""

    def compare_batch(model_copy: Stepper, batch_slice: slice) -> RolloutComparison:
        return compare_rollouts(model_copy, truth[batch_slice], conditioning[batch_slice])

    comparisons = map_over_batches(compare_batch, model, len(truth))
    return RolloutComparison(
        correlations=np.concatenate([comparison.correlations for comparison in comparisons]),
        is_diverged=np.concatenate([comparison.is_diverged for comparison in comparisons]),
        spectra=np.concatenate([comparison.spectra for comparison in comparisons]),
        first_rollout=comparisons[0].first_rollout,
    )


@torch.no_grad()
def compute_one_step_error(
    model: Stepper, truth: Trajectories, conditioning: Conditioning, *, sample_count: int = ONE_STEP_SAMPLE_COUNT
) -> float | None:
    """Return the mean of ‖predicted - true‖ / ‖true‖ for the next frame, or None if it is not finite.

    Args:
        model: The stepper.
        truth: Shape (trajectories, frames, fields, points), at the model's step.
        conditioning: Shape (trajectories, columns); see `Conditioning`.
        sample_count: The number of evenly spaced frames to predict in each trajectory.
    """
    history = model.config.history
    conditioning = move_conditioning(conditioning, model)
    frame_indices = np.unique(np.linspace(history, truth.shape[1] - 1, sample_count, dtype=int))

    errors = []
    for index in frame_indices:
        check_cancellation()
        window = truth[:, index - history : index + 1].to(model.mean.device).double()
        expected = window[:, -1]
        difference = model(window[:, :-1], conditioning) - expected
        errors.append(difference.flatten(1).norm(dim=1) / expected.flatten(1).norm(dim=1))
    return metrics.to_finite_or_none(torch.cat(errors).mean().item())
