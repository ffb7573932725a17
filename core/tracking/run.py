"""`Run`: a view of a run directory, which is the only channel between a training process and its readers."""

import functools
import json
import shlex
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import numpy as np
from filelock import Timeout

from core import registry
from core.errors import InputError
from core.settings import RunSettings
from core.tracking import locations, run_format
from core.tracking.comparison import make_settings_key
from core.tracking.manifest import NewerRunError, RunManifest
from core.tracking.run_format import ACTIVE_STATUSES, Metrics, RunStatus, StatusRecord, StatusUpdate
from core.utils import files
from core.utils.locks import LEASE_SECONDS, DirectoryLock

if TYPE_CHECKING:
    from torch import nn

    from core.tasks.base import TaskSpec

LOCK_TIMEOUT_SECONDS = 1.0  # Readers hold the lock briefly, to test whether a run has a process.
MAX_CACHED_MODELS = 8
SUMMARY_RECORD_KEYS = ("status", "seconds", "steps", "parameters", "metrics", "message", "data")

ModelFactory = Callable[..., "nn.Module"]
SettingsT = TypeVar("SettingsT", bound=RunSettings)


class Run:
    """A stored run. Its status and metrics are read from disk on every access.

    Args:
        folder: The run directory.
        factory: The function that builds the network, if the run's model is not registered.

    Attributes:
        name: The name of the run directory.
        folder: Its absolute path.
        kind: The command that created the run, such as "fit".
        created: The creation time, in seconds since the epoch.
        settings: The value of every setting, by name.

    Raises:
        InputError: If settings.json is damaged, or was written by a newer release.
    """

    def __init__(self, folder: Path, factory: ModelFactory | None = None) -> None:
        self.folder = folder.absolute()
        self.name = self.folder.name
        self.factory = factory
        self.state_path = self.folder / run_format.STATE_FILE
        self.stop_path = self.folder / run_format.STOP_FILE
        self.ticket_path = self.folder / run_format.TICKET_FILE

        manifest = self._read_manifest()
        self.kind = manifest.kind
        self.created = manifest.created
        self.settings = manifest.settings

    def __repr__(self) -> str:
        return f"<Run {self.name}: {self.status}, {self.metrics}>"

    # Identity and settings

    @property
    def task_spec(self) -> "TaskSpec[RunSettings]":
        """The description of this kind of run."""
        return registry.load_task_spec(self.kind)

    @cached_property
    def typed_settings(self) -> RunSettings:
        """`settings`, as an instance of the kind's settings class."""
        return self.task_spec.settings_class(**self.settings)

    @cached_property
    def is_shipped(self) -> bool:
        """Whether the run ships with the package, and is therefore read-only."""
        return self.folder.parent.samefile(locations.get_shipped_runs_directory())

    def get_settings(self, settings_class: type[SettingsT]) -> SettingsT:
        """Return `typed_settings`, which must be an instance of `settings_class`."""
        settings = self.typed_settings
        if not isinstance(settings, settings_class):
            raise TypeError(f"Run {self.name!r} has {type(settings).__name__}, not {settings_class.__name__}.")
        return settings

    def has_same_settings(self, settings: RunSettings, names: Iterable[str]) -> bool:
        """Return whether the run has the kind of `settings`, and their values for the active settings in `names`."""
        if self.kind != settings.kind:
            return False
        names = list(names)
        return make_settings_key(self.typed_settings, names=names) == make_settings_key(settings, names=names)

    def format_command(self, subcommand: str) -> str:
        """Return the shell command that applies `subcommand` to this run, such as `oplab resume ks-unet-1`."""
        is_found_by_name = self.folder.parent in locations.get_run_roots()
        argument = self.name if is_found_by_name else str(self.folder)
        return shlex.join(["oplab", subcommand, argument])

    def format_resume_hint(self) -> str:
        """Return the message of a run that was stopped or interrupted."""
        return f"To continue: {self.format_command('resume')}"

    # Status

    @property
    def status(self) -> RunStatus:
        """The current status, which is also a string, such as "finished"."""
        return self.read_record()["status"]

    @property
    def metrics(self) -> Metrics:
        """The final metrics, by name; empty until the run is evaluated."""
        return self.read_record()["metrics"]

    def summary(self) -> dict[str, Any]:
        """Return the run's identity, settings, status and metrics, as `--json` prints them."""
        record: Mapping[str, Any] = self.read_record()
        summary = {"run": self.name, "kind": self.kind, "folder": str(self.folder), "settings": self.settings}
        return summary | {key: record[key] for key in SUMMARY_RECORD_KEYS if key in record}

    def read_record(self) -> StatusRecord:
        """Read status.json. An active run that has neither a ticket nor a process is reported as interrupted."""
        record = self.read_stored_record()
        if record["status"] not in ACTIVE_STATUSES:
            return record
        if self.ticket_path.exists() or self.make_lock().is_held():
            return record

        record = self.read_stored_record()  # The run may have ended since the first read.
        if record["status"] in ACTIVE_STATUSES:
            record["status"] = RunStatus.INTERRUPTED
            record["message"] = self.format_resume_hint()
        return record

    def read_stored_record(self) -> StatusRecord:
        """Read status.json as it was last written: an interrupted run is still queued or running there."""
        stored = self._read_json(run_format.STATUS_FILE)
        try:
            return run_format.parse_status_record(stored)
        except ValueError as error:
            raise self.make_damaged_file_error(run_format.STATUS_FILE) from error

    def update_record(self, **changes: Unpack[StatusUpdate]) -> None:
        """Apply `changes` to status.json, flushing it to disk if they include the status. The caller holds the lock."""
        self.write_record({**self.read_stored_record(), **changes}, flush="status" in changes)

    def write_record(self, record: Mapping[str, Any], *, flush: bool = True) -> None:
        """Replace status.json with a complete `StatusRecord`. The caller holds the run's lock."""
        run_format.write_json(self.folder / run_format.STATUS_FILE, record, flush=flush)

    # Locking

    def make_lock(self, timeout_seconds: float = 0) -> DirectoryLock:
        """Return the lock that the process that trains this run holds. It is not acquired yet."""
        return DirectoryLock(self.folder, timeout_seconds)

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Hold the run's lock for the duration of the block.

        Raises:
            InputError: If the run is shipped, or another process holds the lock.
        """
        if self.is_shipped:
            raise InputError(
                f"Run {self.name!r} is shipped and read-only; `{self.format_command('show')}` prints the command "
                "that repeats it."
            )

        lock = self.make_lock(LOCK_TIMEOUT_SECONDS)
        with files.translate_write_errors(self.folder):
            try:
                lock.acquire()
            except Timeout:
                raise self._make_locked_error(lock.get_remote_host()) from None

        try:
            yield
        finally:
            lock.release()

    def _make_locked_error(self, remote_host: str | None) -> InputError:
        if remote_host is None:
            return InputError(f"Run {self.name!r} is already running in another process; wait for it, or stop it.")
        return InputError(
            f"Run {self.name!r} is already running on {remote_host}; wait for it, or stop it. If its process was "
            f"killed, the lock expires within {LEASE_SECONDS:.0f} seconds."
        )

    # Model, log and snapshot

    @cached_property
    def model(self) -> "nn.Module":
        """The stored network, on the CPU, in evaluation mode."""
        return self.task_spec.load_task_class().load_model(self)

    def load_cached_model(self) -> "nn.Module":
        """Return the network of the current checkpoint. It is shared between callers, so do not modify it."""
        return _load_model(self.folder, files.get_modification_time_ns(self.state_path))

    def log(self) -> list[Metrics]:
        """Return the logged metrics, one dict per entry, each with "seconds" and "steps". Damaged lines are skipped."""
        path = self.folder / run_format.LOG_FILE
        if not path.exists():
            return []

        entries = [run_format.parse_log_entry(line) for line in path.read_bytes().splitlines()]
        return [entry for entry in entries if entry is not None]

    def append_log(self, entry: Metrics) -> None:
        """Append `entry`, which includes "seconds" and "steps", to the log."""
        path = self.folder / run_format.LOG_FILE
        with files.translate_write_errors(path), path.open("a", encoding="utf-8") as file:
            file.write(run_format.format_log_entry(entry))

    def discard_unsaved_output(self, step_count: int) -> None:
        """Delete what a killed process wrote after its checkpoint at `step_count`: log entries and temporary files."""
        files.remove_temporary_files(self.folder)
        lines = [run_format.format_log_entry(entry) for entry in self.log() if entry["steps"] <= step_count]
        files.write_text_atomically(self.folder / run_format.LOG_FILE, "".join(lines), flush=bool(lines))

    def snapshot(self) -> dict[str, np.ndarray]:
        """Return the latest arrays for plots, by name; empty before the first are saved."""
        path = self.folder / run_format.SNAPSHOT_FILE
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                return dict(arrays)
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise self.make_damaged_file_error(run_format.SNAPSHOT_FILE) from error

    def save_snapshot(self, arrays: Mapping[str, Any], *, flush: bool = True) -> None:
        """Replace the arrays for plots."""
        with files.write_atomically(self.folder / run_format.SNAPSHOT_FILE, flush=flush) as temporary_path:
            np.savez(temporary_path, **arrays)

    # The directory

    def list_files(self) -> list[Path]:
        """Return the run's files, except for temporary files and coordination files such as the lock."""
        return list(self.folder.glob("[!.]*.*"))

    def delete(self) -> None:
        """Delete the run directory.

        Raises:
            InputError: If the run is shipped or running.
        """
        if self.is_shipped:
            raise InputError(f"Run {self.name!r} is shipped and cannot be deleted.")
        is_waiting_in_queue = self.ticket_path.exists()
        if self.status in ACTIVE_STATUSES and not is_waiting_in_queue:
            raise InputError(f"Run {self.name!r} is running and cannot be deleted; stop it first.")

        # The rename removes the run from every listing atomically, even if the deletion is interrupted.
        hidden_directory = self.folder.rename(files.make_temporary_path(self.folder))
        shutil.rmtree(hidden_directory)

    def rename(self, name: str) -> "Run":
        """Move the run to the user's runs directory under `name`, and return the renamed run.

        Raises:
            InputError: If the run is shipped, queued or running, or `name` is invalid or in use.
        """
        if self.is_shipped:
            raise InputError(f"Run {self.name!r} is shipped and cannot be renamed.")
        status = self.status
        if status in ACTIVE_STATUSES:
            raise InputError(f"Run {self.name!r} is {status} and cannot be renamed; stop it first.")

        return Run(self.folder.rename(locations.get_unused_run_path(name)))

    def make_damaged_file_error(self, file_name: str) -> InputError:
        """Build the error for a file of this run that is missing or cannot be parsed."""
        return InputError(f"{self.folder / file_name} is missing or damaged; restore it, or delete its directory.")

    def _read_manifest(self) -> RunManifest:
        stored = self._read_json(run_format.SETTINGS_FILE)
        try:
            return RunManifest.from_dict(stored, self.name)
        except NewerRunError:
            raise
        except ValueError as error:
            raise self.make_damaged_file_error(run_format.SETTINGS_FILE) from error

    def _read_json(self, file_name: str) -> Any:
        try:
            return json.loads((self.folder / file_name).read_bytes())
        except (OSError, ValueError) as error:
            raise self.make_damaged_file_error(file_name) from error


@functools.lru_cache(maxsize=MAX_CACHED_MODELS)
def _load_model(run_directory: Path, modification_time_ns: int) -> "nn.Module":
    """Load a run's network. `modification_time_ns` is only a cache key."""
    return Run(run_directory).model
