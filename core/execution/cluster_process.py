"""The subprocess in which a Dask worker trains a run. It stops when its standard input closes or the worker dies."""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

from core.errors import InputError
from core.tracking.run import Run
from core.utils.resources import configure_allocator
from core.utils.signals import stop_on_signal


def train_until_input_closes(run: Run) -> None:
    """Train `run`, which is queued. Its status record says how it ended."""
    has_started = threading.Event()

    def wait_for_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        run.stop_path.touch()
        if not has_started.is_set():
            os._exit(0)  # Importing torch takes seconds, and nothing has been written.

    threading.Thread(target=wait_for_end_of_input, daemon=True).start()
    configure_allocator()
    from core.execution.runner import execute_run

    run.task_spec.load_task_class()
    has_started.set()
    with run.acquire_lock(), stop_on_signal(run.stop_path.touch), suppress(InputError):
        execute_run(run)


if __name__ == "__main__":
    train_until_input_closes(Run(Path(sys.argv[1])))
    os._exit(0)  # Shutting down the interpreter with torch loaded would delay a stop by most of a second.
