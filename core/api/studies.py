"""The function that runs a study: `study`."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import Timeout

from core.api.outputs import check_replaceable
from core.api.progress import ProgressDisplay, show_phase_progress
from core.errors import InputError, SettingError
from core.execution.dask_executor import DaskExecutor
from core.execution.executor import Executor
from core.execution.formatting import format_duration
from core.execution.local_executor import LocalExecutor
from core.studies import storage
from core.studies.claims import ClaimResult, evaluate_claims
from core.studies.config import load_study
from core.studies.forecast import Calibration, estimate_remaining_seconds, measure_calibration
from core.studies.report import write_report
from core.studies.results import Row, build_row, format_status_counts, mark_active_rows_stopped, write_results
from core.studies.scheduler import run_trials
from core.studies.study import Study
from core.studies.trials import Trial, plan_trials
from core.tracking.run_format import ACTIVE_STATUSES, RESUMABLE_STATUSES, RunStatus
from core.utils.files import PathLike, make_directory, translate_write_errors
from core.utils.locks import DirectoryLock
from core.utils.progress import Cancelled, cancel_when, check_cancellation
from core.utils.signals import exit_on_sigterm, stop_on_signal

LOCK_TIMEOUT_SECONDS = 1  # The Studies page holds the lock briefly, to test whether the study is running.
FORECAST_INTERVAL_SECONDS = 5.0


class StudyResult(NamedTuple):
    """The outcome of `study`.

    Attributes:
        study: The study that was run.
        rows: The rows of results.csv, one dictionary per trial.
        verdicts: One `(claim, paper, ours, verdict)` per claim.
        folder: The directory that holds results.csv and report.html.
    """

    study: Study
    rows: list[Row]
    verdicts: list[ClaimResult]
    folder: Path

    def summary(self) -> dict[str, Any]:
        """Return the JSON object that `oplab study --json` prints."""
        incomplete_rows = [row for row in self.rows if row["status"] in RESUMABLE_STATUSES]
        distinct_messages = dict.fromkeys(row["message"] for row in incomplete_rows)
        status_counts = f"Runs: {format_status_counts(self.rows)}."

        return {
            "study": self.study.name,
            "scale": self.study.scale,
            "status": RunStatus.FAILED if incomplete_rows else RunStatus.FINISHED,
            "message": " ".join([status_counts, *distinct_messages]),
            "results": str(self.folder / storage.RESULTS_FILE),
            "report": str(self.folder / storage.REPORT_FILE),
            "runs": self.rows,
            "claims": [result._asdict() for result in self.verdicts],
        }


def study(
    study: PathLike,
    *,
    quick: bool = False,
    paper: bool = False,
    scheduler: str | None = None,
    out: PathLike | None = None,
    progress: bool = True,
) -> StudyResult:
    """Train a grid of runs, and write a results table and a report.

    Existing runs with the same settings and data are reused, so calling it again resumes an interrupted study and
    retries the runs that failed.

    Args:
        study: The name of a built-in study, or the path of a TOML file.
        quick: Use the file's `[quick]` scale: a smaller grid and budget.
        paper: Use the file's `[paper]` scale: the paper's sizes, recipe and seeds, for a GPU.
        scheduler: The address of a Dask scheduler to send the runs to; by default they train on this machine.
        out: The directory for results.csv and report.html; by default one under `OPLAB_HOME`.
        progress: Whether to print a time estimate and progress to standard error.

    Returns:
        The results: `rows`, one dictionary per trial; `verdicts`, one per claim; and the output directory, `folder`.

    Raises:
        InputError: If an argument or the study file is invalid, or another process is running the study.

    Example:
        >>> result = core.study("history", quick=True)
        >>> statuses = [row["status"] for row in result.rows]
    """
    loaded_study = load_study(study, _select_scale(quick=quick, paper=paper))
    with show_phase_progress(loaded_study.name, enabled=progress):
        trials = plan_trials(loaded_study)

    output_directory = None if out is None else _prepare_output_directory(out, study, trials)
    study_directory = storage.get_study_directory(storage.claim_storage_name(loaded_study), loaded_study.scale)
    output_directory = output_directory or study_directory

    with exit_on_sigterm(), _lock_study(loaded_study, study_directory):
        executor = _create_executor(trials, scheduler)
        try:
            if executor is not None:
                with closing(executor):
                    _train_trials(loaded_study, trials, executor, directory=study_directory, show_progress=progress)
        finally:
            rows = mark_active_rows_stopped([build_row(trial) for trial in trials])
            storage.save_study(study_directory, loaded_study, rows)
            write_results(output_directory / storage.RESULTS_FILE, rows)

    write_report(output_directory / storage.REPORT_FILE, loaded_study, rows)
    return StudyResult(loaded_study, rows, evaluate_claims(loaded_study, rows), output_directory)


def _select_scale(*, quick: bool, paper: bool) -> str:
    if quick and paper:
        raise SettingError("$quick and $paper are mutually exclusive; got both. Give only one.")
    if quick:
        return "quick"
    if paper:
        return "paper"
    return "default"


def _prepare_output_directory(out: PathLike, study_path: PathLike, trials: list[Trial]) -> Path:
    """Create and return the directory `out`, after checking that the results would replace no input there."""
    directory = Path(out).expanduser()
    if directory.is_file():
        raise SettingError("$out must be a directory; got the file {directory}.", directory=directory)

    make_directory(directory)
    if not os.access(directory, os.W_OK):
        raise InputError(f"The directory {directory} is not writable; change its permissions, or choose another.")

    subjects = {getattr(trial.settings, trial.settings.subject_name) for trial in trials}
    for file_name in (storage.RESULTS_FILE, storage.REPORT_FILE):
        check_replaceable(directory / file_name, [study_path, *subjects])
    return directory


@contextmanager
def _lock_study(study: Study, directory: Path) -> Iterator[None]:
    lock = DirectoryLock(directory, LOCK_TIMEOUT_SECONDS)
    with translate_write_errors(directory):
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"Another process is running study {study.name!r}; wait for it, or stop it.") from None

    try:
        (directory / storage.STOP_FILE).unlink(missing_ok=True)
        yield
    finally:
        lock.release()


def _create_executor(trials: list[Trial], scheduler_address: str | None) -> Executor | None:
    """Return the executor for the pending trials, or None if there are none and no scheduler is given."""
    if scheduler_address:
        return DaskExecutor(scheduler_address)

    pending_trials = [trial for trial in trials if trial.is_pending]
    if not pending_trials:
        return None
    return LocalExecutor([trial.settings for trial in pending_trials])


def _train_trials(
    study: Study, trials: list[Trial], executor: Executor, *, directory: Path, show_progress: bool
) -> None:
    """Train the pending trials, saving the results to `directory` after each status change.

    Raises:
        KeyboardInterrupt: After Ctrl-C or `request_study_stop`, once the runs have stopped.
    """
    pending_count = sum(trial.is_pending for trial in trials)
    display = ProgressDisplay(study.name, enabled=show_progress)
    display.print_message(
        f"{study.name}: {pending_count} of {len(trials)} runs to train, {executor.get_slot_count()} at a time. "
        f"Time left: {_format_forecast(trials, executor)}."
    )

    stop_path = directory / storage.STOP_FILE
    with stop_on_signal(stop_path.touch):
        try:
            with display, closing(run_trials(trials, executor, study.name)) as polls, cancel_when(stop_path.exists):
                next_forecast_time = 0.0
                for has_status_changed in polls:
                    if has_status_changed:
                        rows = [build_row(trial) for trial in trials]
                        storage.save_study(directory, study, rows)
                    if time.monotonic() >= next_forecast_time:
                        next_forecast_time = time.monotonic() + FORECAST_INTERVAL_SECONDS
                        forecast = _format_forecast(trials, executor)

                    _show_progress(display, trials, rows, forecast)
                    check_cancellation()
        except Cancelled:
            display.print_message("Stopped, and the runs are saved. To resume, run the same command again.")
            raise KeyboardInterrupt from None


def _show_progress(display: ProgressDisplay, trials: list[Trial], rows: list[Row], forecast: str) -> None:
    """Show the counts and the forecast, and the phase of the first run that is preparing or scoring, if any is."""
    parts = [format_status_counts(rows), f"time left: {forecast}"]
    for trial, row in zip(trials, rows):
        if trial.run is not None and row["status"] == RunStatus.RUNNING:
            message = trial.run.read_stored_record()["message"]
            if message:
                parts.append(message)
                break

    ended_count = sum(row["status"] not in ACTIVE_STATUSES for row in rows)
    display.update_progress(ended_count / len(rows), "; ".join(parts))


def _format_forecast(trials: list[Trial], executor: Executor) -> str:
    calibration = measure_calibration(trials)
    if calibration is None and executor.on_gpu:
        return "unknown until the first steps are timed"

    seconds = estimate_remaining_seconds(trials, executor.get_slot_count(), calibration or Calibration())
    return f"about {format_duration(seconds)}"
