"""Finding the coordinates of a field among the other arrays of its file, and checking that they are uniform."""

import itertools
import re
from collections.abc import Collection

import numpy as np

from core.data.io.array_names import (
    ATTRIBUTE_SEPARATOR,
    PATH_SEPARATOR,
    SPATIAL_AXES,
    get_leaf_name,
    match_coordinate_name,
)
from core.data.io.lazy_array import LazyArray
from core.data.layouts.contents import ArrayInventory, ReadOptions
from core.errors import InputError, SettingError

COORDINATE_LETTERS = ("t", *SPATIAL_AXES)
MAX_MESH_AXIS_COUNT = 2
WORD_SEPARATOR = re.compile(r"[-_ (\[]")

# A value may deviate from a uniform grid by this fraction of a step, plus its own rounding.
MAX_RELATIVE_DEVIATION = 0.05
FLOAT32_ROUNDING = 2e-7  # Relative to the largest value.
FLOAT32_DIGIT_COUNT = 7
MAX_DECIMAL_COUNT = 6
# A stored step that is this close to that of the coordinate is used, because it has less rounding error.
STEP_AGREEMENT_TOLERANCE = 0.01


def read_coordinate_rows(array: LazyArray) -> np.ndarray:
    """Read a stored coordinate as (1, values) if all trajectories share it, or else as (trajectories, values)."""
    coordinate = np.atleast_2d(array.read_real().squeeze())

    # A mesh grid in either orientation repeats a single coordinate vector.
    first_column = coordinate[:, :1]
    if len(coordinate) > 1 and (coordinate == first_column).all():
        return first_column.T

    first_row = coordinate[:1]
    return first_row if (coordinate == first_row).all() else coordinate


def list_coordinate_paths(arrays: dict[str, LazyArray]) -> dict[str, str]:
    """Return the coordinate letter, or a step such as "dt", of each array whose name and values fit one."""
    max_axis_count = max((len(array.squeezed_shape) for array in arrays.values()), default=0)

    coordinates_by_path = {}
    for path, array in arrays.items():
        axis_count = len(array.squeezed_shape)
        name = match_coordinate_name(path)
        if name is None and array.axes in COORDINATE_LETTERS:
            name = array.axes
        if name is None or axis_count > MAX_MESH_AXIS_COUNT:
            continue

        if name in COORDINATE_LETTERS:
            is_coordinate = _has_coordinate_values(path, array, may_vary=axis_count < max_axis_count)
        else:
            is_coordinate = axis_count <= 1
        if is_coordinate:
            coordinates_by_path[path] = name
    return coordinates_by_path


def take_coordinates(
    inventory: ArrayInventory, coordinates_by_path: dict[str, str], field_paths: Collection[str], field: LazyArray
) -> dict[str, np.ndarray]:
    """Remove the coordinates from `inventory`, and return those that belong to the fields.

    Args:
        inventory: The arrays of a split.
        coordinates_by_path: The result of `list_coordinate_paths`.
        field_paths: The paths of the fields. The first is that of `field`.
        field: The largest field.

    Returns:
        By letter, coordinates of shape (1 or trajectories, values), and by a name such as "dt", vectors of steps.
        Of several candidates, the one that fits the shape of `field` and is nearest to it in the file is chosen.
    """
    field_path = next(iter(field_paths))

    def rank_candidate(path: str) -> tuple[bool, bool, int, bool]:
        fits_shape = not set(inventory.arrays[path].shape).isdisjoint(set(field.shape) - {1})
        component_pairs = zip(PATH_SEPARATOR.split(path), PATH_SEPARATOR.split(field_path))
        depth = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], component_pairs)))
        return match_coordinate_name(path) is not None, fits_shape, depth, get_leaf_name(path).islower()

    coordinates = {}
    known_paths = set(inventory.arrays)
    for path in sorted(coordinates_by_path, key=rank_candidate, reverse=True):
        name = coordinates_by_path[path]
        owner_path, separator, _ = path.partition(ATTRIBUTE_SEPARATOR)
        belongs_to_other_array = bool(separator) and owner_path in known_paths and owner_path not in field_paths
        if name in coordinates or belongs_to_other_array:
            if match_coordinate_name(path) is not None:
                inventory.discard_array(path, f"another array gives {name}")
            continue

        if name not in COORDINATE_LETTERS:
            coordinates[name] = inventory.arrays.pop(path).read_real().ravel()
            continue

        rows = read_coordinate_rows(inventory.arrays[path])
        if name in SPATIAL_AXES and rows.shape[1] not in field.shape:
            if rows.shape[1] - 1 not in field.shape:
                inventory.discard_array(path, "its length matches no axis")
                continue
            rows = rows[:, :-1]  # The edges of cells, or a grid with the end of its period.
        coordinates[name] = rows
        del inventory.arrays[path]
    return coordinates


def find_unnamed_coordinate(inventory: ArrayInventory, letter: str, size: int) -> str | None:
    """Return the path of the only vector of length `size` that looks like the coordinate `letter`, or None.

    Such a vector is increasing and evenly spaced, or is monotonic and has a name such as t_saved or x_mm.
    """
    paths = []
    for path, array in inventory.arrays.items():
        if array.squeezed_shape != (size,) or size <= 2:
            continue

        rows = read_coordinate_rows(array)
        first_word = WORD_SEPARATOR.split(get_leaf_name(path))[0]
        has_similar_name = match_coordinate_name(first_word) == letter and _is_monotonic(rows)
        if has_similar_name or (rows[0, -1] > rows[0, 0] and _find_uneven_index(rows) is None):
            paths.append(path)
    return paths[0] if len(paths) == 1 else None


