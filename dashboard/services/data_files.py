"""The trajectory files that pages may read: uploads, and the files in the directory that OPLAB_DATA names.

Each file can have a record, a JSON file under `RECORDS` in the home directory. Its entry "corrections" has the
settings that override what is inferred from the file. Its entry "removed_sha256" reserves the name of a removed upload.
"""

import filecmp
import functools
import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from core.data.datasets.base import Dataset
from core.data.io.paths import FILE_SUFFIXES, find_dataset_files, find_metadata_file
from core.data.splits import SPLITS
from core.errors import InputError
from core.tasks.pde_stepper.data import open_dataset
from core.tasks.pde_stepper.settings import DataSettings, TrainSettings
from core.tracking.run import Run
from core.tracking.run_format import ACTIVE_STATUSES
from core.utils.files import get_home_directory, get_modification_time_ns, make_directory, write_text_atomically
from dashboard.services import run_cache

UPLOADS = "uploads"
RECORDS = "data-records"
UPLOAD_SUFFIXES = (*FILE_SUFFIXES, ".json")  # APEBench stores its metadata in a JSON file.
MAX_UPLOAD_BYTES = 2 * 10**9
MAX_STEM_LENGTH = 60
UNSAFE_NAME_CHARACTERS = re.compile(r"[^\w+= -]+")
MAX_CACHED_DATASETS = 4


def find_data_files() -> dict[str, Path]:
    """Return the readable files by key, such as "uploads/waves.npz". A URL contains only keys, never paths."""
    directories = {UPLOADS: get_home_directory() / UPLOADS}
    data_directory = os.environ.get("OPLAB_DATA")
    if data_directory:
        directories["data"] = Path(data_directory)

    paths_by_key = {}
    for prefix, directory in directories.items():
        for path in sorted(directory.absolute().glob("[!.]*")):
            if path.suffix.lower() in FILE_SUFFIXES and path.is_file():
                paths_by_key[f"{prefix}/{path.name}"] = path
    return paths_by_key


def store_upload(file_name: str, temporary_path: Path) -> str:
    """Move an uploaded file into the uploads directory, and return its key.

    If another file has or had that name, the new one gets a number, because runs may have been trained on the other.
    """
    suffix = Path(file_name).suffix.lower()
    if suffix not in UPLOAD_SUFFIXES:
        raise InputError(f"{file_name} is not a trajectory file; upload one of {', '.join(FILE_SUFFIXES)}.")

    stem = UNSAFE_NAME_CHARACTERS.sub("_", Path(file_name).stem)[:MAX_STEM_LENGTH]
    directory = make_directory(get_home_directory() / UPLOADS)
    path = directory / f"{stem}{suffix}"
    copy_number = 1
    while not _is_path_available(path, temporary_path):
        copy_number += 1
        path = directory / f"{stem} {copy_number}{suffix}"

    temporary_path.replace(path)
    return _get_upload_key(path)


def is_upload(key: str) -> bool:
    """Return whether `key` names an uploaded file."""
    return key.startswith(f"{UPLOADS}/")


def find_dependent_runs(path: Path) -> list[Run]:
    """Return the runs that were trained on the file `path`."""
    run_cache.invalidate_scan()
    return [run for run in run_cache.scan_runs().records if path in run.task_spec.list_external_files(run)]


def remove_upload(path: Path) -> None:
    """Delete the upload `path`, and its metadata file unless another upload shares that.

    If runs were trained on it, its name and its corrections stay reserved for an upload with the same content.

    Raises:
        InputError: If a queued or running run reads the file.
    """
    runs = find_dependent_runs(path)
    active_names = [run.name for run in runs if run.status in ACTIVE_STATUSES]
    if active_names:
        raise InputError(f"{path.name} cannot be removed while it is in use; stop {', '.join(active_names)} first.")

    key = _get_upload_key(path)
    if runs:
        _update_record(key, removed_sha256=_compute_sha256(path))
    else:
        _get_record_path(key).unlink(missing_ok=True)

    metadata_path = find_metadata_file(path)
    _open_dataset.cache_clear()
    path.unlink(missing_ok=True)

    used_metadata_paths = {find_metadata_file(other_path) for other_path in find_data_files().values()}
    if metadata_path is not None and metadata_path not in used_metadata_paths and not runs:
        metadata_path.unlink()


def load_corrections(key: str) -> dict[str, str]:
    """Return the text of each setting that was saved for the file `key`, by name."""
    return _read_record(key).get("corrections", {})


def save_corrections(key: str, corrections: Mapping[str, str]) -> None:
    """Replace the settings that are saved for the file `key`."""
    _update_record(key, corrections=dict(corrections))


def open_cached_dataset(data_settings: Mapping[str, Any]) -> Dataset:
    """Return the dataset that `data_settings` describe: the same object, for as long as its files are unchanged."""
    path = Path(data_settings["data"])
    version = 0
    if path.is_absolute():
        version = sum(get_modification_time_ns(file) for file in find_dataset_files(path))
    return _open_dataset(json.dumps(data_settings), version)


def has_same_reading(settings: TrainSettings, run: Run) -> bool:
    """Return whether `run`, whose reader is another, got the same trajectories from its file as `settings` give."""
    summaries = []
    for values in (settings.to_dict(), run.settings):
        try:
            dataset = open_cached_dataset({name: values[name] for name in DataSettings.get_declarations()})
        except InputError:
            return False
        sizes = [dataset.get_trajectory_count(split) for split in SPLITS]
        digests = dataset.compute_digests("valid", range(1))
        summaries.append((sizes, digests, dataset.dt, list(dataset.parameter_names), dataset.boundary))
    return summaries[0] == summaries[1]


@functools.lru_cache(maxsize=MAX_CACHED_DATASETS)
def _open_dataset(settings_json: str, version: int) -> Dataset:
    # `dt` is the frame spacing of a file that has no times.
    settings = TrainSettings(dt=1, **json.loads(settings_json))
    return open_dataset(settings)


def _get_upload_key(path: Path) -> str:
    return f"{UPLOADS}/{path.name}"


def _is_path_available(path: Path, new_path: Path) -> bool:
    """Return whether moving `new_path` to `path` leaves the data of every run unchanged."""
    if path.exists():
        return filecmp.cmp(path, new_path, shallow=False)

    removed_sha256 = _read_record(_get_upload_key(path)).get("removed_sha256")
    return removed_sha256 is None or removed_sha256 == _compute_sha256(new_path)


def _compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_record_path(key: str) -> Path:
    return get_home_directory() / RECORDS / f"{key}.json"


def _read_record(key: str) -> dict[str, Any]:
    """Return the record of the file `key`. A missing or damaged one is empty."""
    try:
        record = json.loads(_get_record_path(key).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}


def _update_record(key: str, **changes: object) -> None:
    path = _get_record_path(key)
    make_directory(path.parent)
    write_text_atomically(path, json.dumps(_read_record(key) | changes))
