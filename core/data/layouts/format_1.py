"""The way in which release 0.1 read a file, for the runs that it trained. It must not change.

That release misread several layouts, and a model is valid only for the reading that it was trained on. It had already
validated each file, so this module only repeats its choices.
"""

import itertools
import re

import numpy as np

from core.data.inference.axes import parse_axes
from core.data.io.array_names import DEFAULT_FIELD_NAME, is_attribute
from core.data.io.lazy_array import LazyArray
from core.data.io.reader import ArrayFile, Source, read_arrays
from core.data.layouts.apebench import add_apebench_metadata
from core.data.layouts.contents import ArrayGroup, FileContents, ReadOptions
from core.data.layouts.coordinates import read_coordinate_rows
from core.data.layouts.fields import make_no_fields_error
from core.data.splits import SPLITS
from core.errors import InputError

SPLIT_PATTERN = re.compile(r"(?:^|[_/])(train|val|test)(?:id|idation|ing)?(?:$|[_/])", re.IGNORECASE)
COORDINATES_BY_NAME = {
    **dict.fromkeys(["t", "tt", "ts", "time", "times", "t-coordinate"], "t"),
    **dict.fromkeys(["x", "xx", "xs", "grid", "x-coordinate"], "x"),
    "dt": "dt",
    "dx": "dx",
}
AXES_BY_FORMAT = {"LPSDA": "ntcx", "APEBench": "ntcx", "PDEBench": "ntxc"}
CONVENTIONAL_ORDERS = {2: ["tx"], 3: ["ntx"], 4: ["ntcx", "ntxc"]}
MIN_POINT_COUNT = 8
MAX_FIELD_COUNT = 16


def read_format_1_contents(source: Source, options: ReadOptions) -> FileContents:
    """Return the fields and coordinates that release 0.1 found in `source`."""
    file = add_apebench_metadata(source, read_arrays(source, decode_netcdf=False))
    format_name = "PDEBench" if "HDF5" in file.format_name and "x-coordinate" in file.arrays else file.format_name

    fields_by_split, coordinates_by_split = _classify_arrays(file, options)
    splits: list[str | None] = [split for split in SPLITS if fields_by_split[split]]
    if not (splits or fields_by_split[None]):
        raise make_no_fields_error(file.arrays, options.file_name)

    groups = {}
    for split in splits or [None]:
        fields = fields_by_split[split]
        if options.field_names and set(options.field_names) <= set(fields):
            fields = {name: fields[name] for name in options.field_names}
        stored = coordinates_by_split[None] | coordinates_by_split[split]
        groups[split or "train"] = _build_group(fields, stored, AXES_BY_FORMAT.get(format_name), options)
    return FileContents(format_name, groups, file.symmetries)


def _classify_arrays(
    file: ArrayFile, options: ReadOptions
) -> tuple[dict[str | None, dict[str, LazyArray]], dict[str | None, dict[str, LazyArray]]]:
    """Return the fields and the coordinates of each split. None stands for the arrays whose path names no split."""
    fields: dict[str | None, dict[str, LazyArray]] = {split: {} for split in (*SPLITS, None)}
    coordinates: dict[str | None, dict[str, LazyArray]] = {split: {} for split in (*SPLITS, None)}

    for path, array in file.arrays.items():
        is_structure_member = file.format_name == "MATLAB" and "/" in path
        if array.dtype.kind not in "fiuc" or is_attribute(path) or is_structure_member:
            continue

        match = SPLIT_PATTERN.search(path)
        split = match[1].lower().replace("val", "valid") if match else None
        name = SPLIT_PATTERN.sub("", path) or DEFAULT_FIELD_NAME
        if name.lower() in COORDINATES_BY_NAME and array.ndim <= 2 and name not in options.field_names:
            coordinates[split][COORDINATES_BY_NAME[name.lower()]] = array
        elif len(array.squeezed_shape) >= 2:
            fields[split][DEFAULT_FIELD_NAME if name.startswith("pde_") else name] = array
    return fields, coordinates


def _build_group(
    fields: dict[str, LazyArray], stored: dict[str, LazyArray], format_axes: str | None, options: ReadOptions
) -> ArrayGroup:
    coordinates = {}
    spacings = {}
    for letter in "tx":
        if letter in stored and stored[letter].size >= 2:
            coordinates[letter] = read_coordinate_rows(stored[letter])
        if f"d{letter}" in stored:
            spacings[letter] = stored[f"d{letter}"].read_real().ravel()

    axes = _choose_axes(next(iter(fields.values())), coordinates, format_axes, options)
    if axes is None or len({array.shape for array in fields.values()}) > 1:
        raise InputError(f"{options.file_name} is not a file on which release 0.1 could train; restore the original.")
    return ArrayGroup({name: array.with_axes(axes) for name, array in fields.items()}, coordinates, spacings)


def _choose_axes(
    array: LazyArray, coordinates: dict[str, np.ndarray], format_axes: str | None, options: ReadOptions
) -> str | None:
    if options.axes:
        return parse_axes(options.axes, array, file_name=options.file_name)
    if format_axes and array.ndim in (3, 4):
        return format_axes if array.ndim == 4 else format_axes.replace("c", "")

    orders = CONVENTIONAL_ORDERS.get(array.ndim, [""])
    time_count = coordinates["t"].shape[1] if "t" in coordinates else None
    point_count = coordinates["x"].shape[1] if "x" in coordinates else None
    for letters in (*orders, *itertools.permutations(orders[0])):
        sizes = dict(zip(letters, array.shape))
        is_within_limits = sizes.get("x", 0) >= MIN_POINT_COUNT and sizes.get("c", 1) <= MAX_FIELD_COUNT
        if is_within_limits and time_count in (None, sizes["t"], sizes["t"] + 1) and point_count in (None, sizes["x"]):
            return "".join(letters)
    return None
