"""The reader for NumPy's .npz archives."""

import hashlib
import shutil
import zipfile
from pathlib import Path

import numpy as np

from core.data.io.cache import ensure_cached, get_cache_directory
from core.data.io.lazy_array import LazyArray
from core.data.io.npy import open_lazy_npy

MAX_IN_MEMORY_MEMBER_BYTES = 2**26


def read_npz(path: Path) -> dict[str, LazyArray]:
    """Return the arrays of an archive by name. Small ones are loaded, and large ones are extracted into the cache."""
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if member.filename.endswith(".npy"):
                name = member.filename.removesuffix(".npy")
                arrays[name] = _open_member(path, archive, member)
    return arrays


def _open_member(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> LazyArray:
    if member.file_size <= MAX_IN_MEMORY_MEMBER_BYTES:
        with archive.open(member) as source:
            return LazyArray.from_array(np.lib.format.read_array(source))

    def extract_member(destination_path: Path) -> None:
        with archive.open(member) as source, destination_path.open("wb") as destination:
            shutil.copyfileobj(source, destination)

    cache_key = repr((path.resolve(), path.stat().st_mtime_ns, member.filename))
    digest = hashlib.sha256(cache_key.encode()).hexdigest()
    cache_path = get_cache_directory() / f"unpacked-{digest[:16]}.npy"
    return open_lazy_npy(ensure_cached(cache_path, extract_member))
