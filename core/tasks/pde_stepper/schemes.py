"""The objectives of the training schemes: one-step, pushforward and PDE-Refiner."""

import torch
from torch import Tensor

from core.operators.history import StepFunction
from core.operators.refinement import add_training_noise
from core.tasks.pde_stepper.objective import Objective, TrainingBatch
from core.utils.fourier import compute_spectrum, synthesize_field


class PushforwardObjective(Objective):
    """Unroll the model without gradients, and measure the error of the last step only (Brandstetter et al. 2022).

    Half of each batch is unrolled. The other half keeps its true input, or the first frames of a trajectory would
    never be trained on.
    """

    @torch.no_grad()
    def sample_batch(self, batch_size: int, run_length: int = 1) -> TrainingBatch:
        batch = super().sample_batch(batch_size)
        unrolled = slice(batch_size // 2, None)
        frames = batch.frames[unrolled]
        for _ in range(self.config.unroll - 1):
            next_frame = frames[:, -1] + self.model.predict_increment(frames, batch.conditioning[unrolled])
            frames = torch.cat([frames[:, 1:], next_frame[:, None]], dim=1)

        mode_count = batch.target_spectra.shape[-1]
        predicted_spectra = compute_spectrum(frames[:, -1:] - batch.frames[unrolled, -1:])[..., :mode_count]
        target_spectra = batch.target_spectra[:, :1].clone()
        target_spectra[unrolled] = batch.target_spectra[unrolled, -1:] - predicted_spectra

        batch.frames[unrolled] = frames
        return batch._replace(target_spectra=target_spectra)


class RefinerObjective(Objective):
    """The error of the velocity at a random noise level, in the units of an increment."""

    def sample_batch(self, batch_size: int, run_length: int = 1) -> TrainingBatch:
        batch = super().sample_batch(batch_size)
        increment = synthesize_field(batch.target_spectra[:, 0], self.model.config.point_count)
        target = self.model.encode_increment(increment, batch.frames, batch.conditioning)
        refiner_channels, velocity = add_training_noise(target)

        mode_count = batch.target_spectra.shape[-1]
        target_spectra = compute_spectrum(self.model.increment_std * velocity)[:, None, :, :mode_count]
        return batch._replace(target_spectra=target_spectra, refiner_channels=refiner_channels)

    def _predict_targets(self, batch: TrainingBatch, step_function: StepFunction | None) -> Tensor:
        x = self.model.normalize(batch.frames)
        velocity = self.model.predict_velocity(x, batch.conditioning, batch.refiner_channels)
        return (self.model.increment_std * velocity)[:, None]


OBJECTIVES_BY_SCHEME: dict[str, type[Objective]] = {
    "one-step": Objective,
    "pushforward": PushforwardObjective,
    "refiner": RefinerObjective,
}
