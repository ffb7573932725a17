"""fingerprints.json: the size and SHA-256 digest of each data file of a run, recorded when the run first trains."""

import json
import logging
from pathlib import Path
from typing import TypedDict

from core.errors import InputError
from core.tracking.run import Run
from core.tracking.run_format import ARRAY_FILE, FINGERPRINTS_FILE, write_json
from core.utils.checksums import compute_file_sha256

logger = logging.getLogger("core")

NANOSECONDS_PER_SECOND = 1e9


class Fingerprint(TypedDict):
    """The stored identity of one file's content."""

    bytes: int
    sha256: str


Fingerprints = dict[str, Fingerprint]  # By path, relative to the directory that contains the run's data.


def check_data_files(run: Run) -> None:
    """Raise an `InputError` that names a data file of `run` which is missing, or differs from its fingerprint.

    A run without fingerprints, such as one of format 1, only needs its file to exist.
    """
    data_path = get_data_path(run)
    if data_path is None:
        return

    stored_fingerprints = read_fingerprints(run)
    for path in [data_path, *(data_path.parent / name for name in stored_fingerprints)]:
        if not path.exists():
            raise _make_data_error(run, path, "does not exist; restore it")
    if not stored_fingerprints:
        return

    for name, path in _list_data_files(run, data_path).items():
        if name not in stored_fingerprints:
            raise _make_data_error(run, path, "was added after training began; move it away")
        if not _has_fingerprint(run, path, stored_fingerprints[name]):
            raise _make_data_error(run, path, "has changed since training began; restore it")


def has_usable_data(run: Run) -> bool:
    """Return whether `run` passes `check_data_files`."""
    try:
        check_data_files(run)
    except InputError:
        return False
    return True


def is_data_unchanged(run: Run) -> bool:
    """Return whether the data files of `run` are known to be those that it was trained on.

    Without fingerprints, that requires that nothing has written to or renamed them since the run was created.
    """
    if not has_usable_data(run):
        return False
    if read_fingerprints(run) or run.task_spec.get_external_path(run) is None:
        return True
    return all(_get_change_time(path) <= run.created for path in run.task_spec.list_external_files(run))


def warn_if_data_unverified(run: Run) -> None:
    """Log a warning if `run`, which passed `check_data_files`, has no fingerprints and its data may have changed."""
    if run.state_path.exists() and not is_data_unchanged(run):
        logger.warning(
            "Run %r stores no fingerprint of %s, which was written or moved after the run was created.",
            run.name,
            get_data_path(run),
        )


def record_fingerprints(run: Run) -> None:
    """Call `check_data_files`, and store the fingerprints if `run` has none. The caller holds the run's lock."""
    check_data_files(run)
    data_path = get_data_path(run)
    if data_path is None or read_fingerprints(run):
        return

    # The weights of a run of format 1 may come from an earlier content of the files.
    if run.state_path.exists() and not is_data_unchanged(run):
        return

    fingerprints = {name: _compute_fingerprint(run, path) for name, path in _list_data_files(run, data_path).items()}
    write_json(run.folder / FINGERPRINTS_FILE, fingerprints)


def read_fingerprints(run: Run) -> Fingerprints:
    """Return the stored fingerprints of `run`; empty if it has none."""
    try:
        stored = json.loads((run.folder / FINGERPRINTS_FILE).read_bytes())
        return {name: Fingerprint(bytes=entry["bytes"], sha256=entry["sha256"]) for name, entry in stored.items()}
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise run.make_damaged_file_error(FINGERPRINTS_FILE) from error


def get_data_path(run: Run) -> Path | None:
    """Return the path of the data that `run` trains on: an external file, its stored array, or None for neither."""
    if run.settings[run.task_spec.settings_class.subject_name] == ARRAY_FILE:
        return run.folder / ARRAY_FILE
    return run.task_spec.get_external_path(run)


def _list_data_files(run: Run, data_path: Path) -> dict[str, Path]:
    paths = run.task_spec.list_external_files(run) or [data_path]
    return {path.relative_to(data_path.parent).as_posix(): path for path in paths}


def _has_fingerprint(run: Run, path: Path, fingerprint: Fingerprint) -> bool:
    has_same_size = path.stat().st_size == fingerprint["bytes"]  # This rejects most files without reading them.
    return has_same_size and _compute_fingerprint(run, path) == fingerprint


def _compute_fingerprint(run: Run, path: Path) -> Fingerprint:
    try:
        return Fingerprint(bytes=path.stat().st_size, sha256=compute_file_sha256(path))
    except OSError as error:
        raise _make_data_error(run, path, f"cannot be read ({error.strerror}); make it readable") from error


def _get_change_time(path: Path) -> float:
    status = path.stat()
    return max(status.st_mtime_ns, status.st_ctime_ns) / NANOSECONDS_PER_SECOND  # A rename changes only the latter.


def _make_data_error(run: Run, path: Path, problem: str) -> InputError:
    return InputError(f"The data file {path} of run {run.name!r} {problem}, or train a new run.")
