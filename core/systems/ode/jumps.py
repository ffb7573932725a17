"""Locate the jumps and pulses of an ODE system whose times are known without solving it."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy

from core.errors import InputError
from core.systems.language.functions import less
from core.systems.language.opaque import evaluate_expression, make_number
from core.systems.ode.event_queue import EventQueue
from core.systems.ode.events import Event
from core.systems.ode.intervals import Interval, bound_expression
from core.systems.ode.switches import find_switches
from core.systems.ode.system import ODESystem

TIME_RESOLUTION = 1e-13  # `find_jump_times` merges times that differ by less than this fraction of the span.
MIN_WIDTH_FRACTION = 1e-30  # Near t = 0, adjacent floats are far closer together than any search needs.

# Each round of a search divides the undecided intervals into at least this many, and at least this many each.
MIN_INTERVALS_PER_ROUND = 512
MIN_DIVISION_COUNT = 4
MAX_INTERVAL_COUNT = 2**17

# A waveform that stays within this fraction of its range from its middle level, for a quarter of the longest time
# between two crossings of that level, is as smooth as a sinusoid.
SMOOTH_RANGE_FRACTION = 0.4
CACHE_SIZE = 1024


class StepFunction(NamedTuple):
    """A piecewise constant function of the time.

    Attributes:
        times: The first float64 time after each change, in increasing order, shape (changes,).
        values: The value at the start time, then the value after each change, shape (changes + 1,).
    """

    times: np.ndarray
    values: np.ndarray

    def get_value(self, time: float) -> float:
        """Return the value at `time`."""
        return self.values[self.times.searchsorted(time, "right")]


class ScheduledEvent(NamedTuple):
    """An execution of `event` at `time`."""

    time: float
    event: Event


class _Domain(NamedTuple):
    """The hashable description of a search: the time span, and the constants that the expression uses."""

    time_name: str
    t_start: float
    t_end: float
    constants: tuple[tuple[str, float], ...]

    def evaluate(self, expression: sympy.Expr, t: np.ndarray) -> np.ndarray:
        values = evaluate_expression(expression, {**dict(self.constants), self.time_name: t})
        return np.nan_to_num(values)


def find_jump_times(system: ODESystem, t_end: float) -> np.ndarray:
    """Find the times at which the right-hand side jumps or an event is executed, as far as they depend on no state.

    Returns:
        The first float64 time after each jump, increasing and strictly between the start time and `t_end`,
        shape (jumps,).
    """
    times = [np.array([scheduled.time for scheduled in schedule_events(system, t_end)])]
    switches = find_switches(system)
    for switch in switches.of_time:
        if switch in switches.in_rhs:
            times.append(tabulate_switch(system, switch, t_end).times)

    jump_times = np.unique(np.concatenate(times))
    resolution = TIME_RESOLUTION * (t_end - system.t_start)
    is_after_previous = np.diff(jump_times, prepend=system.t_start) > resolution
    return jump_times[is_after_previous & (jump_times < t_end - resolution)]


def schedule_events(system: ODESystem, t_end: float) -> list[ScheduledEvent]:
    """List the executions of the events that are not state dependent, in order, from the start time to `t_end`.

    Simultaneous executions are composed into one event. A strict condition such as `t > 12` is triggered at the
    first float64 time after 12.
    """
    if not system.events:
        return []

    switch_times = [tabulate_switch(system, switch, t_end).times for switch in find_switches(system).of_time]
    stop_times = np.unique(np.concatenate([*switch_times, [math.inf]]))
    known_conditions = []
    for event in system.events:
        is_known = event.condition is not None and not event.is_state_dependent(system.rhs)
        known_conditions.append(event.condition if is_known else sympy.S.Zero)

    queue = EventQueue(system, t_end)
    values = {**system.constants, **dict.fromkeys(system.states, math.nan)}
    evaluate = functools.partial(evaluate_expression, values=values)

    schedule: list[ScheduledEvent] = []
    time = system.t_start
    while time <= t_end:
        values[system.time_name] = time
        queue.update_triggers(time, [evaluate(condition) for condition in known_conditions], evaluate)
        execution = queue.pop_due(time, evaluate)
        if execution is None:
            time = min(queue.next_time, float(stop_times[stop_times.searchsorted(time, "right")]))
        elif not execution.event.is_state_dependent(system.rhs):
            event = execution.event
            if schedule and schedule[-1].time == time:
                event = _compose_events(schedule.pop().event, event)
            schedule.append(ScheduledEvent(time, event))
    return schedule


def _compose_events(first: Event, second: Event) -> Event:
    """Return one event with the effect of two that are triggered together and executed in turn."""
    assigned_values = {sympy.Symbol(state): value for state, value in first.assignments.items()}
    if second.condition is not None and second.uses_trigger_values:
        assigned_values = {}

    assignments = {state: value.xreplace(assigned_values) for state, value in second.assignments.items()}
    return replace(first, assignments={**first.assignments, **assignments})


def tabulate_switch(system: ODESystem, switch: sympy.Expr, t_end: float) -> StepFunction:
    """Find every change of `switch`, a piecewise constant expression of the time, however short its pulses are.

    Raises:
        InputError: If it changes over `MAX_INTERVAL_COUNT` times before `t_end`.
    """
    return _tabulate_switch(switch, _make_domain(system, switch, t_end))


def find_pulse_times(system: ODESystem, t_end: float) -> list[np.ndarray]:
    """Find times inside every continuous pulse of the right-hand side, so that an integrator can stop in each.

    Returns:
        Arrays of times: the kinks, the centers, and the crossings of each waveform's middle level.
    """
    switches = find_switches(system)
    times = [tabulate_switch(system, marker, t_end).times for marker in switches.time_markers]
    for waveform in switches.waveforms:
        times.append(_find_steep_crossings(waveform, _make_domain(system, waveform, t_end)))
    return times


def _make_domain(system: ODESystem, expression: sympy.Expr, t_end: float) -> _Domain:
    names = sorted(symbol.name for symbol in expression.free_symbols if symbol.name != system.time_name)
    constants = tuple((name, system.constants[name]) for name in names)
    return _Domain(system.time_name, float(system.t_start), float(t_end), constants)


@functools.lru_cache(maxsize=CACHE_SIZE)
def _tabulate_switch(switch: sympy.Expr, domain: _Domain) -> StepFunction:
    """Subdivide the span down to adjacent floats, discarding each interval on which `switch` is provably constant."""
    constants: Mapping[str, float] = dict(domain.constants)
    min_width = MIN_WIDTH_FRACTION * (domain.t_end - domain.t_start)

    def has_changed(intervals: Interval) -> np.ndarray:
        return domain.evaluate(switch, intervals.low) != domain.evaluate(switch, intervals.high)

    def may_change(intervals: Interval) -> np.ndarray:
        bounds = bound_expression(switch, intervals, constants)
        return bounds.low != bounds.high

    intervals = Interval(np.array([domain.t_start]), np.array([domain.t_end]))
    while np.any(intervals.high > np.maximum(np.nextafter(intervals.low, math.inf), intervals.low + min_width)):
        intervals = _select(_subdivide(intervals), may_change)

        # Bounds cannot decide an identity such as max(t, 1) <= t. By now its intervals sample the span densely.
        if len(intervals.low) > MAX_INTERVAL_COUNT:
            intervals = _select(intervals, has_changed)
        if len(intervals.low) > MAX_INTERVAL_COUNT:
            raise InputError(
                f"Too much work: the equations switch over {MAX_INTERVAL_COUNT:,} times before "
                f"{domain.time_name} = {domain.t_end:g}; choose an earlier end time."
            )

    times = _select(intervals, has_changed).high
    return StepFunction(times, domain.evaluate(switch, np.append(domain.t_start, times)))


def _select(intervals: Interval, predicate: Callable[[Interval], np.ndarray]) -> Interval:
    is_selected = predicate(intervals)
    return Interval(intervals.low[is_selected], intervals.high[is_selected])


def _subdivide(intervals: Interval) -> Interval:
    division_count = max(MIN_INTERVALS_PER_ROUND // len(intervals.low), MIN_DIVISION_COUNT)
    fractions = np.arange(division_count + 1) / division_count
    edges = intervals.low[:, None] + (intervals.high - intervals.low)[:, None] * fractions
    edges[:, -1] = intervals.high

    parts = Interval(edges[:, :-1].ravel(), edges[:, 1:].ravel())
    return _select(parts, lambda part: part.low < part.high)


@functools.lru_cache(maxsize=CACHE_SIZE)
def _find_steep_crossings(waveform: sympy.Expr, domain: _Domain) -> np.ndarray:
    """Return the times at which `waveform` crosses the middle of its range faster than a sinusoid would."""
    edges = np.linspace(domain.t_start, domain.t_end, MIN_INTERVALS_PER_ROUND + 1)
    bounds = bound_expression(waveform, Interval(edges[:-1], edges[1:]), dict(domain.constants))
    low = float(np.fmin.reduce(bounds.low))
    high = float(np.fmax.reduce(bounds.high))
    if not 0 < high - low < math.inf:
        return np.zeros(0)

    middle = low / 2 + high / 2
    times = _tabulate_switch(less(waveform, make_number(middle)), domain).times

    offset = np.diff([domain.t_start, *times, domain.t_end]).max() / 4
    deviations = np.abs(domain.evaluate(waveform, np.stack([times - offset, times + offset])) - middle)
    return times[deviations.max(axis=0) > SMOOTH_RANGE_FRACTION * (high - low)]
