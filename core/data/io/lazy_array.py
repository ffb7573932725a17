"""Arrays that stay on disk and are read in slabs of bounded size."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

MAX_SLAB_VALUE_COUNT = 2**23
UNKNOWN_AXIS = "?"
REAL_DTYPE_KINDS = "fiu"  # Floating point, signed integer and unsigned integer.
NUMERIC_DTYPE_KINDS = REAL_DTYPE_KINDS + "cb"

Region = tuple[slice, ...]  # Slices with a step of 1, for the leading axes.
Item = TypeVar("Item")


@dataclass(frozen=True)
class LazyArray:
    """A read-only array whose values are loaded on demand.

    Attributes:
        stored_shape: The shape in storage order, outermost axis first.
        dtype: The type of the values.
        read_stored_region: Reads a region that is given in storage order. It should reopen its file on each call,
            because the pages of a long-lived memory map count toward the memory use of the process.
        is_column_major: Whether the storage order is the reverse of the axis order, as in MATLAB and Fortran.
        axes: One letter per axis if the file names them, such as "ntx"; see `core.data.inference.axes`. An axis
            whose meaning is unknown has `UNKNOWN_AXIS`. The empty string marks an array that is not a field.
    """

    stored_shape: tuple[int, ...]
    dtype: np.dtype
    read_stored_region: Callable[[Region], np.ndarray]
    is_column_major: bool = False
    axes: str | None = None

    @classmethod
    def from_array(cls, array: np.ndarray) -> "LazyArray":
        """Wrap an array that is already in memory. A scalar gets the shape (1,)."""
        array = np.atleast_1d(array)
        return cls(array.shape, array.dtype, array.__getitem__)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape in axis order."""
        return self._swap_order(self.stored_shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.stored_shape)

    @property
    def size(self) -> int:
        """The number of values."""
        return math.prod(self.stored_shape)

    @property
    def squeezed_shape(self) -> tuple[int, ...]:
        """The shape without the axes of size 1."""
        return tuple(size for size in self.shape if size != 1)

    @property
    def is_numeric(self) -> bool:
        """Whether the values are numbers or Booleans."""
        return self.dtype.kind in NUMERIC_DTYPE_KINDS

    def with_axes(self, axes: str | None) -> "LazyArray":
        """Return the same values, with `axes` as the names of their axes."""
        return replace(self, axes=axes)

    def read_real(self, region: Region = ()) -> np.ndarray:
        """Return the real part of `array[region]` as float64."""
        return self.read_region(region).real.astype(float)

    def read_region(self, region: Region = ()) -> np.ndarray:
        """Return `array[region]` as a new array. By default, read all values."""
        shape = [len(indices) for indices in self._resolve_region(region)]
        values = np.empty(shape, self.dtype)
        if values.size == 0:
            return values

        for position, slab in self.iterate_slabs(region):
            values[position] = slab
        return values

    def iterate_slabs(self, region: Region = ()) -> Iterator[tuple[Region, np.ndarray]]:
        """Read `array[region]` in storage order, at most `MAX_SLAB_VALUE_COUNT` values at a time.

        Args:
            region: The part of the array to read; by default, all of it.

        Yields:
            Pairs (position, slab) in axis order, such that `array[region][position]` equals `slab`.
        """
        stored_ranges = self._swap_order(self._resolve_region(region))
        region_shape = [len(indices) for indices in stored_ranges]

        for position in _iterate_slab_positions(region_shape, self.stored_shape):
            slab_ranges = [indices[part] for indices, part in zip(stored_ranges, position)]
            stored_region = tuple(slice(indices.start, indices.stop) for indices in slab_ranges)
            slab = self.read_stored_region(stored_region)
            if self.is_column_major:
                slab = slab.T
            yield self._swap_order(position), slab

    def _resolve_region(self, region: Region) -> list[range]:
        """Return the indices that `region` selects along each axis."""
        ranges = [range(size) for size in self.shape]
        for axis, part in enumerate(region):
            ranges[axis] = ranges[axis][part]
        return ranges

    def _swap_order(self, items: Sequence[Item]) -> tuple[Item, ...]:
        """Convert one item per axis from axis order to storage order, or back."""
        if self.is_column_major:
            return tuple(reversed(items))
        return tuple(items)


def insert_axis(array: LazyArray, axis: int) -> LazyArray:
    """Return `array` with a new axis of size 1 at the index `axis`, like `numpy.expand_dims`."""

    def read_stored_region(region: Region) -> np.ndarray:
        values = array.read_region(region[:axis] + region[axis + 1 :])
        return np.expand_dims(values, axis)

    shape = (*array.shape[:axis], 1, *array.shape[axis:])
    return LazyArray(shape, array.dtype, read_stored_region)


def concatenate_arrays(arrays: Sequence[LazyArray], axis: int) -> LazyArray:
    """Join `arrays` along `axis`, like `numpy.concatenate`. A read opens only the arrays that it overlaps."""
    offsets = [0, *itertools.accumulate(array.shape[axis] for array in arrays)]

    def read_stored_region(region: Region) -> np.ndarray:
        parts = []
        for array, (start, stop) in zip(arrays, itertools.pairwise(offsets)):
            if start < region[axis].stop and stop > region[axis].start:
                overlap = slice(max(region[axis].start - start, 0), region[axis].stop - start)
                parts.append(array.read_region((*region[:axis], overlap, *region[axis + 1 :])))
        return np.concatenate(parts, axis=axis)

    shape = list(arrays[0].shape)
    shape[axis] = offsets[-1]
    dtype = np.result_type(*{array.dtype for array in arrays})
    return LazyArray(tuple(shape), dtype, read_stored_region)


def _iterate_slab_positions(region_shape: Sequence[int], stored_shape: Sequence[int]) -> Iterator[Region]:
    """Tile a region with slabs that span one index of the outer axes, part of one axis, and all of the inner axes."""
    split_axis = 0
    while math.prod(stored_shape[split_axis + 1 :]) > MAX_SLAB_VALUE_COUNT:
        split_axis += 1

    inner_shape = stored_shape[split_axis + 1 :]
    inner_slices = [slice(0, None) for _ in inner_shape]
    slab_length = MAX_SLAB_VALUE_COUNT // max(math.prod(inner_shape), 1)

    for outer_indices in np.ndindex(*region_shape[:split_axis]):
        outer_slices = [slice(index, index + 1) for index in outer_indices]
        for start in range(0, region_shape[split_axis], slab_length):
            yield (*outer_slices, slice(start, start + slab_length), *inner_slices)
