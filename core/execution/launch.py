"""Create runs, and reopen or stop existing ones. Invalid input is rejected before anything is written."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from core import registry
from core.errors import InputError
from core.execution import queue
from core.settings import RunSettings
from core.tasks.base import ResolvedSettings, SettingsT
from core.tasks.validation import check_budget
from core.tracking.budgets import list_replaced_budgets
from core.tracking.fingerprints import check_data_files, warn_if_data_unverified
from core.tracking.locations import get_unused_run_path, get_user_runs_directory
from core.tracking.run import Run
from core.tracking.run_format import ACTIVE_STATUSES, PENDING_STATUSES, RunStatus, StatusUpdate
from core.tracking.store import create_run_directory
from core.utils.resources import get_world_size

STOP_TIMEOUT_SECONDS = 30.0  # How long callers of `request_stop` wait for the run to stop.
MAX_WORLD_SIZE = 16
MAX_NAME_PART_LENGTH = 32
ALWAYS_AVAILABLE_DEVICES = ("auto", "cpu")


def create_run(settings: RunSettings, name: str | None = None, array: np.ndarray | None = None) -> Run:
    """Validate `settings` and store a new run, whose status is queued. This does not start it.

    Args:
        settings: The settings as the user gave them.
        name: The run's name; by default a numbered one.
        array: Training data, which is stored with the run.

    Raises:
        InputError: If the settings are invalid, or `name` is invalid or in use.
    """
    if name is not None:
        get_unused_run_path(name)  # Rejects the name before the slower validation of the settings.
    return store_run(resolve_run_settings(settings, array), name=name)


def resolve_run_settings(settings: SettingsT, array: np.ndarray | None = None) -> ResolvedSettings[SettingsT]:
    """Validate `settings` against this machine and their subject, and fill in every default."""
    _check_devices(settings)
    _check_world_size(settings)
    return registry.load_task_spec(settings.kind).resolve_settings(settings, array)


def store_run(resolved: ResolvedSettings[SettingsT], *, name: str | None = None, name_prefix: str = "") -> Run:
    """Store a new run, whose status is queued.

    Args:
        resolved: The result of `resolve_run_settings`.
        name: The run's name; by default a numbered one, such as "brusselator-mawno-1".
        name_prefix: Replaces the subject at the start of a numbered name.
    """

    def choose_path() -> Path:
        if name is None:
            return get_user_runs_directory() / _choose_numbered_name(resolved.settings, name_prefix)
        return get_unused_run_path(name)

    return create_run_directory(resolved.settings, resolved.input_files, choose_path)


def reopen_run(run: Run, *, seconds: float | None = None, steps: int | None = None) -> bool:
    """Set `run` to queued, for the rest of its budget or for a new one. The caller holds the run's lock.

    Args:
        run: The run to continue.
        seconds: A new time budget, in addition to the time already used.
        steps: A new step budget instead.

    Returns:
        False if there is nothing to train: the run has ended and no new budget is given.

    Raises:
        InputError: If the budget is invalid, or the run's data is missing or has changed. The run is then unchanged.
    """
    settings = run.typed_settings.replace(seconds=seconds, steps=steps)  # Validates the two values.
    _check_world_size(settings)
    check_budget(seconds, steps)

    record = run.read_stored_record()
    if registry.is_custom_model(settings.model) and run.factory is None:
        raise InputError(f"Run {run.name!r} has a model that is not registered; use core.resume(run, model=factory).")

    check_data_files(run)
    warn_if_data_unverified(run)

    changes: StatusUpdate = {"status": RunStatus.QUEUED, "message": ""}
    if seconds or steps:
        changes["earlier_budgets"] = list_replaced_budgets(record)
        changes["budget"] = {"seconds": seconds, "steps": steps}
    elif record["status"] not in PENDING_STATUSES:
        return False

    run.ticket_path.unlink(missing_ok=True)  # The workers that a queued run waits for may have died.
    run.stop_path.unlink(missing_ok=True)
    run.update_record(**changes)
    return True


def requeue_runs(runs: Sequence[Run]) -> None:
    """Enqueue each of `runs` that has part of its budget left."""
    queue.check_queue_length(len(runs))
    for run in runs:
        with run.acquire_lock():
            if reopen_run(run):
                queue.enqueue_run(run)


def request_stop(run: Run) -> None:
    """Stop `run` without waiting: a queued run leaves the queue, and a running one saves after its current step."""
    if run.status not in ACTIVE_STATUSES:
        return

    was_dequeued = queue.dequeue_run(run)
    if not was_dequeued:
        run.stop_path.touch()


def _check_devices(settings: RunSettings) -> None:
    for device_name in registry.load_task_spec(settings.kind).list_devices(settings):
        if device_name not in ALWAYS_AVAILABLE_DEVICES:
            from core.utils.devices import resolve_device  # Imports torch, so only for a device that may be absent.

            resolve_device(device_name)


def _check_world_size(settings: RunSettings) -> None:
    world_size = get_world_size()
    if world_size == 1:
        return

    if not registry.load_task_spec(settings.kind).supports_data_parallel(settings):
        raise InputError(
            f"This run does not support data-parallel training, but torchrun started {world_size} processes; "
            "run it without torchrun."
        )
    if world_size > MAX_WORLD_SIZE:
        raise InputError(f"A batch is split among at most {MAX_WORLD_SIZE} processes; got {world_size}. Start fewer.")


def _choose_numbered_name(settings: RunSettings, name_prefix: str) -> str:
    """Return "<subject>-<model><suffix>-<n>" for the lowest n that no run of the user has."""
    subject = name_prefix or Path(getattr(settings, settings.subject_name)).stem
    model = settings.model.removeprefix(registry.CUSTOM_MODEL_PREFIX)
    suffix = registry.load_task_spec(settings.kind).run_name_suffix
    stem = f"{_make_slug(subject)}-{_make_slug(model)}{suffix}"

    # Names are compared in lowercase, because some file systems ignore case.
    used_names = {path.name.lower() for path in get_user_runs_directory().iterdir()}
    number = 1
    while f"{stem}-{number}".lower() in used_names:
        number += 1
    return f"{stem}-{number}"


def _make_slug(text: str) -> str:
    slug = re.sub(r"\W+", "-", text)[:MAX_NAME_PART_LENGTH].strip("-")
    return slug or "run"
