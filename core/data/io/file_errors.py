"""The errors for missing and unreadable files, which all readers share."""

import re
from pathlib import Path

from core.data.io.paths import FILE_SUFFIXES, NETCDF_SUFFIXES, TABLE_SUFFIXES
from core.errors import InputError

PICKLE_MAGIC_BYTE = b"\x80"
NPY_MAGIC_BYTES = b"\x93NUMPY"
OBJECT_ARRAY_MESSAGE = re.compile("Object arrays|Python objects")


def check_file_exists(path: Path) -> None:
    """Raise an `InputError` unless `path` is a file."""
    if path.is_dir():
        raise make_unsupported_format_error(path)
    if not path.is_file():
        raise InputError(f"The file {path} does not exist; check the path.")


def make_unsupported_format_error(path: Path) -> InputError:
    """Build the error for a file or directory in a format for which there is no reader."""
    return InputError(
        f"{path.name} is in a format that is not supported; save its arrays as one of {', '.join(FILE_SUFFIXES)}."
    )


def make_unreadable_file_error(path: Path, cause: Exception) -> InputError:
    """Build the error for a file on which a library's reader raised `cause`."""
    with path.open("rb") as file:
        header = file.read(len(NPY_MAGIC_BYTES))

    # NumPy pickles object arrays, and has no exception class of its own for refusing them.
    is_object_array = OBJECT_ARRAY_MESSAGE.search(str(cause))
    if header.startswith(PICKLE_MAGIC_BYTE) or is_object_array:
        return InputError(
            f"{path.name} contains a pickle, which is not supported because it could execute code; "
            "save numeric arrays instead."
        )

    if path.suffix.lower() not in (*FILE_SUFFIXES, *NETCDF_SUFFIXES, *TABLE_SUFFIXES) and header != NPY_MAGIC_BYTES:
        return make_unsupported_format_error(path)
    return InputError(
        f"{path.name} is truncated or damaged, or is not a {path.suffix or '.npy'} file ({cause}); "
        "save or copy it again."
    )
