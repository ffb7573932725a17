"""The memory and time that training a stepper needs.

The memory factors are in bytes, fitted to the peaks that `benchmarks/limits.py memory` measures.
"""

import math

from core.tasks.base import LIBRARY_BYTES, TimeCosts
from core.tasks.pde_stepper.presets import resolve_preset
from core.tasks.pde_stepper.recipe import get_recipe
from core.tasks.pde_stepper.settings import DEFAULT_BATCH_SIZE, TrainSettings

NOMINAL_PARAMETER_COUNT = 28_000  # Stands for a backbone's default size, which cannot be read without torch.
BYTES_PER_PARAMETER = 40
ACTIVATION_BYTES = 320  # Per grid point and unit of √parameters, to which a network's width is proportional.
ATTENTION_BYTES = 112  # Per pair of grid points, in MAWNO.
MULTIPLIER_BYTES = 0.4  # Per parameter and grid point, in the small FNO.

CONSECUTIVE_WINDOW_FACTOR = 1.4
REFINER_CALL_COUNT = 4
DEFAULT_NETWORK_COSTS = TimeCosts(step_seconds=0.015, evaluation_seconds=20.0)
PAPER_NETWORK_COSTS = TimeCosts(step_seconds=5.0, evaluation_seconds=20_000.0)


def estimate_memory_bytes(settings: TrainSettings, point_count: int) -> float:
    """Estimate the peak memory of a run with resolved `settings`, whose network has `point_count` grid points."""
    preset = resolve_preset(settings)
    parameter_count = preset.parameter_count or NOMINAL_PARAMETER_COUNT

    expert_count = settings.history if settings.mixing == "mono" else 1
    # Separate experts divide the parameters among them, so each is narrower by √expert_count.
    passes_per_step = math.sqrt(expert_count) if preset.experts == "separate" else expert_count

    bytes_per_point = ACTIVATION_BYTES * math.sqrt(parameter_count)
    if settings.model == "mawno":
        bytes_per_point += ATTENTION_BYTES * point_count

    # At a given size, the width falls as 1 / √depth.
    default_depth = get_recipe(settings).depth
    depth_factor = math.sqrt(settings.depth / default_depth) if settings.depth and default_depth else 1
    batch_factor = (settings.batch_size or DEFAULT_BATCH_SIZE) / DEFAULT_BATCH_SIZE
    activation_bytes = point_count * settings.unroll * passes_per_step * bytes_per_point * depth_factor * batch_factor

    if settings.model == "fno" and not preset.use_paper_network:
        activation_bytes += MULTIPLIER_BYTES * parameter_count * point_count * settings.unroll

    return LIBRARY_BYTES + BYTES_PER_PARAMETER * parameter_count + activation_bytes


def estimate_time_costs(settings: TrainSettings) -> TimeCosts:
    """Estimate the times of a run with resolved `settings`."""
    if resolve_preset(settings).use_paper_network:
        return PAPER_NETWORK_COSTS

    is_mono = settings.history > 1 and settings.mixing == "mono"
    expert_factor = math.sqrt(2 * settings.history) if is_mono else 1
    has_consecutive_windows = is_mono and settings.experts == "shared" and settings.sampling == "balanced"
    history_factor = CONSECUTIVE_WINDOW_FACTOR if has_consecutive_windows else expert_factor
    grow = settings.grow or 0.0  # If validation decides it, the slower outcome is assumed.
    step_factor = grow + (1 - grow) * history_factor

    call_count = REFINER_CALL_COUNT if settings.scheme == "refiner" else 1
    evaluation_factor = call_count * expert_factor * settings.data_dt / settings.dt
    return TimeCosts(
        step_seconds=DEFAULT_NETWORK_COSTS.step_seconds * step_factor,
        evaluation_seconds=DEFAULT_NETWORK_COSTS.evaluation_seconds * evaluation_factor,
    )
