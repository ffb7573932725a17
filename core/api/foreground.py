"""Train a run in this process, with a progress bar. Ctrl-C or SIGTERM saves the run and stops it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from core.api.monitoring import Monitoring
from core.api.progress import ProgressDisplay, show_phase_progress
from core.errors import InputError, StorageError
from core.execution.formatting import format_data_description, format_progress
from core.execution.launch import create_run, reopen_run
from core.settings import RunSettings
from core.tracking.run import ModelFactory, Run
from core.tracking.run_format import ACTIVE_STATUSES, RunStatus, StatusRecord
from core.utils.files import get_modification_time_ns
from core.utils.resources import get_world_size, is_main_process
from core.utils.signals import exit_on_sigterm, stop_on_signal

NO_MONITORING = Monitoring()


def train_new_run(
    settings: RunSettings,
    *,
    name: str | None,
    show_progress: bool,
    array: np.ndarray | None = None,
    factory: ModelFactory | None = None,
    monitoring: Monitoring = NO_MONITORING,
) -> Run:
    """Create a run and train it.

    Args:
        settings: The unresolved settings.
        name: The run's name, or None for a numbered one.
        show_progress: Whether to print progress to standard error.
        array: Training data to store with the run.
        factory: Builds the network, if the model is not registered.
        monitoring: Receives the log entries.

    Returns:
        The run, once it has ended. An unexpected exception during training is recorded in its status.

    Raises:
        InputError: If the input is invalid. The run is then deleted, unless it already has weights.
    """

    def prepare_run() -> Run:
        with show_phase_progress(settings.kind, enabled=show_progress):
            directory = create_run(settings, name, array).folder
        return Run(directory, factory)

    def train_run(run: Run, gpu_index: int) -> None:
        try:
            _train_run(run, gpu_index=gpu_index, show_progress=show_progress, monitoring=monitoring)
        except InputError:
            if not run.state_path.exists():
                run.delete()
            raise

    return _run_on_all_ranks(prepare_run, train_run, factory)


def resume_run(
    run: Run, *, seconds: float | None, steps: int | None, show_progress: bool, monitoring: Monitoring
) -> Run:
    """Train `run` for a new budget of `seconds` or `steps`, or else for the rest of its own, and return it."""

    def train_run(run: Run, gpu_index: int) -> None:
        _train_run(
            run, gpu_index=gpu_index, show_progress=show_progress, monitoring=monitoring, seconds=seconds, steps=steps
        )

    return _run_on_all_ranks(lambda: run, train_run, run.factory)


def _run_on_all_ranks(
    prepare_run: Callable[[], Run], train_run: Callable[[Run, int], None], factory: ModelFactory | None
) -> Run:
    """Call `prepare_run` and `train_run` on rank 0. Under torchrun, the other ranks take part in each step.

    Every rank returns a new `Run`, which has no cached model from before the training.
    """
    if get_world_size() == 1:
        run = prepare_run()
        train_run(run, 0)
        return Run(run.folder, factory)

    from core.training import distributed

    with distributed.join_process_group():
        gpu_index = distributed.get_local_gpu_index()
        if not is_main_process():
            return _join_training(gpu_index, factory)

        try:
            run = prepare_run()
            distributed.broadcast_object(run.folder)
            train_run(run, gpu_index)
        finally:
            distributed.broadcast_object(None)  # Releases the other ranks, whichever broadcast they wait for.
        return Run(run.folder, factory)


def _join_training(gpu_index: int, factory: ModelFactory | None) -> Run:
    """On a rank other than 0, train the run whose directory rank 0 broadcasts."""
    from core.execution.runner import execute_secondary_rank
    from core.training import distributed

    directory = distributed.broadcast_object()
    if directory is None:
        raise InputError("Rank 0 could not create the run; see its error message.")

    run = Run(directory, factory)
    with stop_on_signal(run.stop_path.touch):  # Rank 0 needs this rank to complete the current step.
        execute_secondary_rank(run, gpu_index)
    return Run(directory, factory)


def _train_run(
    run: Run,
    *,
    gpu_index: int,
    show_progress: bool,
    monitoring: Monitoring,
    seconds: float | None = None,
    steps: int | None = None,
) -> None:
    with exit_on_sigterm(), run.acquire_lock():
        run.task_spec.check_resources(run)  # Before torch is imported, so that an error appears immediately.
        previous_record = run.read_stored_record()
        with show_phase_progress(run.name, enabled=show_progress):
            has_budget_left = reopen_run(run, seconds=seconds, steps=steps)
        if not has_budget_left:
            return

        display = ProgressDisplay(run.name, enabled=show_progress)

        def request_stop() -> None:
            run.stop_path.touch()
            display.print_message(f"Stopping; Ctrl-C again quits immediately. {run.format_resume_hint()}")

        with _keep_record_on_error(run, previous_record), display, monitoring.open_listener(run) as on_log:
            from core.execution.runner import execute_run

            run.task_spec.load_task_class()  # An import cannot check for a stop request, so a signal interrupts it.
            with stop_on_signal(request_stop):
                execute_run(run, on_update=_make_progress_callback(run, display), on_log=on_log, gpu_index=gpu_index)


@contextmanager
def _keep_record_on_error(run: Run, previous_record: StatusRecord) -> Iterator[None]:
    """Restore `previous_record` if the block rejects its input before it trains. Mark an interrupted run as stopped."""
    checkpoint_time_ns = get_modification_time_ns(run.state_path)
    try:
        yield
    except StorageError:
        raise
    except InputError:
        has_ended_before = previous_record["status"] not in ACTIVE_STATUSES
        if has_ended_before and get_modification_time_ns(run.state_path) == checkpoint_time_ns:
            run.write_record(previous_record)
        raise
    except (KeyboardInterrupt, SystemExit):
        if run.read_stored_record()["status"] in ACTIVE_STATUSES:
            run.update_record(status=RunStatus.STOPPED, message=run.format_resume_hint())
        raise


def _make_progress_callback(run: Run, display: ProgressDisplay) -> Callable[[StatusRecord], None]:
    """Return a callback that shows a record's progress, and prints the first data description that it sees."""
    has_printed_description = False

    def show_record(record: StatusRecord) -> None:
        nonlocal has_printed_description
        if "data" in record and not has_printed_description:
            display.print_message(format_data_description(record["data"]))
            has_printed_description = True

        display.update_progress(record["progress"], format_progress(run, record))

    return show_record
