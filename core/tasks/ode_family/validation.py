"""Validation of a family's settings."""

import math
from typing import TYPE_CHECKING

from core.errors import SettingError
from core.tasks.ode_common.validation import resolve_network_settings
from core.tasks.ode_family.settings import FamilySettings
from core.tasks.ode_family.sizes import FAMILY_SIZES, MAX_VARIED_COUNT
from core.tasks.validation import resolve_budget

if TYPE_CHECKING:
    from core.systems.ode.system import ODESystem

MIN_POINTWISE_WIDTH = 48  # By default. Without a non-local layer, width is cheap.


def resolve_family_settings(settings: FamilySettings, system: "ODESystem") -> FamilySettings:
    """Validate `settings` against `system`, and return them with every default filled in.

    Raises:
        InputError: If a family of `system` cannot be trained with `settings`.
    """
    if not 1 <= len(settings.vary) <= MAX_VARIED_COUNT:
        raise SettingError(
            "A family varies 1 to {limit} values, but $vary has {count}; give each a name and a range, LOW:HIGH.",
            limit=MAX_VARIED_COUNT,
            count=len(settings.vary),
        )

    for name, bounds in settings.vary.items():
        if not _is_finite_range(bounds):
            raise SettingError(
                "In $vary, the range of {name} must be two finite numbers, the lower first; got {bounds}.",
                name=name,
                bounds=bounds,
            )

        system.with_values({name: bounds[0]})  # Raises if the system has no such name.

        if name in settings.parameters:
            raise SettingError("{name} is in both $parameters and $vary; remove it from one of them.", name=name)

    settings = settings.replace(model=settings.resolve_model())
    has_pointwise_default = settings.model == "pinn" and settings.width is None

    point_count = FAMILY_SIZES[len(settings.vary)].point_count
    settings = resolve_network_settings(settings, system, point_count=point_count)
    if has_pointwise_default:
        settings = settings.replace(width=max(settings.width, MIN_POINTWISE_WIDTH))
    return resolve_budget(settings)


def _is_finite_range(bounds: object) -> bool:
    match bounds:
        case [int(low) | float(low), int(high) | float(high)]:
            return -math.inf < low < high < math.inf
        case _:
            return False
