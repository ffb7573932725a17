"""Import the runs of a zip archive that `store.write_archive` wrote."""

import json
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import numpy as np
from safetensors import SafetensorError, safe_open

from core.errors import InputError
from core.tracking import run_format
from core.tracking.fingerprints import read_fingerprints
from core.tracking.locations import choose_unused_run_name, get_user_runs_directory
from core.tracking.manifest import NewerRunError
from core.tracking.run import Run
from core.tracking.run_format import PENDING_STATUSES, RUN_FILES, SETTINGS_FILE, STATE_FILE
from core.tracking.store import move_to_unused_path
from core.utils import files

# What `zipfile` raises for a truncated, corrupt or encrypted archive, or an unsupported compression method.
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError)

MembersByFileName = dict[str, zipfile.ZipInfo]


def import_archive(path: Path, archive_name: str) -> list[Run]:
    """Add the runs of a zip archive to the user's runs. If any of them is invalid, none is added.

    Only the files of the run format are extracted, and never to a path that the archive chooses. A run whose name is
    in use gets a numbered one, such as "ks-unet-2".

    Args:
        path: The archive. Each directory in it that has a settings.json is a run.
        archive_name: The archive's name in error messages.

    Returns:
        The new runs.

    Raises:
        InputError: If the file is not an intact archive of runs, or the runs do not fit on the disk.
    """
    runs_directory = files.make_directory(get_user_runs_directory())
    staging_directory = files.make_temporary_path(runs_directory / "import")
    try:
        with files.translate_write_errors(runs_directory), _translate_archive_errors(archive_name):
            directories = _extract_runs(path, staging_directory, default_name=Path(archive_name).stem)
            for directory in directories:
                _validate_run(directory)
            return [_add_run(directory) for directory in directories]
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


@contextmanager
def _translate_archive_errors(archive_name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error.add_prefix(f"{archive_name} was not imported. ") from None
    except ARCHIVE_ERRORS as error:
        raise InputError(f"{archive_name} is not a zip archive, or is damaged; download the run again.") from error


def _extract_runs(path: Path, staging_directory: Path, *, default_name: str) -> list[Path]:
    """Extract each run into a directory of its name below `staging_directory`, and return those directories."""
    with zipfile.ZipFile(path) as archive:
        members_by_run = _group_run_members(archive)
        required_bytes = sum(member.file_size for member in archive.infolist())
        files.check_disk_space(staging_directory, required_bytes, "The archive", "import fewer runs")

        directories = []
        for index, (run_path, members) in enumerate(members_by_run.items()):
            name = run_path.name or default_name
            files.validate_name(name, "run")
            directory = files.make_directory(staging_directory / str(index) / name)
            for file_name, member in members.items():
                with archive.open(member) as source, (directory / file_name).open("wb") as target:
                    shutil.copyfileobj(source, target)
            directories.append(directory)
    return directories


def _group_run_members(archive: zipfile.ZipFile) -> dict[PurePosixPath, MembersByFileName]:
    """Return the members that are run files, by their directory in `archive`."""
    members_by_run: dict[PurePosixPath, MembersByFileName] = {}
    for member in archive.infolist():
        member_path = PurePosixPath(member.filename)
        if member_path.is_absolute() or ".." in member_path.parts:
            raise InputError(f"Its entry {member.filename!r} is outside the archive's own directory.")
        if member_path.name in RUN_FILES:
            members_by_run.setdefault(member_path.parent, {})[member_path.name] = member

    if not any(SETTINGS_FILE in members for members in members_by_run.values()):
        raise InputError(f"It contains no run, which is a directory with a {SETTINGS_FILE}; choose a downloaded run.")
    return members_by_run


def _validate_run(directory: Path) -> None:
    """Raise an `InputError` unless every file of the run in `directory` can be read."""
    with _translate_file_errors(directory, SETTINGS_FILE):
        run = Run(directory)
        run.get_settings(run.task_spec.settings_class)
    with _translate_file_errors(directory, run_format.STATUS_FILE):
        record = run.read_stored_record()
    with _translate_file_errors(directory, run_format.SNAPSHOT_FILE):
        run.snapshot()
    with _translate_file_errors(directory, run_format.FINGERPRINTS_FILE):
        read_fingerprints(run)

    subject_file_name = run.task_spec.subject_file_name
    if subject_file_name is not None:
        with _translate_file_errors(directory, subject_file_name):
            run.task_spec.check_subject_file(run)

    subject = run.settings[run.task_spec.settings_class.subject_name]
    if subject == run_format.ARRAY_FILE:
        with _translate_file_errors(directory, subject):
            np.lib.format.open_memmap(directory / subject, mode="r")

    if run.state_path.exists() or record["status"] not in PENDING_STATUSES:
        with _translate_file_errors(directory, STATE_FILE), safe_open(run.state_path, "numpy") as file:
            json.loads(file.metadata()["outline"])


@contextmanager
def _translate_file_errors(directory: Path, file_name: str) -> Iterator[None]:
    """Report an error of the block under the file's path in the archive, not under its temporary path."""
    try:
        yield
    except NewerRunError:
        raise
    except (ValueError, TypeError, KeyError, FileNotFoundError, InputError, SafetensorError) as error:
        raise InputError(f"{directory.name}/{file_name} is missing or damaged; download the run again.") from error


def _add_run(directory: Path) -> Run:
    def choose_path() -> Path:
        return get_user_runs_directory() / choose_unused_run_name(directory.name)

    return Run(move_to_unused_path(directory, choose_path))
