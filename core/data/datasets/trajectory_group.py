"""The arrays of one group of a file, validated and presented as trajectories."""

import numpy as np

from core.data.inference.axes import MIN_FRAME_COUNT, MIN_POINT_COUNT
from core.data.io.array_names import SPATIAL_AXES
from core.data.io.lazy_array import LazyArray, Region
from core.data.layouts.contents import ArrayGroup
from core.errors import InputError
from core.utils.progress import advance_progress, track_progress

LEADING_AXES = "ntc"
MAX_IMAGINARY_FRACTION = 1e-5  # Relative to the largest magnitude.


class TrajectoryGroup:
    """Trajectories that are read from arrays of any axis order. A row is an index of the trajectory axis.

    Args:
        group: The field arrays, their coordinates and the parameters.
        file_name: The name for error messages.

    Attributes:
        axes: The axis order of the first array.
        shape: Its shape.
        grid_shape: The number of points in x, and in two dimensions also in y.
        field_names: One name per field. Those along a field axis are numbered from 1, as in u1 and u2.
        spacings: For those of "t", "x" and "y" that the file stores, the step of each row.
        origins: For "t" and each spatial axis, the first value of each row; zeros if the file stores none.
        parameters: By name, the value of each row.
        unused: For each array that is left out, the reason.
        valid_rows: The rows that hold a solution, in ascending order. LPSDA marks a failed solve with dt = 0.
    """

    def __init__(self, group: ArrayGroup, *, file_name: str) -> None:
        self.file_name = file_name
        self._arrays = group.fields
        first_array = next(iter(self._arrays.values()))
        self.axes = _get_axes(first_array)
        self.shape = first_array.shape

        sizes = dict(zip(self.axes, self.shape))
        spatial_axes = "".join(letter for letter in SPATIAL_AXES if letter in sizes)
        self._output_axes = LEADING_AXES + spatial_axes
        self._row_count = sizes.get("n", 1)
        self.frame_count = sizes["t"]
        self.grid_shape = tuple(sizes[letter] for letter in spatial_axes)
        self._check_sizes()

        self.field_names = []
        for array_name, array in self._arrays.items():
            self._check_real(array)
            self.field_names.extend(_list_field_names(array_name, array))

        self.spacings = {}
        self.origins = {}
        for letter in f"t{spatial_axes}":
            coordinate = group.coordinates.get(letter)
            self.origins[letter] = np.resize(0.0 if coordinate is None else coordinate[:, 0], self._row_count)
            if letter in group.spacings:
                self.spacings[letter] = self._broadcast_to_rows(group.spacings[letter], f"d{letter}")
            elif coordinate is not None:
                mean_steps = (coordinate[:, -1] - coordinate[:, 0]) / (coordinate.shape[1] - 1)
                self.spacings[letter] = self._broadcast_to_rows(mean_steps, letter)

        self.parameters = {name: self._broadcast_to_rows(values, name) for name, values in group.parameters.items()}
        self.unused = group.unused
        self.valid_rows = self._find_valid_rows()

    @property
    def failed_row_count(self) -> int:
        """The number of rows that are marked as failed solves."""
        return self._row_count - len(self.valid_rows)

    def compute_median_spacing(self, letter: str) -> float | None:
        """Return the median step along the axis `letter` over the valid rows, or None if the file stores none."""
        if letter not in self.spacings:
            return None
        return float(np.median(self.spacings[letter][self.valid_rows]))

    def read_rows(self, rows: np.ndarray, frames: slice) -> np.ndarray:
        """Read trajectories.

        Args:
            rows: Row indices in ascending order.
            frames: The frames to read of each row.

        Returns:
            An array of shape (rows, frames, fields, *grid_shape), in at least single precision.

        Raises:
            InputError: If a value is not finite.
        """
        slices = {"n": slice(rows[0], rows[-1] + 1), "t": frames}
        parts = []
        for array in self._arrays.values():
            axes = _get_axes(array)
            region = tuple(slices.get(letter, slice(None)) for letter in axes)
            parts.append(self._to_output_axes(array.read_region(region).real, axes))

        dtype = np.result_type(np.float32, *(part.dtype for part in parts))
        u = np.concatenate(parts, axis=LEADING_AXES.index("c"), dtype=dtype)
        if len(u) != len(rows):
            u = u[rows - rows[0]]

        if not np.isfinite(u).all():
            self.check_finite()
        return np.ascontiguousarray(u)

    def check_finite(self) -> None:
        """Scan the valid rows in storage order, and raise an `InputError` that locates the first non-finite value."""
        with track_progress("Reading data", sum(array.size for array in self._arrays.values())):
            for array_name, array in self._arrays.items():
                for position, slab in array.iterate_slabs():
                    is_invalid = ~np.isfinite(slab)
                    self._clear_failed_rows(is_invalid, position, _get_axes(array))
                    if is_invalid.any():
                        raise self._make_non_finite_error(array_name, position, slab, is_invalid)
                    advance_progress(slab.size)

    def _check_real(self, array: LazyArray) -> None:
        """Accept a complex dtype only if the imaginary part of the first slab is negligible."""
        if array.dtype.kind != "c":
            return

        _, slab = next(array.iterate_slabs())
        if np.abs(slab.imag).max() > MAX_IMAGINARY_FRACTION * np.abs(slab).max():
            raise InputError(f"{self.file_name} is complex; save its real and imaginary parts as two fields.")

    def _check_sizes(self) -> None:
        if min(self.grid_shape) < MIN_POINT_COUNT or self.frame_count < MIN_FRAME_COUNT:
            raise InputError(
                f"{self.file_name} must have at least {MIN_POINT_COUNT} points and {MIN_FRAME_COUNT} frames; "
                f"got the shape {self.shape} with the axes {self.axes}."
            )

    def _broadcast_to_rows(self, values: np.ndarray, name: str) -> np.ndarray:
        if len(values) not in (1, self._row_count):
            raise InputError(
                f"{self.file_name} has {self._row_count} trajectories, but {name} for {len(values)}; "
                "store it once, or once per trajectory."
            )
        return np.broadcast_to(values, self._row_count)

    def _find_valid_rows(self) -> np.ndarray:
        if "t" not in self.spacings:
            return np.arange(self._row_count)

        valid_rows = np.flatnonzero(self.spacings["t"] > 0)
        if len(valid_rows) == 0:
            raise InputError(f"{self.file_name} has no trajectory with dt > 0; store increasing times.")
        return valid_rows

    def _to_output_axes(self, values: np.ndarray, axes: str) -> np.ndarray:
        """Transpose from `axes` to the order of the output, inserting the missing axes with size 1."""
        for letter in LEADING_AXES:
            if letter not in axes:
                axes += letter
                values = values[..., None]
        return values.transpose([axes.index(letter) for letter in self._output_axes])

    def _clear_failed_rows(self, mask: np.ndarray, position: Region, axes: str) -> None:
        """Set `mask`, which covers the slab at `position`, to False in the rows of failed solves."""
        if "n" not in axes or self.failed_row_count == 0:
            return

        row_axis = axes.index("n")
        rows = position[row_axis].start + np.arange(mask.shape[row_axis])
        is_failed = ~np.isin(rows, self.valid_rows)
        np.moveaxis(mask, row_axis, 0)[is_failed] = False

    def _make_non_finite_error(
        self, array_name: str, position: Region, slab: np.ndarray, is_invalid: np.ndarray
    ) -> InputError:
        array = self._arrays[array_name]
        slab_index = np.unravel_index(is_invalid.argmax(), is_invalid.shape)
        indices = dict.fromkeys(self._output_axes, 0)
        for letter, part, offset in zip(_get_axes(array), position, slab_index):
            indices[letter] = part.start + int(offset)

        value_name = "a missing value or NaN" if np.isnan(slab[slab_index]) else "infinity"
        field_name = _list_field_names(array_name, array)[indices["c"]]
        point = ", ".join(str(indices[letter]) for letter in SPATIAL_AXES if letter in indices)
        return InputError(
            f"{self.file_name} is not finite: it has {value_name} in trajectory {indices['n']}, frame {indices['t']}, "
            f"point {point} of field {field_name} (zero-based indices). Remove or repair that trajectory."
        )


def _get_axes(array: LazyArray) -> str:
    assert array.axes is not None
    return array.axes


def _list_field_names(array_name: str, array: LazyArray) -> list[str]:
    field_count = dict(zip(_get_axes(array), array.shape)).get("c", 1)
    if field_count == 1:
        return [array_name]
    return [f"{array_name}{number}" for number in range(1, field_count + 1)]
