"""The Dask task that trains one run on a worker."""

import hashlib
import json
import os
import subprocess
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

from distributed import get_client, get_worker
from filelock import FileLock

from core.execution.cluster_channel import OUTPUT_FILES, SOURCE_VERSION, Channel, FileContents, read_files
from core.execution.periodic_callback import PeriodicCallback
from core.tracking.fingerprints import read_fingerprints
from core.tracking.run import Run
from core.tracking.run_format import ACTIVE_STATUSES, SETTINGS_FILE, STATUS_FILE, RunStatus, write_json
from core.utils.files import acquire_cancellably, make_directory, write_atomically
from core.utils.progress import Cancelled, cancel_when, check_cancellation
from core.utils.resources import build_module_command

POLL_INTERVAL_SECONDS = 0.2
UPLOAD_INTERVAL_SECONDS = 3.0
UPLOAD_TIME_FRACTION = 0.05
MAX_STDERR_CHARACTERS = 300  # Of a crashed subprocess, in the run's message.
DATA_CACHE_DIRECTORY = "operator-lab-data"  # In the worker's local directory, which Dask deletes with the worker.


def train_on_worker(channel_name: str, source_version: str, run_name: str, input_files: FileContents) -> None:
    """Train a run from the channel's latest outputs, and write new ones to the channel periodically and at the end.

    Args:
        channel_name: The name of the run's `Channel`, which is also the key of this task.
        source_version: The `SOURCE_VERSION` of the study's process.
        run_name: The name of the run directory.
        input_files: The run's files that training does not change.

    Raises:
        RuntimeError: If this worker has another version, or the subprocess exits without recording how the run ended.
    """
    if source_version != SOURCE_VERSION:
        raise RuntimeError(f"The worker has the source version {SOURCE_VERSION}; expected {source_version}.")

    channel = Channel(get_client(), channel_name)
    with tempfile.TemporaryDirectory(dir=get_worker().local_directory) as temporary_directory:
        run_directory = make_directory(Path(temporary_directory) / run_name)
        for file_name, content in (input_files | channel.read_entry("outputs")).items():
            (run_directory / file_name).write_bytes(content)
        channel.write_entry("revision", uuid.uuid4().hex)

        with suppress(Cancelled), cancel_when(lambda: _is_stop_requested(channel)):
            _redirect_data_path(Run(run_directory), channel)
            _train_in_subprocess(Run(run_directory), channel)


def _is_abandoned(channel: Channel) -> bool:
    """Return whether nobody waits for this task any more, as when the study's process was killed."""
    return get_worker().state.tasks[channel.name].state == "cancelled"


def _is_stop_requested(channel: Channel) -> bool:
    return _is_abandoned(channel) or bool(channel.read_entry("stop"))


def _redirect_data_path(run: Run, channel: Channel) -> None:
    """Make the settings of `run` refer to this worker's copy of its data, which is downloaded if there is none."""
    data_name = channel.read_entry("data_name")
    if data_name is None:
        return

    fingerprints = read_fingerprints(run)
    cache_key = hashlib.sha256(json.dumps(fingerprints, sort_keys=True).encode()).hexdigest()
    directory = make_directory(Path(get_worker().local_directory) / DATA_CACHE_DIRECTORY / cache_key)
    with acquire_cancellably(FileLock(directory.with_suffix(".lock"))):
        for name in fingerprints:
            if not (directory / name).exists():
                _download_file(channel, name, directory / name)

    manifest = json.loads((run.folder / SETTINGS_FILE).read_bytes())
    manifest["settings"][run.task_spec.settings_class.subject_name] = str(directory / data_name)
    write_json(run.folder / SETTINGS_FILE, manifest)


def _download_file(channel: Channel, name: str, path: Path) -> None:
    make_directory(path.parent)
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        content = _request_chunk(channel, name, 0)
        while content:
            file.write(content)
            content = _request_chunk(channel, name, file.tell())


def _request_chunk(channel: Channel, name: str, offset: int) -> bytes:
    """Return the part of the data file `name` that starts at `offset`; empty at the end of the file."""
    request = {"name": name, "offset": offset}
    channel.write_entry("request", request)
    while True:
        check_cancellation()
        chunk = channel.read_entry("chunk")
        if chunk is not None:
            channel.write_entry("chunk", None)
            if chunk["request"] == request:
                return chunk["content"]
            channel.write_entry("request", request)  # That chunk was for a worker that has died.
        time.sleep(POLL_INTERVAL_SECONDS)


def _train_in_subprocess(run: Run, channel: Channel) -> None:
    """The random seeds and the thread counts are global to a process, and a worker may train several runs."""
    run.update_record(status=RunStatus.QUEUED, message="")
    command = build_module_command("core.execution.cluster_process", str(run.folder))
    environment = os.environ | {"OPLAB_CORES": "1", "OPENBLAS_NUM_THREADS": "1"}
    upload = PeriodicCallback(
        lambda: _upload_checkpoint(run, channel),
        min_interval_seconds=UPLOAD_INTERVAL_SECONDS,
        max_time_fraction=UPLOAD_TIME_FRACTION,
        initial_delay_seconds=UPLOAD_INTERVAL_SECONDS,
    )

    with tempfile.TemporaryFile() as stderr_file:
        # Leaving this block closes the standard input of the subprocess, which stops it, and waits for it.
        with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stderr=stderr_file) as process:
            while process.poll() is None and not _is_stop_requested(channel):
                upload.call_if_due()
                time.sleep(POLL_INTERVAL_SECONDS)

        stderr_file.seek(0)
        stderr_tail = stderr_file.read().decode(errors="replace")[-MAX_STDERR_CHARACTERS:]

    if not _is_abandoned(channel):
        _upload_outputs(channel, read_files(run.folder, OUTPUT_FILES))
    if process.returncode and run.status == RunStatus.INTERRUPTED:
        raise RuntimeError(f"The training process exited with code {process.returncode}. {stderr_tail}")


def _upload_checkpoint(run: Run, channel: Channel) -> None:
    outputs = read_files(run.folder, OUTPUT_FILES)
    is_active = json.loads(outputs[STATUS_FILE])["status"] in ACTIVE_STATUSES
    if is_active:  # Otherwise the run ended during the read, and the checkpoint may precede the final one.
        _upload_outputs(channel, outputs)


def _upload_outputs(channel: Channel, outputs: FileContents) -> None:
    channel.write_entry("outputs", outputs)
    channel.write_entry("revision", uuid.uuid4().hex)
