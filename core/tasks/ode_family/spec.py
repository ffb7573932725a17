"""The `TaskSpec` of a family."""

from typing import TYPE_CHECKING

from core.tasks.base import LIBRARY_BYTES
from core.tasks.ode_common.resource_estimates import count_spectral_weights
from core.tasks.ode_common.spec import ODETaskSpec
from core.tasks.ode_common.system import load_run_system
from core.tasks.ode_family.settings import FamilySettings
from core.tasks.ode_family.sizes import FAMILY_SIZES
from core.tasks.ode_family.validation import resolve_family_settings
from core.tracking.run import Run

if TYPE_CHECKING:
    from core.systems.ode.system import ODESystem

BYTES_PER_TRAINING_STATE = 100e3  # For one state of one member: its solutions and its curve.
BYTES_PER_EVALUATED_VALUE = 512
BYTES_PER_SPECTRAL_WEIGHT = 48


class FamilySpec(ODETaskSpec[FamilySettings]):
    """A supervised operator for a range of up to six values."""

    settings_class = FamilySettings
    task_path = "core.tasks.ode_family.task:FamilyTask"
    plots_path = "core.tasks.ode_family.plots:PLOTS"
    description = "a family"
    run_name_suffix = "-family"
    memory_remedy = "use fewer $points or states, or a smaller $width"

    step_seconds = 0.01
    evaluation_seconds = 4.0

    def resolve_for_system(self, settings: FamilySettings, system: "ODESystem") -> FamilySettings:
        return resolve_family_settings(settings, system)

    def estimate_memory_bytes(self, run: Run) -> float:
        settings = run.get_settings(FamilySettings)
        size = FAMILY_SIZES[len(settings.vary)]

        bytes_per_state = BYTES_PER_TRAINING_STATE * size.member_count + BYTES_PER_EVALUATED_VALUE * settings.points
        data_bytes = load_run_system(run).state_count * bytes_per_state
        weight_bytes = BYTES_PER_SPECTRAL_WEIGHT * count_spectral_weights(settings, size.point_count)
        return LIBRARY_BYTES + data_bytes + weight_bytes


SPEC = FamilySpec()
