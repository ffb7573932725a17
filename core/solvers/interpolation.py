"""The polynomial through a few points of a trajectory, on which the solver locates the change of a monitor."""

from typing import TypeVar

import numpy as np

# The other points are the first at or after these local times, in which the interval is (-1, 0). The margin keeps
# rounding error from selecting the point after the intended one.
STENCIL_LOCAL_TIMES = np.array([-4, -3, -2, -1, 1, 2, 3]) - 1e-3
MAX_LOCAL_TIME = 8

Time = TypeVar("Time", float, np.ndarray)


class Interpolant:
    """Interpolates a trajectory on the interval from `start_time` to `end_time`, and is exact at `end_time`.

    Args:
        times: Increasing times, which include both ends of the interval, shape (points,).
        values: The states at `times`, followed by their derivatives in each direction, shape
            (points, 1 + directions, states).
        start_time: The start of the interval.
        end_time: Its end.
    """

    def __init__(self, times: np.ndarray, values: np.ndarray, *, start_time: float, end_time: float) -> None:
        self.end_time = end_time
        self._duration = end_time - start_time
        self._end_values = values[times.searchsorted(end_time)]

        local_times = self._convert_time(times)
        indices = np.minimum(local_times.searchsorted(STENCIL_LOCAL_TIMES), len(times) - 1)
        indices = indices[(local_times[indices] != 0) & (local_times[indices] < MAX_LOCAL_TIME)]
        nodes, unique_indices = np.unique(local_times[indices], return_index=True)

        self._powers = np.arange(1.0, len(nodes) + 1)
        differences = (values[indices[unique_indices]] - self._end_values).reshape(len(nodes), -1)
        self._coefficients = np.linalg.solve(nodes[:, None] ** self._powers, differences)

        # At the middle of the interval, the difference from the polynomial without the most distant node.
        distances = np.sort(np.abs(nodes + 0.5))[:-1]
        self._last_terms = np.abs(self._coefficients[-1]).reshape(self._end_values.shape) * distances.prod() / 2

    def compute_values(self, time: float) -> np.ndarray:
        """Return the values at `time`, shape (1 + directions, states)."""
        differences = self._convert_time(time) ** self._powers @ self._coefficients
        return self._end_values + differences.reshape(self._end_values.shape)

    def estimate_errors(self, time: float, rates: np.ndarray) -> np.ndarray:
        """Return the errors of the values, shape (1 + directions, states), given the right-hand side at `time`.

        The states' errors follow from the residual of the equations, which also reveals a pulse between the points.
        The errors of the derivatives follow from the polynomial's last term.
        """
        slopes = self._powers * self._convert_time(time) ** (self._powers - 1) @ self._coefficients
        errors = self._last_terms.copy()
        errors[0] = np.abs(slopes[: len(rates)] - rates * self._duration) / 4
        return errors

    def _convert_time(self, time: Time) -> Time:
        return (time - self.end_time) / self._duration
