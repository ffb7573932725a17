"""The collection of stored runs: create, list, find and archive them."""

import logging
import os
import shutil
import time
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import IO

import numpy as np

from core.errors import InputError, make_unknown_name_error
from core.settings import RunSettings
from core.tracking.locations import get_run_roots, get_user_runs_directory
from core.tracking.manifest import RunManifest
from core.tracking.run import ModelFactory, Run
from core.tracking.run_format import SETTINGS_FILE, STATUS_FILE, make_initial_record, write_json
from core.utils.files import (
    NAME_PATTERN,
    PathLike,
    make_directory,
    make_temporary_path,
    translate_write_errors,
    write_atomically,
)

logger = logging.getLogger("core")


def create_run_directory(
    settings: RunSettings, input_files: Mapping[str, str | np.ndarray], choose_path: Callable[[], Path]
) -> Run:
    """Create the directory of a new, queued run. It appears complete or not at all.

    Args:
        settings: Resolved settings.
        input_files: Text or arrays to store in the directory, by file name.
        choose_path: Returns an unused path for the run. It is called again if another process takes that path first.
    """
    runs_directory = make_directory(get_user_runs_directory())
    temporary_directory = make_temporary_path(runs_directory / "run")
    try:
        with translate_write_errors(runs_directory):
            _write_run_files(temporary_directory, settings, input_files)
            return Run(move_to_unused_path(temporary_directory, choose_path))
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


def _write_run_files(directory: Path, settings: RunSettings, input_files: Mapping[str, str | np.ndarray]) -> None:
    directory.mkdir()
    for file_name, content in input_files.items():
        with write_atomically(directory / file_name) as temporary_path:
            if isinstance(content, str):
                temporary_path.write_text(content, encoding="utf-8")
            else:
                np.save(temporary_path, content)

    write_json(directory / STATUS_FILE, make_initial_record(settings.seconds, settings.steps))
    manifest = RunManifest(settings.kind, time.time(), settings.to_dict())
    write_json(directory / SETTINGS_FILE, manifest.to_dict())


def move_to_unused_path(directory: Path, choose_path: Callable[[], Path]) -> Path:
    """Rename `directory` to the result of `choose_path`, which is called again if another process takes it first."""
    while True:
        target = choose_path()
        try:
            return directory.rename(target)
        except OSError:
            was_taken_by_another_process = target.exists()
            if not was_taken_by_another_process:
                raise


def list_run_directories() -> list[Path]:
    """Return the directory of every run, readable or not, sorted by path."""
    paths = []
    for root in get_run_roots():
        if not root.is_dir():
            continue
        for entry in os.scandir(root):
            if entry.is_dir() and not entry.name.startswith("."):
                paths.append(entry.path)
    return [Path(path) for path in sorted(paths)]


def list_runs() -> list[Run]:
    """Return the shipped runs and then the user's, oldest first. An unreadable run is skipped with a warning."""
    runs = []
    for directory in list_run_directories():
        try:
            run = Run(directory)
            run.read_stored_record()
        except InputError as error:
            logger.warning("%s", error)
        else:
            runs.append(run)
    return sorted(runs, key=lambda run: (not run.is_shipped, run.created))


def find_run(run: Run | PathLike, factory: ModelFactory | None = None) -> Run:
    """Open a run.

    Args:
        run: A `Run`, the name of one, or the path of its directory. A name takes precedence over a relative path.
        factory: The function that builds the network, if the run's model is not registered.

    Raises:
        InputError: If there is no such run, or it cannot be read.
    """
    if isinstance(run, Run):
        return run if factory is None else Run(run.folder, factory)

    if NAME_PATTERN.fullmatch(str(run)):
        for root in get_run_roots():
            if (root / run).is_dir():
                return Run(root / run, factory)

    directory = Path(run)
    if (directory / SETTINGS_FILE).is_file() or (directory / STATUS_FILE).is_file():
        return Run(directory.resolve(), factory)

    run_names = [path.name for path in list_run_directories()]
    raise make_unknown_name_error("run", run, run_names)


def write_archive(runs: Iterable[Run], file: IO[bytes]) -> None:
    """Write a zip archive with one directory per run to `file`. Each can be opened wherever it is extracted."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for run in runs:
            for path in run.list_files():
                archive.write(path, f"{run.name}/{path.name}")
