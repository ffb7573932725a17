"""Integrate an ODE system across its switches and events, together with its forward sensitivities.

Where the states or the rates jump at a time τ that depends on a parameter p, the sensitivity S = ∂y/∂p jumps too:
S⁺ = d(y⁺)/dp - f⁺ dτ/dp, where y⁺ is differentiated along the moving point, at which dy⁻/dp = S⁻ + f⁻ dτ/dp.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from core.errors import InputError
from core.solvers.chattering import ChatteringDetector
from core.solvers.compiled_system import BoundFunction
from core.solvers.failures import Failure, FailureKind, IntegrationError
from core.solvers.scales import Tolerances
from core.solvers.stepper import Stepper
from core.solvers.work import Limits
from core.systems.language.statements import format_initial_name
from core.systems.ode.event_queue import EventQueue, Execution, round_time
from core.systems.ode.jumps import find_pulse_times, tabulate_switch
from core.systems.ode.system import ODESystem


@dataclass(frozen=True)
class _Trigger:
    """What an execution needs from the time of its trigger.

    Attributes:
        time_derivatives: The derivatives of the execution time, shape (directions,).
        assigned_values: The values of the assignments, if they are taken at the trigger, and their derivatives,
            shape (1 + directions, assignments).
    """

    time_derivatives: np.ndarray
    assigned_values: np.ndarray | None


class Integration:
    """One pass over the times `t`, with sensitivities to the constants called `sensitivity_names`.

    Attributes:
        stepper: The trajectory.
        direction_scales: The length of each direction. Derivatives by log p have the units and the tolerances of
            the states, shape (directions,).
        initial_rates: The right-hand side at the start, after any events there, shape (states,).
        failure: Why the pass ended early, if it did.
    """

    def __init__(
        self,
        system: ODESystem,
        t: np.ndarray,
        *,
        tolerances: Tolerances,
        limits: Limits,
        sensitivity_names: Sequence[str],
    ) -> None:
        self._system = system
        self._t_end = float(t[-1])
        self._direction_count = len(sensitivity_names)
        self.stepper = Stepper(system, t, tolerances=tolerances, limits=limits, direction_count=self._direction_count)
        self._compiled = self.stepper.compiled
        self._parameters = self.stepper.parameters[0]
        self._bound_functions: dict[tuple[sympy.Expr, ...], BoundFunction] = {}

        self._time_switches = [tabulate_switch(system, call, self._t_end) for call in self._compiled.switches.of_time]
        self._parameters[self._compiled.time_modes] = [switch.values[0] for switch in self._time_switches]
        switch_times = [switch.times for switch in self._time_switches]
        self._stop_times = np.unique(np.concatenate([*switch_times, *find_pulse_times(system, self._t_end), t[-1:]]))

        self._queue = EventQueue(system, self._t_end)
        self._chattering = ChatteringDetector(system, span=self._t_end - system.t_start)

        self.direction_scales = np.array([abs(system.constants[name]) or 1.0 for name in sensitivity_names])
        if sensitivity_names:
            self._initialize_directions(sensitivity_names)
        self.initial_rates = np.zeros(system.state_count)
        self.failure: Failure | None = None

    def run(self) -> None:
        """Integrate to the last output time, or until `failure`."""
        stepper = self.stepper
        try:
            self._update_monitors()
            self._handle_stop()
            self.initial_rates = stepper.observe().rates.copy()
            while stepper.time < self._t_end:
                next_stop_time = self._stop_times[self._stop_times.searchsorted(stepper.time, "right")]
                stepper.advance(min(float(next_stop_time), self._queue.next_time))
                self._handle_stop()
        except IntegrationError as error:
            self.failure = error.to_failure(self._system, stepper.time)

    def _initialize_directions(self, names: Sequence[str]) -> None:
        """Set the derivatives of the constants and of the initial states."""
        system = self._system
        directions = self.stepper.parameters[1:]
        indices = {name: index for index, name in enumerate(system.constants)}
        for name, expression in system.initial_conditions.items():
            if not expression.is_Number and name not in system.overrides:
                self._seed_directions(names, indices)
                directions[:, indices[name]] = self._linearize((expression,), np.zeros(len(names)))[1:, 0]
        self._seed_directions(names, indices)

        self.stepper.values[1:] = directions[:, [indices[format_initial_name(state)] for state in system.states]]

    def _seed_directions(self, names: Sequence[str], indices: dict[str, int]) -> None:
        for direction, name in enumerate(names):
            self.stepper.parameters[1 + direction, indices[name]] = self.direction_scales[direction]

    def _handle_stop(self) -> None:
        """Update the modes, execute the events that are due, and store the result if this is an output time."""
        stepper = self.stepper
        switch_derivatives = self._update_modes()
        if self._system.events:
            self._execute_events(switch_derivatives)

        # An output time that falls short of this time only by rounding error also gets the values after the events.
        first = stepper.t.searchsorted(stepper.time)
        last = stepper.t.searchsorted(stepper.time, "right")
        if first > 0 and round_time(stepper.t[first - 1]) >= stepper.time:
            first -= 1
        stepper.outputs[first:last] = stepper.values

        truth_values = self._parameters[self._compiled.monitors][len(self._compiled.monitored_calls) :]
        for constraint, holds in zip(self._system.constraints, truth_values):
            if not holds:
                template = "A constraint is violated at {at}: {message}"
                raise IntegrationError(FailureKind.CONSTRAINT, template, message=constraint.message)

    def _update_monitors(self) -> np.ndarray:
        """Store the current value of each monitor, and return the events' conditions."""
        observation = self.stepper.observe()
        self._parameters[self._compiled.monitors] = observation.monitors
        return observation.conditions

    def _update_modes(self) -> dict[sympy.Expr, np.ndarray]:
        """Set each mode to its current value, and return the derivatives of the time of each switch that changed."""
        compiled = self._compiled
        time = self.stepper.time
        time_derivatives: dict[sympy.Expr, np.ndarray] = {}

        for index, (call, switch) in enumerate(zip(compiled.switches.of_time, self._time_switches)):
            self._set_mode(compiled.time_modes.start + index, switch.get_value(time), call, time_derivatives)

        if compiled.monitors.start < compiled.monitors.stop:
            monitors = self.stepper.observe().monitors
            self._check_equalities(monitors)
            for index, call in enumerate(compiled.switches.of_states):
                has_changed = self._set_mode(compiled.monitors.start + index, monitors[index], call, time_derivatives)
                if has_changed and call in compiled.switches.in_rhs:
                    self._chattering.record_switch(call, time)
            self._parameters[compiled.monitors] = monitors
        return time_derivatives

    def _check_equalities(self, monitors: np.ndarray) -> None:
        """Raise an `InputError` if a state has just passed through an equality in the condition of an event."""
        calls = self._compiled.monitored_calls
        last_monitors = self._parameters[self._compiled.monitors]
        for equality, marker, event in self._compiled.switches.equalities:
            has_crossed = monitors[calls.index(marker)] != last_monitors[calls.index(marker)]
            if has_crossed and not last_monitors[calls.index(equality)]:
                raise InputError(
                    f"The condition of `{event.label}` holds only for an instant, at time {self.stepper.time:g}; "
                    "use <= or >= instead of ==, to give the direction of the crossing."
                )

    def _set_mode(
        self, index: int, value: float, call: sympy.Expr, time_derivatives: dict[sympy.Expr, np.ndarray]
    ) -> bool:
        """Set entry `index` of the parameter vector, the mode of `call`, and return whether it changed."""
        if self._parameters[index] == value:
            return False

        cause = _find_cause(call, time_derivatives)
        derivatives = self._differentiate_crossing(call) if cause is None else time_derivatives[cause]
        time_derivatives[call] = derivatives

        self._shift_sensitivities(derivatives)
        self._parameters[index] = value
        self._shift_sensitivities(-derivatives)
        return True

    def _differentiate_crossing(self, call: sympy.Expr) -> np.ndarray:
        """Return the derivatives of the time at which the argument of `call` crosses its threshold."""
        derivatives = np.zeros(self._direction_count)
        speed = self._compute_crossing_speed(call) if self._direction_count else 0
        if speed:
            derivatives = -self._linearize((_get_level(call),), derivatives)[1:, 0] / speed
        return derivatives

    def _compute_crossing_speed(self, call: sympy.Expr) -> float:
        """Return the rate at which the argument of `call` approaches its threshold."""
        _, jacobian = self._evaluate((_get_level(call),))
        return jacobian[0, 0] + jacobian[0, 1 : 1 + self._system.state_count] @ self.stepper.observe().rates

    def _shift_sensitivities(self, time_derivatives: np.ndarray) -> None:
        """Turn the derivatives at a fixed time into those along a point whose time has `time_derivatives`."""
        if time_derivatives.any():
            self.stepper.values[1:] += np.outer(time_derivatives, self.stepper.observe().rates)

    def _evaluate(self, expressions: tuple[sympy.Expr, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Return the values of `expressions`, and their Jacobian by the time, the states and the parameter vector."""
        if expressions not in self._bound_functions:
            function = self._compiled.get_linearization(expressions)
            self._bound_functions[expressions] = BoundFunction(function, self._parameters)

        values, jacobian = self._bound_functions[expressions](self.stepper.time, self.stepper.values[0])
        return values, np.nan_to_num(jacobian, posinf=0, neginf=0).reshape(len(expressions), -1)

    def _evaluate_scalar(self, expression: sympy.Expr) -> float:
        return float(expression) if expression.is_Number else float(self._evaluate((expression,))[0][0])

    def _linearize(self, expressions: tuple[sympy.Expr, ...], time_derivatives: np.ndarray) -> np.ndarray:
        """Return the values of `expressions`, then their derivatives along a point whose time has `time_derivatives`.

        The result has the shape (1 + directions, expressions).
        """
        if not expressions:
            return np.zeros((1 + self._direction_count, 0))

        values, jacobian = self._evaluate(expressions)
        if not self._direction_count:
            return values[None]

        stepper = self.stepper
        state_derivatives = stepper.values[1:] + np.outer(time_derivatives, stepper.observe().rates)
        directions = np.column_stack([time_derivatives, state_derivatives, stepper.parameters[1:]])
        return np.vstack([values, directions @ jacobian.T])

    def _execute_events(self, switch_derivatives: dict[sympy.Expr, np.ndarray]) -> None:
        time = self.stepper.time
        last_derivatives = np.zeros(self._direction_count)
        conditions = self._update_monitors()
        while True:
            for triggered in self._queue.update_triggers(time, conditions.tolist(), self._evaluate_scalar):
                cause = _find_cause(triggered.event.condition, switch_derivatives)
                if cause in self._compiled.switches.of_states:
                    speed = abs(self._compute_crossing_speed(cause))
                    self._chattering.record_trigger(triggered.event_index, time, speed)
                self._record_trigger(triggered, switch_derivatives.get(cause, last_derivatives))

            execution = self._queue.pop_due(time, self._evaluate_scalar)
            if execution is None:
                return

            trigger = execution.context or self._describe_fixed_trigger(execution)
            conditions = self._execute(execution, trigger)
            last_derivatives = trigger.time_derivatives

    def _record_trigger(self, execution: Execution, time_derivatives: np.ndarray) -> None:
        event = execution.event
        assigned_values = None
        if event.uses_trigger_values:
            assigned_values = self._linearize(tuple(event.assignments.values()), time_derivatives)
        if event.delay is not None and self._direction_count:
            time_derivatives = time_derivatives + self._linearize((event.delay,), time_derivatives)[1:, 0]
        execution.context = _Trigger(time_derivatives, assigned_values)

    def _describe_fixed_trigger(self, execution: Execution) -> _Trigger:
        time_derivatives = np.zeros(self._direction_count)
        if self._direction_count:
            event = execution.event
            derivatives = self._linearize((event.time, event.period or sympy.S.Zero), time_derivatives)[1:]
            time_derivatives = derivatives @ (1, execution.repetition)
        return _Trigger(time_derivatives, assigned_values=None)

    def _execute(self, execution: Execution, trigger: _Trigger) -> np.ndarray:
        """Assign the new values, and return the events' conditions after that."""
        event = execution.event
        assigned_values = trigger.assigned_values
        if assigned_values is None:
            assigned_values = self._linearize(tuple(event.assignments.values()), trigger.time_derivatives)

        for state, value in zip(event.assignments, assigned_values[0]):
            if not math.isfinite(value):
                template = "The event `{label}` assigns {value} to {state} at {at}; check its assignment."
                raise IntegrationError(
                    FailureKind.NON_FINITE_RATE, template, label=event.label, value=value, state=state
                )

        self._shift_sensitivities(trigger.time_derivatives)
        self.stepper.values[:, [self._system.states.index(state) for state in event.assignments]] = assigned_values
        conditions = self._update_monitors()
        self._shift_sensitivities(-trigger.time_derivatives)
        return conditions


def _find_cause(expression: sympy.Expr, changed_switches: Iterable[sympy.Expr]) -> sympy.Expr | None:
    """Return the first of `changed_switches` that `expression` contains, if there is one."""
    return next((call for call in changed_switches if expression.has(call)), None)


@functools.lru_cache(maxsize=1024)
def _get_level(switch: sympy.Expr) -> sympy.Expr:
    """Return the expression that is constant at the threshold of `switch`."""
    return switch.args[0] - switch.args[1] if len(switch.args) == 2 else switch.args[0]
