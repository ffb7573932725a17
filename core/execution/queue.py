"""The queue of runs that wait for a worker. No process owns it: it consists of the runs that have a ticket file."""

import os
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import Timeout

from core.errors import InputError
from core.tracking.locations import get_user_runs_directory
from core.tracking.run import Run
from core.tracking.run_format import TICKET_FILE, RunStatus
from core.utils.files import get_home_directory, make_directory, write_text_atomically
from core.utils.resources import build_module_command, get_core_count

MAX_WORKERS = 4
MAX_QUEUED_RUNS = 100
DEQUEUE_TIMEOUT_SECONDS = 0.2  # A reader holds the lock briefly; a worker that has taken the run keeps it.


class Capacity(NamedTuple):
    """How many runs this machine trains at once, and whether each has a GPU or a core."""

    slot_count: int
    on_gpu: bool


def get_capacity(device: str = "auto") -> Capacity:
    """Return the capacity for runs whose `device` setting has this value. Any value but "cpu" imports torch."""
    if device != "cpu":
        from core.utils.devices import list_usable_gpus

        gpu_count = len(list_usable_gpus())
        if gpu_count:
            return Capacity(gpu_count, on_gpu=True)
    return Capacity(get_core_count(), on_gpu=False)


def get_queue_directory() -> Path:
    """Return the directory of the wake-up file and the slot locks."""
    return get_home_directory() / "queue"


def get_wakeup_path() -> Path:
    """Return the file that is touched whenever a run is enqueued.

    Idle workers poll only this file, so that their cost does not grow with the number of runs.
    """
    return get_queue_directory() / "wakeup"


def enqueue_run(run: Run, *, single_core: bool = False) -> None:
    """Add `run` to the queue, and start workers if there are none.

    Args:
        run: A run whose status is queued.
        single_core: Limit the run to one core, so that its data generation and evaluation do not slow other runs.
    """
    make_directory(get_queue_directory())
    core_count = 1 if single_core else get_core_count()
    write_text_atomically(run.ticket_path, str(core_count), flush=False)

    get_wakeup_path().touch()
    start_workers()


def dequeue_run(run: Run) -> bool:
    """Remove `run` from the queue and mark it as stopped. Return False if it was not waiting there."""
    if not run.ticket_path.exists():
        return False

    try:
        with run.make_lock(DEQUEUE_TIMEOUT_SECONDS):
            run.ticket_path.unlink()
            run.update_record(status=RunStatus.STOPPED, message=run.format_resume_hint())
    except (Timeout, FileNotFoundError):
        return False
    return True


def list_queued_runs() -> list[Run]:
    """Return the runs in the queue, in the order in which they were enqueued."""
    enqueue_times_ns = {}
    for ticket_path in get_user_runs_directory().glob(f"*/{TICKET_FILE}"):
        with suppress(InputError, FileNotFoundError):  # The run is unreadable, or a worker has just taken it.
            enqueue_times_ns[Run(ticket_path.parent)] = ticket_path.stat().st_mtime_ns
    return sorted(enqueue_times_ns, key=lambda run: (enqueue_times_ns[run], run.created))


def check_queue_length(added_count: int) -> None:
    """Raise an `InputError` if `added_count` more runs would exceed `MAX_QUEUED_RUNS`."""
    queued_count = len(list_queued_runs())
    if queued_count + added_count > MAX_QUEUED_RUNS:
        raise InputError(
            f"The queue holds at most {MAX_QUEUED_RUNS} runs; it has {queued_count} and cannot take {added_count} "
            "more. Wait for some to finish, or stop them on the Runs page."
        )


class WorkerPool:
    """The workers that this process started. They wait with torch imported, and outlive it until the queue is empty."""

    def __init__(self) -> None:
        self.processes: list[subprocess.Popen[bytes]] = []
        self._lock = threading.RLock()
        self._home_directory = get_home_directory()

    def start(self, worker_count: int) -> None:
        """Start workers until `worker_count` are alive, but at most one per core."""
        with self._lock:
            # A worker serves the queue of the OPLAB_HOME with which it was started.
            if self._home_directory != get_home_directory():
                self._home_directory = get_home_directory()
                self.shutdown()

            self.processes = [process for process in self.processes if process.poll() is None]
            while len(self.processes) < min(worker_count, get_core_count()):
                self.processes.append(_spawn_worker())

    def shutdown(self) -> None:
        """Make the workers exit once the queue is empty, without waiting for them."""
        with self._lock:
            for process in self.processes:
                # `communicate` closes the worker's standard input, and reaps the process when it exits.
                threading.Thread(target=process.communicate, daemon=True).start()
            self.processes = []


def _spawn_worker() -> "subprocess.Popen[bytes]":
    """Start a worker. Its standard input is a pipe that closes when this process ends, which tells it to exit."""
    command = build_module_command("core.execution.worker")
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ}
    return subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, start_new_session=True)


WORKER_POOL = WorkerPool()


def start_workers(worker_count: int = MAX_WORKERS) -> None:
    """Start this process's workers, or replace those that have died."""
    WORKER_POOL.start(worker_count)


def shutdown_workers() -> None:
    """Make this process's workers exit once the queue is empty."""
    WORKER_POOL.shutdown()
