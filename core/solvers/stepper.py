"""Advance the states of an ODE system through successive windows, until a given time or the change of a monitor.

CasADi's CVODES neither reports its progress nor finds roots. So each call covers a window of bounded work, and a
change of a monitor is located by interpolation, after a repetition on a shorter span if that is not accurate enough.
"""

import bisect
import math

import numpy as np

from core.solvers.compiled_system import GRAPH_LOCK, BoundFunction, Observation, compile_system
from core.solvers.cvodes import MIN_STEPS_PER_WINDOW, Cvodes, Method, WindowSolution
from core.solvers.failures import diagnose_stall
from core.solvers.interpolation import Interpolant
from core.solvers.scales import ScaleTracker, Tolerances
from core.solvers.windows import WindowSizer
from core.solvers.work import Limits, WorkMeter
from core.systems.ode.jumps import MIN_WIDTH_FRACTION
from core.systems.ode.system import ODESystem
from core.utils.progress import advance_progress

NODE_FRACTIONS = np.arange(1, MIN_STEPS_PER_WINDOW) / MIN_STEPS_PER_WINDOW
MIN_WINDOW_ULPS = 8
IMMEDIATE_CHANGE_RESOLUTIONS = 100

# The number of output times in a window is chosen so that it takes about this much work, half a second's.
TARGET_WINDOW_WORK = 1e5
MAX_OUTPUTS_PER_WINDOW = 8192
MAX_FIRST_WINDOW_OUTPUTS = 512
MAX_FIRST_WINDOW_VALUES = 2**15

# The solver has stalled if it takes this many steps while the elapsed time grows by less than this fraction.
MAX_STALLED_STEPS = 50_000
STALL_TIME_FRACTION = 1e-6

# It has also stalled if a window of this many resolutions fails. The rounded time would hide a pole such as tan(t)'s.
MIN_WINDOW_RESOLUTIONS = 2
MIN_TIME_DEPENDENT_WINDOW_RESOLUTIONS = 10_000

# Adams' methods are used while stiffness · window length is below this multiple of tolerance^(-1/6), which is about
# the number of steps that BDF would take.
MAX_ADAMS_STIFFNESS = 8

# A looser tolerance lengthens the steps by about its sixth root, but in proportion if rounding error limits them.
STEPS_BETWEEN_PROBES = 15_000
LOOSENING_FACTOR = 100
MIN_NOISY_STEP_RATIO = 8
MAX_LOOSENED_TOLERANCE = 2e-9

NOISE_FACTOR = 100  # The solver's error in a state is taken to be below this multiple of its local tolerance.


