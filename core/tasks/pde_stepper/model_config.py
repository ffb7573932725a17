"""The stored description of a stepper, and how a new one is derived from a sample of its training data."""

from dataclasses import dataclass
from typing import Any, Self

import torch

from core.data.datasets.base import Dataset
from core.errors import SettingError
from core.operators.backbone import Backbone
from core.operators.factory_adapter import ModelFactory
from core.operators.parameter_scale import ParameterScale
from core.operators.stepper_config import StepperConfig
from core.systems.pde.boundary import NONPERIODIC, drop_repeated_point
from core.tasks.pde_stepper.architecture import Architecture, make_architecture
from core.tasks.pde_stepper.data_signature import DataSignature
from core.tasks.pde_stepper.presets import resolve_preset
from core.tasks.pde_stepper.settings import TrainSettings
from core.tasks.pde_stepper.spectral_analysis import Trajectories, choose_point_count, has_nyquist_mode
from core.tasks.pde_stepper.validation import compute_stride

MAX_STATISTICS_TRAJECTORY_COUNT = 32


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """What a checkpoint stores so that, with the run's settings, its stepper can be rebuilt without the data.

    Attributes:
        stepper_config: The scales, grid and symmetries of the data.
        width: The backbone's width; 0 for a network from a factory.
        reflection_sign: See `Architecture.reflection_sign`.
        is_stationary: Whether the training data is, which decides an activation and a loss of "auto".
        has_hidden_state: Whether one frame is far from determining the next, so that history is read from the start.
        requires_pairs: See `HistoryProbe.requires_pairs`. It decides an `expert_input` of "auto".
        data_signature: The identity of the training data; None for a checkpoint that does not store it.
    """

    stepper_config: StepperConfig
    width: int
    reflection_sign: int
    is_stationary: bool
    has_hidden_state: bool
    requires_pairs: bool
    data_signature: DataSignature | None = None

    def make_architecture(self, settings: TrainSettings, factory: ModelFactory | None) -> Architecture:
        """Return the architecture of resolved `settings`, with the choices that were inferred from the data."""
        return make_architecture(
            settings,
            factory,
            reflection_sign=self.reflection_sign,
            is_stationary=self.is_stationary,
            requires_pairs=self.requires_pairs,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the values under their stored keys."""
        return {
            "layout": self.stepper_config.to_dict(),
            "width": self.width,
            "reflection": self.reflection_sign,
            "stationary": self.is_stationary,
            "hidden_state": self.has_hidden_state,
            "pairs": self.requires_pairs,
            "data": None if self.data_signature is None else self.data_signature.to_dict(),
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Invert `to_dict`."""
        return cls(
            stepper_config=StepperConfig.from_dict(stored["layout"]),
            width=stored["width"],
            reflection_sign=stored["reflection"],
            is_stationary=stored.get("stationary", True),  # Format 1 lacks this key and the later ones.
            has_hidden_state=stored.get("hidden_state", False),
            requires_pairs=stored.get("pairs", False),
            data_signature=DataSignature.from_dict(stored["data"]) if stored.get("data") else None,
        )


def choose_backbone_reflection_sign(dataset: Dataset, settings: TrainSettings) -> int:
    """Return the sign of the reflection symmetry that a backbone may build in, or 0.

    It is 0 if the input has channels for position, conditioning or refinement, which the backbone would reflect too.
    """
    is_conditioned = any(dataset.spacing_log_std) or bool(dataset.parameter_names)
    has_context_channels = not dataset.symmetries.shift or is_conditioned or settings.scheme == "refiner"
    return 0 if has_context_channels else dataset.symmetries.reflection


def infer_stepper_config(
    dataset: Dataset, sample: Trajectories, settings: TrainSettings, backbone: Backbone
) -> StepperConfig:
    """Derive a stepper's scales, grid and symmetries from its data.

    Args:
        dataset: The training data.
        sample: Training trajectories of shape (trajectories, frames, fields, points).
        settings: The resolved settings.
        backbone: The network, whose attainable precision determines the grid.

    Raises:
        SettingError: If a field is constant.
    """
    preset = resolve_preset(settings)
    symmetries = dataset.symmetries
    stride = compute_stride(settings.dt, dataset.dt)
    sample = drop_repeated_point(sample, dataset.boundary)

    mean, std, increment_std = _compute_field_statistics(sample, stride)
    _check_fields_vary(dataset, std, increment_std)
    if symmetries.reflection == -1:
        # A reflection with a change of sign holds only about its center.
        mean = dataset.reflection_center or [0.0] * dataset.field_count

    if dataset.boundary == NONPERIODIC:
        point_count = dataset.point_count
    else:
        precision = backbone.precision if preset.grid_precision is None else preset.grid_precision
        point_count = choose_point_count(sample, precision)
    keeps_periodic_grid = dataset.boundary != NONPERIODIC and point_count == sample.shape[-1]

    is_refiner = settings.scheme == "refiner"
    backbone_reflection_sign = choose_backbone_reflection_sign(dataset, settings)
    is_reflection_built_in = backbone.is_reflection_equivariant and backbone_reflection_sign != 0
    averages_reflections = preset.use_symmetries and not is_reflection_built_in and not is_refiner
    is_residual = settings.prediction == "residual"
    return StepperConfig(
        history=settings.history,
        point_count=point_count,
        data_point_count=dataset.point_count,
        mean=mean,
        std=std,
        increment_std=increment_std if is_residual else std,
        is_residual=is_residual,
        conserves_mean=symmetries.conserves_mean and preset.use_symmetries,
        reflection_sign=symmetries.reflection if averages_reflections else 0,
        boundary=dataset.boundary,
        has_position_channels=not symmetries.shift,
        typical_spacing=[stride * dataset.dt, dataset.dx or 1.0],
        spacing_log_std=list(dataset.spacing_log_std),
        is_refiner=is_refiner,
        value_ranges=_compute_value_ranges(sample),
        clamps_input=settings.safeguards and backbone.size is not None and settings.activation != "bilinear",
        parameter_scales=_fit_parameter_scales(dataset),
        learns_nyquist_mode=keeps_periodic_grid and has_nyquist_mode(sample),
    )


def _fit_parameter_scales(dataset: Dataset) -> list[ParameterScale]:
    if not dataset.parameter_names:
        return []
    parameters = dataset.get_parameters("train", range(dataset.get_trajectory_count("train")))
    return [ParameterScale.from_values(name, values) for name, values in zip(dataset.parameter_names, parameters.T)]


def _compute_field_statistics(sample: Trajectories, stride: int) -> tuple[list[float], list[float], list[float]]:
    """Return each field's mean, standard deviation, and root-mean-square increment over `stride` frames."""
    values = sample[:MAX_STATISTICS_TRAJECTORY_COUNT].double().movedim(2, 0)
    increments = values[:, :, stride:] - values[:, :, :-stride]

    reduced_axes = (1, 2, 3)
    mean = values.mean(dim=reduced_axes)
    std = values.std(dim=reduced_axes)
    increment_std = increments.square().mean(dim=reduced_axes).sqrt()
    return mean.tolist(), std.tolist(), increment_std.tolist()


def _compute_value_ranges(sample: Trajectories) -> list[list[float]]:
    reduced_axes = (0, 1, 3)
    return torch.stack([sample.amin(dim=reduced_axes), sample.amax(dim=reduced_axes)], dim=1).tolist()


def _check_fields_vary(dataset: Dataset, stds: list[float], increment_stds: list[float]) -> None:
    for name, std, increment_std in zip(dataset.field_names, stds, increment_stds):
        if not (std > 0 and increment_std > 0):
            raise SettingError(
                "Field {name!r} never changes, so it cannot be learned; select the others with $fields.", name=name
            )
