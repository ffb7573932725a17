"""A learned time step: a network, wrapped in the normalization, grid and symmetries of its data."""

import functools
import math
from collections.abc import Iterator

import torch
from jaxtyping import Float
from torch import Tensor, nn

from core.operators.history import HistoryNetwork, StepFunction
from core.operators.layers.types import Field, Frames
from core.operators.refinement import LEVEL_COUNT, denoise_target
from core.operators.stepper_config import StepperConfig

REFINER_NOISE_SEED = 0
INPUT_RANGE_MARGIN = 0.3  # On each side, as a fraction of the width of the training range.

SPACING_COLUMN_COUNT = 2

# A row per trajectory: its dt and dx, divided by `StepperConfig.typical_spacing`, and then its value of each of
# `StepperConfig.parameter_scales`. None means the typical values.
Conditioning = Float[Tensor, "batch columns"] | None


class Stepper(nn.Module):
    """A map from the last frames of a trajectory to the next frame, in the units of the data.

    For periodic data, the frames may be on any uniform grid over the same domain.

    Args:
        network: Works on normalized frames on the network's grid, with `config.context_channel_count` channels
            before the fields, in its input and in its output.
        config: The grid, scales and symmetries of the data.

    Attributes:
        mean: `config.mean`, as a tensor of shape (fields, 1).
        std: `config.std`, likewise.
        increment_std: `config.increment_std`, likewise.
    """

    def __init__(self, network: HistoryNetwork, config: StepperConfig) -> None:
        super().__init__()
        self.network = network
        self.config = config

        self.mean = _make_field_buffer(config.mean)
        self.std = _make_field_buffer(config.std)
        self.increment_std = _make_field_buffer(config.increment_std)
        self.position_encoding = nn.Buffer(_build_position_encoding(config), persistent=False)
        self.input_bounds = nn.Buffer(_build_input_bounds(config), persistent=False)

    @property
    def dtype(self) -> torch.dtype:
        """The real dtype in which the network computes."""
        return next(self.parameters()).dtype.to_real()

    def forward(self, frames: Frames, conditioning: Conditioning = None) -> Field:
        """Predict the next frame.

        Args:
            frames: At least `config.history` frames, oldest first, of shape (batch, frames, fields, points).
            conditioning: Shape (batch, columns); see `Conditioning`.

        Returns:
            Shape (batch, fields, points), on the grid and with the dtype of `frames`.
        """
        next_frame = next(self.roll_out(frames, conditioning))
        return self.config.to_data_grid(next_frame, frames.shape[-1]).to(frames.dtype)

    def roll_out(
        self, frames: Frames, conditioning: Conditioning = None
    ) -> Iterator[Float[Tensor, "batch fields _points"]]:
        """Predict frames autoregressively, without end. A refiner's noise is seeded, so that a rollout is repeatable.

        Args:
            frames: At least `config.history` frames, oldest first, of shape (batch, frames, fields, points).
            conditioning: Shape (batch, columns); see `Conditioning`.

        Yields:
            Frames on the model's grid, of shape (batch, fields, config.point_count). They are float64, so that
            rounding errors do not accumulate.
        """
        frames = self.config.to_model_grid(frames[:, -self.config.history :].double())
        step_function = self.network.make_rollout_step()

        generator = None
        if self.config.is_refiner and not torch.compiler.is_compiling():
            generator = torch.Generator(frames.device).manual_seed(REFINER_NOISE_SEED)

        while True:
            increment = self.predict_increment(frames, conditioning, step_function=step_function, generator=generator)
            next_frame = frames[:, -1] + increment
            if self.config.omits_nyquist_mode:
                _subtract_nyquist_mode(next_frame, increment)

            yield next_frame
            frames = torch.cat([frames[:, 1:], next_frame[:, None]], dim=1)

    def predict_increment(
        self,
        frames: Frames,
        conditioning: Conditioning = None,
        *,
        step_function: StepFunction | None = None,
        generator: torch.Generator | None = None,
    ) -> Field:
        """Predict the next frame minus the newest frame.

        Args:
            frames: On the model's grid, of shape (batch, config.history, fields, config.point_count).
            conditioning: Shape (batch, columns); see `Conditioning`.
            step_function: Called instead of the network, such as a result of `network.make_rollout_step`.
            generator: The source of a refiner's noise; by default torch's global one.

        Returns:
            The increment in the units of the data, of shape (batch, fields, config.point_count).
        """
        if step_function is None:
            step_function = self.network

        x = self.normalize(frames)
        if self.config.is_refiner:
            output = self._run_refiner(x, conditioning, generator)
        elif self.config.reflection_sign and not self.training:
            output = self._run_symmetrized_network(step_function, x, conditioning)
        else:
            output = self._run_network(step_function, x, conditioning)

        increment = self.increment_std * output
        if not self.config.is_residual:
            increment = increment + self.mean - frames[:, -1]
        elif self.config.is_conditioned_on_dt and conditioning is not None:
            increment = increment * conditioning[:, :1, None]

        if self.config.conserves_mean:
            increment = increment - increment.mean(dim=-1, keepdim=True)
        return increment

    def encode_increment(self, increment: Field, frames: Frames, conditioning: Conditioning) -> Field:
        """Return the network output for which `predict_increment(frames, conditioning)` is `increment`."""
        if not self.config.is_residual:
            increment = increment - self.mean + frames[:, -1]
        elif self.config.is_conditioned_on_dt and conditioning is not None:
            increment = increment / conditioning[:, :1, None]
        return increment / self.increment_std

    def predict_velocity(self, x: Frames, conditioning: Conditioning, refiner_channels: Tensor) -> Field:
        """Call a refiner's network once, on normalized frames `x` and the result of `build_refiner_channels`."""
        return self._run_network(self.network, x, conditioning, refiner_channels)

    def normalize(self, frames: Tensor) -> Tensor:
        """Return (frames - mean) / std in the network's dtype, for `frames` of shape (..., fields, points)."""
        return ((frames - self.mean) / self.std).to(self.dtype)

    def build_network_input(
        self, x: Frames, conditioning: Conditioning, refiner_channels: Tensor | None = None
    ) -> Tensor:
        """Clamp normalized frames, pad them to the network's grid, and prepend the context channels.

        Args:
            x: Normalized frames, of shape (batch, history, fields, config.point_count).
            conditioning: Shape (batch, columns); see `Conditioning`.
            refiner_channels: For a refiner, a result of `build_refiner_channels`; by default zeros.

        Returns:
            Shape (batch, history, config.context_channel_count + fields, config.network_point_count).
        """
        if self.config.clamps_input:
            x = x.clamp(*self.input_bounds.to(x.dtype))
        if self.config.is_refiner:
            x = _prepend_refiner_channels(x, refiner_channels)

        padding = self.config.network_point_count - self.config.point_count
        if padding:
            x = _pad_to_periodic(x, padding)

        if not self.config.context_channel_count:
            return x

        batch_size, history, _, point_count = x.shape
        channels = []
        for context in self._build_context(x, conditioning):
            channels.append(context.to(x).expand(batch_size, history, -1, point_count))
        return torch.cat([*channels, x], dim=2)

    def _build_context(self, x: Tensor, conditioning: Tensor | None) -> list[Tensor]:
        """Return the standardized log spacings and parameters and the position encoding, broadcastable to `x`."""
        if conditioning is None:
            context = [x.new_zeros(1, 1)] * self.config.conditioning_channel_count
        else:
            columns = conditioning[..., None, None, None].unbind(dim=1)
            context = []
            for column, log_std in zip(columns, self.config.spacing_log_std):
                if log_std:
                    context.append(column.log() / log_std)
            for column, scale in zip(columns[SPACING_COLUMN_COUNT:], self.config.parameter_scales, strict=True):
                context.append(scale.standardize(column))

        if self.config.has_position_channels:
            context.append(self.position_encoding)
        return context

    def _run_network(
        self,
        step_function: StepFunction,
        x: Tensor,
        conditioning: Tensor | None,
        refiner_channels: Tensor | None = None,
    ) -> Tensor:
        """Return the network's output without the context channels and the padding."""
        output = step_function(self.build_network_input(x, conditioning, refiner_channels))
        return output[:, self.config.context_channel_count :, : self.config.point_count]

    def _run_refiner(self, x: Tensor, conditioning: Tensor | None, generator: torch.Generator | None) -> Tensor:
        def sample_noise() -> Tensor:
            return torch.empty_like(x[:, -1]).normal_(generator=generator)

        return denoise_target(functools.partial(self.predict_velocity, x, conditioning), sample_noise)

    def _run_symmetrized_network(self, step_function: StepFunction, x: Tensor, conditioning: Tensor | None) -> Tensor:
        """Return (f(x) + R f(R x)) / 2 for the reflection R, from one call on a doubled batch."""
        sign = self.config.reflection_sign
        doubled_x = torch.cat([x, sign * x.flip(-1)])
        doubled_conditioning = None if conditioning is None else conditioning.repeat(2, 1)

        doubled_output = self._run_network(step_function, doubled_x, doubled_conditioning)
        output, reflected_output = doubled_output.unflatten(0, (2, x.shape[0]))
        return (output + sign * reflected_output.flip(-1)) / 2


