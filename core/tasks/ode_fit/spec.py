"""The `TaskSpec` of a fit."""

from typing import TYPE_CHECKING

from core.tasks.base import LIBRARY_BYTES
from core.tasks.ode_common.resource_estimates import (
    count_band_positions,
    count_spectral_weights,
    estimate_solution_bytes,
)
from core.tasks.ode_common.spec import ODETaskSpec
from core.tasks.ode_common.system import load_run_system
from core.tasks.ode_fit.settings import FitSettings
from core.tasks.ode_fit.validation import get_initial_grid_size, resolve_fit_settings
from core.tracking.run import Run

if TYPE_CHECKING:
    from core.systems.ode.system import ODESystem

BYTES_PER_SPECTRAL_WEIGHT = 28
FOURIER_BYTES_PER_POINT = 4300

FAST_BYTES_PER_ACTIVATION = 28
FAST_BYTES_PER_BAND_POSITION = 30_000
FAST_BYTES_PER_ATTENTION_ENTRY = 24

FULL_BYTES_PER_JACOBIAN_ENTRY = 72  # Four copies of the collocation blocks, and the Jacobian itself.

PAPER_BYTES_PER_ACTIVATION = 12
PAPER_HEAD_BYTES_PER_POINT = 1024
PAPER_BYTES_PER_ATTENTION_ENTRY = 16
PAPER_BLOCK_BYTES_PER_ATTENTION_ENTRY = 4


class FitSpec(ODETaskSpec[FitSettings]):
    """A physics-informed fit of one trajectory."""

    settings_class = FitSettings
    task_path = "core.tasks.ode_fit.task:FitTask"
    plots_path = "core.tasks.ode_fit.plots:PLOTS"
    description = "a fit"
    live_metric_formats = {"reached": "t = {:.4g}", **ODETaskSpec.live_metric_formats}
    value_labels = {
        "fast": "the fast recipe",
        "full": "the full recipe",
        "paper": "the paper's recipe",
        **ODETaskSpec.value_labels,
    }
    memory_remedy = "use fewer $points or $blocks, a smaller $width, or more $levels"

    step_seconds = 0.02
    evaluation_seconds = 1.0

    def benefits_from_gpu(self, settings: FitSettings) -> bool:
        # The other recipes work on small matrices, and read results on the host in every step.
        return settings.recipe == "paper"

    def explain_incomparable(self, first: FitSettings, second: FitSettings) -> str:
        is_about_attention = {first.model, second.model} == {"mawno", "wno"}
        if is_about_attention and "fast" in (first.recipe, second.recipe):
            return "the fast recipe leaves attention untrained"
        return ""

    def resolve_for_system(self, settings: FitSettings, system: "ODESystem") -> FitSettings:
        return resolve_fit_settings(settings, system)

    def estimate_memory_bytes(self, run: Run) -> float:
        settings = run.get_settings(FitSettings)
        state_count = load_run_system(run).state_count
        solution_bytes = estimate_solution_bytes(settings.points, state_count)

        settings = settings.replace(points=get_initial_grid_size(settings))
        weight_bytes = BYTES_PER_SPECTRAL_WEIGHT * count_spectral_weights(settings, settings.points)
        activation_bytes = _estimate_dense_bytes(settings) + _estimate_spectral_bytes(settings)
        if settings.recipe == "full":
            activation_bytes += FULL_BYTES_PER_JACOBIAN_ENTRY * settings.points * state_count**2
        return LIBRARY_BYTES + solution_bytes + weight_bytes + activation_bytes


def _estimate_dense_bytes(settings: FitSettings) -> int:
    """Estimate the working memory that every model needs."""
    activation_count = settings.points * settings.width  # In one block.

    if settings.recipe == "fast":
        # It keeps no autograd graph over the blocks, but has a basis function for each band position.
        basis_bytes = FAST_BYTES_PER_BAND_POSITION * count_band_positions(settings, settings.points)
        return FAST_BYTES_PER_ACTIVATION * activation_count + basis_bytes

    head_bytes = PAPER_HEAD_BYTES_PER_POINT * settings.points
    return PAPER_BYTES_PER_ACTIVATION * settings.blocks * activation_count + head_bytes


def _estimate_spectral_bytes(settings: FitSettings) -> int:
    """Estimate the further working memory of Fourier transforms or of attention."""
    if settings.model == "fno":
        return FOURIER_BYTES_PER_POINT * settings.points
    if settings.model != "mawno":
        return 0

    attention_entry_count = count_band_positions(settings, settings.points) ** 2
    if settings.recipe == "fast":
        return FAST_BYTES_PER_ATTENTION_ENTRY * attention_entry_count

    bytes_per_entry = PAPER_BYTES_PER_ATTENTION_ENTRY + PAPER_BLOCK_BYTES_PER_ATTENTION_ENTRY * settings.blocks
    return bytes_per_entry * attention_entry_count


SPEC = FitSpec()
