"""Validation of settings and values against an ODE system, and the defaults that depend on the system."""

from typing import TYPE_CHECKING

from core import registry
from core.errors import InputError, SettingError
from core.tasks.ode_common.settings import NetworkSettings, NetworkSettingsT, SolveSettingsT
from core.tasks.ode_common.system import load_run_system
from core.tracking.run import Run
from core.utils.wavelet_levels import resolve_level_count

if TYPE_CHECKING:
    from core.systems.ode.system import ODESystem

MAX_STATE_COUNT = 200
DEFAULT_WIDTH_PER_STATE = 4
MIN_DEFAULT_WIDTH = 16
MAX_DEFAULT_WIDTH = 256


class OutOfRangeError(InputError):
    """A value lies outside the range on which a family was trained. `reason` is the message without its remedy."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.reason} Stay in that range, or train a family on a wider one."


def resolve_solve_settings(settings: SolveSettingsT, system: "ODESystem") -> SolveSettingsT:
    """Validate `settings.parameters` against `system`, and return `settings` with `t_end` filled in.

    Raises:
        InputError: If a parameter is unknown, the initial state is not finite, or no end time follows the start.
    """
    system.with_values(settings.parameters).validate_initial_state()

    t_end = system.t_end if settings.t_end is None else settings.t_end
    if t_end is None:
        raise SettingError(
            "System {name!r} has no end time; give $t_end, or add a line such as t_end = 10 to its equations.",
            name=system.name,
        )
    if t_end <= system.t_start:
        template = "$t_end must be above the start time, {t_start:g}; got {t_end:g}."
        raise SettingError(template, t_start=system.t_start, t_end=t_end)
    return settings.replace(t_end=t_end)


def resolve_network_settings(settings: NetworkSettingsT, system: "ODESystem", *, point_count: int) -> NetworkSettingsT:
    """Validate `settings` against `system`, and return them with `t_end`, `levels` and `width` filled in.

    Args:
        settings: The settings of a fit or a family.
        system: The equations.
        point_count: The size of the grid on which the operator acts, which limits the wavelet levels.
    """
    if not 1 <= system.state_count <= MAX_STATE_COUNT:
        raise InputError(
            f"System {system.name!r} has {system.state_count} states, but a network supports 1 to {MAX_STATE_COUNT}; "
            "use `oplab solve`."
        )

    if system.state_dependent_events:
        raise InputError(
            f"The event `{system.state_dependent_events[0].label}` of {system.name!r} is triggered by a state, but a "
            "network supports only events at known times; use `oplab solve`."
        )

    settings = resolve_solve_settings(settings, system)

    level_count = None
    if settings.model in registry.WAVELET_MODELS:
        level_count = resolve_level_count(point_count, settings.wavelet, settings.levels)

    default_width = min(max(DEFAULT_WIDTH_PER_STATE * system.state_count, MIN_DEFAULT_WIDTH), MAX_DEFAULT_WIDTH)
    return settings.replace(levels=level_count, width=settings.width or default_width)


def get_varied_values(run: Run, system: "ODESystem") -> list[float]:
    """Return the inputs with which the network of `run` predicts the trajectory of `system`.

    Args:
        run: A fit or a family.
        system: The run's equations, with any values.

    Returns:
        The value in `system` of each quantity that the run varies. For a fit the list is empty.

    Raises:
        OutOfRangeError: If a varied value is outside its range.
        InputError: If another value differs from the run's.
    """
    ranges = run.get_settings(NetworkSettings).get_varied_ranges()
    _check_fixed_values(run, system, varied_names=list(ranges))

    values = []
    for name, (low, high) in ranges.items():
        value = system.constants[name]
        if not low <= value <= high:
            raise OutOfRangeError(
                f"Run {run.name!r} was trained on {name} from {low:g} to {high:g}; got {name} = {value:.9g}."
            )
        values.append(value)
    return values


def _check_fixed_values(run: Run, system: "ODESystem", *, varied_names: list[str]) -> None:
    """Raise an `InputError` if `system` differs from the run's system in a value that is set but not varied."""
    trained_system = load_run_system(run)

    # Only overrides are compared: an initial value that depends on a varied parameter is expected to differ.
    overridden_names = system.overrides.keys() | trained_system.overrides.keys()
    fixed_names = trained_system.constants.keys() - varied_names

    for name in sorted(overridden_names & fixed_names):
        trained_value = trained_system.constants[name]
        value = system.constants.get(name)
        if value == trained_value:
            continue

        received = f"no {name}" if value is None else f"{name} = {value:.9g}"
        if varied_names:
            remedy = f"It varies only {' and '.join(varied_names)}."
        else:
            remedy = "Use `oplab family` to learn a range of values."
        raise InputError(f"Run {run.name!r} was trained only on {name} = {trained_value:.9g}; got {received}. {remedy}")