def _make_field_buffer(values: list[float]) -> Tensor:
    return nn.Buffer(torch.tensor(values, dtype=torch.float64)[:, None], persistent=False)


def _build_input_bounds(config: StepperConfig) -> Tensor:
    """Return the lower and upper bound of each normalized field, of shape (2, fields, 1)."""
    bounds = []
    for (low, high), mean, std in zip(config.value_ranges, config.mean, config.std):
        margin = INPUT_RANGE_MARGIN * (high - low)
        bounds.append([(low - margin - mean) / std, (high + margin - mean) / std])
    return torch.tensor(bounds).view(-1, 2, 1).transpose(0, 1)


def _prepend_refiner_channels(x: Tensor, refiner_channels: Tensor | None) -> Tensor:
    """Give every frame of `x` the same `refiner_channels`."""
    batch_size, history, field_count, point_count = x.shape
    if refiner_channels is None:
        refiner_channels = x.new_zeros(batch_size, LEVEL_COUNT + field_count, point_count)
    return torch.cat([refiner_channels.to(x)[:, None].expand(-1, history, -1, -1), x], dim=2)


def _subtract_nyquist_mode(frame: Tensor, increment: Tensor) -> None:
    """Subtract the Nyquist mode of `increment` from `frame`, in place.

    The samples do not determine that mode's phase, so the loss omits it, and its untrained output would accumulate.
    """
    amplitude = (increment[..., ::2] - increment[..., 1::2]).mean(dim=-1, keepdim=True) / 2
    frame[..., ::2] -= amplitude
    frame[..., 1::2] += amplitude


def _pad_to_periodic(x: Tensor, padding: int) -> Tensor:
    """Append `padding` points that blend smoothly from the last value of `x` to its first value."""
    angles = torch.linspace(0, math.pi / 2, padding, dtype=x.dtype, device=x.device)
    blend = torch.lerp(x[..., -1:], x[..., :1], angles.sin().square())
    return torch.cat([x, blend], dim=-1)


def _build_position_encoding(config: StepperConfig) -> Tensor:
    """Return two channels on the network's grid.

    For periodic data, they are the cosine and sine of one period. Otherwise they are a cosine with one half-period on
    the domain and the other on the padding, and a mask that is 1 on the padding.
    """
    indices = torch.arange(config.network_point_count)

    if config.is_periodic:
        angles = 2 * math.pi / config.point_count * indices
        return torch.stack([angles.cos(), angles.sin()])

    padding = config.network_point_count - config.point_count
    domain_fraction = (indices / (config.point_count - 1)).clamp_max(1)
    padding_fraction = (indices - config.point_count + 1).clamp_min(0) / (padding + 1)
    angles = math.pi * (domain_fraction + padding_fraction)
    return torch.stack([angles.cos(), (padding_fraction > 0).float()])
