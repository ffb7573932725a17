"""The grid, scales and symmetries of the data that a `Stepper` was built for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from core.operators.parameter_scale import ParameterScale
from core.operators.refinement import LEVEL_COUNT
from core.systems.pde.boundary import (
    NONPERIODIC,
    PERIODIC,
    Boundary,
    count_distinct_points,
    drop_repeated_point,
    parse_boundary,
    restore_repeated_point,
    serialize_boundary,
)
from core.utils.fourier import resample_periodic

POSITION_CHANNEL_COUNT = 2
MAX_FLOAT32_SCALE = 1e30  # It and its reciprocal leave room for the values around a standard deviation.

PADDING_FRACTION = 1 / 4
MIN_PADDING_POINT_COUNT = 16
GRID_SIZE_MULTIPLE = 16  # A network may halve its grid four times.


@dataclass(frozen=True)
class StepperConfig:
    """Everything that a stepper knows about its data.

    There are three grids: the data's, the model's, on which the state is advanced, and the network's, which is the
    model's grid plus any padding.

    Attributes:
        history: The number of input frames.
        point_count: The size of the model's grid.
        data_point_count: The size of the training data's grid.
        mean: The mean of each field.
        std: The standard deviation of each field.
        increment_std: For each field, the scale of the network's output.
        is_residual: Whether the network predicts the increment. If not, it predicts the next frame.
        conserves_mean: Whether the spatial mean of the increment is set to zero.
        reflection_sign: With s = ±1, evaluation averages over the symmetry u(x) → s·u(-x). With 0, it does not.
        boundary: The boundary type of the data.
        has_position_channels: Whether the network receives the position of each point.
        typical_spacing: The typical dt and dx of the data.
        spacing_log_std: The standard deviations of log dt and log dx. The network receives each that is not zero.
        is_refiner: Whether a step is the iterated denoising of `core.operators.refinement`.
        value_ranges: The minimum and maximum of each field in the training data; empty if they are unknown.
        clamps_input: Whether the network's input is clamped to a margin around `value_ranges`, which bounds a step.
        parameter_scales: The per-trajectory parameters that the network receives.
        learns_nyquist_mode: Whether the model advances the Nyquist mode of periodic data, as shocks require. Training
            samples are then shifted by whole grid cells, since the samples do not determine that mode's phase.
    """

    history: int
    point_count: int
    data_point_count: int
    mean: list[float]
    std: list[float]
    increment_std: list[float]
    is_residual: bool
    conserves_mean: bool
    reflection_sign: int
    boundary: Boundary = PERIODIC
    has_position_channels: bool = False
    typical_spacing: list[float] = field(default_factory=lambda: [1.0, 1.0])
    spacing_log_std: list[float] = field(default_factory=lambda: [0.0, 0.0])
    is_refiner: bool = False
    value_ranges: list[list[float]] = field(default_factory=list)
    clamps_input: bool = False
    parameter_scales: list[ParameterScale] = field(default_factory=list)
    learns_nyquist_mode: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form."""
        return {
            "history": self.history,
            "points": self.point_count,
            "data_points": self.data_point_count,
            "mean": list(self.mean),
            "spread": list(self.std),
            "change": list(self.increment_std),
            "residual": self.is_residual,
            "conserves_mean": self.conserves_mean,
            "mirror": self.reflection_sign,
            "boundary": serialize_boundary(self.boundary),
            "positions": self.has_position_channels,
            "typical": list(self.typical_spacing),
            "variation": list(self.spacing_log_std),
            "refiner": self.is_refiner,
            "ranges": list(self.value_ranges),
            "clamps_input": self.clamps_input,
            "parameters": [scale.to_dict() for scale in self.parameter_scales],
            "nyquist": self.learns_nyquist_mode,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "StepperConfig":
        """Read the result of `to_dict`. The keys from "boundary" on are optional, with the defaults of format 1."""
        return cls(
            history=stored["history"],
            point_count=stored["points"],
            data_point_count=stored["data_points"],
            mean=stored["mean"],
            std=stored["spread"],
            increment_std=stored["change"],
            is_residual=stored["residual"],
            conserves_mean=stored["conserves_mean"],
            reflection_sign=stored["mirror"],
            boundary=parse_boundary(stored.get("boundary", "periodic")),
            has_position_channels=stored.get("positions", False),
            typical_spacing=stored.get("typical", [1.0, 1.0]),
            spacing_log_std=stored.get("variation", [0.0, 0.0]),
            is_refiner=stored.get("refiner", False),
            value_ranges=stored.get("ranges", []),
            clamps_input=stored.get("clamps_input", False),
            parameter_scales=[ParameterScale.from_dict(scale) for scale in stored.get("parameters", [])],
            learns_nyquist_mode=stored.get("nyquist", False),
        )

    @property
    def field_count(self) -> int:
        """The number of fields of the data."""
        return len(self.mean)

    @property
    def is_periodic(self) -> bool:
        """Whether the data is periodic, with or without a repeated last point."""
        return self.boundary != NONPERIODIC

    @property
    def omits_nyquist_mode(self) -> bool:
        """Whether the Nyquist mode of the model's grid is left out of the loss, and constant in a rollout."""
        return self.is_periodic and not self.learns_nyquist_mode

    @property
    def is_conditioned_on_dt(self) -> bool:
        """Whether the training trajectories differ in dt, which the network then receives."""
        dt_log_std, _ = self.spacing_log_std
        return bool(dt_log_std)

    @property
    def parameter_names(self) -> list[str]:
        """The names of the per-trajectory parameters that the network receives."""
        return [scale.name for scale in self.parameter_scales]

    @property
    def fits_float32_range(self) -> bool:
        """Whether float32 holds the data without overflow or underflow."""
        return all(1 / MAX_FLOAT32_SCALE < std < MAX_FLOAT32_SCALE for std in self.std)

    @property
    def conditioning_channel_count(self) -> int:
        """The number of spacings that vary, plus the number of parameters."""
        return sum(1 for log_std in self.spacing_log_std if log_std) + len(self.parameter_scales)

    @property
    def context_channel_count(self) -> int:
        """The number of input channels before the fields: the conditioning, the position, and a refiner's."""
        channel_count = self.conditioning_channel_count
        if self.has_position_channels:
            channel_count += POSITION_CHANNEL_COUNT
        if self.is_refiner:
            channel_count += LEVEL_COUNT + self.field_count
        return channel_count

    @property
    def network_point_count(self) -> int:
        """The size of the network's grid. Networks are periodic, so padding separates the ends of non-periodic data."""
        if self.is_periodic:
            return self.point_count

        min_padding = max(PADDING_FRACTION * self.point_count, MIN_PADDING_POINT_COUNT)
        return GRID_SIZE_MULTIPLE * math.ceil((self.point_count + min_padding) / GRID_SIZE_MULTIPLE)

    def drop_repeated_point(self, u: Tensor) -> Tensor:
        """Return `u`, of shape (..., points), without its last point if that duplicates the first."""
        return drop_repeated_point(u, self.boundary)

    def to_model_grid(self, u: Tensor) -> Tensor:
        """Resample data of shape (..., points) to (..., point_count).

        Raises:
            ValueError: If the data is not periodic and `u` is not on the model's grid already.
        """
        if not self.is_periodic and u.shape[-1] != self.point_count:
            raise ValueError(
                f"This model is not periodic, so it requires exactly {self.point_count} points; got {u.shape[-1]}."
            )
        return resample_periodic(self.drop_repeated_point(u), self.point_count)

    def to_data_grid(self, u: Tensor, point_count: int) -> Tensor:
        """Resample `u` from the model's grid to `point_count` points, which include any repeated last point."""
        resampled = resample_periodic(u, count_distinct_points(point_count, self.boundary))
        return restore_repeated_point(resampled, self.boundary)
