"""The layout of APEBench: a .npy file, and a .json file that describes its scenario."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from core.data.io.array_names import DEFAULT_FIELD_NAME, SPATIAL_AXES
from core.data.io.lazy_array import LazyArray
from core.data.io.paths import find_metadata_file
from core.data.io.reader import ArrayFile, Source
from core.errors import InputError

LEADING_AXES = "ntc"
IDENTIFYING_KEYS = {"dt", "domain_extent", "num_points", "info"}


def add_apebench_metadata(source: Source, file: ArrayFile) -> ArrayFile:
    """Return `file` with the axes and the spacings of APEBench's metadata file, if `source` has one."""
    metadata_path = find_metadata_file(source) if isinstance(source, Path) else None
    if metadata_path is None:
        return file

    array = file.arrays[DEFAULT_FIELD_NAME]
    spatial_axes = SPATIAL_AXES[: max(array.ndim - len(LEADING_AXES), 0)]
    if not spatial_axes:
        return file

    try:
        metadata = _read_flattened_json(metadata_path)
        # A scenario that is specified by its difficulty is dimensionless, so both values default to 1.
        dt = float(metadata.get("dt", 1))
        length = float(metadata.get("domain_extent", 1))
        dimension_count = int(metadata.get("num_spatial_dims", len(spatial_axes)))
    except (ValueError, TypeError) as error:
        raise InputError(f"{metadata_path.name} is not a valid APEBench metadata file: {error}") from None

    if IDENTIFYING_KEYS.isdisjoint(metadata):
        return file
    if dimension_count != len(spatial_axes):
        raise InputError(
            f"{metadata_path.name} has num_spatial_dims = {dimension_count}, but its array has the shape "
            f"{array.shape}; expected (trajectories, frames, fields) and one axis per spatial dimension."
        )

    arrays = {DEFAULT_FIELD_NAME: array.with_axes(LEADING_AXES + spatial_axes), "dt": _wrap_number(dt)}
    for letter, point_count in zip(spatial_axes, array.shape[len(LEADING_AXES) :]):
        arrays[f"d{letter}"] = _wrap_number(length / point_count)
    return ArrayFile("APEBench", arrays)


def _wrap_number(value: float) -> LazyArray:
    return LazyArray.from_array(np.array(value))


def _read_flattened_json(path: Path) -> dict[str, Any]:
    """Merge the entries of all JSON objects in the file, at any depth, into one dictionary."""
    entries: dict[str, Any] = {}
    json.loads(path.read_bytes(), object_hook=entries.update)
    return entries
