"""A cache of .npy files in the home directory, which regenerates missing and corrupt entries."""

import functools
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from core.utils.checksums import compute_file_crc32
from core.utils.files import (
    acquire_cancellably,
    get_home_directory,
    get_modification_time_ns,
    make_directory,
    write_atomically,
)

CHECKSUM_BYTES = 4  # The checksum follows the content of the .npy file, where NumPy ignores it.
MAX_MEMOIZED_FILE_COUNT = 2**15


def get_cache_directory() -> Path:
    """Return the directory that contains all cache files. It may not exist yet."""
    return get_home_directory() / "data"


def is_cached(path: Path) -> bool:
    """Return whether the cache file `path` exists and matches its checksum."""
    if not path.is_file():
        return False
    return _verify_checksum(path, path.stat().st_size, get_modification_time_ns(path))


def ensure_cached(path: Path, write_content: Callable[[Path], object]) -> Path:
    """Generate the cache file `path` unless it is intact. Of concurrent callers, one generates it and the others wait.

    Args:
        path: The cache file.
        write_content: Writes the content to the temporary path that it is given.

    Returns:
        `path`.
    """
    if is_cached(path):
        return path

    lock_path = make_directory(path.parent) / f"{path.stem}.lock"
    with acquire_cancellably(FileLock(lock_path)):
        # Another process may have written the file while this one waited for the lock.
        if not is_cached(path):
            with write_atomically(path, flush=False) as temporary_path:  # The checksum detects a lost write.
                write_content(temporary_path)
                _append_checksum(temporary_path)
    return path


def _compute_checksum(path: Path, content_bytes: int) -> bytes:
    return compute_file_crc32(path, content_bytes).to_bytes(CHECKSUM_BYTES)


def _append_checksum(path: Path) -> None:
    checksum = _compute_checksum(path, path.stat().st_size)
    with path.open("ab") as file:
        file.write(checksum)


@functools.lru_cache(maxsize=MAX_MEMOIZED_FILE_COUNT)
def _verify_checksum(path: Path, file_bytes: int, modification_time_ns: int) -> bool:
    """`modification_time_ns` is part of the memoization key only, so that a modified file is verified again."""
    content_bytes = file_bytes - CHECKSUM_BYTES
    if content_bytes <= 0:
        return False

    with path.open("rb") as file:
        file.seek(content_bytes)
        stored_checksum = file.read()
    return stored_checksum == _compute_checksum(path, content_bytes)
