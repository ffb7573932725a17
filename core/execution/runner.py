"""Execute a run in this process: train it, report progress to its directory, save checkpoints, and evaluate it."""

import dataclasses
import math
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Unpack

import torch

from core.errors import InputError, StorageError
from core.execution.periodic_callback import PeriodicCallback
from core.execution.stopping import StopRequest
from core.metrics import to_finite_or_none
from core.operators.parameters import count_parameters
from core.tasks.base import EvaluationResult
from core.tasks.task import Task
from core.tracking.checkpoint import Checkpoint, get_weights, load_checkpoint, load_weights, save_checkpoint
from core.tracking.fingerprints import check_data_files, record_fingerprints
from core.tracking.run import Run
from core.tracking.run_format import TRACEBACK_FILE, Metrics, RunStatus, StatusRecord, StatusUpdate
from core.training.distributed import broadcast_object
from core.training.loop import Budget, TrainingProgress, run_training_loop
from core.utils.devices import resolve_device, use_thread_count
from core.utils.files import write_text_atomically
from core.utils.progress import Cancelled, check_cancellation, observe_progress
from core.utils.resources import get_core_count, get_world_size
from core.utils.torch_state import isolate_torch_state, yield_torch_state

# The minimum interval of each periodic task, and the largest fraction of wall time that it may take.
SAVE_INTERVAL_SECONDS = 0.8  # Pages compute live rollouts from the checkpoint.
SAVE_TIME_FRACTION = 0.015
REPORT_INTERVAL_SECONDS = 0.25
REPORT_TIME_FRACTION = 0.01
PREVIEW_TIME_FRACTION = 0.08  # The task sets the interval.
FIRST_PREVIEW_DELAY_SECONDS = 0.1

MAX_SINGLE_THREAD_PARAMETERS = 5_000_000  # More threads speed up only larger models.
MAX_BUDGET_REDUCTION = 10  # The time that is reserved for finalization leaves at least a tenth of the budget.
SECONDS_DECIMALS = 3

UpdateCallback = Callable[[StatusRecord], None]
LogCallback = Callable[[Metrics], None]


def execute_run(
    run: Run, *, on_update: UpdateCallback | None = None, on_log: LogCallback | None = None, gpu_index: int = 0
) -> None:
    """Train and evaluate `run`. The caller holds the run's lock.

    Any exception marks the run as failed. An unexpected one is not raised, but written to the run's traceback file.

    Args:
        run: The run, new or reopened.
        on_update: Called with the status record whenever that changes.
        on_log: Called with each entry that is appended to the log.
        gpu_index: The GPU to use if the run's device setting names none.

    Raises:
        InputError: If the run's input is invalid, or its files cannot be written.
    """
    try:
        run.task_spec.check_resources(run)
        device = resolve_device(run.task_spec.get_device_name(run.typed_settings), gpu_index)
        with isolate_torch_state(device, seed=run.settings["seed"]):
            Runner(run, on_update, on_log).execute(device)
    except StorageError as error:
        message = str(error)
        if run.state_path.exists():
            message += f" The last checkpoint is kept; to continue: {run.format_command('resume')}"
        with suppress(StorageError):  # If this write fails too, the run is reported as interrupted.
            run.update_record(status=RunStatus.FAILED, message=message)
        raise StorageError(message) from error
    except InputError as error:
        run.update_record(status=RunStatus.FAILED, message=str(error))
        raise
    except Exception as error:
        write_text_atomically(run.folder / TRACEBACK_FILE, traceback.format_exc())
        message = f"{type(error).__name__}: {error} (see {TRACEBACK_FILE} in the run directory)"
        run.update_record(status=RunStatus.FAILED, message=message)
    finally:
        run.stop_path.unlink(missing_ok=True)


def execute_secondary_rank(run: Run, gpu_index: int) -> None:
    """Under torchrun, load the checkpoint that rank 0 saved, and take each step that it broadcasts, until None."""
    device = resolve_device(run.task_spec.get_device_name(run.typed_settings), gpu_index)
    with isolate_torch_state(device, seed=run.settings["seed"]), use_thread_count(1):
        has_checkpoint = broadcast_object()
        if not has_checkpoint:
            return

        task = run.task_spec.load_task_class()(run, device)
        _restore_task(task)

        budget_fraction = broadcast_object()
        while budget_fraction is not None:
            task.trainer.step(budget_fraction)
            budget_fraction = broadcast_object()


