"""The reader for HDF5 files, which include those of MATLAB 7.3."""

from pathlib import Path

import h5py
import numpy as np

from core.data.io.array_names import ATTRIBUTE_SEPARATOR, match_dimension_name
from core.data.io.lazy_array import LazyArray, Region
from core.errors import InputError

MATLAB_INTERNAL_PREFIX = "#"
MATLAB_COMPLEX_MEMBERS = ("real", "imag")
MAX_LOADED_VECTOR_SIZE = 2**14  # Coordinates are loaded at once, so that their file is not reopened for each.


def read_hdf5(file: h5py.File, *, is_matlab: bool) -> dict[str, LazyArray]:
    """Return the datasets and the numeric attributes of `file`, by path.

    Args:
        file: The open file. The arrays reopen it for each read.
        is_matlab: Whether the axes are stored in reverse order, and the attributes are MATLAB's own.
    """
    arrays = {}

    def visit_item(path: str, item: h5py.HLObject) -> None:
        if path.startswith(MATLAB_INTERNAL_PREFIX):
            return
        if isinstance(item, h5py.Dataset):
            arrays[path] = _open_dataset(item, is_column_major=is_matlab)
        if not is_matlab:
            arrays.update(_read_numeric_attributes(path, item))

    visit_item("", file)
    file.visititems(visit_item)
    return arrays


def refers_to_other_files(file: h5py.File) -> bool:
    """Return whether `file` has an external link, or a dataset whose values are in another file."""

    def find_reference(path: str, link: object) -> bool | None:
        if isinstance(link, h5py.ExternalLink):
            return True
        if isinstance(link, h5py.HardLink) and _has_external_values(file[path]):
            return True
        return None  # Continues the traversal.

    return bool(file.visititems_links(find_reference))


def _has_external_values(item: h5py.HLObject) -> bool:
    return isinstance(item, h5py.Dataset) and bool(item.external or item.is_virtual)


def _read_numeric_attributes(path: str, item: h5py.HLObject) -> dict[str, LazyArray]:
    attributes = {}
    for name in item.attrs:
        array = LazyArray.from_array(np.asarray(item.attrs[name]))
        if array.is_numeric:
            attributes[f"{path}{ATTRIBUTE_SEPARATOR}{name}"] = array
    return attributes


def _open_dataset(dataset: h5py.Dataset, *, is_column_major: bool) -> LazyArray:
    # An uploaded file must not gain access to other files. An array without values is listed as unused.
    if _has_external_values(dataset) or dataset.shape is None:
        return LazyArray.from_array(np.empty(0, dtype=object))
    if dataset.ndim <= 1 and dataset.size <= MAX_LOADED_VECTOR_SIZE:
        return LazyArray.from_array(np.asarray(dataset[()]))

    path = Path(dataset.file.filename)
    dataset_name = dataset.name
    is_matlab_complex = dataset.dtype.names == MATLAB_COMPLEX_MEMBERS

    def read_stored_region(region: Region) -> np.ndarray:
        try:
            with h5py.File(path) as file:
                values = file[dataset_name][region]
        except (OSError, KeyError) as error:
            raise InputError(f"{path.name} is damaged or no longer exists: {error}") from None
        return values["real"] + 1j * values["imag"] if is_matlab_complex else values

    dtype = np.dtype(complex) if is_matlab_complex else dataset.dtype
    labels = dataset.attrs.get("DIMENSION_LABELS", ())
    axes = "".join(match_dimension_name(str(label)) for label in labels)
    return LazyArray(dataset.shape, dtype, read_stored_region, is_column_major, axes or None)
