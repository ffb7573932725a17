"""An ODE system as CasADi functions, in which each switch is a parameter, so that the right-hand side is smooth."""

import functools
import threading
from collections.abc import Sequence
from typing import NamedTuple

import casadi
import numpy as np
import sympy
from casadi import SX

from core.solvers.casadi_expressions import Converter, SplitTime, stack
from core.systems.ode.switches import find_switches
from core.systems.ode.system import ODESystem

# CasADi's expression graphs count their references without a lock. Evaluating a finished function needs none.
GRAPH_LOCK = threading.RLock()


class Observation(NamedTuple):
    """The values that the solver needs at one point of a trajectory.

    Attributes:
        rates: The right-hand side under the current modes, shape (states,).
        monitors: The value of each state switch, state marker and constraint, shape (monitors,).
        conditions: The truth value of each event's condition, or 0 if it has none, shape (events,).
        stiffness: The fastest decay rate on the Jacobian's diagonal, shape (1,).
    """

    rates: np.ndarray
    monitors: np.ndarray
    conditions: np.ndarray
    stiffness: np.ndarray


def compile_system(system: ODESystem) -> "CompiledSystem":
    """Return the compiled form of `system`, which its copies with other values share."""
    with GRAPH_LOCK:
        return system.get_cached("casadi", lambda: CompiledSystem(system))


class CompiledSystem:
    """The functions of (time, states, parameter vector) that describe `system`.

    A mode is the value at which a switch is held during an integration. A monitor is a piecewise constant function
    of the states whose change ends an integration. The parameter vector holds the constants, the modes of the time
    switches, the last values of the monitors, which include the modes of the state switches, the noise levels,
    and an offset to the time, which is 0 outside of an integration.

    Attributes:
        switches: The system's switches.
        monitored_calls: The state switches and state markers, which are the first monitors.
        time_modes: The slice of the parameter vector with the modes of the time switches.
        monitors: Its slice with the monitors: `monitored_calls`, then the constraints.
        noise_levels: Its slice with the magnitude of the solver's error in each state.
        parameter_count: Its length.
        arguments: The symbols of the time, the states and the parameter vector.
        rates: The right-hand side, shape (states, 1).
        jacobian: Its sparse Jacobian by the states.
        has_changed: Whether a monitor differs from its last value, shape (1, 1), or (0, 1) without monitors.
        count_changes: The function of `has_changed`.
    """

    def __init__(self, system: ODESystem) -> None:
        self.switches = find_switches(system)
        self.monitored_calls = list(dict.fromkeys([*self.switches.of_states, *self.switches.state_markers]))

        constant_count = len(system.constants)
        self.time_modes = slice(constant_count, constant_count + len(self.switches.of_time))
        monitor_count = len(self.monitored_calls) + len(system.constraints)
        self.monitors = slice(self.time_modes.stop, self.time_modes.stop + monitor_count)
        self.noise_levels = slice(self.monitors.stop, self.monitors.stop + system.state_count)
        self.parameter_count = self.noise_levels.stop + 1

        time = SX.sym("t")
        states = SX.sym("y", system.state_count)
        parameters = SX.sym("p", self.parameter_count)
        self.arguments = [time, states, parameters]

        elements = casadi.vertsplit(parameters)
        keys = [*map(sympy.Symbol, [*system.states, *system.constants]), *self.switches.of_time]
        replacements = dict(zip(keys, [*casadi.vertsplit(states), *elements]))
        noise_levels = dict(zip(map(sympy.Symbol, system.states), elements[self.noise_levels]))
        split_time = SplitTime(system.time_symbol, origin=time, offset=elements[-1])
        make_converter = functools.partial(Converter, noise_levels=noise_levels, split_time=split_time)
        self._converter = make_converter(replacements)

        self.rates = self._converter.convert_all(system.rhs.values())
        if self.switches.of_states:
            modes = dict(zip(self.switches.of_states, elements[self.monitors]))
            held_rates = make_converter({**replacements, **modes}).convert_all(system.rhs.values())
            # A held branch such as log(x) of if(x > 0, log(x), 0) may be undefined beyond its switch.
            self.rates = casadi.if_else(casadi.eq(held_rates, held_rates), held_rates, self.rates)

        # In reverse mode, a NaN in an inactive branch would spread.
        self.jacobian = casadi.jacobian(self.rates, states, {"allow_reverse": False})

        monitors = stack([self._converter.convert_all(self.monitored_calls), *self._build_constraints(system)])
        self.has_changed = SX(0, 1)
        if monitor_count:
            differences = casadi.fabs(monitors - stack(elements[self.monitors]))
            self.has_changed = casadi.sum1(differences > 0)

        conditions = [sympy.S.Zero if event.condition is None else event.condition for event in system.events]
        stiffness = casadi.mmax(stack([SX(0.0), -casadi.densify(stack([casadi.diag(self.jacobian)]))]))
        outputs = [self.rates, monitors, self._converter.convert_all(conditions), stiffness]
        self.observe = casadi.Function("observe", self.arguments, [casadi.densify(output) for output in outputs])
        self.count_changes = casadi.Function("count_changes", self.arguments, [casadi.densify(self.has_changed)])
        self._get_linearization = functools.cache(self._build_linearization)

    def _build_constraints(self, system: ODESystem) -> list[SX]:
        """Return whether each constraint holds for the states, or for the states moved by their noise levels."""
        _, states, parameters = self.arguments
        truth_values = []
        for constraint in system.constraints:
            condition = self._converter.convert(constraint.condition)
            noise_levels = parameters[self.noise_levels]
            holds_above = casadi.substitute(condition, states, states + noise_levels)
            holds_below = casadi.substitute(condition, states, states - noise_levels)
            truth_values.append(casadi.logic_or(condition, casadi.logic_or(holds_above, holds_below)))
        return truth_values

    def get_linearization(self, expressions: tuple[sympy.Expr, ...]) -> casadi.Function:
        """Return the function of the values of `expressions`, and of their transposed Jacobian by all arguments."""
        with GRAPH_LOCK:
            return self._get_linearization(expressions)

    def _build_linearization(self, expressions: tuple[sympy.Expr, ...]) -> casadi.Function:
        values = self._converter.convert_all(expressions)
        jacobian = casadi.jacobian(values, stack(self.arguments), {"allow_reverse": False})
        return casadi.Function("linearize", self.arguments, [casadi.densify(values), casadi.densify(jacobian.T)])


class BoundFunction:
    """A function of (time, states, parameter vector) with its own buffers, for quick calls from one thread.

    Args:
        function: The function. Its outputs are dense.
        parameters: The parameter vector. Later changes to it are seen.
    """

    def __init__(self, function: casadi.Function, parameters: np.ndarray) -> None:
        self._time = np.zeros(1)
        self._states = np.zeros(function.nnz_in(1))
        self._inputs = [self._time, self._states, parameters]
        self._outputs = [np.zeros(function.nnz_out(index)) for index in range(function.n_out())]

        self._buffer, self._evaluate = function.buffer()
        for index, array in enumerate(self._inputs):
            self._buffer.set_arg(index, array.data)
        for index, array in enumerate(self._outputs):
            self._buffer.set_res(index, array.data)

    def __call__(self, time: float, states: np.ndarray) -> Sequence[np.ndarray]:
        """Return a copy of each output, flattened in column-major order."""
        self._time[0] = time
        self._states[:] = states
        self._evaluate()
        return [array.copy() for array in self._outputs]
