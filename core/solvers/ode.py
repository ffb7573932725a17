"""The reference solution of an ODE system, by CVODES."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from core.errors import make_unknown_name_error
from core.solvers.failures import Failure
from core.solvers.integration import Integration
from core.solvers.scales import Tolerances
from core.solvers.work import Limits
from core.systems.ode.system import ODESystem
from core.utils.progress import track_progress

DEFAULT_TOLERANCE = 1e-13

# A state's absolute tolerance is `tolerance` times the larger of these fractions of its initial value and its peak.
# For a state that starts at 0, its peak stands in for the initial value.
INITIAL_VALUE_FRACTION = 1e-2
PEAK_FRACTION = 1e-8

# Until the peak of such a state is known, its scale is this fraction of the smallest nonzero initial value. If the
# peak turns out to be below that scale, the integration is repeated with a smaller one.
UNKNOWN_SCALE_FRACTION = 1e-5

# It is also repeated if a state falls below this fraction of its scale and grows back, as a rare prey does.
MIN_TROUGH_FRACTION = 1e-4
MIN_SCALE_RATIO = 1e-15
MAX_RESCALING_COUNT = 5
RESCALING_WORK_FACTOR = 10
RESCALING_EXTRA_WORK = 1e5


@dataclass(frozen=True)
class ODESolution:
    """The result of `integrate_ode`.

    Attributes:
        y: The states, which are NaN after a failure, shape (points, states).
        sensitivities: The derivatives of `y` by the requested constants, shape (points, states, constants).
        failure: Why the solution ends early, or None if it reaches the last time.
    """

    y: np.ndarray
    sensitivities: np.ndarray
    failure: Failure | None


def solve_ode(
    system: ODESystem,
    t: Float[np.ndarray, "points"],
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    timeout_seconds: float = math.inf,
) -> Float[np.ndarray, "points states"]:
    """Return the states of `integrate_ode`, shape (points, states). The rows after a failure are NaN."""
    return integrate_ode(system, t, tolerance=tolerance, timeout_seconds=timeout_seconds).y


@np.errstate(all="ignore")
def integrate_ode(
    system: ODESystem,
    t: Float[np.ndarray, "points"],
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    absolute_tolerance: float | None = None,
    sensitivity_names: Sequence[str] = (),
    timeout_seconds: float = math.inf,
) -> ODESolution:
    """Solve an ODE system, with its switches and events. Several threads may solve at once.

    Args:
        system: The system.
        t: The output times, not decreasing and not before `system.t_start`, shape (points,). The output at the time
            of an event is the state after it.
        tolerance: The relative tolerance of each step.
        absolute_tolerance: The absolute tolerance of every state. By default each state's follows its magnitude, so
            that the accuracy is the same in any units.
        sensitivity_names: The parameters and initial values, such as `k` and `X(0)`, by which to differentiate.
        timeout_seconds: The limit on the wall time.

    Raises:
        InputError: If the timeout expires, a name is unknown, or the timing of an event is invalid.
    """
    if t[0] < system.t_start or (t[1:] < t[:-1]).any():
        raise ValueError(f"t must be sorted and start at or after t_start = {system.t_start:g}; got {t}.")
    for name in sensitivity_names:
        if name not in system.constants:
            raise make_unknown_name_error(f"parameter of {system.name}:", name, system.constants)

    solver = _Solver(system, t.astype(float), sensitivity_names, timeout_seconds)
    if absolute_tolerance is None:
        integration = solver.integrate_with_automatic_scales(tolerance)
    else:
        scales = np.full(system.state_count, absolute_tolerance / tolerance)
        integration = solver.integrate(Tolerances(tolerance, scales, peak_fractions=np.zeros(system.state_count)))

    outputs = integration.stepper.outputs
    sensitivities = outputs[:, 1:].swapaxes(1, 2) / integration.direction_scales
    return ODESolution(y=outputs[:, 0], sensitivities=sensitivities, failure=integration.failure)


class _Solver:
    """Integrates one problem, as often as it takes to find the scale of each state."""

    def __init__(
        self, system: ODESystem, t: np.ndarray, sensitivity_names: Sequence[str], timeout_seconds: float
    ) -> None:
        self._system = system
        self._t = t
        self._sensitivity_names = sensitivity_names
        self._limits = Limits(timeout_seconds, deadline=time.monotonic() + timeout_seconds)

    def integrate(self, tolerances: Tolerances, *, max_work: float = math.inf) -> Integration:
        integration = Integration(
            self._system,
            self._t,
            tolerances=tolerances,
            limits=replace(self._limits, max_work=max_work),
            sensitivity_names=self._sensitivity_names,
        )
        with track_progress(f"Solving {self._system.name}", 1):
            integration.run()
        return integration

    def integrate_with_automatic_scales(self, tolerance: float) -> Integration:
        magnitudes = np.abs(self._system.initial_state)
        starts_at_zero = magnitudes == 0
        unknown_scale = UNKNOWN_SCALE_FRACTION * magnitudes[~starts_at_zero].min(initial=1.0)
        tolerances = Tolerances(
            relative=tolerance,
            scales=np.where(starts_at_zero, unknown_scale, INITIAL_VALUE_FRACTION * magnitudes),
            peak_fractions=np.where(starts_at_zero, INITIAL_VALUE_FRACTION, PEAK_FRACTION),
        )

        integration = self.integrate(tolerances)
        if integration.failure:
            return integration

        # A state that grows from a tiny source would amplify the error that it had while it was below its scale.
        source_scale = INITIAL_VALUE_FRACTION * self._find_smallest_source(integration, starts_at_zero)
        if source_scale < MIN_TROUGH_FRACTION * unknown_scale:
            source_tolerances = replace(tolerances, scales=np.where(starts_at_zero, source_scale, tolerances.scales))
            repetition = self.integrate(source_tolerances, max_work=_get_repetition_budget(integration))
            if not repetition.failure:
                return self._rescale(repetition, source_tolerances)
        return self._rescale(integration, tolerances)

    def _find_smallest_source(self, integration: Integration, starts_at_zero: np.ndarray) -> float:
        """Return the least amount that a state which starts at 0 gains over the span, at a steady initial rate."""
        system = self._system
        rates = np.abs(integration.initial_rates)
        indices = np.flatnonzero(starts_at_zero & (rates > 0))
        steady_rates = [rates[i] for i in indices if not system.rhs[system.states[i]].has(system.time_symbol)]
        return min(steady_rates, default=math.inf) * (self._t[-1] - system.t_start)

    def _rescale(self, integration: Integration, tolerances: Tolerances) -> Integration:
        """Repeat `integration` with smaller scales for the states that stayed, or fell far, below theirs."""
        max_work = _get_repetition_budget(integration)
        for _ in range(MAX_RESCALING_COUNT):
            tracker = integration.stepper.tracker
            is_small = (tracker.peaks > 0) & (tracker.peaks < tolerances.scales)
            has_trough = (tracker.troughs > 0) & (tracker.troughs < MIN_TROUGH_FRACTION * tracker.scales)
            if not (is_small | has_trough).any():
                break

            magnitudes = np.where(has_trough, tracker.troughs, tracker.peaks)
            scales = np.maximum(INITIAL_VALUE_FRACTION * magnitudes, MIN_SCALE_RATIO * tolerances.scales)
            tolerances = Tolerances(
                relative=tolerances.relative,
                scales=np.where(is_small | has_trough, scales, tolerances.scales),
                peak_fractions=np.where(has_trough, 0, tolerances.peak_fractions),
            )
            repetition = self.integrate(tolerances, max_work=max_work)
            if repetition.failure:
                break  # The state is only the rounding error of its rate.
            integration = repetition
        return integration


def _get_repetition_budget(integration: Integration) -> float:
    """Return the work that a repetition of `integration` with smaller scales may take."""
    return RESCALING_WORK_FACTOR * integration.stepper.meter.total_work + RESCALING_EXTRA_WORK