class Stepper:
    """The current point of a trajectory, and the outputs so far.

    Args:
        system: The system.
        t: The output times, increasing, shape (points,).
        tolerances: The accuracy.
        limits: The resources.
        direction_count: The number of directions in which derivatives are integrated along with the states.

    Attributes:
        time: The current time.
        values: The states, followed by their derivatives in each direction, shape (1 + directions, states).
        parameters: The parameter vector of `CompiledSystem`, followed by each direction, shape
            (1 + directions, parameters).
        outputs: The values at the times `t`, NaN until they are reached, shape (points, 1 + directions, states).
        tracker: The magnitudes and the scales of the states.
        meter: The work so far.
    """

    def __init__(
        self, system: ODESystem, t: np.ndarray, *, tolerances: Tolerances, limits: Limits, direction_count: int
    ) -> None:
        self.system = system
        self.compiled = compile_system(system)
        self.t = t
        self._tolerance = tolerances.relative
        self._span = t[-1] - system.t_start
        if system.is_time_dependent and self._span > 0:
            self._tolerance = max(self._tolerance, math.ulp(system.t_start) / self._span)  # As for Unix times.

        self.time = float(system.t_start)
        self.values = np.zeros((1 + direction_count, system.state_count))
        self.values[0] = system.initial_state
        self.parameters = np.zeros((1 + direction_count, self.compiled.parameter_count))
        self.parameters[0, : len(system.constants)] = list(system.constants.values())

        self.outputs = np.full((len(t), *self.values.shape), np.nan)
        self.tracker = ScaleTracker(tolerances)
        self.meter = WorkMeter(system, float(t[-1]), limits)
        self._max_output_count = min(MAX_FIRST_WINDOW_VALUES // (1 + self.values.size), MAX_FIRST_WINDOW_OUTPUTS)
        self._stall_start_time = math.nan
        self._stalled_step_count = 0
        self._steps_since_probe = 0
        self._sizer = WindowSizer(self.time, self._span, is_monitored=bool(self.compiled.monitored_calls))
        self._observe = BoundFunction(self.compiled.observe, self.parameters[0])
        self._count_changes = BoundFunction(self.compiled.count_changes, self.parameters[0])
        self._update_scales()

    @property
    def resolution(self) -> float:
        """The shortest length of time that can be integrated from the current time."""
        return max(MIN_WINDOW_ULPS * math.ulp(self.time), MIN_WIDTH_FRACTION * self._span)

    def observe(self) -> Observation:
        """Evaluate the system at the current point."""
        return self._observe_at(self.time, self.values[0])

    def advance(self, stop_time: float) -> bool:
        """Integrate to `stop_time`, or to just after the first change of a monitor, and return whether one changed.

        Raises:
            IntegrationError: If the solution cannot be continued.
            SettingError: If the timeout expires.
        """
        search_end = stop_time
        self._stall_start_time = math.nan
        self.tracker.start_segment()
        if self.compiled.monitored_calls and self._locate_immediate_change(stop_time):
            return True

        while stop_time - self.time > self.resolution and self.system.state_count:
            if search_end - self.time <= self.resolution:
                search_end = stop_time

            times = self._choose_times(search_end)
            duration = times[-1] - self.time
            window = self._integrate(times)

            if window.has_changed.any():
                if search_end == stop_time:
                    self._sizer.record_overshoot(window.step_count)
                search_end, is_located = self._narrow_change(times, window)
                if is_located:
                    self._sizer.record_change(self.time)
                    return True
                continue

            reached_count = len(window.values)
            self._accept(times[:reached_count], window.values)
            self._check_stall(window.step_count, duration, has_failed=reached_count < len(times))
            if reached_count < len(times):
                self._sizer.length = times[reached_count] - self.time
            elif self.time < search_end:
                self._sizer.record_success(duration, window.step_count)
            else:
                self._sizer.length *= 2

        self._hold(stop_time)
        return False

    def _observe_at(self, time: float, states: np.ndarray) -> Observation:
        return Observation(*self._observe(time, states))

    def _has_changed(self, time: float, states: np.ndarray) -> bool:
        return bool(self._count_changes(time, states)[0][0])

    def _update_scales(self) -> None:
        self.tracker.update(self.values[0])
        local_tolerances = self._tolerance * (self.tracker.scales + np.abs(self.values[0]))
        self.parameters[0, self.compiled.noise_levels] = NOISE_FACTOR * local_tolerances

    def _choose_times(self, stop_time: float) -> np.ndarray:
        """Return the next window's times: evenly spaced nodes, the output times among them, and its end."""
        length = max(self._sizer.length, self.resolution)
        end_time = stop_time if self.time + 1.25 * length > stop_time else self.time + length

        first_index = self.t.searchsorted(self.time, "right")
        if first_index + self._max_output_count < len(self.t):
            end_time = min(end_time, self.t[first_index + self._max_output_count])

        output_times = self.t[first_index : self.t.searchsorted(end_time)]
        nodes = self.time + (end_time - self.time) * NODE_FRACTIONS
        times = np.unique(np.concatenate([nodes, output_times, [end_time]]))
        return times[times > self.time]

    def _integrate(self, times: np.ndarray) -> WindowSolution:
        """Integrate one window, and loosen the tolerance if only rounding error in the rates keeps the steps short."""
        self.meter.check_limits(self.time)
        self._update_scales()
        window = self._call_cvodes(times, self._tolerance)

        self._steps_since_probe += window.step_count
        loose_tolerance = LOOSENING_FACTOR * self._tolerance
        is_probe_due = self._steps_since_probe >= STEPS_BETWEEN_PROBES and not window.has_changed.any()
        if not is_probe_due or loose_tolerance > MAX_LOOSENED_TOLERANCE:
            return window

        def get_mean_step(solution: WindowSolution) -> float:
            return (times[: len(solution.values)].max(initial=self.time) - self.time) / max(solution.step_count, 1)

        self._steps_since_probe = 0
        loose_window = self._call_cvodes(times, loose_tolerance)
        if get_mean_step(loose_window) <= MIN_NOISY_STEP_RATIO * get_mean_step(window):
            return window

        self._tolerance = loose_tolerance
        return loose_window

    def _call_cvodes(self, times: np.ndarray, tolerance: float) -> WindowSolution:
        with GRAPH_LOCK:
            cvodes = self.system.get_cached("cvodes", lambda: Cvodes(self.compiled))

        window = cvodes.integrate(
            start_time=self.time,
            times=times,
            values=self.values,
            parameters=self.parameters,
            scales=self.tracker.scales,
            tolerance=tolerance,
            method=self._choose_method(times[-1] - self.time),
        )
        self.meter.add_window(work=window.work, step_count=window.step_count)
        self._max_output_count = int(min(TARGET_WINDOW_WORK * len(times) / (1 + window.work), MAX_OUTPUTS_PER_WINDOW))
        return window

    def _choose_method(self, duration: float) -> Method:
        max_stiffness = MAX_ADAMS_STIFFNESS * self._tolerance ** (-1 / 6)
        return "adams" if self.observe().stiffness[0] * duration < max_stiffness else "bdf"

    def _accept(self, times: np.ndarray, values: np.ndarray) -> None:
        """Move to the last of `times`, and store those of `values` that belong to output times."""
        if not len(times):
            return

        indices = slice(self.t.searchsorted(self.time, "right"), self.t.searchsorted(times[-1], "right"))
        self.outputs[indices] = values[times.searchsorted(self.t[indices])]
        self.tracker.record(values[:, 0])
        self.values = values[-1].copy()

        advance_progress((times[-1] - self.time) / self._span)
        self.time = float(times[-1])

    def _hold(self, time: float) -> None:
        """Move to `time` without changing the states."""
        if time > self.time:
            self._accept(np.array([time]), self.values[None])

    def _check_stall(self, step_count: int, duration: float, *, has_failed: bool) -> None:
        """Raise an `IntegrationError` if the time no longer advances, given the last window's steps and duration."""
        self._stalled_step_count += step_count
        if not self.time - self._stall_start_time <= STALL_TIME_FRACTION * (self.time - self.system.t_start):
            self._stall_start_time = self.time
            self._stalled_step_count = 0

        is_time_dependent = self.system.is_time_dependent
        resolution_count = MIN_TIME_DEPENDENT_WINDOW_RESOLUTIONS if is_time_dependent else MIN_WINDOW_RESOLUTIONS
        has_failed_at_resolution = has_failed and duration <= resolution_count * self.resolution
        if has_failed_at_resolution or self._stalled_step_count > MAX_STALLED_STEPS:
            states = self.values[0]
            rates = self.observe().rates
            next_rates = self._observe_at(self.time + duration, states + duration * rates).rates
            raise diagnose_stall(self.system, states=states, rates=rates, next_rates=next_rates, duration=duration)

    def _narrow_change(self, times: np.ndarray, window: WindowSolution) -> tuple[float, bool]:
        """Move to the last of `times` before a monitor changes, and on to the change if interpolation is accurate.

        Returns:
            A time after the change, and whether the change has been reached.
        """
        # The step that first ends beyond the change starts before `times[first]`, and has a bounded length.
        first = int(window.has_changed.argmax())
        latest_time = times[first] + (times[-1] - self.time) / MIN_STEPS_PER_WINDOW
        last = min(int(times.searchsorted(latest_time)), len(window.values) - 1)

        def has_changed_at(index: int) -> bool:
            return self._has_changed(times[index], window.values[index, 0])

        index = bisect.bisect_left(range(last + 1), True, lo=first, key=has_changed_at)
        end_time = times[index] if index <= last else min(latest_time, times[-1])
        known_times = np.append(self.time, times[: len(window.values)])
        known_values = np.concatenate([self.values[None], window.values])
        self._accept(times[:first], window.values[:first])
        if index <= last:
            interpolant = Interpolant(known_times, known_values, start_time=self.time, end_time=end_time)
            return end_time, self._locate_change(interpolant)

        # The monitor changed, and changed back, between two of `times`, or the window failed just beyond the change.
        if end_time - self.time <= 2 * self.resolution:
            self._accept(times[first : last + 1], window.values[first : last + 1])
        return end_time, False

    def _locate_immediate_change(self, stop_time: float) -> bool:
        """Move to a change within a few resolutions, as after a bounce, and return whether there is one."""
        end_time = self.time + IMMEDIATE_CHANGE_RESOLUTIONS * self.resolution
        values = np.array([self.values, self.values])
        values[1, 0] += (end_time - self.time) * self.observe().rates
        if end_time > stop_time or not np.isfinite(values).all() or not self._has_changed(end_time, values[1, 0]):
            return False

        times = np.array([self.time, end_time])
        return self._locate_change(Interpolant(times, values, start_time=self.time, end_time=end_time))

    def _locate_change(self, interpolant: Interpolant) -> bool:
        """Move to the change before the end of `interpolant` by bisection, and return True, if it is accurate."""
        low = self.time
        high = interpolant.end_time
        is_unresolved = high - low <= 2 * self.resolution
        tolerances = self._tolerance * (np.abs(self.values) + self.tracker.scales)

        def is_accurate_at(time: float) -> bool:
            rates = self._observe_at(time, interpolant.compute_values(time)[0]).rates
            errors = interpolant.estimate_errors(time, rates)
            return bool(is_unresolved or (errors <= tolerances).all())

        if not (is_accurate_at(low) and is_accurate_at(high)):
            return False

        while high - low > max(math.ulp(high), math.ulp(low), MIN_WIDTH_FRACTION * self._span):
            middle = (low + high) / 2
            if self._has_changed(middle, interpolant.compute_values(middle)[0]):
                high = middle
            else:
                low = middle

        if not is_accurate_at(high):
            return False  # The change marks the center of a pulse.

        output_times = self.t[self.t.searchsorted(self.time, "right") : self.t.searchsorted(high)]
        times = np.append(output_times, high)
        self._accept(times, np.array([interpolant.compute_values(time) for time in times]))
        return True
