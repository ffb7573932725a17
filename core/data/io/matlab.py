"""The reader for MATLAB files before version 7.3. Later versions are HDF5 files."""

from pathlib import Path

import numpy as np

from core.data.io.file_errors import make_unreadable_file_error
from core.data.io.lazy_array import LazyArray

METADATA_PREFIX = "__"


def read_matlab(path: Path) -> dict[str, LazyArray]:
    """Load all arrays of a .mat file into memory. The member u of a structure s has the path "s/u"."""
    from scipy.io.matlab import MatReadError, loadmat

    try:
        variables = loadmat(path)
    except MatReadError as error:
        raise make_unreadable_file_error(path, error) from error

    arrays = {}
    for name, value in variables.items():
        if not name.startswith(METADATA_PREFIX):
            arrays.update(_flatten_variable(name, np.asarray(value)))
    return arrays


def _flatten_variable(path: str, value: np.ndarray) -> dict[str, LazyArray]:
    if value.dtype.names is None:
        return {path: LazyArray.from_array(value)}

    arrays = {}
    for index, structure in enumerate(value.ravel()):
        structure_path = path if value.size == 1 else f"{path}/{index}"
        for name in value.dtype.names:
            arrays.update(_flatten_variable(f"{structure_path}/{name}", np.asarray(structure[name])))
    return arrays
