"""Validation of a fit's settings, and the defaults of its recipes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from core import registry
from core.tasks.ode_common.validation import MAX_DEFAULT_WIDTH, MIN_DEFAULT_WIDTH, resolve_network_settings
from core.tasks.ode_fit.settings import FitSettings
from core.tasks.validation import resolve_budget
from core.utils.wavelet_levels import get_min_point_count

if TYPE_CHECKING:
    from core.systems.ode.system import ODESystem

ADAPTIVE_LEVEL_COUNT = 5
MIN_INITIAL_GRID_SIZE = 1024
MAX_INITIAL_GRID_SIZE = 8192


@dataclass(frozen=True)
class PaperDefaults:
    """The hyperparameters with which the MAWNO paper trains one system."""

    residual_weight: float
    step_count: int
    halving_step_count: int | None = None


PAPER_DEFAULTS_BY_SYSTEM = {
    "goodwin": PaperDefaults(residual_weight=10, step_count=50_000, halving_step_count=5000),
    "mpf": PaperDefaults(residual_weight=100, step_count=500_000),
}
OTHER_PAPER_DEFAULTS = PaperDefaults(residual_weight=100, step_count=200_000)


def resolve_fit_settings(settings: FitSettings, system: "ODESystem") -> FitSettings:
    """Validate `settings` against `system`, and return them with every default filled in.

    Raises:
        InputError: If `system` cannot be fitted with `settings`.
    """
    if settings.recipe == "full":
        settings = _apply_full_defaults(settings, system)

    point_count = MAX_INITIAL_GRID_SIZE if settings.has_adaptive_grid else settings.points
    settings = resolve_network_settings(settings, system, point_count=point_count)
    if settings.recipe == "paper":
        settings = _apply_paper_defaults(settings)
    return resolve_budget(settings)


def get_initial_grid_size(settings: FitSettings) -> int:
    """Return the size of the grid on which the operator acts at first, given resolved `settings`."""
    if not settings.has_adaptive_grid:
        return settings.points
    if settings.model not in registry.WAVELET_MODELS:
        return MIN_INITIAL_GRID_SIZE
    return max(MIN_INITIAL_GRID_SIZE, get_min_point_count(settings.wavelet, settings.levels))


def _apply_full_defaults(settings: FitSettings, system: "ODESystem") -> FitSettings:
    # The cost of SOAP's step is cubic in the width, so that grows more slowly with the states than for other recipes.
    width = settings.width or min(max(system.state_count, MIN_DEFAULT_WIDTH), MAX_DEFAULT_WIDTH)
    default_level_count = ADAPTIVE_LEVEL_COUNT if settings.has_adaptive_grid else None
    return settings.replace(width=width, levels=settings.levels or default_level_count)


def _apply_paper_defaults(settings: FitSettings) -> FitSettings:
    defaults = PAPER_DEFAULTS_BY_SYSTEM.get(settings.system, OTHER_PAPER_DEFAULTS)
    has_budget = settings.seconds or settings.steps
    return settings.replace(
        residual_weight=settings.residual_weight or defaults.residual_weight,
        halving=settings.halving or defaults.halving_step_count,
        steps=settings.steps if has_budget else defaults.step_count,
    )
