"""How the values of an array vary along each of its axes, from small samples."""

import functools
import math

import numpy as np

from core.data.inference.boundary import has_constant_ends, infer_boundary
from core.data.io.lazy_array import LazyArray
from core.systems.pde.boundary import NONPERIODIC

# Roughness is von Neumann's ratio: the mean squared difference of adjacent values, divided by twice their variance.
# For n independent values, it has the mean 1 and a standard deviation of about 1 / √n.
MIN_ROUGHNESS = 0.6
SMOOTHNESS_STD_COUNT = 3
MIN_SMOOTHNESS_THRESHOLD = 0.2
MIN_ROUGHNESS_AXIS_SIZE = 4
MIN_SMOOTHNESS_AXIS_SIZE = 6
MAX_ROUGHNESS_AXIS_SIZE = 256

MIN_BOUNDARY_AXIS_SIZE = 16
MIN_PERIODIC_AXIS_SIZE = 32
MAX_BOUNDARY_AXIS_SIZE = 2**16
SAMPLE_SIZE = 12  # Along each axis other than the tested one.


class AxisStatistics:
    """Tests of the values of `array` along an axis. Each is false if the axis is too short or too long to tell."""

    def __init__(self, array: LazyArray) -> None:
        self._array = array
        self._read_lines = functools.cache(self._read_uncached_lines)

    def is_smooth(self, axis: int) -> bool:
        """Return whether adjacent values are significantly closer than independent ones would be."""
        size = self._array.shape[axis]
        if size < MIN_SMOOTHNESS_AXIS_SIZE:
            return False

        threshold = np.clip(1 - SMOOTHNESS_STD_COUNT / math.sqrt(size), MIN_SMOOTHNESS_THRESHOLD, MIN_ROUGHNESS)
        return self._compute_roughness(axis) < float(threshold)

    def is_rough(self, axis: int) -> bool:
        """Return whether adjacent values are about as different as independent ones."""
        return self._array.shape[axis] >= MIN_ROUGHNESS_AXIS_SIZE and self._compute_roughness(axis) > MIN_ROUGHNESS

    def is_periodic(self, axis: int) -> bool:
        """Return whether the values are smooth, also from the last index to the first."""
        if not MIN_PERIODIC_AXIS_SIZE <= self._array.shape[axis] <= MAX_BOUNDARY_AXIS_SIZE:
            return False
        return self.is_smooth(axis) and not self.is_nonperiodic(axis)

    def is_nonperiodic(self, axis: int) -> bool:
        """Return whether the ends do not join."""
        if not MIN_SMOOTHNESS_AXIS_SIZE <= self._array.shape[axis] <= MAX_BOUNDARY_AXIS_SIZE:
            return False
        return infer_boundary(self._read_lines(axis, MAX_BOUNDARY_AXIS_SIZE)) == NONPERIODIC

    def has_boundary_condition(self, axis: int) -> bool:
        """Return whether the values are smooth, and periodic or constant at both ends, as those in time are not."""
        if not MIN_BOUNDARY_AXIS_SIZE <= self._array.shape[axis] <= MAX_BOUNDARY_AXIS_SIZE or not self.is_smooth(axis):
            return False
        return not self.is_nonperiodic(axis) or has_constant_ends(self._read_lines(axis, MAX_BOUNDARY_AXIS_SIZE))

    @np.errstate(all="ignore")
    def _compute_roughness(self, axis: int) -> float:
        """Return NaN if the sample is constant or not finite."""
        lines = self._read_lines(axis, MAX_ROUGHNESS_AXIS_SIZE)
        return float(np.mean(np.diff(lines) ** 2) / (2 * lines.var(axis=-1, ddof=1).mean()))

    def _read_uncached_lines(self, axis: int, max_size: int) -> np.ndarray:
        """Return up to `max_size` values along `axis`, as the last axis, from the middle of the other axes."""
        region = []
        for size in self._array.shape:
            start = max((size - SAMPLE_SIZE) // 2, 0)
            region.append(slice(start, start + SAMPLE_SIZE))
        region[axis] = slice(max_size)
        return np.moveaxis(self._array.read_real(tuple(region)), axis, -1)
