"""The choices that the `size` setting implies."""

import dataclasses
from dataclasses import dataclass

from core.errors import SettingError
from core.tasks.pde_stepper.settings import TrainSettings

PAPER_SIZE = "paper"
PAPER_BACKBONES = ("unet", "fno")

MIN_PARAMETER_COUNT = 100
MAX_PARAMETER_COUNT = 200_000_000
# Gauss-Newton factors a matrix whose order is the parameter count at every step.
MAX_PARAMETER_COUNT_BY_MODEL = {"tied-fno": 6000}


@dataclass(frozen=True, kw_only=True)
class TrainingPreset:
    """The choices of network and data that have no setting of their own, and the defaults of some that have one.

    Attributes:
        parameter_count: The target number of parameters; None for the backbone's default.
        use_paper_network: Build the network with `Backbone.build_paper` instead of `Backbone.build`.
        experts: Whether MoNO's experts are "shared" or "separate".
        learning_rate: The peak learning rate; None to derive it from the optimizer and the parameter count.
        use_symmetries: Make the stepper conserve the mean and average over reflections, where the data does.
        grid_precision: The relative error that the model's grid may introduce; None for `Backbone.precision`.
        trajectory_count: The default number of simulated training trajectories; None to derive it from the budget.
    """

    parameter_count: int | None
    use_paper_network: bool
    experts: str
    learning_rate: float | None
    use_symmetries: bool
    grid_precision: float | None
    trajectory_count: int | None


STANDARD_PRESET = TrainingPreset(
    parameter_count=None,
    use_paper_network=False,
    experts="shared",
    learning_rate=None,
    use_symmetries=True,
    grid_precision=None,
    trajectory_count=None,
)

PAPER_PRESET = TrainingPreset(
    parameter_count=50_000_000,
    use_paper_network=True,
    experts="separate",
    learning_rate=1e-4,
    use_symmetries=False,
    grid_precision=0.0,
    trajectory_count=2048,
)


def resolve_preset(settings: TrainSettings) -> TrainingPreset:
    """Return the choices that `settings` imply. `settings.size` must have passed `resolve_size`."""
    if settings.size == PAPER_SIZE:
        return dataclasses.replace(PAPER_PRESET, learning_rate=settings.learning_rate or PAPER_PRESET.learning_rate)
    return dataclasses.replace(
        STANDARD_PRESET, parameter_count=settings.size, experts=settings.experts, learning_rate=settings.learning_rate
    )


def resolve_size(size: int | str | None, model_name: str) -> int | str | None:
    """Validate the `size` setting for the backbone `model_name`.

    Returns:
        None, "paper", or the parameter count as an integer.
    """
    if size is None:
        return None

    if size == PAPER_SIZE:
        if model_name not in PAPER_BACKBONES:
            raise SettingError(
                "$size 'paper' requires $model {backbones}; got {model_name!r}. Give a parameter count instead.",
                backbones=" or ".join(PAPER_BACKBONES),
                model_name=model_name,
            )
        return size

    max_count = MAX_PARAMETER_COUNT_BY_MODEL.get(model_name, MAX_PARAMETER_COUNT)
    if not (str(size).isdecimal() and MIN_PARAMETER_COUNT <= int(size) <= max_count):
        raise SettingError(
            "$size must be 'paper' or an integer from {min_count} to {max_count:,} for {model_name}; got {size!r}.",
            min_count=MIN_PARAMETER_COUNT,
            max_count=max_count,
            model_name=model_name,
            size=size,
        )
    return int(size)
