"""The representation of a system of ordinary differential equations."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
import sympy

from core.errors import InputError, make_unknown_name_error
from core.systems.language.compiler import CompiledFunction, compile_expressions
from core.systems.language.opaque import evaluate_expression
from core.systems.language.statements import TIME_NAME, format_initial_name
from core.systems.ode.events import Constraint, Event
from core.systems.parameter import Parameter

MAX_LABEL_LENGTH = 20

Value = TypeVar("Value")


@dataclass(frozen=True)
class Quantity:
    """A parameter or an initial value, as an equations file declares it: `value in [low, high]  # comment`."""

    value: float
    bounds: tuple[float, float] | None = None
    comment: str = ""

    def to_parameter(self) -> Parameter:
        """Return a `Parameter` whose range contains `value`. A short comment becomes its label."""
        low, high = self.bounds or self._get_default_bounds()
        label = self.comment if len(self.comment) <= MAX_LABEL_LENGTH else ""
        return Parameter(value=self.value, low=min(low, self.value), high=max(high, self.value), label=label)

    def _get_default_bounds(self) -> tuple[float, float]:
        if self.value == 0:
            return 0, 1
        low, high = sorted((self.value / 2, 2 * self.value))
        return low, high


def resolve_constants(
    parameters: Mapping[str, float], initial_conditions: Mapping[str, sympy.Expr], overrides: Mapping[str, float]
) -> dict[str, float]:
    """Evaluate every parameter and initial value.

    Args:
        parameters: The default value of each parameter.
        initial_conditions: The expression of each initial value, keyed as `X(0)`, in dependency order.
        overrides: Values that replace either kind. They propagate to the initial values that depend on them.

    Returns:
        The parameters followed by the initial values, by name.
    """
    constants = {name: float(overrides.get(name, default)) for name, default in parameters.items()}
    for name, expression in initial_conditions.items():
        if name in overrides:
            constants[name] = float(overrides[name])
        else:
            constants[name] = float(evaluate_expression(expression, constants))
    return constants


@dataclass(frozen=True, eq=False)
class ODESystem:
    """The initial value problem dy/dt = rhs(t, y; constants), y(t_start) = initial_conditions(parameters).

    Attributes:
        name: The name shown in messages and titles.
        text: The equations file that the system was parsed from.
        rhs: The right-hand side of each state's equation, by state name.
        initial_conditions: The expression of each initial value, in dependency order. The keys are `X(0)`, for any
            `t_start`.
        outputs: The expressions that a solution reports, by name. They default to the states.
        quantities: The declarations of the parameters and initial values, by name.
        t_end: The default end time, if the file gives one.
        nmse_offset: The offset added to the reference in the denominator of the NMSE.
        t_start: The time of the initial values.
        time_name: The name of the independent variable, which is also the name of its symbol in the expressions.
        events: The events, in the order of their definition. A variable that only events change is a state whose
            right-hand side is 0.
        constraints: The conditions that a solution must satisfy.
        overrides: The values set through `with_values`, by name.
    """

    name: str
    text: str
    rhs: dict[str, sympy.Expr]
    initial_conditions: dict[str, sympy.Expr]
    outputs: dict[str, sympy.Expr]
    quantities: dict[str, Quantity]
    t_end: float | None = None
    nmse_offset: float = 0.0
    t_start: float = 0.0
    time_name: str = TIME_NAME
    events: tuple[Event, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    overrides: dict[str, float] = field(default_factory=dict)
    # A field, so that the copies that `with_values` makes share it.
    _cache: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @property
    def states(self) -> list[str]:
        """The names of the states, in the order of their equations."""
        return list(self.rhs)

    @property
    def state_count(self) -> int:
        """The number of states."""
        return len(self.rhs)

    @property
    def time_symbol(self) -> sympy.Symbol:
        """The symbol of the independent variable."""
        return sympy.Symbol(self.time_name)

    @property
    def argument_names(self) -> list[str]:
        """The names of the arguments of every compiled function: the time, the states, then the constants."""
        return [self.time_name, *self.states, *self.constants]

    @property
    def state_dependent_events(self) -> list[Event]:
        """The events whose execution times are not known before the system is solved."""
        return [event for event in self.events if event.is_state_dependent(self.rhs)]

    @property
    def is_time_dependent(self) -> bool:
        """Whether the right-hand side depends explicitly on t."""
        return self.get_cached(
            "is_time_dependent", lambda: any(rate.has(self.time_symbol) for rate in self.rhs.values())
        )

    @cached_property
    def constants(self) -> dict[str, float]:
        """The values of the parameters followed by the initial values, by name, with `overrides` applied."""
        defaults = {
            name: quantity.value for name, quantity in self.quantities.items() if name not in self.initial_conditions
        }
        return resolve_constants(defaults, self.initial_conditions, self.overrides)

    @cached_property
    def parameters(self) -> dict[str, float]:
        """The values of the parameters, by name, with `overrides` applied."""
        return {name: value for name, value in self.constants.items() if name not in self.initial_conditions}

    @cached_property
    def initial_state(self) -> np.ndarray:
        """y(t_start) before any event, shape (states,). Reading it raises an `InputError` if an entry is not finite."""
        self.validate_initial_state()
        return np.array([self.constants[format_initial_name(state)] for state in self.rhs])

    def get_cached(self, key: Hashable, build: Callable[[], Value]) -> Value:
        """Return `build()`, computed once for this system and its copies. It must not depend on `constants`' values."""
        if key not in self._cache:
            self._cache[key] = build()
        return self._cache[key]

    def validate_initial_state(self) -> None:
        """Raise an `InputError` if the parameter values make an initial value non-finite."""
        for name in self.initial_conditions:
            value = self.constants[name]
            if not math.isfinite(value):
                raise InputError(f"The initial value {name} = {value} is not finite; choose other parameter values.")

    def is_equivalent_to(self, other: "ODESystem") -> bool:
        """Return whether `other` has the same equations and constants, regardless of how its text is written."""
        return self.constants == other.constants and self.has_same_equations(other)

    def has_same_equations(self, other: "ODESystem") -> bool:
        """Return whether `other` has the same rates, in the same order, and the same events and start time."""
        has_same_rates = list(self.rhs.items()) == list(other.rhs.items())
        return has_same_rates and self.events == other.events and self.t_start == other.t_start

    def with_values(self, values: Mapping[str, float]) -> "ODESystem":
        """Return a copy of the system with some constants overridden.

        Args:
            values: New values of parameters, or of initial values named as `X(0)`.

        Raises:
            InputError: If a name is unknown or a value is not finite.
        """
        for name, value in values.items():
            if name not in self.quantities:
                raise make_unknown_name_error(f"parameter of {self.name}:", name, self.quantities)
            if not math.isfinite(value):
                raise InputError(f"{name} = {value} is not finite; give a finite number.")

        return replace(self, overrides={**self.overrides, **values})

    def evaluate_outputs(self, t: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Evaluate `outputs` along a trajectory.

        Args:
            t: The times, shape (points,).
            y: The states, shape (points, states).

        Returns:
            The outputs, shape (points, outputs).
        """
        values = {**self.constants, **dict(zip(self.states, y.T)), self.time_name: t}

        columns = []
        for expression in self.outputs.values():
            column = evaluate_expression(expression, values)
            columns.append(np.broadcast_to(column, t.shape))
        return np.stack(columns, axis=1)

    def compile_rhs(self, array_module: ModuleType, *, with_jacobian: bool = False) -> CompiledFunction:
        """Compile the right-hand side to an elementwise function of arrays. The result is cached.

        Args:
            array_module: `numpy` or `torch`.
            with_jacobian: Whether to append the entries of ∂rhs/∂y, in row-major order.

        Returns:
            A function of `(t, *states, *constants)`. It returns a list with one entry per state, followed by the
            Jacobian entries if requested. A constant entry is a Python number, not an array.
        """
        return self.get_cached(
            ("rhs", array_module.__name__, with_jacobian),
            lambda: self._compile(list(self.rhs.values()), array_module, with_jacobian=with_jacobian),
        )

    def compile_event(self, event: Event, array_module: ModuleType, *, with_jacobian: bool = False) -> CompiledFunction:
        """Compile the map from the states before `event` to the states after it.

        The other arguments and the returned function are those of `compile_rhs`. The result is not cached.
        """
        new_states = [event.assignments.get(state, sympy.Symbol(state)) for state in self.states]
        return self._compile(new_states, array_module, with_jacobian=with_jacobian)

    def _compile(
        self, expressions: list[sympy.Expr], array_module: ModuleType, *, with_jacobian: bool
    ) -> CompiledFunction:
        return compile_expressions(
            expressions,
            argument_names=self.argument_names,
            array_module=array_module,
            jacobian_variable_names=self.states if with_jacobian else [],
        )
