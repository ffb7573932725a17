"""The steps from the arrays of a file to its fields, coordinates and parameters."""

import re
from collections.abc import Mapping

import numpy as np

from core.data.inference.axes import count_spatial_axes
from core.data.inference.axis_statistics import AxisStatistics
from core.data.io.array_names import DEFAULT_FIELD_NAME, match_coordinate_name
from core.data.io.lazy_array import UNKNOWN_AXIS, LazyArray
from core.data.io.reader import Source, read_arrays
from core.data.layouts import assembly, conventions, coordinates, fields
from core.data.layouts.apebench import add_apebench_metadata
from core.data.layouts.contents import ArrayGroup, ArrayInventory, FileContents, ReadOptions
from core.data.layouts.parameters import take_parameters
from core.data.splits import SPLITS
from core.errors import InputError

MAX_DIMENSION_COUNT = 2
DATE_DTYPE_KINDS = "Mm"  # They are read as seconds after the first.
# Matches the split in array paths such as train/u, u_test and validation/u, with the separators around it.
SPLIT_PATTERN = re.compile(r"(^|[_/])(train|val|test)(?:id|idation|ing)?($|[_/@])", re.IGNORECASE)
SPLITS_BY_STEM = {"train": "train", "val": "valid", "test": "test"}


def read_contents(source: Source, options: ReadOptions) -> FileContents:
    """Find the fields, coordinates and parameters of `source`. Large arrays stay on disk.

    Raises:
        InputError: If the file cannot be read, has no trajectories in one or two dimensions, or is ambiguous.
    """
    file = conventions.name_conventional_axes(add_apebench_metadata(source, read_arrays(source)))
    arrays_by_split, shared_arrays = _separate_splits(file.arrays)

    unassigned_fields = {}
    if arrays_by_split:
        unassigned_fields = {path: array for path, array in shared_arrays.items() if _may_be_field(path, array)}
        shared_arrays = {path: array for path, array in shared_arrays.items() if path not in unassigned_fields}
    if "train" not in arrays_by_split:  # As in a file with u and u_test, or one without splits.
        arrays_by_split = {"train": unassigned_fields} | arrays_by_split
        unassigned_fields = {}

    groups = {}
    for split, arrays in arrays_by_split.items():
        unused = dict.fromkeys(unassigned_fields, "in no split")
        group = _identify_arrays(ArrayInventory(shared_arrays | arrays, unused), options)
        if group is not None:
            groups[split] = group

    if not groups:
        raise fields.make_no_fields_error(file.arrays, options.file_name)
    return FileContents(file.format_name, groups, file.symmetries)


def _may_be_field(path: str, array: LazyArray) -> bool:
    axis_count = len(array.squeezed_shape)
    return axis_count > 2 or (axis_count == 2 and match_coordinate_name(path) is None)


def _separate_splits(arrays: Mapping[str, LazyArray]) -> tuple[dict[str, dict[str, LazyArray]], dict[str, LazyArray]]:
    """Return the arrays of each split that may have a field, by their path without it, and the other arrays."""
    paths_by_split: dict[str, dict[str, str]] = {split: {} for split in SPLITS}
    for path in arrays:
        match = SPLIT_PATTERN.search(path)
        if match is not None:
            opening, stem, closing = match.groups()
            separator = max(opening, closing, key="_/@".find) if opening and closing else closing.strip("_/")
            remaining_path = path[: match.start()] + separator + path[match.end() :]
            paths_by_split[SPLITS_BY_STEM[stem.lower()]][remaining_path or DEFAULT_FIELD_NAME] = path

    arrays_by_split = {}
    shared_arrays = dict(arrays)
    for split, paths in paths_by_split.items():
        if any(len(arrays[path].squeezed_shape) >= 2 for path in paths.values()):
            arrays_by_split[split] = {name: shared_arrays.pop(path) for name, path in paths.items()}
    return arrays_by_split, shared_arrays


