"""CRC-32 checksums, which detect corruption, and SHA-256 digests, which identify the content of data files."""

import hashlib
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from core.errors import StorageError
from core.utils.files import get_home_directory, make_directory, write_text_atomically
from core.utils.progress import advance_progress, check_cancellation, track_progress

READ_CHUNK_BYTES = 2**20
SHA256_HEX_LENGTH = 64
TIMESTAMP_RESOLUTION_NS = 2 * 10**9  # That of FAT, the coarsest among file systems.


def compute_crc32(buffers: Iterable[bytes | memoryview]) -> int:
    """Return the CRC-32 of the concatenation of `buffers`."""
    checksum = 0
    for buffer in buffers:
        checksum = zlib.crc32(buffer, checksum)
    return checksum


def compute_file_crc32(path: Path, byte_count: int) -> int:
    """Return the CRC-32 of the first `byte_count` bytes of the file at `path`."""
    return compute_crc32(_read_chunks(path, byte_count))


def compute_file_sha256(path: Path) -> str:
    """Return the SHA-256 digest of a file, in hexadecimal.

    The digest is cached on disk under the file's inode, size and times, so an untouched file is read only once. Those
    include the status change time, which a program that preserves the modification time cannot set.
    """
    status = path.stat()
    identity = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    cache_path = get_home_directory() / "data" / "digests" / "_".join(str(number) for number in identity)
    with suppress(OSError, ValueError):
        cached_digest = cache_path.read_text(encoding="ascii")
        if len(cached_digest) == SHA256_HEX_LENGTH:
            return cached_digest

    # A file that has just been written could be written again without a change of its times.
    is_cacheable = time.time_ns() - status.st_ctime_ns > TIMESTAMP_RESOLUTION_NS

    digest = hashlib.sha256()
    with track_progress(f"Fingerprinting {path.name}", status.st_size):
        for chunk in _read_chunks(path, status.st_size):
            digest.update(chunk)
            advance_progress(len(chunk))

    if is_cacheable:
        with suppress(StorageError):  # The home directory may be read-only.
            make_directory(cache_path.parent)
            write_text_atomically(cache_path, digest.hexdigest())
    return digest.hexdigest()


def _read_chunks(path: Path, byte_count: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        for offset in range(0, byte_count, READ_CHUNK_BYTES):
            check_cancellation()
            yield file.read(min(READ_CHUNK_BYTES, byte_count - offset))
