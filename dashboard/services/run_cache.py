"""Cached reads of the run directories, shared by all sessions. A damaged run does not affect the others."""

import contextlib
import functools
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from core.errors import InputError
from core.tracking.fingerprints import has_usable_data
from core.tracking.run import Run
from core.tracking.run_format import (
    ACTIVE_STATUSES,
    LOG_FILE,
    SETTINGS_FILE,
    SNAPSHOT_FILE,
    RunStatus,
    StatusRecord,
)
from core.tracking.store import list_run_directories
from core.utils.files import get_modification_time_ns

SCANS_PER_SECOND = 2
MAX_CACHED_RUNS = 4096
MAX_CACHED_FILES = 48
# These statuses depend on the run's lock, so they can change while its directory does not.
VOLATILE_STATUSES = ACTIVE_STATUSES | {RunStatus.INTERRUPTED}

Snapshot = dict[str, np.ndarray]


class RunScan(NamedTuple):
    """The state of all run directories.

    Attributes:
        records: The readable runs: the user's, newest first, and then the shipped ones by name.
        errors: A message for each directory that cannot be read.
    """

    records: dict[Run, StatusRecord]
    errors: list[str]


class _CacheEntry(NamedTuple):
    directory_version: int
    run: Run
    record: StatusRecord


_entries_by_directory: dict[Path, _CacheEntry] = {}


def scan_runs() -> RunScan:
    """Return the state of all runs, at most `1 / SCANS_PER_SECOND` seconds old."""
    interval_index = int(time.monotonic() * SCANS_PER_SECOND)
    return _scan_runs(interval_index)


def invalidate_scan() -> None:
    """Make the next `scan_runs` read the directories again."""
    _scan_runs.cache_clear()


def read_records(runs: Iterable[Run]) -> dict[Run, StatusRecord]:
    """Read the status records of `runs` without the cache. Unreadable runs are omitted."""
    records = {}
    for run in runs:
        with contextlib.suppress(InputError, OSError):
            records[run] = run.read_record()
    return records


def find_best_match(is_match: Callable[[Run], bool], *, pinned_names: Collection[str]) -> Run | None:
    """Return a run that satisfies `is_match`: an active one, or else a pinned, a shipped, or the newest one.

    A run whose data file has changed since its training is no match.
    """
    records = scan_runs().records

    def get_priority(run: Run) -> tuple[bool, bool, bool]:
        is_active = records[run]["status"] in ACTIVE_STATUSES
        return is_active, run.name in pinned_names, run.is_shipped

    for run in sorted(records, key=get_priority, reverse=True):
        with contextlib.suppress(InputError):
            if is_match(run) and has_usable_data(run):
                return run
    return None


def get_snapshot_version(run: Run) -> int:
    """Return a number that changes whenever `run` saves a snapshot."""
    return get_modification_time_ns(run.folder / SNAPSHOT_FILE)


def load_snapshots(runs: Mapping[str, Run]) -> dict[str, Snapshot]:
    """Return the latest snapshot of each of `runs`, under the same key.

    A missing or damaged snapshot is omitted, so that the rest of the page is still drawn.
    """
    snapshots = {}
    for label, run in runs.items():
        with contextlib.suppress(InputError):
            snapshot = _read_file(Run.snapshot, run, get_snapshot_version(run))
            if snapshot:
                snapshots[label] = snapshot
    return snapshots


def load_logs(runs: Mapping[str, Run]) -> dict[str, list[dict[str, Any]]]:
    """Return the training log of each of `runs`, under the same key."""
    logs = {}
    for label, run in runs.items():
        version = get_modification_time_ns(run.folder / LOG_FILE)
        logs[label] = _read_file(Run.log, run, version)
    return logs


@functools.lru_cache(maxsize=1)
def _scan_runs(interval_index: int) -> RunScan:
    """Read all run directories. `interval_index` is only the cache key."""
    entries = []
    errors = []
    for directory in list_run_directories():
        try:
            entries.append(_load_entry(directory))
        except (InputError, OSError) as error:
            errors.append(str(error))

    entries.sort(key=_get_sort_key)
    records = {entry.run: entry.record for entry in entries}
    return RunScan(records, errors)


def _get_sort_key(entry: _CacheEntry) -> tuple[bool, str | float]:
    if entry.run.is_shipped:
        return True, entry.run.name
    return False, -entry.run.created


def _load_entry(directory: Path) -> _CacheEntry:
    # Replacing a file updates its directory's modification time, so an unchanged run costs one `stat` call.
    directory_version = get_modification_time_ns(directory)
    entry = _entries_by_directory.get(directory)
    if entry and entry.directory_version == directory_version and entry.record["status"] not in VOLATILE_STATUSES:
        return entry

    run = _open_run(directory, get_modification_time_ns(directory / SETTINGS_FILE))
    entry = _CacheEntry(directory_version, run, run.read_record())
    _entries_by_directory[directory] = entry
    return entry


@functools.lru_cache(maxsize=MAX_CACHED_RUNS)
def _open_run(directory: Path, settings_version: int) -> Run:
    """Return the same `Run` object for as long as `settings_version` is unchanged."""
    return Run(directory)


@functools.lru_cache(maxsize=MAX_CACHED_FILES)
def _read_file(read: Callable[[Run], Any], run: Run, file_version: int) -> Any:
    """Return the same result of `read(run)` for as long as `file_version` is unchanged."""
    return read(run)
