"""Selection of the reader for a file or an array."""

import csv
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from core.data.io import lpsda
from core.data.io.array_names import DEFAULT_FIELD_NAME
from core.data.io.file_errors import check_file_exists, make_unreadable_file_error
from core.data.io.hdf5 import read_hdf5
from core.data.io.lazy_array import LazyArray
from core.data.io.matlab import read_matlab
from core.data.io.netcdf import is_netcdf, read_netcdf
from core.data.io.npy import open_lazy_npy
from core.data.io.npz import read_npz
from core.data.io.paths import TABLE_SUFFIXES
from core.data.io.table import read_table
from core.errors import InputError
from core.systems.pde.base import Symmetries

# What h5py, SciPy, NumPy, xarray, csv and zipfile raise on a damaged file.
PARSING_ERRORS = (OSError, ValueError, TypeError, IndexError, RuntimeError, csv.Error, zipfile.BadZipFile, zlib.error)

Source = Path | np.ndarray


@dataclass(frozen=True)
class ArrayFile:
    """The arrays of a file, before any is identified as a field or a coordinate.

    Attributes:
        format_name: The display name of the format.
        arrays: The arrays and the numeric attributes, by their path within the file.
        symmetries: The symmetries that the file declares, if any.
    """

    format_name: str
    arrays: dict[str, LazyArray]
    symmetries: Symmetries | None = None


def get_source_name(source: Source) -> str:
    """Return the name with which an error message about `source` begins."""
    if isinstance(source, np.ndarray):
        return "The array"
    return source.name


def read_arrays(source: Source, *, decode_netcdf: bool = True) -> ArrayFile:
    """Find the arrays of `source`. Large ones stay on disk.

    Args:
        source: A file or an array. HDF5 and NetCDF files are recognized by content, and others by suffix; a file
            with an unknown suffix is read as .npy.
        decode_netcdf: If false, a NetCDF 4 file is read as the HDF5 file that it is.

    Raises:
        InputError: If the file is missing or damaged, or its format is not supported.
    """
    if isinstance(source, np.ndarray):
        return ArrayFile("array", {DEFAULT_FIELD_NAME: LazyArray.from_array(source)})

    check_file_exists(source)
    try:
        return _read_file(source, decode_netcdf=decode_netcdf)
    except InputError:
        raise
    except PARSING_ERRORS as error:
        raise make_unreadable_file_error(source, error) from error


def _read_file(path: Path, *, decode_netcdf: bool) -> ArrayFile:
    suffix = path.suffix.lower()
    hdf5_file = _read_hdf5_file(path) if h5py.is_hdf5(path) else None
    if decode_netcdf and is_netcdf(path, list(hdf5_file.arrays) if hdf5_file else []):
        return ArrayFile("NetCDF", read_netcdf(path))

    if hdf5_file is not None:
        return hdf5_file
    if suffix == ".mat":
        return ArrayFile("MATLAB", read_matlab(path))
    if suffix == ".npz":
        return ArrayFile("NumPy", read_npz(path))
    if suffix in TABLE_SUFFIXES:
        return ArrayFile("CSV", read_table(path))
    return ArrayFile("NumPy", {DEFAULT_FIELD_NAME: open_lazy_npy(path)})


def _read_hdf5_file(path: Path) -> ArrayFile:
    is_matlab = path.suffix.lower() == ".mat"
    with h5py.File(path) as file:
        arrays = read_hdf5(file, is_matlab=is_matlab)
        if any(lpsda.FIELD_NAME_PATTERN.search(array_path) for array_path in arrays):
            return ArrayFile("LPSDA", arrays, lpsda.read_declared_symmetries(file))
    return ArrayFile("MATLAB 7.3" if is_matlab else "HDF5", arrays)
