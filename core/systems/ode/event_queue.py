"""The order in which events are triggered and executed, as SBML Level 3 defines it."""

import heapq
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy

from core.errors import InputError
from core.systems.language.opaque import evaluate_expression
from core.systems.ode.events import Event
from core.systems.ode.system import ODESystem

MAX_SIMULTANEOUS_EXECUTIONS = 10_000
MAX_REPETITIONS = 100_000
DECIMAL_DIGITS = 12
ROUNDING_ULPS = 4

Evaluator = Callable[[sympy.Expr], float]


@dataclass(order=True)
class Execution:
    """An event that has been triggered, and waits to be executed.

    Attributes:
        time: The time of the execution.
        sequence_number: The position in the order of triggering.
        event_index: The index of the event in the system's `events`.
        event: The event.
        repetition: The number of earlier executions of a periodic event.
        context: Whatever the owner of the queue recorded at the trigger.
    """

    time: float
    sequence_number: int
    event_index: int = field(compare=False)
    event: Event = field(compare=False)
    repetition: int = field(default=0, compare=False)
    context: Any = field(default=None, compare=False)


def round_time(time: float) -> float:
    """Return the short decimal that differs from `time` only by rounding error, as 0.3 from 0.1 + 0.2, or `time`."""
    decimal = float(f"{time:.{DECIMAL_DIGITS}g}")
    return decimal if abs(decimal - time) <= ROUNDING_ULPS * math.ulp(time) else time


class EventQueue:
    """The pending executions of the events of `system`, from its start time up to and including `t_end`.

    At each time at which a condition may have changed, call `update_triggers` and `pop_due` in turn until the
    latter returns None.

    Raises:
        InputError: If the time or the period of an event is invalid.
    """

    def __init__(self, system: ODESystem, t_end: float) -> None:
        self._events = system.events
        self._conditions = [event.initial_value for event in system.events]
        self._sequence_numbers = itertools.count()
        self._last_execution_time = math.nan
        self._simultaneous_count = 0

        self._heap: list[Execution] = []
        for index, event in enumerate(system.events):
            for repetition, time in _list_fixed_times(event, system, t_end):
                heapq.heappush(self._heap, Execution(time, next(self._sequence_numbers), index, event, repetition))

    @property
    def next_time(self) -> float:
        """The time of the earliest pending execution, or infinity."""
        return self._heap[0].time if self._heap else math.inf

    def update_triggers(self, time: float, conditions: Sequence[float], evaluate: Evaluator) -> list[Execution]:
        """Trigger the events whose condition has turned true, and cancel non-persistent ones whose condition is false.

        Args:
            time: The current time.
            conditions: The current truth value of each event's condition. Events without one have 0.
            evaluate: Returns the current value of an expression.

        Returns:
            The executions that were added.

        Raises:
            InputError: If a delay is negative or not a number.
        """
        executions = []
        for index, event in enumerate(self._events):
            is_true = bool(conditions[index])
            if event.condition is None or is_true == self._conditions[index]:
                continue

            self._conditions[index] = is_true
            if is_true:
                execution_time = _add_delay(event, time, evaluate)
                executions.append(Execution(execution_time, next(self._sequence_numbers), index, event))
                heapq.heappush(self._heap, executions[-1])
            elif not event.is_persistent:
                self._heap = sorted(execution for execution in self._heap if execution.event_index != index)
        return executions

    def pop_due(self, time: float, evaluate: Evaluator) -> Execution | None:
        """Remove and return the due execution with the highest priority, or return None if none is due at `time`.

        Raises:
            InputError: If events trigger each other without end.
        """
        due = []
        while self.next_time <= time:
            due.append(heapq.heappop(self._heap))
        if not due:
            return None

        def get_priority(execution: Execution) -> float:
            priority = execution.event.priority
            return -math.inf if priority is None else evaluate(priority)

        first = max(due, key=get_priority)
        for execution in due:
            if execution is not first:
                heapq.heappush(self._heap, execution)

        self._count_execution(first, time)
        return first

    def _count_execution(self, execution: Execution, time: float) -> None:
        if time != self._last_execution_time:
            self._last_execution_time = time
            self._simultaneous_count = 0

        self._simultaneous_count += 1
        if self._simultaneous_count > MAX_SIMULTANEOUS_EXECUTIONS:
            raise InputError(
                f"Events trigger each other without end at time {time:g}: over {MAX_SIMULTANEOUS_EXECUTIONS:,} "
                f"executions, the last of `{execution.event.label}`."
            )


def _add_delay(event: Event, time: float, evaluate: Evaluator) -> float:
    delay = 0 if event.delay is None else evaluate(event.delay)
    if not delay >= 0:
        raise InputError(f"The delay of `{event.label}` must not be negative; got {delay:g} at time {time:g}.")
    if not delay:
        return time

    # A strict condition such as t > 1 is triggered just after 1, so its execution is just after 1 + delay.
    execution_time = round_time(time + delay)
    is_just_after_decimal = round_time(time) == math.nextafter(time, -math.inf)
    return math.nextafter(execution_time, math.inf) if is_just_after_decimal else execution_time


def _list_fixed_times(event: Event, system: ODESystem, t_end: float) -> list[tuple[int, float]]:
    """Return (repetition, time) for each execution of an event with a `time`, within [t_start, t_end]."""
    if event.time is None:
        return []

    first_time = float(evaluate_expression(event.time, system.constants))
    if math.isnan(first_time):
        raise InputError(f"The time of `{event.label}` is not a number; choose other parameter values.")

    period = 0.0
    repetitions = range(1)
    if event.period is not None and math.isfinite(first_time):
        period = float(evaluate_expression(event.period, system.constants))
        if not 0 < period < math.inf:
            raise InputError(f"The period of `{event.label}` must be positive and finite; got {period:g}.")

        start = max((system.t_start - first_time) / period, 0)
        stop = max((t_end - first_time) / period, 0)
        if stop - start > MAX_REPETITIONS:
            raise InputError(f"`{event.label}` repeats over {MAX_REPETITIONS:,} times; its period is {period:g}.")
        repetitions = range(math.floor(start), math.ceil(stop) + 1)

    times = [(repetition, round_time(first_time + repetition * period)) for repetition in repetitions]
    return [(repetition, time) for repetition, time in times if system.t_start <= time <= t_end]
