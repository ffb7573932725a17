"""Functions for runs of any kind: `evaluate`, `runs`, `show`, `stop` and `resume`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import Timeout

from core.api.arguments import Names
from core.api.foreground import resume_run
from core.api.monitoring import Monitoring, TrainingCallback
from core.api.progress import show_phase_progress
from core.execution.launch import STOP_TIMEOUT_SECONDS, request_stop
from core.tasks.base import EvaluationFile, EvaluationResult
from core.tasks.pde_stepper.settings import TrainSettings
from core.tracking.fingerprints import check_data_files, warn_if_data_unverified
from core.tracking.run import ModelFactory, Run
from core.tracking.run_format import ACTIVE_STATUSES, StatusRecord
from core.tracking.store import find_run, list_runs
from core.utils.files import PathLike


class EvaluatedRun(Run):
    """A run whose `metrics` are those of a new evaluation. Its directory is unchanged.

    Attributes:
        arrays: The curves from which the metrics were computed, by name.
    """

    def __init__(self, run: Run, result: EvaluationResult) -> None:
        super().__init__(run.folder, run.factory)
        self.arrays = result.arrays
        self._result = result

    def read_record(self) -> StatusRecord:
        record = super().read_record()
        record["metrics"] = self._result.metrics
        record["message"] = self._result.message
        return record

    def summary(self) -> dict[str, Any]:
        return super().summary() | self.task_spec.summarize_arrays(self.arrays)


def evaluate(
    run: Run | PathLike,
    *,
    data: PathLike | None = None,
    data_dt: float | None = None,
    axes: Names | None = None,
    fields: Names | None = None,
    device: str = "auto",
    model: ModelFactory | None = None,
    progress: bool = True,
) -> EvaluatedRun:
    """Recompute the metrics of a run's stored network, without changing the run.

    Args:
        run: A run, or its name or directory.
        data: For a time stepper, a trajectory file to use instead of the run's own test trajectories.
        data_dt: The time between the frames of `data`; by default from its times, or else the model's step.
        axes: The order of the axes of `data`, such as "ntx": n trajectories, t frames, c fields, x points.
        fields: The fields of `data` that the model sees, such as "u,v"; by default those that it was trained on.
        device: "auto", "cpu", "cuda" or "cuda:N". "auto" selects a GPU if there is one.
        model: The factory that was passed to `train`, if the model is not registered.
        progress: Whether to print progress to standard error.

    Returns:
        The run, with the new values in `metrics` and the curves behind them in `arrays`.

    Raises:
        InputError: If the run does not exist, its own data is missing or has changed, or `data` does not match
            its model.

    Example:
        >>> metrics = core.evaluate("brusselator-family").metrics
    """
    run = find_run(run, model)
    settings = TrainSettings(data_dt=data_dt, axes=axes, fields=fields, device=device)
    if data is not None:
        run.task_spec.check_evaluation_file(run)

    if not data:
        with show_phase_progress(run.name, enabled=progress):
            check_data_files(run)
        warn_if_data_unverified(run)

    # These import torch, so only once the input is known to be valid.
    from core.utils.devices import resolve_device
    from core.utils.torch_state import isolate_torch_state

    benefits_from_gpu = run.task_spec.benefits_from_gpu(run.typed_settings)
    torch_device = resolve_device(settings.device, benefits_from_gpu=benefits_from_gpu)
    task_class = run.task_spec.load_task_class()

    with isolate_torch_state(torch_device), show_phase_progress(run.name, enabled=progress):
        if not data:
            return EvaluatedRun(run, task_class.evaluate_run(run, torch_device))

        file = EvaluationFile(Path(data), data_dt=settings.data_dt, axes=settings.axes, fields=settings.fields or None)
        return EvaluatedRun(run, task_class.evaluate_file(run, torch_device, file))


def runs() -> list[Run]:
    """List every run. A damaged run is omitted, with a warning.

    Returns:
        The shipped runs, followed by yours from oldest to newest.

    Example:
        >>> names = [run.name for run in core.runs() if run.status == "finished"]
    """
    return list_runs()


def show(run: Run | PathLike, *, model: ModelFactory | None = None) -> Run:
    """Open a stored run.

    Args:
        run: A run, or its name or directory.
        model: The factory that was passed to `train`, if the model is not registered.

    Returns:
        The run, with its `status`, `metrics`, `settings` and `model`.

    Raises:
        InputError: If the run does not exist or is damaged.

    Example:
        >>> network = core.show("ks-mono").model
    """
    return find_run(run, model)


def stop(run: Run | PathLike) -> Run:
    """Stop a queued or running run, and wait up to 30 seconds while it saves its weights.

    Args:
        run: A run, or its name or directory. One that has already ended is left unchanged.

    Returns:
        The run, which `resume` can continue.

    Raises:
        InputError: If the run does not exist.

    Example:
        >>> run = core.stop("my-run")
    """
    run = find_run(run)
    request_stop(run)

    if run.status in ACTIVE_STATUSES:
        # The training process releases the lock when it ends.
        with suppress(Timeout), run.make_lock(STOP_TIMEOUT_SECONDS):
            pass
    return run


def resume(
    run: Run | PathLike,
    *,
    seconds: float | None = None,
    steps: int | None = None,
    model: ModelFactory | None = None,
    callback: TrainingCallback | None = None,
    tensorboard: PathLike | None = None,
    progress: bool = True,
) -> Run:
    """Train a run for the rest of its budget, or for an additional one.

    Args:
        run: A run, or its name or directory.
        seconds: An additional training time budget.
        steps: An additional step budget instead of `seconds`.
        model: The factory that was passed to `train`, if the model is not registered.
        callback: Called about four times per second with the newest log entry: "steps", "seconds", "loss" and any
            validation metrics. If it returns True, the run stops, and can be resumed.
        tensorboard: A directory for TensorBoard logs, which go to a subdirectory with the run's name.
        progress: Whether to print progress to standard error.

    Returns:
        The run. It is unchanged if it has completed its budget and no new one is given.

    Raises:
        InputError: If the run is shipped or already running, its data is missing or has changed, or the budget is
            invalid.

    Example:
        >>> run = core.resume("my-run", seconds=30)
    """
    monitoring = Monitoring(callback=callback, tensorboard=tensorboard)
    return resume_run(find_run(run, model), seconds=seconds, steps=steps, show_progress=progress, monitoring=monitoring)
