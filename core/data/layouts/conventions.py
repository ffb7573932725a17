"""The layouts that fix the meaning of their axes: LPSDA and its descendants, PDEBench, and The Well."""

import re

from core.data.io import lpsda
from core.data.io.array_names import (
    ATTRIBUTE_SEPARATOR,
    DEFAULT_FIELD_NAME,
    SPATIAL_AXES,
    get_leaf_name,
    is_attribute,
)
from core.data.io.lazy_array import LazyArray
from core.data.io.reader import ArrayFile
from core.data.layouts.contents import ArrayInventory, ReadOptions

LPSDA_AXES = {3: "ntx", 4: "ntcx"}  # By the number of axes.
PDEBENCH_GRID_PATH = re.compile(r"\d+/grid/t")
WELL_IDENTIFYING_PATH = "@n_spatial_dims"
WELL_ARRAY_PATH = re.compile(r"(?:t(?P<tensor_order>[01])_fields|scalars)/[^/@]+")
WELL_SKIPPED_PATH = re.compile(r"(?:boundary_conditions|t2_fields)/[^@]+")


def name_conventional_axes(file: ArrayFile) -> ArrayFile:
    """Return `file` with the format name and the axes of PDEBench or The Well, if it has one of their layouts."""
    if "x-coordinate" in file.arrays:
        return ArrayFile("PDEBench", _name_pdebench_axes(file.arrays))
    if any(PDEBENCH_GRID_PATH.fullmatch(path) for path in file.arrays):
        return ArrayFile("PDEBench", _name_pdebench_group_axes(file.arrays))
    if WELL_IDENTIFYING_PATH in file.arrays and "dimensions/time" in file.arrays:
        return ArrayFile("The Well", _name_well_axes(file.arrays))
    return file


def select_lpsda_resolution(inventory: ArrayInventory, options: ReadOptions) -> None:
    """Of the arrays `pde_{frames}-{points}`, keep the selected ones, or else the finest under the default name."""
    paths = [path for path in inventory.arrays if lpsda.FIELD_NAME_PATTERN.search(path)]
    for path in paths:
        array = inventory.arrays[path]
        inventory.arrays[path] = array.with_axes(LPSDA_AXES.get(array.ndim))
    if not paths or any(get_leaf_name(path) in options.field_names for path in paths):
        return

    finest_path = max(paths, key=lambda path: inventory.arrays[path].size)
    new_path = finest_path.removesuffix(get_leaf_name(finest_path)) + DEFAULT_FIELD_NAME
    for path in list(inventory.arrays):
        owner_path, separator, attribute_name = path.partition(ATTRIBUTE_SEPARATOR)
        if owner_path == finest_path:
            inventory.arrays[new_path + separator + attribute_name] = inventory.arrays.pop(path)
        elif owner_path in paths:
            inventory.discard_array(path, "coarser resolution")


def _name_pdebench_axes(arrays: dict[str, LazyArray]) -> dict[str, LazyArray]:
    spatial_axes = "".join(letter for letter in SPATIAL_AXES if f"{letter}-coordinate" in arrays)
    orders = {len(order): order for order in (f"nt{spatial_axes}", f"nt{spatial_axes}c")}
    return {path: array.with_axes(orders.get(array.ndim)) for path, array in arrays.items()}


def _name_pdebench_group_axes(arrays: dict[str, LazyArray]) -> dict[str, LazyArray]:
    """Name the axes of each array "0000/data" whose shape fits them. Others are left to inference."""
    named_arrays = dict(arrays)
    for path, array in arrays.items():
        group, _, name = path.partition("/")
        coordinates = {letter: arrays.get(f"{group}/grid/{letter}") for letter in f"t{SPATIAL_AXES}"}
        sizes = {letter: coordinate.size for letter, coordinate in coordinates.items() if coordinate is not None}
        if name == "data" and array.shape[:-1] == tuple(sizes.values()):
            named_arrays[path] = array.with_axes("".join(sizes) + "c")
    return named_arrays


def _name_well_axes(arrays: dict[str, LazyArray]) -> dict[str, LazyArray]:
    spatial_axes = SPATIAL_AXES[: int(arrays[WELL_IDENTIFYING_PATH].read_real()[0])]

    def read_flags(path: str, name: str, flag_count: int = 1) -> list[bool]:
        flags = arrays.get(f"{path}{ATTRIBUTE_SEPARATOR}{name}")
        return [True] * flag_count if flags is None else flags.read_region().astype(bool).tolist()

    named_arrays = {}
    for path, array in arrays.items():
        match = WELL_ARRAY_PATH.fullmatch(path)
        if match:
            letters = "nt"
            flags = read_flags(path, "sample_varying") + read_flags(path, "time_varying")
            if match["tensor_order"]:
                letters += spatial_axes + "c"
                flags += [*read_flags(path, "dim_varying", len(spatial_axes)), match["tensor_order"] == "1"]
            axes = "".join(letter for letter, is_varying in zip(letters, flags) if is_varying)
            named_arrays[path] = array.with_axes(axes if len(axes) == array.ndim else "")
        elif WELL_SKIPPED_PATH.fullmatch(path):
            named_arrays[path] = array.with_axes("")
        elif not is_attribute(path):
            named_arrays[path] = array
    return named_arrays
