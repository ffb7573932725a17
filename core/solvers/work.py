"""The limits on the work of an integration.

Work is counted in steps of a small system, which take about 4 µs each, so that no result depends on the machine.
"""

import math
import time as clock
from dataclasses import dataclass

from core.errors import SettingError
from core.solvers.failures import FailureKind, IntegrationError
from core.systems.ode.system import ODESystem

WINDOW_OVERHEAD_WORK = 100
WINDOW_OVERHEAD_STEPS = 100

# After each period of this much work and this many steps, the work for the rest of the span is projected.
PERIOD_WORK = 3e5
PERIOD_STEPS = 30_000
MAX_PROJECTED_WORK = 2e8


@dataclass(frozen=True)
class Limits:
    """The resources of an integration: its work, and a timeout that ends at `deadline` on the monotonic clock."""

    timeout_seconds: float
    deadline: float
    max_work: float = math.inf


class WorkMeter:
    """Counts the work of integrating `system` up to `t_end`, and ends an integration that exceeds `limits`."""

    def __init__(self, system: ODESystem, t_end: float, limits: Limits) -> None:
        self._system = system
        self._t_end = t_end
        self._limits = limits
        self.total_work = 0.0
        self._start_period(system.t_start)

    def add_window(self, *, work: float, step_count: int) -> None:
        """Count one call of the integrator."""
        self.total_work += work + WINDOW_OVERHEAD_WORK
        self._period_step_count += step_count + WINDOW_OVERHEAD_STEPS

    def check_limits(self, time: float) -> None:
        """Check the limits for an integration that has reached `time`.

        Raises:
            SettingError: If the timeout has expired.
            IntegrationError: If the rest of the span would take too much work at the present pace.
        """
        if clock.monotonic() > self._limits.deadline:
            raise SettingError(
                "Solving {name} takes too long: over {seconds:g} s. Reduce $t_end, or use `oplab solve`.",
                name=self._system.name,
                seconds=self._limits.timeout_seconds,
            )

        period_work = self.total_work - self._period_start_work
        is_too_slow = False
        if period_work > PERIOD_WORK and self._period_step_count > PERIOD_STEPS:
            is_too_slow = period_work * (self._t_end - time) > MAX_PROJECTED_WORK * (time - self._period_start_time)
            self._start_period(time)

        if is_too_slow or self.total_work > self._limits.max_work:
            raise IntegrationError(
                FailureKind.TOO_MUCH_WORK,
                "Too much work: at {at} the solution changes too quickly for the solver to reach {t_end:g}; "
                "choose an earlier end time.",
                t_end=self._t_end,
            )

    def _start_period(self, time: float) -> None:
        self._period_start_time = time
        self._period_start_work = self.total_work
        self._period_step_count = 0
