"""File locations, and atomic writes: a reader never sees a partially written file."""

import errno
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import BaseFileLock, Timeout

from core.errors import InputError, SettingError, StorageError, format_bytes
from core.utils.progress import check_cancellation
from core.utils.signals import exit_on_sigterm

PathLike = str | os.PathLike[str]

# A valid name of a run or a system. It contains no path separator, and neither starts nor ends with a dot.
NAME_PATTERN = re.compile(r"\w(?:[\w.+= -]{0,78}\w)?")
# The temporary files of `make_temporary_path`, and those that safetensors creates beside its target.
TEMPORARY_NAME_PATTERN = re.compile(r"\.[0-9a-f]{32}.*|\.tmp.{6}")

MIN_FREE_DISK_BYTES = 2**20  # With less, a failed write is attributed to a full disk.
DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT)
REPLACE_RETRY_DELAYS_SECONDS = (0.01, 0.05, 0.2, 1.0)
LOCK_POLL_SECONDS = 0.1


def get_home_directory() -> Path:
    """Return the directory of the user's runs and cached data: OPLAB_HOME, or else the platform's default."""
    directory = os.environ.get("OPLAB_HOME") or platformdirs.user_data_dir("operator-lab", appauthor=False)
    return Path(directory).expanduser().absolute()


def get_bundled_directory(name: str) -> Path:
    """Return a directory that ships with the project: inside the package in a wheel, beside it in a checkout."""
    package_directory = Path(__file__).parent.parent
    if (package_directory / name).is_dir():
        return package_directory / name
    return package_directory.parent / name


def read_web_asset(file_name: str) -> str:
    """Return the text of a file in assets/web."""
    path = get_bundled_directory("assets") / "web" / file_name
    return path.read_text(encoding="utf-8")


def validate_name(name: str, category: str) -> None:
    """Raise an `InputError` unless `name` matches `NAME_PATTERN`. `category` is a noun, such as "run"."""
    if not NAME_PATTERN.fullmatch(name):
        raise InputError(
            f"Invalid {category} name {name!r}; use up to 80 letters and digits, with - _ . or spaces between them."
        )


def get_modification_time_ns(path: Path) -> int:
    """Return the modification time of `path`, or 0 if it does not exist."""
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:
        return 0


def get_free_disk_bytes(path: Path) -> int:
    """Return the free space on the disk that holds `path`, or would hold it once it is created."""
    candidates = [path, *path.absolute().parents]
    existing_path = next(filter(os.path.exists, candidates))
    return shutil.disk_usage(existing_path).free


def check_disk_space(path: Path, required_bytes: float, subject: str, remedy: str) -> None:
    """Raise a `SettingError` if `required_bytes` cannot be written at `path`.

    Args:
        path: The file or directory to be written.
        required_bytes: The space that is needed.
        subject: What needs the space, as the subject of a sentence.
        remedy: How to need less, as a `SettingError` template without fields, such as "use fewer $trajectories".
    """
    free_bytes = get_free_disk_bytes(path)
    if required_bytes > free_bytes:
        raise SettingError(
            "{subject} needs {required} of disk space, and {path} has {free} free; free some, or " + remedy + ".",
            subject=subject,
            required=format_bytes(required_bytes),
            path=path,
            free=format_bytes(free_bytes),
        )


def is_same_file(first: PathLike, second: PathLike) -> bool:
    """Return whether both paths exist and lead to one file, by any link or spelling."""
    try:
        return Path(first).expanduser().samefile(Path(second).expanduser())
    except (OSError, ValueError, RuntimeError):
        return False


@contextmanager
def acquire_cancellably(lock: BaseFileLock) -> Iterator[None]:
    """Hold `lock` in the block. Waiting for it has no time limit, and calls `check_cancellation`."""
    while not lock.is_locked:
        check_cancellation()
        with translate_write_errors(Path(lock.lock_file)), suppress(Timeout):
            lock.acquire(timeout=LOCK_POLL_SECONDS)

    try:
        yield
    finally:
        lock.release()


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Turn a failure to write `path` in the block into a `StorageError` that gives the cause and the remedy."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if _is_disk_full(error, path):
            raise _make_storage_error(path, "the disk is full", "Free some space") from error
        if isinstance(error, OSError):
            cause = str(error.strerror or error).lower()
            raise _make_storage_error(path, cause, "Make it writable") from error
        raise


def _is_disk_full(error: Exception, path: Path) -> bool:
    error_number = getattr(error, "errno", None)
    if error_number:
        return error_number in DISK_FULL_ERRNOS

    # Some libraries report a full disk with their own exception types, so the disk itself is checked.
    return get_free_disk_bytes(path) < MIN_FREE_DISK_BYTES


def _make_storage_error(path: Path, cause: str, remedy: str) -> StorageError:
    if path.is_relative_to(get_home_directory()):
        alternative = "set OPLAB_HOME to another directory"
    else:
        alternative = "choose another path"
    return StorageError(f"{path} cannot be written: {cause}. {remedy}, or {alternative}.")


def make_directory(directory: Path) -> Path:
    """Create `directory` and its parents if they do not exist, and return it."""
    with translate_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
    return directory


def make_temporary_path(path: Path) -> Path:
    """Return a unique hidden path beside `path`, with the same suffix in lowercase."""
    return path.with_name(f".{uuid.uuid4().hex}{path.suffix.lower()}")


def remove_temporary_files(directory: Path) -> None:
    """Delete the temporary files that interrupted writes left in `directory`."""
    for path in list(directory.iterdir()):
        if TEMPORARY_NAME_PATTERN.fullmatch(path.name):
            path.unlink(missing_ok=True)


@contextmanager
def write_atomically(path: Path, *, flush: bool = True) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` if the block succeeds.

    Args:
        path: The file to replace.
        flush: Whether the content reaches the disk first. That takes milliseconds, so frequent updates omit it.
    """
    temporary_path = make_temporary_path(path)
    with exit_on_sigterm():
        try:
            with translate_write_errors(path):
                yield temporary_path
                if flush:
                    _flush_to_disk(temporary_path)
                _replace_with_retries(temporary_path, path)
        finally:
            with suppress(OSError):
                temporary_path.unlink()


def write_text_atomically(path: Path, text: str, *, flush: bool = True) -> None:
    """Replace the content of `path` with `text`, in UTF-8 and without newline translation."""
    with write_atomically(path, flush=flush) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")


def _flush_to_disk(path: Path) -> None:
    """Without this, a power failure can leave the renamed file empty."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _replace_with_retries(source: Path, target: Path) -> None:
    """Move `source` over `target`. Windows denies this while another process, such as a page, reads `target`."""
    for delay_seconds in REPLACE_RETRY_DELAYS_SECONDS:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(delay_seconds)
    source.replace(target)
