"""Selecting the arrays of a file that are its fields, and naming their axes."""

import re
import string
from collections import Counter
from collections.abc import Collection, Mapping

from core.data.inference.axes import MIN_POINT_COUNT, infer_axes, parse_axes
from core.data.io.array_names import SPATIAL_AXES, get_leaf_name, is_attribute
from core.data.io.lazy_array import UNKNOWN_AXIS, LazyArray
from core.data.layouts.contents import ArrayInventory, ReadOptions
from core.errors import InputError, SettingError, make_invalid_choice_error

MAX_LISTED_ARRAYS = 6
MAX_NUMBERED_FIELD_COUNT = 4  # More arrays such as u_1, u_2, ... may as well be trajectories or frames.
CELL_BOUNDS_NAME = re.compile(r".*_(?:bnds|bounds)")


def list_field_candidates(
    inventory: ArrayInventory, coordinate_paths: Collection[str], options: ReadOptions
) -> dict[str, str]:
    """Return the name of each array that may be a field, by path, in the order of the file or of the selection."""
    names_by_path = {}
    for path, array in inventory.arrays.items():
        name = get_leaf_name(path)
        is_excluded = path in coordinate_paths or is_attribute(path) or array.axes == ""
        if len(array.squeezed_shape) >= 2 and not is_excluded and not CELL_BOUNDS_NAME.fullmatch(name):
            names_by_path[path] = name

    if not options.field_names or len(names_by_path) <= 1:
        # With a single array, the selection may refer to its field axis, from which `DegradedDataset` selects.
        return {path: path if path in options.field_names else name for path, name in names_by_path.items()}

    selected_names = {}
    for requested_name in options.field_names:
        path, name = _find_selected_array(requested_name, names_by_path, options)
        selected_names[path] = name
    return selected_names


def resolve_axes(array: LazyArray, coordinate_sizes: Mapping[str, int], options: ReadOptions) -> str:
    """Take the axis order from the setting, or else from the file, and infer whatever neither gives."""
    if 0 in array.shape:
        raise InputError(f"{options.file_name} has the shape {array.shape}, and so no values; save it again.")
    if options.axes:
        return parse_axes(options.axes, array, file_name=options.file_name)

    axes = array.axes or UNKNOWN_AXIS
    is_fully_named = UNKNOWN_AXIS not in axes and len(set(axes)) == len(axes) and {"t", "x"} <= set(axes)
    if is_fully_named:
        return axes
    return infer_axes(array, coordinate_sizes, file_name=options.file_name)


def relabel_spatial_axes(field: LazyArray, coordinate_letters: Collection[str]) -> dict[str, str]:
    """Return new letters for the spatial axes, such that they begin with x even in a file that has only z.

    A spatial axis of size 1, such as one level, is no dimension, so its letter becomes `UNKNOWN_AXIS`.
    """
    sizes = dict(zip(field.axes or "", field.shape))
    letters = [letter for letter in SPATIAL_AXES if letter in sizes or letter in coordinate_letters]
    new_letters = dict(zip([letter for letter in letters if sizes.get(letter) != 1], SPATIAL_AXES))
    return {letter: new_letters.get(letter, UNKNOWN_AXIS) for letter in letters}


def take_fields(
    inventory: ArrayInventory,
    names_by_path: Mapping[str, str],
    largest_field: LazyArray,
    axes: str,
    options: ReadOptions,
) -> dict[str, LazyArray]:
    """Remove the arrays that vary along the same axes as `largest_field` from `inventory`, and return them by name.

    Raises:
        SettingError: If another array may be a field too, but has another shape or the same name.
    """
    candidates = {path: inventory.arrays[path] for path in names_by_path}
    fields = {}
    for path, array in candidates.items():
        array_axes = _match_axes(array, largest_field, axes)
        is_ambiguous = array_axes is None and (options.field_names or _may_be_field(array, largest_field, axes))
        if is_ambiguous or names_by_path[path] in fields:
            raise _make_ambiguous_fields_error(candidates, options)
        if array_axes is not None:
            fields[names_by_path[path]] = inventory.arrays.pop(path).with_axes(array_axes)

    stem_counts = Counter(name.rstrip(string.digits) for name in fields)
    if max(stem_counts.values()) > MAX_NUMBERED_FIELD_COUNT and not options.field_names:
        raise _make_ambiguous_fields_error(candidates, options)
    return fields


def make_no_fields_error(arrays: Mapping[str, LazyArray], file_name: str) -> InputError:
    """Build the error for a file whose `arrays` include no field."""
    summaries = [f"{path} is {array.dtype} of shape {array.shape}" for path, array in arrays.items()]
    listing = ", ".join(summaries[:MAX_LISTED_ARRAYS]) or "it is empty"
    return InputError(f"{file_name} contains no numeric array with both a frame axis and a point axis: {listing}.")


def _find_selected_array(
    requested_name: str, names_by_path: Mapping[str, str], options: ReadOptions
) -> tuple[str, str]:
    """Return the path and the name of the array that has `requested_name`, or has it as a numbered component."""
    for name in (requested_name, requested_name.rstrip(string.digits)):
        paths = [name] if name in names_by_path else [path for path in names_by_path if names_by_path[path] == name]
        if len(paths) == 1:
            return paths[0], name

    has_unique_names = len(set(names_by_path.values())) == len(names_by_path)
    choices = names_by_path.values() if has_unique_names else names_by_path.keys()
    raise make_invalid_choice_error("fields", requested_name, choices).add_prefix(f"{options.file_name}: ")


def _match_axes(array: LazyArray, field: LazyArray, field_axes: str) -> str | None:
    """Return the axis order with which `array` has the sizes of `field` along all but the field axis, or None."""
    expected_sizes = dict(zip(field_axes, field.shape))
    expected_sizes.pop("c", None)

    orders = [field_axes, field_axes.replace("c", "")]
    if array.axes and field.axes and array.axes != field.axes and UNKNOWN_AXIS not in array.axes:
        orders = [array.axes]

    for order in orders:
        sizes = dict(zip(order, array.shape))
        sizes.pop("c", None)
        if len(order) == array.ndim and sizes == expected_sizes:
            return order
    return None


def _may_be_field(array: LazyArray, field: LazyArray, field_axes: str) -> bool:
    """Return false if `array` evidently lacks time or space, as a forcing, an energy or a table of parameters does."""
    if array.axes and UNKNOWN_AXIS not in array.axes:
        return {"n", "t", "x"}.intersection(field_axes) <= set(array.axes)

    def get_shape_without(letters: str) -> tuple[int, ...]:
        return tuple(size for letter, size in zip(field_axes, field.shape) if letter not in letters and size > 1)

    if array.squeezed_shape in (get_shape_without("t"), get_shape_without("tc")):
        return False
    if array.squeezed_shape == get_shape_without("nc"):
        return True
    has_enough_axes = len(array.squeezed_shape) >= len(get_shape_without("c"))
    return has_enough_axes and sorted(array.shape)[-2] >= MIN_POINT_COUNT


def _make_ambiguous_fields_error(arrays: Mapping[str, LazyArray], options: ReadOptions) -> SettingError:
    summaries = [f"{path} {array.shape}" for path, array in arrays.items()]
    return SettingError(
        "It is ambiguous which arrays of {file_name} are the fields of one system: {listing}. Select them with "
        "$fields, or save trajectories along one axis of an array.",
        file_name=options.file_name,
        listing=", ".join(summaries[:MAX_LISTED_ARRAYS]),
    )
