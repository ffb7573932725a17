"""Train runs on a Dask cluster. A run is sent as the content of its files, so the workers need no shared disk."""

import json
import pkgutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from core.errors import InputError, SettingError, require_extra
from core.execution import cluster_channel
from core.execution.cluster_channel import OUTPUT_FILES, Channel, FileContents, read_files
from core.execution.executor import Executor
from core.tracking.fingerprints import check_data_files, record_fingerprints
from core.tracking.run import LOCK_TIMEOUT_SECONDS, Run
from core.tracking.run_format import (
    ACTIVE_STATUSES,
    RUN_FILES,
    STATUS_FILE,
    RunStatus,
    StatusRecord,
    parse_status_record,
)
from core.utils.files import write_atomically
from core.utils.locks import DirectoryLock

if TYPE_CHECKING:
    from distributed import Future

CONNECT_TIMEOUT_SECONDS = 8
CHUNK_BYTES = 2**26  # The scheduler holds one chunk of a data file per run at a time.
CRASH_RETRY_COUNT = 1
INPUT_FILES = [file_name for file_name in RUN_FILES if file_name not in OUTPUT_FILES]
VERSION_ATTRIBUTE = f"{cluster_channel.__name__}:SOURCE_VERSION"


@dataclass(kw_only=True)
class Submission:
    """A run on the cluster.

    Attributes:
        future: Of its task.
        channel: Its connection to the worker.
        lock: Its local lock, which is held so that it does not show as interrupted.
        start_step: Its step count when the task was submitted.
        revision: That of the outputs in its local directory.
    """

    future: "Future"
    channel: Channel
    lock: DirectoryLock
    start_step: int
    revision: str | None = None