def _identify_arrays(inventory: ArrayInventory, options: ReadOptions) -> ArrayGroup | None:
    """Classify the arrays of one split. Return None if none can be a field."""
    assembly.stack_numbered_groups(inventory, options)
    for path, array in list(inventory.arrays.items()):
        if array.dtype.kind in DATE_DTYPE_KINDS and array.ndim == 1:
            dates = array.read_region()
            inventory.arrays[path] = LazyArray.from_array((dates - dates[:1]) / np.timedelta64(1, "s"))
        elif not array.is_numeric:
            inventory.discard_array(path, "not numeric")
    conventions.select_lpsda_resolution(inventory, options)
    assembly.join_frames(inventory, options)

    unselected_arrays = {path: array for path, array in inventory.arrays.items() if path not in options.field_names}
    coordinates_by_path = coordinates.list_coordinate_paths(unselected_arrays)
    names_by_path = fields.list_field_candidates(inventory, coordinates_by_path, options)
    if not names_by_path:
        return None

    paths = sorted(names_by_path, key=lambda path: _rank_field(inventory.arrays[path]), reverse=True)
    stored = coordinates.take_coordinates(inventory, coordinates_by_path, paths, inventory.arrays[paths[0]])
    stored = _relabel_spatial_axes(inventory, paths[0], stored)
    largest_field = inventory.arrays[paths[0]]

    time_count = stored["t"].shape[1] if "t" in stored else None
    if time_count and options.overrides_times and {time_count, time_count - 1}.isdisjoint(largest_field.shape):
        del stored["t"]
        inventory.unused["t"] = "its length matches no axis"

    coordinate_sizes = {name: rows.shape[1] for name, rows in stored.items() if name in coordinates.COORDINATE_LETTERS}
    _check_not_steady(largest_field, stored, options)
    axes = fields.resolve_axes(largest_field, coordinate_sizes, options)
    if count_spatial_axes(axes) > MAX_DIMENSION_COUNT:
        raise InputError(
            f"{options.file_name} has three spatial dimensions (3D), which are not supported; "
            f"its shape is {largest_field.shape}, with the axes {axes}."
        )

    sizes = dict(zip(axes, largest_field.shape))
    group = ArrayGroup(fields.take_fields(inventory, names_by_path, largest_field, axes, options))
    _add_coordinates(group, inventory, stored, sizes, options)
    group.parameters = take_parameters(inventory, sizes)
    group.unused = inventory.unused
    return group


def _rank_field(array: LazyArray) -> tuple[int, int]:
    return array.size, array.ndim


def _relabel_spatial_axes(
    inventory: ArrayInventory, field_path: str, stored: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Apply `fields.relabel_spatial_axes` to the arrays of `inventory`, and return `stored` under the new names."""
    new_letters = fields.relabel_spatial_axes(inventory.arrays[field_path], stored)
    translation = str.maketrans(new_letters)
    for path, array in inventory.arrays.items():
        if array.axes:
            inventory.arrays[path] = array.with_axes(array.axes.translate(translation))

    renamed = {name.translate(translation): values for name, values in stored.items()}
    return {name: values for name, values in renamed.items() if UNKNOWN_AXIS not in name}


def _check_not_steady(field: LazyArray, stored: Mapping[str, np.ndarray], options: ReadOptions) -> None:
    has_only_space = {"x", "y"} <= set(stored) and {"t", "dt"}.isdisjoint(stored) and "t" not in (field.axes or "")
    if not has_only_space or options.axes:
        return

    axis_count = len(field.squeezed_shape)
    if axis_count == 2 or (axis_count == 3 and AxisStatistics(field).is_rough(0)):
        raise assembly.make_steady_data_error(options.file_name, f"an array of shape {field.shape} on x and y")


def _add_coordinates(
    group: ArrayGroup,
    inventory: ArrayInventory,
    stored: Mapping[str, np.ndarray],
    sizes: Mapping[str, int],
    options: ReadOptions,
) -> None:
    """Check the coordinate and the step of each axis of the fields, and put them in `group`."""
    for letter in coordinates.COORDINATE_LETTERS:
        rows = stored.get(letter)
        steps = stored.get(f"d{letter}")
        if letter not in sizes:
            inventory.unused.update({name: "no such axis" for name in (letter, f"d{letter}") if name in stored})
            continue

        has_unique_size = list(sizes.values()).count(sizes[letter]) == 1
        path = coordinates.find_unnamed_coordinate(inventory, letter, sizes[letter]) if rows is None else None
        if path is not None and has_unique_size:
            rows = coordinates.read_coordinate_rows(inventory.arrays.pop(path))

        if rows is not None:
            coordinates.check_coordinate(letter, rows, sizes[letter], options)
            group.coordinates[letter] = rows[:, : sizes[letter]]

        if letter == "t" and steps is None and rows is not None:
            steps = coordinates.round_time_step(rows)

        if steps is not None and (rows is None or coordinates.is_step_consistent(letter, steps, rows)):
            group.spacings[letter] = steps
        elif steps is not None:
            inventory.unused[f"d{letter}"] = f"differs from the step of {letter}"
