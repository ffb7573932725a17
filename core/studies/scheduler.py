"""Train a study's trials on an `Executor`, as many at a time as it has slots."""

import time
from collections import deque
from collections.abc import Generator

from core.execution.executor import Executor
from core.execution.launch import STOP_TIMEOUT_SECONDS, reopen_run, request_stop, store_run
from core.studies.trials import Trial
from core.tasks.base import ResolvedSettings
from core.tracking.run import Run
from core.tracking.run_format import RESUMABLE_STATUSES, RunStatus
from core.utils.progress import check_cancellation

POLL_INTERVAL_SECONDS = 0.1


def run_trials(trials: list[Trial], executor: Executor, name_prefix: str) -> Generator[bool]:
    """Train the pending trials. Closing the generator early stops the runs in progress.

    Args:
        trials: The study's trials. The `run` of each is set when it starts.
        executor: Trains the runs.
        name_prefix: Begins the names of new runs.

    Yields:
        Once per `POLL_INTERVAL_SECONDS`, whether the status of any trial has changed since the previous yield.
    """
    waiting_trials = deque(trial for trial in trials if trial.is_pending)
    active_runs: list[Run] = []
    previous_statuses: dict[Run, RunStatus] = {}

    try:
        while waiting_trials or active_runs:
            active_runs = [run for run in active_runs if not executor.poll_run(run)]
            slot_count = executor.get_slot_count()
            while waiting_trials and len(active_runs) < slot_count:
                check_cancellation()
                active_runs.append(_start_trial(waiting_trials.popleft(), executor, name_prefix))

            statuses = {run: run.status for run in active_runs}
            yield statuses != previous_statuses
            previous_statuses = statuses
            time.sleep(POLL_INTERVAL_SECONDS)
    finally:
        _stop_runs(active_runs, executor)


def _start_trial(trial: Trial, executor: Executor, name_prefix: str) -> Run:
    """Submit a new or resumed run for `trial` and return it. A run that is already active is only monitored."""
    if trial.run is None:
        trial.run = store_run(ResolvedSettings(trial.settings, trial.input_files), name_prefix=name_prefix)
        executor.submit_run(trial.run)
    elif trial.run.status in RESUMABLE_STATUSES:
        with trial.run.acquire_lock():
            reopen_run(trial.run)
        executor.submit_run(trial.run)
    return trial.run


def _stop_runs(runs: list[Run], executor: Executor) -> None:
    """Ask `runs` to stop, and wait up to `STOP_TIMEOUT_SECONDS` until they have."""
    for run in runs:
        request_stop(run)

    deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
    while runs and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL_SECONDS)
        runs = [run for run in runs if not executor.poll_run(run)]
