"""Where a study's results are stored: beside a built-in study's file, or in the user's home directory."""

import dataclasses
from pathlib import Path

from core.studies.config import SCALES, list_builtin_studies, load_study
from core.studies.results import Row, write_results
from core.studies.study import Study
from core.utils.files import (
    get_home_directory,
    is_same_file,
    make_directory,
    translate_write_errors,
    write_text_atomically,
)
from core.utils.locks import DirectoryLock

RESULTS_FILE = "results.csv"
REPORT_FILE = "report.html"
ORIGIN_FILE = "origin.txt"  # The directory of the original study file, to which its relative paths refer.
STOP_FILE = "stop"  # Asks the process that runs the study, which holds the directory's lock, to stop.
DIRECTORY_SUFFIX = ".study"
CLAIM_TIMEOUT_SECONDS = 10

SHIPPED = "shipped"  # In place of a scale: the bundled results of a built-in study, at the default scale.


def get_study_directory(name: str, scale: str) -> Path:
    """Return the directory of the user's results for a study at one scale, by storage name. It may not exist."""
    return _get_studies_root() / scale / f"{name}{DIRECTORY_SUFFIX}"


def _get_studies_root() -> Path:
    return get_home_directory() / "studies"


def claim_storage_name(study: Study) -> str:
    """Return the name under which the results of `study` are stored, and create their directory.

    It is the study's name, or a numbered one such as "mine-2" if a built-in study or another file has that name.
    """
    root = make_directory(_get_studies_root())
    with translate_write_errors(root), DirectoryLock(root, CLAIM_TIMEOUT_SECONDS):
        name = study.name
        number = 1
        while not _is_storage_name_available(name, study):
            number += 1
            name = f"{study.name}-{number}"

        directory = make_directory(get_study_directory(name, study.scale))
        if not (directory / ORIGIN_FILE).exists():
            _save_study_file(directory, study)
    return name


def _is_storage_name_available(name: str, study: Study) -> bool:
    builtin_paths = list_builtin_studies()
    if name in builtin_paths:
        return name == study.name and is_same_file(study.directory, builtin_paths[name].parent)

    for scale in SCALES:
        directory = get_study_directory(name, scale)
        origin = _read_origin(directory)
        if origin is None:
            continue
        if not (is_same_file(origin, study.directory) and (directory / f"{study.name}.toml").exists()):
            return False
    return True


def _read_origin(directory: Path) -> Path | None:
    origin_path = directory / ORIGIN_FILE
    return Path(origin_path.read_text(encoding="utf-8")) if origin_path.exists() else None


def is_study_running(name: str, scale: str) -> bool:
    """Return whether some process is running the study at `scale`."""
    directory = get_study_directory(name, scale)
    return directory.exists() and DirectoryLock(directory).is_held()


def request_study_stop(name: str, scale: str) -> None:
    """Ask the process that is running the study to stop, as Ctrl-C does."""
    (get_study_directory(name, scale) / STOP_FILE).touch()


def save_study(directory: Path, study: Study, rows: list[Row]) -> None:
    """Write the study file and its results to `directory`, where the Studies page reads them."""
    _save_study_file(directory, study)
    write_results(directory / RESULTS_FILE, rows)


def _save_study_file(directory: Path, study: Study) -> None:
    write_text_atomically(directory / f"{study.name}.toml", study.text)
    write_text_atomically(directory / ORIGIN_FILE, str(study.directory.resolve()))


def list_study_names() -> list[str]:
    """Return the names of the built-in studies, then those of the other studies that have results."""
    results_paths = _get_studies_root().glob(f"*/*{DIRECTORY_SUFFIX}/{RESULTS_FILE}")
    user_names = sorted(path.parent.stem for path in results_paths)
    return list(dict.fromkeys([*list_builtin_studies(), *user_names]))


def load_stored_study(name: str, scale: str) -> tuple[Study, Path]:
    """Load a study as it was last run.

    Args:
        name: An entry of `list_study_names()`.
        scale: One of `SCALES`, or `SHIPPED`.

    Returns:
        The study, and the path of its results table, which may not exist yet.
    """
    if scale == SHIPPED:
        study = load_study(name)
        return study, list_builtin_studies()[name].with_suffix(".csv")

    directory = get_study_directory(name, scale)
    study = load_study(next(directory.glob("*.toml"), name), scale)

    origin = _read_origin(directory)
    if origin is not None:
        study = dataclasses.replace(study, directory=origin)
    return study, directory / RESULTS_FILE
