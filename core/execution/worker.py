"""A process that executes queued runs, one at a time. `core.execution.queue` starts it."""

import atexit
import gc
import os
import sys
import threading
import time
from contextlib import suppress

from filelock import FileLock, Timeout

from core import registry
from core.errors import InputError
from core.execution import queue
from core.tracking.run import Run
from core.utils.files import get_modification_time_ns
from core.utils.resources import configure_allocator, lower_process_priority
from core.utils.signals import stop_on_signal

POLL_INTERVAL_SECONDS = 0.05
NICENESS_INCREMENT = 5  # The dashboard has priority over training.


def serve_queue() -> None:
    """Execute queued runs until standard input is closed and the queue is empty."""
    lower_process_priority(NICENESS_INCREMENT)
    configure_allocator()

    has_imported_tasks = threading.Event()
    stdin_reader = threading.Thread(target=_wait_for_end_of_input, args=(has_imported_tasks,), daemon=True)
    stdin_reader.start()
    _import_tasks()
    has_imported_tasks.set()

    cpu_capacity = queue.get_capacity("cpu")
    default_capacity = queue.get_capacity("auto")
    wakeup_path = queue.get_wakeup_path()
    handled_wakeup_ns = None  # The last wake-up after which the queue was empty.

    while True:
        should_exit = not stdin_reader.is_alive()
        wakeup_ns = get_modification_time_ns(wakeup_path)

        if should_exit or wakeup_ns != handled_wakeup_ns:
            runs = queue.list_queued_runs()
            if runs:
                _execute_first_available_run(runs, cpu_capacity, default_capacity)
            elif should_exit:
                return
            else:
                handled_wakeup_ns = wakeup_ns

        time.sleep(POLL_INTERVAL_SECONDS)


def _wait_for_end_of_input(has_imported_tasks: threading.Event) -> None:
    os.read(sys.stdin.fileno(), 1)
    if not has_imported_tasks.is_set() and not queue.list_queued_runs():
        os._exit(0)  # The imports take seconds, and no run is left to need them.


def _import_tasks() -> None:
    """Import every task, and with them torch, so that the first run starts without that delay."""
    for kind in registry.TASKS:
        registry.load_task_spec(kind).load_task_class()


def _execute_first_available_run(
    runs: list[Run], cpu_capacity: queue.Capacity, default_capacity: queue.Capacity
) -> None:
    for run in runs:
        capacity = cpu_capacity if _get_device_name(run) == "cpu" else default_capacity
        for slot_index in range(capacity.slot_count):
            if _try_execute_run(run, slot_index, on_gpu=capacity.on_gpu):
                return


def _get_device_name(run: Run) -> str:
    try:
        return run.task_spec.get_device_name(run.typed_settings)
    except InputError:
        return "cpu"  # The settings are invalid, which executing the run reports in its status record.


def _try_execute_run(run: Run, slot_index: int, *, on_gpu: bool) -> bool:
    """Execute `run` in a slot. Return False if another worker has taken the slot or the run."""
    from core.execution.runner import execute_run  # Imports torch, so only after the priority is lowered.

    slot_type = "gpu" if on_gpu else "slot"
    slot_lock = FileLock(queue.get_queue_directory() / f"{slot_type}-{slot_index}", timeout=0)
    try:
        with slot_lock, run.make_lock():
            os.environ["OPLAB_CORES"] = run.ticket_path.read_text()
            run.ticket_path.unlink()
            # The message of an error is in the run's status record.
            with stop_on_signal(run.stop_path.touch), suppress(InputError):
                execute_run(run, gpu_index=slot_index)
    except (Timeout, FileNotFoundError):
        return False
    return True


if __name__ == "__main__":
    atexit.register(gc.freeze)  # A garbage collection at exit would take half a second with torch imported.
    serve_queue()
