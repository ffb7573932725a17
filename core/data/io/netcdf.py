"""The reader for NetCDF 3 and 4. xarray applies `scale_factor`, `add_offset` and `_FillValue`."""

import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from core.data.io.array_names import SPATIAL_AXES, match_dimension_name
from core.data.io.hdf5 import refers_to_other_files
from core.data.io.lazy_array import UNKNOWN_AXIS, LazyArray, Region
from core.data.io.paths import NETCDF_SUFFIXES
from core.errors import InputError

if TYPE_CHECKING:
    import xarray

CLASSIC_MAGIC_BYTES = (b"CDF\x01", b"CDF\x02")
CDF5_MAGIC_BYTES = b"CDF\x05"
ENCODING_ATTRIBUTES = ("_Netcdf4Dimid", "scale_factor", "add_offset", "_FillValue", "missing_value")


def is_netcdf(path: Path, hdf5_array_paths: list[str]) -> bool:
    """Return whether the file `path`, whose HDF5 datasets and attributes have the given paths, is NetCDF."""
    if path.suffix.lower() in NETCDF_SUFFIXES or _read_magic_bytes(path) in CLASSIC_MAGIC_BYTES:
        return True
    encoding_suffixes = tuple(f"@{name}" for name in ENCODING_ATTRIBUTES)
    return any(array_path.endswith(encoding_suffixes) for array_path in hdf5_array_paths)


def read_netcdf(path: Path) -> dict[str, LazyArray]:
    """Return the decoded variables of all groups, by path, with the axes that their dimensions name.

    Times stay numbers, in the unit of the file. A missing value is NaN.
    """
    if _read_magic_bytes(path) == CDF5_MAGIC_BYTES:
        raise InputError(f"{path.name} is in NetCDF's CDF-5 format, which is not supported; save it as NetCDF 4.")

    arrays = {}
    for group in _list_groups(path):
        with _open_group(path, group) as dataset:
            letters = _name_dimensions(dataset)
            for name, variable in dataset.variables.items():
                array_path = f"{group}/{name}" if group else str(name)
                axes = "".join(letters[dimension] for dimension in variable.dims)
                arrays[array_path] = _open_variable(path, group, name, variable).with_axes(axes or None)
    return arrays


def _read_magic_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(CDF5_MAGIC_BYTES))


def _list_groups(path: Path) -> list[str | None]:
    """Return the path of each group; None for the root."""
    groups: list[str | None] = [None]
    if not h5py.is_hdf5(path):
        return groups

    with h5py.File(path) as file:
        # h5netcdf would follow them, and an uploaded file must not gain access to other files.
        if refers_to_other_files(file):
            raise InputError(f"{path.name} refers to other files, which is not supported; save its values in it.")
        file.visititems(lambda name, item: groups.append(name) if isinstance(item, h5py.Group) else None)
    return groups


@contextmanager
def _open_group(path: Path, group: str | None) -> Iterator["xarray.Dataset"]:
    import xarray

    engine_options: dict[str, Any] = {"engine": "scipy"}
    if h5py.is_hdf5(path):
        engine_options = {"engine": "h5netcdf", "phony_dims": "access"}

    with warnings.catch_warnings(action="ignore", category=xarray.SerializationWarning):
        dataset = xarray.open_dataset(
            path, group=group, decode_times=False, decode_timedelta=False, cache=False, **engine_options
        )
    with dataset:
        yield dataset


def _name_dimensions(dataset: "xarray.Dataset") -> dict[Hashable, str]:
    """Return the axis letter of each dimension.

    A dimension with an unknown name is time if its coordinate has CF time units. By the CF order of dimensions, one
    with a real coordinate is spatial if it follows time in the largest variable.
    """
    letters = {dimension: match_dimension_name(str(dimension)) for dimension in dataset.dims}
    for dimension in dataset.dims:
        if " since " in str(dataset[dimension].attrs.get("units")):
            letters[dimension] = "t"

    largest_variable = max(dataset.variables.values(), key=lambda variable: variable.size, default=None)
    dimensions = () if largest_variable is None else largest_variable.dims
    follows_time = False
    for dimension in dimensions:
        free_letters = [letter for letter in SPATIAL_AXES if letter not in letters.values()]
        has_real_coordinate = dataset[dimension].dtype.kind == "f" and dataset.sizes[dimension] > 1
        if letters[dimension] == UNKNOWN_AXIS and follows_time and has_real_coordinate and free_letters:
            letters[dimension] = free_letters[0]
        follows_time = follows_time or letters[dimension] == "t"
    return letters


def _open_variable(path: Path, group: str | None, name: Hashable, variable: "xarray.Variable") -> LazyArray:
    if variable.ndim <= 1:
        return LazyArray.from_array(np.array(variable.values))

    def read_stored_region(region: Region) -> np.ndarray:
        try:
            with _open_group(path, group) as dataset:
                return np.array(dataset.variables[name][region].values)
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"{path.name} is damaged or no longer exists: {error}") from None

    return LazyArray(variable.shape, variable.dtype, read_stored_region)
