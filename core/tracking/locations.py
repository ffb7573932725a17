"""The directories that contain runs."""

import re
from pathlib import Path

from core.errors import InputError
from core.utils.files import NAME_PATTERN, get_bundled_directory, get_home_directory, validate_name

MAX_STEM_LENGTH = 72  # Leaves room for a number within the 80 characters of a name.


def get_shipped_runs_directory() -> Path:
    """Return the directory of the trained runs that ship with the package."""
    return get_bundled_directory("checkpoints")


def get_user_runs_directory() -> Path:
    """Return the directory in which new runs are created. It may not exist yet."""
    return get_home_directory() / "runs"


def get_run_roots() -> tuple[Path, Path]:
    """Return the directories in which runs are found by name: the shipped runs', then the user's."""
    return get_shipped_runs_directory(), get_user_runs_directory()


def get_unused_run_path(name: str) -> Path:
    """Return the directory for a new run called `name`, without creating it.

    Raises:
        InputError: If `name` is invalid, or a run already has it.
    """
    validate_name(name, "run")
    if _is_name_used(name):
        raise InputError(f"A run named {name!r} already exists; choose another name.")
    return get_user_runs_directory() / name


def choose_unused_run_name(preferred_name: str) -> str:
    """Return `preferred_name` if it is valid and no run has it, or else a numbered name such as "ks-unet-2"."""
    stem = re.sub(r"[^\w.+= -]|^\W", "_", preferred_name)[:MAX_STEM_LENGTH]
    name = preferred_name
    number = 1
    while not NAME_PATTERN.fullmatch(name) or _is_name_used(name):
        number += 1
        name = f"{stem}-{number}"
    return name


def _is_name_used(name: str) -> bool:
    return any((root / name).exists() for root in get_run_roots())
