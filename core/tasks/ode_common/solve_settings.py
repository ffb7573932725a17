"""The settings of the `solve` command, and the output times that they describe."""

from typing import TYPE_CHECKING

import numpy as np
import param

from core.errors import SettingError
from core.settings import MAX_NUMBER, declare_optional_text, parse_number, split_names
from core.tasks.ode_common.settings import TIME_BOUNDS, SolveSettings
from core.tasks.ode_common.validation import resolve_solve_settings

if TYPE_CHECKING:
    from core.systems.ode.system import ODESystem


class SolveCommandSettings(SolveSettings):
    """An ODE system, and any start time and output times. Unlike a network, the solver needs no even grid."""

    t_start = param.Number(None, bounds=TIME_BOUNDS, doc="The time of the initial values; by default the system's own.")
    times = declare_optional_text("The output times, in increasing order, instead of an even grid.")


def build_output_times(settings: SolveCommandSettings, system: "ODESystem") -> np.ndarray:
    """Return `settings.times`, or else the even grid from the start time of `system` to the end time.

    Raises:
        InputError: If the times are invalid, or there is no end time after the start time.
    """
    if settings.times is not None:
        return _parse_times(settings, system.t_start)

    t_end = resolve_solve_settings(settings, system).t_end
    return np.linspace(system.t_start, t_end, settings.points)


def _parse_times(settings: SolveCommandSettings, t_start: float) -> np.ndarray:
    if settings.t_end is not None:
        raise SettingError("$times and $t_end are mutually exclusive, because the last of the times is the end time.")

    times = [parse_number(text) for text in split_names(settings.times)]
    for time in times or [settings.times]:
        if isinstance(time, str) or not abs(time) <= MAX_NUMBER:
            template = "$times must be finite numbers, separated by commas, as in 0,0.5,2; got {time!r}."
            raise SettingError(template, time=time)

    t = np.array(times, dtype=float)
    decreasing_indices = np.flatnonzero(np.diff(t) < 0)
    if len(decreasing_indices):
        index = decreasing_indices[0]
        template = "$times must be in increasing order; got {later:g} after {earlier:g}."
        raise SettingError(template, earlier=t[index], later=t[index + 1])
    if t[0] < t_start:
        template = "$times must not precede the start time, {t_start:g}; got {time:g}. Set it with $t_start."
        raise SettingError(template, t_start=t_start, time=t[0])
    return t
