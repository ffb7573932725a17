"""Validate the settings of a time stepper against its data, and fill in their defaults."""

import math

from core import registry
from core.data.datasets.base import Dataset
from core.data.splits import SPLITS
from core.errors import SettingError
from core.tasks.pde_stepper.data import is_simulated, resolve_split
from core.tasks.pde_stepper.presets import resolve_preset, resolve_size
from core.tasks.pde_stepper.recipe import resolve_recipe
from core.tasks.pde_stepper.settings import TrainSettings
from core.tasks.validation import resolve_budget
from core.utils.resources import get_world_size

STRIDE_TOLERANCE = 1e-5

# The default number of simulated training trajectories, by the largest time budget in seconds that gets it.
TRAJECTORY_COUNT_BY_MAX_SECONDS = {60: 64, 120: 128}
LONG_BUDGET_TRAJECTORY_COUNT = 512
NOMINAL_STEPS_PER_SECOND = 100


def resolve_settings(settings: TrainSettings, dataset: Dataset) -> TrainSettings:
    """Return `settings` with the budget and every default filled in.

    Raises:
        SettingError: If the settings contradict each other or do not suit `dataset`.
    """
    size = resolve_size(settings.size, settings.model)
    settings = settings.replace(
        dt=settings.dt or dataset.dt, data_dt=dataset.dt, size=size, split=resolve_split(settings)
    )
    settings = resolve_recipe(resolve_budget(settings))

    for split in SPLITS:
        check_trajectory_length(dataset, split, dt=settings.dt, history=settings.history, unroll=settings.unroll)
    _check_model_settings(settings)

    requires_separate_experts = settings.expert_devices or registry.is_custom_model(settings.model)
    trajectory_count = settings.trajectories or _choose_trajectory_count(settings, dataset)
    return settings.replace(
        experts="separate" if requires_separate_experts else settings.experts,
        grow=_resolve_grow(settings),
        trajectories=min(trajectory_count, dataset.get_trajectory_count("train")),
    )


def compute_stride(dt: float, data_dt: float) -> int:
    """Return the number of data frames per model step.

    Raises:
        SettingError: If `dt` is not a multiple of `data_dt`.
    """
    ratio = dt / data_dt
    stride = round(ratio)
    if stride >= 1 and math.isclose(ratio, stride, rel_tol=STRIDE_TOLERANCE):
        return stride

    lower_stride = max(math.floor(ratio), 1)
    raise SettingError(
        "$dt must be a multiple of the data's frame spacing {data_dt:g}, such as {lower:g} or {upper:g}; got {dt:g}.",
        dt=dt,
        data_dt=data_dt,
        lower=lower_stride * data_dt,
        upper=(lower_stride + 1) * data_dt,
    )


def check_trajectory_length(dataset: Dataset, split: str, *, dt: float, history: int, unroll: int = 1) -> None:
    """Raise a `SettingError` unless the trajectories of `split` hold `history + unroll` frames that are `dt` apart."""
    frame_count = dataset.get_frame_count(split)
    strided_frame_count = (frame_count - 1) // compute_stride(dt, dataset.dt) + 1
    max_history = strided_frame_count - unroll
    if history <= max_history:
        return

    max_stride = (frame_count - 1) // (history + unroll - 1)
    remedies = []
    if max_history >= 1:
        remedies.append("a $history of at most {max_history}")
    if max_stride >= 1:
        remedies.append("a $dt of at most {max_dt:g}")
    remedy = " or ".join(remedies) or "longer trajectories"

    raise SettingError(
        "Trajectories of {frame_count} frames, {data_dt:g} apart, are too short for $history {history} "
        "at $dt {dt:g}; use " + remedy + ".",
        frame_count=frame_count,
        data_dt=dataset.dt,
        history=history,
        dt=dt,
        max_history=max_history,
        max_dt=max_stride * dataset.dt,
    )


def _check_model_settings(settings: TrainSettings) -> None:
    is_mono = settings.history > 1 and settings.mixing == "mono"
    if settings.expert_devices and not is_mono:
        raise SettingError(
            "$expert_devices requires a MoNO, with $history above 1 and $mixing 'mono'; got {history} and {mixing!r}.",
            history=settings.history,
            mixing=settings.mixing,
        )

    world_size = get_world_size()
    if settings.batch_size and settings.batch_size < world_size:
        raise SettingError(
            "$batch_size must be at least the number of processes, {world_size}; got {batch_size}.",
            world_size=world_size,
            batch_size=settings.batch_size,
        )

    if registry.is_custom_model(settings.model) and settings.size:
        raise SettingError(
            "$size does not apply to a network from a factory; got {size!r}. Omit it.", size=settings.size
        )


def _resolve_grow(settings: TrainSettings) -> float | None:
    """Return `grow`, or None to leave it to `HistorySchedule`. The paper's recipe reads history from the first step."""
    if settings.history == 1 or resolve_preset(settings).use_paper_network:
        return settings.grow or 0.0
    return settings.grow


def _choose_trajectory_count(settings: TrainSettings, dataset: Dataset) -> int:
    if not is_simulated(settings):
        return dataset.get_trajectory_count("train")

    preset = resolve_preset(settings)
    if preset.trajectory_count is not None:
        return preset.trajectory_count

    seconds = settings.seconds or settings.steps / NOMINAL_STEPS_PER_SECOND
    for max_seconds, trajectory_count in TRAJECTORY_COUNT_BY_MAX_SECONDS.items():
        if seconds <= max_seconds:
            return trajectory_count
    return LONG_BUDGET_TRAJECTORY_COUNT