class Runner:
    """The state of one execution of a run."""

    task: Task[Any, Any]

    def __init__(self, run: Run, on_update: UpdateCallback | None, on_log: LogCallback | None) -> None:
        self.run = run
        self.on_update = on_update
        self.on_log = on_log
        self.stop_request = StopRequest(run)
        self.progress = TrainingProgress()
        self.saved_progress = TrainingProgress()
        self.budget = Budget(None, None)
        self.unlogged_metrics: Metrics = {}
        self.diverged_step: int | None = None

    def execute(self, device: torch.device) -> None:
        """Set up the task, train for the rest of the budget, evaluate the model, and store the result."""
        try:
            self._create_task(device)
            is_large_model = count_parameters(self.task.model) > MAX_SINGLE_THREAD_PARAMETERS
            with use_thread_count(get_core_count() if is_large_model else 1):
                self._prepare_training()
                early_status = self._train_model()
                result = self._evaluate_model(was_stopped=early_status == RunStatus.STOPPED)
        except Cancelled:
            self.progress = self.saved_progress
            self._update_record(status=RunStatus.STOPPED, message=self.run.format_resume_hint())
        else:
            self._store_result(result, early_status)

    def _create_task(self, device: torch.device) -> None:
        self._update_record(status=RunStatus.RUNNING, message="Preparing")
        with self.stop_request.cancel_immediately(), observe_progress(self._report_phase), use_thread_count(1):
            check_cancellation()
            record_fingerprints(self.run)
            self.task = self.run.task_spec.load_task_class()(self.run, device)

    def _evaluate_model(self, *, was_stopped: bool) -> EvaluationResult:
        # Training may have added parameters, such as a fit's ramps.
        self._update_record(message="Scoring", parameters=count_parameters(self.task.model))
        cancellation = self.stop_request.cancel_after_grace() if was_stopped else self.stop_request.cancel_immediately()
        with cancellation, observe_progress(self._report_phase):
            check_data_files(self.run)  # They may have been replaced during training.
            return self.task.evaluate_final(was_stopped=was_stopped)

    def _report_phase(self, description: str, fraction: float) -> None:
        self._update_record(message=f"{description}: {fraction:.0%}")

    def _prepare_training(self) -> None:
        parameter_count = count_parameters(self.task.model)
        if self.run.state_path.exists():
            self.progress = _restore_task(self.task)
            self.saved_progress = dataclasses.replace(self.progress)
        else:
            self._save_checkpoint()
        broadcast_object(True)  # The other ranks can now load the checkpoint.
        self.run.discard_unsaved_output(self.progress.step_count)

        # A new budget starts at the checkpoint, because the record of an interrupted run is ahead of that.
        self.budget = Budget.from_dict(self.run.read_record()["budget"], start=self.progress)
        self._update_record(message="", metrics={}, parameters=parameter_count, budget=self.budget.to_dict())

    def _train_model(self) -> RunStatus | None:
        """Train and save the model. Return STOPPED or DIVERGED if the training ended early.

        Raises:
            Cancelled: If a step outlasts the grace period of a stop request. The last checkpoint is then kept.
        """
        with ExitStack() as stack:
            if get_world_size() == 1:  # The other ranks would wait for the rest of a cancelled step.
                stack.enter_context(self.stop_request.cancel_after_grace())

            early_status = self._take_steps()
            if early_status is None:
                start_time = time.perf_counter()
                self.task.finalize_training()
                self.progress.seconds += time.perf_counter() - start_time

        if early_status == RunStatus.DIVERGED or not self._has_finite_weights():
            self.diverged_step = self.progress.step_count
            self.progress = _restore_task(self.task)
            return RunStatus.DIVERGED

        self._save_checkpoint()
        return early_status

    def _take_steps(self) -> RunStatus | None:
        callbacks = self._make_periodic_callbacks()
        for step_metrics in run_training_loop(self.task.trainer, self._get_loop_budget(), self.progress):
            if not math.isfinite(step_metrics["loss"]):
                return RunStatus.DIVERGED

            self.unlogged_metrics |= step_metrics
            for callback in callbacks:
                callback.call_if_due()

            if self.stop_request.is_pending():
                return RunStatus.STOPPED
            yield_torch_state()
        return None

    def _get_loop_budget(self) -> Budget:
        """Return the budget without the time that is reserved for `Task.finalize_training`."""
        seconds = self.budget.seconds
        if not seconds:
            return self.budget
        loop_seconds = max(seconds - self.task.finalization_seconds, seconds / MAX_BUDGET_REDUCTION)
        return dataclasses.replace(self.budget, seconds=loop_seconds)

    def _make_periodic_callbacks(self) -> list[PeriodicCallback]:
        preview = PeriodicCallback(
            self._save_preview,
            min_interval_seconds=self.task.preview_interval_seconds,
            max_time_fraction=PREVIEW_TIME_FRACTION,
            initial_delay_seconds=FIRST_PREVIEW_DELAY_SECONDS,
        )
        report = PeriodicCallback(
            self._report_progress,
            min_interval_seconds=REPORT_INTERVAL_SECONDS,
            max_time_fraction=REPORT_TIME_FRACTION,
            initial_delay_seconds=0,
        )
        save = PeriodicCallback(
            self._save_checkpoint,
            min_interval_seconds=SAVE_INTERVAL_SECONDS,
            max_time_fraction=SAVE_TIME_FRACTION,
            initial_delay_seconds=SAVE_INTERVAL_SECONDS,
        )
        return [preview, report, save]

    def _save_preview(self) -> None:
        with suppress(Cancelled), self.stop_request.cancel_immediately():
            result = self.task.evaluate_preview()
            self.unlogged_metrics |= result.metrics
            self.run.save_snapshot(result.arrays, flush=False)

    def _report_progress(self) -> None:
        previous_metrics = self.run.read_record().get("latest", {})
        self._update_record(latest=previous_metrics | self._flush_log())

    def _save_checkpoint(self) -> None:
        """Save the training state, unless the weights are non-finite: the last good checkpoint is then kept."""
        task = self.task
        task.trainer.export_weights()
        if not self._has_finite_weights():
            return

        checkpoint = Checkpoint(
            weights=get_weights(task.model),
            trainer_state=task.trainer.state_dict(),
            model_config=task.model_config,
            rng_states=_get_rng_states(task.device),
            progress=self.progress.to_dict(),
        )
        save_checkpoint(self.run.state_path, checkpoint)
        self.saved_progress = dataclasses.replace(self.progress)

    def _store_result(self, result: EvaluationResult, early_status: RunStatus | None) -> None:
        self.unlogged_metrics |= result.metrics
        self._flush_log()
        self.run.save_snapshot(result.arrays)

        if early_status is None:
            self._update_record(status=result.status, message=result.message, metrics=result.metrics, progress=1.0)
            return

        if early_status == RunStatus.STOPPED:
            message = self.run.format_resume_hint()
        else:
            message = (
                f"Non-finite loss or weights at step {self.diverged_step}; restored the checkpoint of step "
                f"{self.progress.step_count}. Try another seed."
            )
        self._update_record(status=early_status, message=message, metrics=result.metrics)

    def _flush_log(self) -> Metrics:
        """Append the float metrics that were collected since the last call to the log, and return them."""
        metrics = {}
        for name, value in self.unlogged_metrics.items():
            if isinstance(value, float):
                metrics[name] = to_finite_or_none(value)
        self.unlogged_metrics = {}

        seconds = round(self.progress.seconds, SECONDS_DECIMALS)
        entry = {"seconds": seconds, "steps": self.progress.step_count, **metrics}
        self.run.append_log(entry)
        if self.on_log is not None:
            self.on_log(entry)
        return metrics

    def _update_record(self, **changes: Unpack[StatusUpdate]) -> None:
        """Write `changes` and the current progress to the status record."""
        update: StatusUpdate = {}
        if self.progress.step_count:  # Until the checkpoint is restored, a resumed run keeps its stored progress.
            update["seconds"] = round(self.progress.seconds, SECONDS_DECIMALS)
            update["steps"] = self.progress.step_count
            update["progress"] = min(max(self.budget.get_fraction(self.progress), 0), 1)
        update.update(changes)

        self.run.update_record(**update)
        if self.on_update is not None:
            self.on_update(self.run.read_record())

    def _has_finite_weights(self) -> bool:
        return all(parameter.isfinite().all() for parameter in self.task.model.parameters())


def _get_rng_states(device: torch.device) -> list[torch.Tensor]:
    rng_states = [torch.get_rng_state()]
    if device.type == "cuda":
        rng_states.append(torch.cuda.get_rng_state(device))
    return rng_states


def _restore_task(task: Task[Any, Any]) -> TrainingProgress:
    """Load the run's checkpoint into the model, the trainer and the random number generators."""
    checkpoint = load_checkpoint(task.run.state_path, task.device)
    load_weights(task.model, checkpoint.weights)
    task.trainer.load_state_dict(checkpoint.trainer_state)

    cpu_rng_state, *gpu_rng_states = checkpoint.rng_states
    torch.set_rng_state(cpu_rng_state.cpu())
    if task.device.type == "cuda" and gpu_rng_states:
        torch.cuda.set_rng_state(gpu_rng_states[0].cpu(), task.device)
    return TrainingProgress.from_dict(checkpoint.progress)
