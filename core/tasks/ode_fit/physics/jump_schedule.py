"""The known times at which a system's states or right-hand side jump, as times since its start."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.systems.ode.jumps import ScheduledEvent, find_jump_times, schedule_events
from core.systems.ode.system import ODESystem

MARGIN_FRACTION = 1e-11  # Of the largest absolute time. It is far above the rounding error of any time.


@dataclass(frozen=True)
class JumpSchedule:
    """The jumps of a system. Each is moved by `margin`, so that no rounding error puts a time on its wrong side.

    A mesh has an edge at each of `times`. A value at that edge is the one before the jump.

    Attributes:
        times: The increasing times of all jumps after the start, of shape (jumps,).
        events: The events after the start, with their exact times, in the order of their execution.
        event_times: The element of `times` at which each event is executed, of shape (events,).
        initial_events: The events at the start.
        margin: The distance of each of `times` from the exact time, or 0 if there are no jumps.
    """

    times: np.ndarray
    events: list[ScheduledEvent]
    event_times: np.ndarray
    initial_events: list[ScheduledEvent]
    margin: float

    @classmethod
    def from_system(cls, system: ODESystem, t: np.ndarray) -> Self:
        """Find the jumps within the output times `t`, of shape (points,), which begin at the system's start time."""
        margin = MARGIN_FRACTION * np.abs(t).max()

        def move_times(exact_times: np.ndarray) -> np.ndarray:
            # A jump moves earlier, unless it would then precede an output time that it follows.
            previous_output_times = t[np.searchsorted(t, exact_times) - 1]
            directions = np.where(exact_times - previous_output_times < 2 * margin, 1, -1)
            return exact_times - t[0] + directions * margin

        schedule = schedule_events(system, t[-1])
        later_schedule = [scheduled for scheduled in schedule if scheduled.time > t[0]]
        event_times = move_times(np.array([scheduled.time for scheduled in later_schedule]))
        times = np.union1d(move_times(find_jump_times(system, t[-1])), event_times)
        return cls(
            times=times,
            events=later_schedule,
            event_times=event_times,
            initial_events=[scheduled for scheduled in schedule if scheduled.time == t[0]],
            margin=float(margin) if len(times) else 0.0,
        )

    @property
    def step_times(self) -> np.ndarray:
        """The distinct times of the events, after each of which a network's output needs a step, of shape (steps,)."""
        return np.unique(self.event_times)

    def get_next_time(self, time: float) -> float:
        """Return the first of `times` after `time`, or infinity."""
        return float(self.times[self.times > time].min(initial=np.inf))
