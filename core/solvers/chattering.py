"""Detect a condition that changes infinitely often in a finite time, beyond which no solution can be computed."""

import math
from dataclasses import dataclass

import sympy

from core.solvers.failures import FailureKind, IntegrationError
from core.systems.ode.system import ODESystem

# A switch or an event chatters if it occurs this many times in a row, each within this fraction of the span after
# the last. The triggers of an event may converge geometrically to a point from which the solution continues.
MAX_RAPID_CHANGE_COUNT = 20
MAX_RAPID_TRIGGER_COUNT = 100
RAPID_INTERVAL_FRACTION = 1e-10
RAPID_INTERVAL_ULPS = 1000

# An event also chatters if the intervals between its triggers shrink geometrically, and so does the speed at which its
# condition is crossed. Beyond such an accumulation, a bouncing ball would fall through the floor.
MAX_INTERVAL_RATIO = 0.995
MIN_TOTAL_RATIO = 1e-4
MIN_SPEED_RATIO = 1e-2
MIN_SHRINKING_COUNT = 3

COMPARISON_SYMBOLS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!="}
MAX_CONDITION_LENGTH = 100


@dataclass
class _History:
    """The latest occurrence of a switch or an event, and the run of rapid or shrinking intervals that it ends."""

    time: float = -math.inf
    interval: float = math.inf
    first_interval: float = math.inf
    first_speed: float = 0
    shrinking_count: int = 0
    rapid_count: int = 0


class ChatteringDetector:
    """Raises an `IntegrationError` that names the condition, once a switch or an event of `system` chatters."""

    def __init__(self, system: ODESystem, *, span: float) -> None:
        self._events = system.events
        self._rapid_interval = RAPID_INTERVAL_FRACTION * span
        self._switch_histories: dict[sympy.Expr, _History] = {}
        self._event_histories = [_History() for _ in system.events]

    def record_switch(self, call: sympy.Expr, time: float) -> None:
        """Record that `call`, a switch of the right-hand side, changed at `time`."""
        history = self._switch_histories.setdefault(call, _History())
        self._record_time(history, time)
        if history.rapid_count >= MAX_RAPID_CHANGE_COUNT:
            raise IntegrationError(
                FailureKind.CHATTERING,
                "The solution chatters at the condition `{condition}` from {at}: each side of it drives the states "
                "back to the other. Replace the switch by a steep smooth function, such as tanh.",
                condition=_format_switch(call),
            )

    def record_trigger(self, event_index: int, time: float, speed: float) -> None:
        """Record that the event with the index `event_index` was triggered at `time`, by a crossing at `speed`."""
        history = self._event_histories[event_index]
        interval = time - history.time
        if interval == 0:
            return

        if interval < MAX_INTERVAL_RATIO * history.interval < math.inf:
            history.shrinking_count += 1
        else:
            history.shrinking_count = 0
            history.first_interval = interval
            history.first_speed = speed
        self._record_time(history, time)
        history.interval = interval

        has_accumulated = (
            history.shrinking_count >= MIN_SHRINKING_COUNT and interval < MIN_TOTAL_RATIO * history.first_interval
        )
        is_grazing = has_accumulated and speed < MIN_SPEED_RATIO * history.first_speed
        if is_grazing or history.rapid_count >= MAX_RAPID_TRIGGER_COUNT:
            raise IntegrationError(
                FailureKind.CHATTERING,
                "The solution chatters at the event `{label}`, whose triggers accumulate at {at}; choose an earlier "
                "end time, or add an event that brings the states to rest.",
                label=self._events[event_index].label,
            )

    def _record_time(self, history: _History, time: float) -> None:
        is_rapid = time - history.time < max(self._rapid_interval, RAPID_INTERVAL_ULPS * math.ulp(time))
        history.rapid_count = history.rapid_count + 1 if is_rapid else 0
        history.time = time


def _format_switch(call: sympy.Expr) -> str:
    name = type(call).__name__
    arguments = [sympy.sstr(argument, full_prec=False).replace("**", "^") for argument in call.args]
    text = f" {COMPARISON_SYMBOLS[name]} ".join(arguments) if name in COMPARISON_SYMBOLS else f"{name}({arguments[0]})"
    return text if len(text) <= MAX_CONDITION_LENGTH else text[:MAX_CONDITION_LENGTH] + "…"
