"""The reader for NumPy's .npy files."""

from pathlib import Path

import numpy as np

from core.data.io.file_errors import check_file_exists, make_unreadable_file_error
from core.data.io.lazy_array import LazyArray, Region


def open_npy(path: Path) -> np.ndarray:
    """Return a read-only memory map of the .npy file `path`.

    Raises:
        InputError: If the file is missing or damaged, or contains a pickle.
    """
    check_file_exists(path)
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise make_unreadable_file_error(path, error) from error


def open_lazy_npy(path: Path) -> LazyArray:
    """Return the array of the .npy file `path`, without keeping the file mapped."""
    array = open_npy(path)
    if array.ndim == 0:
        return LazyArray.from_array(array)

    is_column_major = not array.flags.c_contiguous

    def open_in_storage_order() -> np.ndarray:
        memory_map = open_npy(path)
        return memory_map.T if is_column_major else memory_map

    def read_stored_region(region: Region) -> np.ndarray:
        return np.array(open_in_storage_order()[region])

    return LazyArray(open_in_storage_order().shape, array.dtype, read_stored_region, is_column_major)