def round_time_step(rows: np.ndarray) -> np.ndarray | None:
    """Return the step, of shape (1,), with the fewest digits that explains times that were rounded to float32.

    Return None if the times have more precision than float32, or their steps differ between trajectories.
    """
    with np.errstate(over="ignore"):
        if not np.array_equal(rows, rows.astype(np.float32)):
            return None

    steps = _compute_mean_steps(rows)
    tolerance = FLOAT32_ROUNDING * np.abs(rows).max() / (rows.shape[1] - 1)
    for digit_count in range(1, FLOAT32_DIGIT_COUNT + 1):
        step = float(f"{steps[0]:.{digit_count}g}")
        if np.abs(steps - step).max() <= tolerance:
            return np.array([step])
    return None


def check_coordinate(letter: str, rows: np.ndarray, size: int, options: ReadOptions) -> None:
    """Raise an `InputError` unless the stored coordinate `rows` is uniform and fits an axis of length `size`."""
    is_time = letter == "t"
    if is_time and options.overrides_times:
        return

    if rows.shape[1] not in (size, size + 1):
        raise SettingError(
            "{file_name} stores {count} values of {letter}, but that axis has the length {size}; check $axes"
            + (", or set $data_dt." if is_time else "."),
            file_name=options.file_name,
            count=rows.shape[1],
            letter=letter,
            size=size,
        )
    if not np.isfinite(rows).all():
        raise InputError(f"{options.file_name} has a value of {letter} that is missing or not finite; repair it.")

    uneven_index = _find_uneven_index(rows[:, :size])
    if uneven_index is None:
        return

    row, index = uneven_index
    steps = np.diff(rows[row, :size])
    evidence = f"the step after index {index} is {steps[index]:g}, but the median is {np.median(steps):g}"
    if is_time:
        raise SettingError(
            "{file_name} has times that are not evenly spaced: {evidence}. Resample the frames, or set $data_dt to "
            "treat them as evenly spaced.",
            file_name=options.file_name,
            evidence=evidence,
        )
    raise InputError(
        f"{options.file_name} has a non-uniform {letter}: {evidence}. Interpolate the fields to a uniform grid."
    )


def is_step_consistent(letter: str, steps: np.ndarray, rows: np.ndarray) -> bool:
    """Return whether the stored `steps` are those of the coordinate `rows`, as opposed to a solver's own step."""
    value_count = rows.shape[1]
    coordinate_steps = _compute_mean_steps(rows)
    if len({len(steps), len(rows)} - {1}) > 1:
        return False

    # Some writers include both ends of a period in x, although their points do not.
    tolerance = STEP_AGREEMENT_TOLERANCE + (0 if letter == "t" else 1 / (value_count - 1))
    is_failed_solve = steps == 0
    return bool((np.isclose(steps, coordinate_steps, rtol=tolerance, atol=0) | is_failed_solve).all())


def _has_coordinate_values(path: str, array: LazyArray, *, may_vary: bool) -> bool:
    """Tell a coordinate from an end time, a parameter or a field with the same name, such as the temperature T."""
    if array.size < 2:
        return False
    if len(array.squeezed_shape) == 1 and get_leaf_name(path) in ("t", "time", "x"):
        return True

    corner = np.atleast_2d(array.read_real((slice(2),) * array.ndim).squeeze())
    is_vector_or_mesh = (corner == corner[:1]).all() or (corner == corner[:, :1]).all()
    if not (is_vector_or_mesh or may_vary):
        return False

    rows = read_coordinate_rows(array)
    return _is_monotonic(rows) and (len(rows) == 1 or may_vary)


def _is_monotonic(rows: np.ndarray) -> bool:
    steps = np.diff(rows)
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _compute_mean_steps(rows: np.ndarray) -> np.ndarray:
    return (rows[:, -1] - rows[:, 0]) / (rows.shape[1] - 1)


def _find_uneven_index(rows: np.ndarray) -> tuple[int, int] | None:
    """Return the row and the index of the most irregular step, or None if each row is uniform."""
    uniform_rows = np.linspace(rows[:, 0], rows[:, -1], rows.shape[1], axis=1)
    mean_steps = np.abs(uniform_rows[:, 1:2] - uniform_rows[:, :1])
    rounding = FLOAT32_ROUNDING * np.abs(rows).max() + _find_decimal_unit(rows, max_unit=mean_steps.min() / 3)
    is_uneven = (np.abs(rows - uniform_rows) > MAX_RELATIVE_DEVIATION * mean_steps + rounding).any(axis=1)

    # The rounding of a long float32 sum drifts, although each of its steps is accurate.
    steps = np.diff(rows)
    step_deviations = np.abs(steps - np.median(steps, axis=1, keepdims=True))
    is_uneven &= (step_deviations > STEP_AGREEMENT_TOLERANCE * mean_steps + rounding).any(axis=1)
    if not is_uneven.any():
        return None

    row = int(is_uneven.argmax())
    return row, int(step_deviations[row].argmax())


def _find_decimal_unit(values: np.ndarray, *, max_unit: float) -> float:
    """Return the power of ten to which `values` were rounded as text, or 0 if there is none up to `max_unit`."""
    for decimal_count in range(MAX_DECIMAL_COUNT + 1):
        unit = 10.0**-decimal_count
        if np.allclose(values, values.round(decimal_count), rtol=FLOAT32_ROUNDING, atol=0):
            return unit if unit <= max_unit else 0.0
    return 0.0