class DaskExecutor(Executor):
    """Has one slot per worker thread. If a worker dies, its run resumes on another from the last checkpoint.

    Args:
        address: The address of the Dask scheduler.

    Raises:
        InputError: If Dask is not installed, or the scheduler does not respond.
    """

    def __init__(self, address: str) -> None:
        with require_extra("cluster", "A Dask scheduler"):
            from distributed import Client

        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SettingError(
                "No Dask scheduler responds at {address}; set $scheduler to the address that `dask scheduler` prints.",
                address=address,
            ) from error

        self._address = address
        self._submissions: dict[Run, Submission] = {}
        self._checked_workers: set[str] = set()

    def get_slot_count(self) -> int:
        with self._translate_connection_errors():
            thread_counts = self._client.nthreads()
            self._check_worker_versions(list(thread_counts.keys() - self._checked_workers))

        # An adaptive cluster starts its first worker only once a task is waiting.
        return max(sum(thread_counts.values()), 1)

    def submit_run(self, run: Run) -> None:
        lock = run.make_lock(LOCK_TIMEOUT_SECONDS)
        lock.acquire()
        try:
            record_fingerprints(run)
            run.update_record(status=RunStatus.RUNNING, message="Waiting for a worker")
            with self._translate_connection_errors():
                self._submit_task(run, lock)
        except BaseException:
            lock.release()
            raise

    def poll_run(self, run: Run) -> bool:
        if run not in self._submissions:
            return run.status not in ACTIVE_STATUSES

        submission = self._submissions[run]
        with self._translate_connection_errors():
            if submission.future.done():
                self._handle_task_end(run, submission)
            elif run.stop_path.exists():
                self._forward_stop(run, submission)
            else:
                _send_requested_chunk(run, submission.channel)
                _download_new_outputs(run, submission)
        return run not in self._submissions

    def close(self) -> None:
        for run in list(self._submissions):  # A worker stops by itself once its task is released.
            self._release_run(run, RunStatus.STOPPED)
        self._client.close()

    @contextmanager
    def _translate_connection_errors(self) -> Iterator[None]:
        error = InputError(f"Lost the connection to the scheduler at {self._address}; run the study again to resume.")
        if self._client.status != "running":
            raise error

        try:
            yield
        except InputError:
            raise
        except OSError as cause:
            raise error from cause

    def _check_worker_versions(self, workers: list[str]) -> None:
        """Raise an `InputError` if one of `workers` has other source code than this process."""
        if not workers:
            return

        versions = self._client.run(pkgutil.resolve_name, VERSION_ATTRIBUTE, workers=workers, on_error="return")
        for worker, version in versions.items():
            if isinstance(version, OSError):
                continue  # The worker has just died.
            if version != cluster_channel.SOURCE_VERSION:
                worker_version = f"the source version {version}" if isinstance(version, str) else "another or none"
                raise InputError(
                    f"Version mismatch: this Operator Lab has the source version {cluster_channel.SOURCE_VERSION}, "
                    f"but the Dask worker {worker} has {worker_version}. Install the same version on every worker, "
                    "and restart them."
                )
            self._checked_workers.add(worker)

    def _submit_task(self, run: Run, lock: DirectoryLock) -> None:
        from core.execution.cluster_task import train_on_worker  # Imports Dask.

        channel = Channel(self._client, f"train-{uuid.uuid4().hex}")
        channel.write_entry("outputs", read_files(run.folder, OUTPUT_FILES))
        data_path = run.task_spec.get_external_path(run)
        if data_path is not None:
            channel.write_entry("data_name", data_path.name)

        arguments = (channel.name, cluster_channel.SOURCE_VERSION, run.name, read_files(run.folder, INPUT_FILES))
        future = self._client.submit(train_on_worker, *arguments, key=channel.name, retries=CRASH_RETRY_COUNT)
        start_step = run.read_stored_record()["steps"]
        self._submissions[run] = Submission(future=future, channel=channel, lock=lock, start_step=start_step)

    def _forward_stop(self, run: Run, submission: Submission) -> None:
        submission.channel.write_entry("stop", True)

        has_started = submission.channel.read_entry("revision") is not None
        has_worker = any(submission.future.key in keys for keys in self._client.processing().values())
        if not (has_started and has_worker):
            _download_new_outputs(run, submission)
            self._release_run(run, RunStatus.STOPPED)

    def _handle_task_end(self, run: Run, submission: Submission) -> None:
        """Release `run`, or submit it again if only its worker has ended, as at a wall-time limit."""
        record = _download_outputs(run, submission.channel)
        has_succeeded = submission.future.status == "finished"
        has_advanced = record["steps"] > submission.start_step

        if record["status"] not in (*ACTIVE_STATUSES, RunStatus.STOPPED):
            self._release_run(run, record["status"], record["message"])
        elif run.stop_path.exists():
            self._release_run(run, RunStatus.STOPPED)
        elif has_succeeded or has_advanced:
            submission.channel.clear_entries()
            self._submit_task(run, submission.lock)
        else:
            self._release_run(run, RunStatus.FAILED, f"On the cluster: {_format_task_error(submission.future)}")

    def _release_run(self, run: Run, status: RunStatus, message: str = "") -> None:
        if status == RunStatus.STOPPED:
            message = run.format_resume_hint()

        submission = self._submissions.pop(run)
        try:
            run.update_record(status=status, message=message)
            run.stop_path.unlink(missing_ok=True)
        finally:
            submission.lock.release()

        with suppress(InputError), self._translate_connection_errors():
            submission.future.release()
            submission.channel.clear_entries()


def _format_task_error(future: "Future") -> str:
    try:
        future.result()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "the task ended without a result."


def _send_requested_chunk(run: Run, channel: Channel) -> None:
    data_path = run.task_spec.get_external_path(run)
    if data_path is None:
        return
    request = channel.read_entry("request")
    if request is None:
        return

    check_data_files(run)  # The worker keeps the content under the run's fingerprints.
    with (data_path.parent / request["name"]).open("rb") as file:
        file.seek(request["offset"])
        content = file.read(CHUNK_BYTES)

    channel.write_entry("request", None)
    channel.write_entry("chunk", {"request": request, "content": content})


def _download_new_outputs(run: Run, submission: Submission) -> None:
    revision = submission.channel.read_entry("revision")
    if revision != submission.revision:
        submission.revision = revision
        _download_outputs(run, submission.channel)


def _download_outputs(run: Run, channel: Channel) -> StatusRecord:
    """Copy the outputs to the directory of `run`, where it stays running. Return the worker's status record."""
    outputs: FileContents = channel.read_entry("outputs")
    record = parse_status_record(json.loads(outputs.pop(STATUS_FILE)))

    run.write_record({**record, "status": RunStatus.RUNNING})
    for file_name, content in outputs.items():
        with write_atomically(run.folder / file_name) as temporary_path:
            temporary_path.write_bytes(content)
    return record
