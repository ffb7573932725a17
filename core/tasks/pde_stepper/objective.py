"""The training batches and the weighted prediction error of a stepper."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from jaxtyping import Complex, Float
from torch import Tensor

from core.operators.backbone import SpectralLossWeighting
from core.operators.history import StepFunction
from core.operators.stepper import Stepper
from core.tasks.pde_stepper.sampling import WindowSampler
from core.utils.fourier import compute_spectrum, synthesize_field

# Wavenumbers are relative to `WindowSampler.energetic_mode_count`.
UNIT_WEIGHT_WAVENUMBER = 0.5
MIN_NOISY_WAVENUMBER = 1.5

MAX_RECENT_ERROR = 0.02

Errors = Float[Tensor, "batch steps entries"]


@dataclass(frozen=True, kw_only=True)
class ObjectiveConfig:
    """The options of an `Objective`.

    Attributes:
        loss_weighting: The weight of each Fourier mode of the error; None for equal weights.
        input_noise: The noise on each high mode of the input, relative to the recent error. The model learns to
            damp those modes.
        history_noise: The noise on all frames but the newest, relative to the data's standard deviation. It keeps
            the model from relying on differences between frames.
        unroll: The number of steps over which the error is measured.
    """

    loss_weighting: SpectralLossWeighting | None
    input_noise: float
    history_noise: float
    unroll: int


class TrainingBatch(NamedTuple):
    """Inputs and targets on the model's grid.

    Attributes:
        frames: The noisy input frames.
        target_spectra: The spectrum of each true later frame minus the newest input frame.
        conditioning: The relative dt and dx of each sample, and its parameters.
        refiner_channels: A refiner's noise level and noisy target; for any other model, no channels.
    """

    frames: Float[Tensor, "batch history fields points"]
    target_spectra: Complex[Tensor, "batch steps fields modes"]
    conditioning: Float[Tensor, "batch columns"]
    refiner_channels: Float[Tensor, "batch channels points"]


class Objective:
    """The error of the next frames per Fourier mode k: e(k) = w(k) · (predicted(k) - true(k)) / increment_std.

    Chaos amplifies errors in the energetic modes and damps the others, so the others get a smaller weight w.

    Attributes:
        recent_error: A running average of `compute_low_mode_error`, which scales the input noise.
    """

    def __init__(self, model: Stepper, sampler: WindowSampler, config: ObjectiveConfig) -> None:
        self.model = model
        self.sampler = sampler
        self.config = config
        self.recent_error = MAX_RECENT_ERROR

        relative_wavenumbers = sampler.wavenumbers / sampler.energetic_mode_count
        self.mode_weights = self._compute_loss_weights(relative_wavenumbers) / model.increment_std
        self.is_noisy_mode = (relative_wavenumbers >= MIN_NOISY_WAVENUMBER) & (config.input_noise > 0)

        history = model.config.history
        frame_indices = torch.arange(history, device=relative_wavenumbers.device)[:, None, None]
        is_older_frame = frame_indices < history - 1
        self.history_noise_std = is_older_frame * model.std * config.history_noise / len(relative_wavenumbers) ** 0.5

    def _compute_loss_weights(self, relative_wavenumbers: Tensor) -> Tensor:
        weighting = self.config.loss_weighting
        # An error at a non-periodic boundary lies in the high modes and spreads from there, so all modes count.
        if weighting is None or not self.model.config.is_periodic:
            return torch.ones_like(relative_wavenumbers)
        return weighting(relative_wavenumbers) / weighting(UNIT_WEIGHT_WAVENUMBER)

    def sample_batch(self, batch_size: int, run_length: int = 1) -> TrainingBatch:
        """Draw random windows of the training data, and add noise to their input frames.

        Args:
            batch_size: The number of samples.
            run_length: The samples form groups of this size, in which the frames advance by one from a sample to
                the next. Above 1, it requires an `unroll` of 1 and no `history_noise`.
        """
        history = self.model.config.history
        input_count = history + run_length - 1
        spectra, conditioning = self.sampler.sample_windows(batch_size // run_length, input_count + self.config.unroll)
        input_spectra = spectra[:, :input_count]

        noise_std = self.config.input_noise * self.recent_error * self.model.increment_std * self.is_noisy_mode
        if run_length == 1:
            noise_std = self.history_noise_std + noise_std
        noise = torch.randn(input_spectra.shape, dtype=torch.complex64, device=spectra.device)
        input_spectra = input_spectra + noise_std * noise

        frames = synthesize_field(input_spectra, self.model.config.point_count)
        target_spectra = spectra[:, history:] - input_spectra[:, history - 1 :]
        if run_length > 1:
            frames = frames.unfold(1, history, 1).movedim(-1, 2).flatten(0, 1)
            target_spectra = target_spectra.flatten(0, 1)[:, None]
            conditioning = conditioning.repeat_interleave(run_length, dim=0)
        return TrainingBatch(frames, target_spectra, conditioning, refiner_channels=frames[:, 0, :0])

    def compute_errors(self, batch: TrainingBatch, step_function: StepFunction | None = None) -> Errors:
        """Unroll the model on `batch`, and return its weighted errors. `step_function` may replace the network's call.

        Returns:
            Shape (batch, steps, entries). The entries are the real and imaginary parts of each mode of each field.
        """
        mode_count = batch.target_spectra.shape[-1]
        predicted_spectra = compute_spectrum(self._predict_targets(batch, step_function))[..., :mode_count]
        errors = torch.view_as_real(predicted_spectra - batch.target_spectra) * self.mode_weights[..., None]
        return errors.flatten(2).to(self.model.dtype)

    def _predict_targets(self, batch: TrainingBatch, step_function: StepFunction | None) -> Tensor:
        """Return each predicted frame minus the newest input frame, of shape (batch, steps, fields, points)."""
        step_count = batch.target_spectra.shape[1]
        frames = batch.frames

        increment = self.model.predict_increment(frames, batch.conditioning, step_function=step_function)
        total_increments = [increment]
        for _ in range(1, step_count):
            next_frame = frames[:, -1] + increment
            frames = torch.cat([frames[:, 1:], next_frame[:, None]], dim=1)
            increment = self.model.predict_increment(frames, batch.conditioning)
            total_increments.append(total_increments[-1] + increment)
        return torch.stack(total_increments, dim=1)

    def compute_low_mode_error(self, errors: Errors) -> Float[Tensor, ""]:
        """Return the mean norm of the first step's errors over the modes that get no noise."""
        mode_count = len(self.is_noisy_mode)
        first_step_errors = errors[:, 0].detach().unflatten(1, (-1, mode_count, 2))
        low_mode_errors = first_step_errors * ~self.is_noisy_mode[:, None]
        return low_mode_errors.flatten(1).norm(dim=1).mean()

    def update_recent_error(self, error: float, *, weight: float) -> None:
        """Add `error` to the exponential moving average `recent_error`, with the given `weight`."""
        self.recent_error += weight * (min(error, MAX_RECENT_ERROR) - self.recent_error)

    def state_dict(self) -> dict[str, Any]:
        """Return the state that a resumed run needs, under its stored keys."""
        return {"error": self.recent_error, "drawn": self.sampler.sampled_window_count}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict`. Other keys of `state` are ignored."""
        self.recent_error = state["error"]
        self.sampler.sampled_window_count = state.get("drawn", 0)
