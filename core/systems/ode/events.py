"""Events, which assign new values to states, and constraints, which a solution must satisfy."""

from collections.abc import Collection
from dataclasses import dataclass, field

import sympy


@dataclass(frozen=True)
class Event:
    """An instantaneous change of states, with the semantics of SBML Level 3.

    An event is triggered at `time`, or whenever `condition` turns from false to true. Exactly one of the two is set.

    Attributes:
        label: The name of the event in messages, such as `when v > 30`.
        assignments: The new value of each assigned state, by state name. All are evaluated before any is assigned.
        time: The first trigger time. It depends only on constants. An event before the start time is not executed.
        period: The interval at which the event repeats after `time`. It depends only on constants.
        condition: The truth value that triggers the event.
        delay: The time from the trigger to the execution, evaluated at the trigger.
        priority: Of simultaneous events, the one with the highest value is executed first. Events of equal
            priority, and then those without one, are executed in the order of their definition.
        initial_value: The value of `condition` just before the start time. If it is False, a condition that holds
            at the start time triggers the event.
        is_persistent: Whether a triggered event is executed even if `condition` turns false before its execution.
        uses_trigger_values: Whether `assignments` are evaluated when `condition` triggers the event, instead of
            at its execution.
    """

    label: str = field(compare=False)
    assignments: dict[str, sympy.Expr]
    time: sympy.Expr | None = None
    period: sympy.Expr | None = None
    condition: sympy.Expr | None = None
    delay: sympy.Expr | None = None
    priority: sympy.Expr | None = None
    initial_value: bool = True
    is_persistent: bool = True
    uses_trigger_values: bool = False

    def is_state_dependent(self, states: Collection[str]) -> bool:
        """Return whether the time or the order of the executions depends on one of `states`."""
        expressions = [self.condition, self.delay, self.priority]
        if self.delay is not None and self.uses_trigger_values:
            expressions.extend(self.assignments.values())
        return any(depends_on(expression, states) for expression in expressions if expression is not None)


@dataclass(frozen=True)
class Constraint:
    """A condition that must hold at all times.

    Attributes:
        condition: The truth value.
        message: The text that reports a violation.
    """

    condition: sympy.Expr
    message: str


def depends_on(expression: sympy.Expr, names: Collection[str]) -> bool:
    """Return whether `expression` contains a symbol with one of `names`."""
    return any(symbol.name in names for symbol in expression.free_symbols)
