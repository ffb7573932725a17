"""Keeps the example trajectory of the heatmaps, and each model's rollout of it, up to date."""

import functools
import math
import time
from collections.abc import Collection
from concurrent.futures import Future
from typing import NamedTuple

from core import registry
from core.data.datasets.base import Dataset
from core.tasks.pde_stepper.examples import Example, compute_example, read_example
from core.tracking.run import Run
from core.tracking.run_format import RunStatus
from core.utils.files import get_modification_time_ns
from core.utils.resources import get_core_count
from dashboard.services import background, run_cache

# The trajectory whose downsampled rollout every run stores in its snapshot.
STORED_TRAJECTORY_KEY = "valid-1"
# While training occupies every core, another trajectory is recomputed at most this often.
BUSY_INTERVAL_SECONDS = 15.0


class ExampleRequest(NamedTuple):
    """Identifies an example trajectory.

    Attributes:
        dataset: The data that it belongs to.
        trajectory_key: A split or a random stream and a number counted from 1, such as "test-3" or "fresh-4711".
        dt: The models' time step.
    """

    dataset: Dataset
    trajectory_key: str
    dt: float


class ExampleLoader:
    """Computes the example at full resolution from the runs' checkpoints, in the background.

    The runs' snapshots are used instead until that result is ready, and whenever computing it would take processor
    time from training.

    Attributes:
        example: The latest result, or None.
        version: Incremented whenever `example` changes.
    """

    def __init__(self) -> None:
        self.example: Example | None = None
        self.version = 0
        self._inputs: object = None
        self._is_computed = False
        self._snapshot_versions: list[int] | None = None
        self._job_inputs: object = None
        self._job_start_time = -math.inf
        self._future: Future[Example] | None = None

    def update_example(
        self, request: ExampleRequest | None, runs: dict[str, Run], *, active_runs: Collection[Run]
    ) -> None:
        """Bring `example` up to date, or make progress towards that. It never blocks.

        Args:
            request: The trajectory, or None while the controls are invalid.
            runs: The run of each model, by label.
            active_runs: Those of `runs` that are queued or running.
        """
        inputs = (request, list(runs.items()))
        if inputs != self._inputs:
            self._inputs = inputs
            self._snapshot_versions = None
            self._discard_job()
            self._set_example(None)
        if request is None:
            return

        is_busy = bool(active_runs) and not _has_idle_core()
        if request.trajectory_key == STORED_TRAJECTORY_KEY and runs:
            requires_snapshots = is_busy or not all(_is_loadable(run) for run in runs.values())
            if requires_snapshots:
                self._discard_job()
            if not self._is_computed:
                self._read_snapshots(request, runs)
            if requires_snapshots:
                return

        self._collect_result()
        is_due = not is_busy or time.monotonic() > self._job_start_time + BUSY_INTERVAL_SECONDS
        if self._future is None and is_due:
            self._submit_if_outdated(request, runs, active_runs)

    def _discard_job(self) -> None:
        if self._future is not None:
            self._future.cancel()
        self._future = None
        self._job_inputs = None
        self._job_start_time = -math.inf
        self._is_computed = False

    def _read_snapshots(self, request: ExampleRequest, runs: dict[str, Run]) -> None:
        versions = [run_cache.get_snapshot_version(run) for run in runs.values()]
        if versions == self._snapshot_versions:
            return

        self._snapshot_versions = versions
        snapshots = run_cache.load_snapshots(runs)
        if snapshots:
            self._set_example(read_example(request.dataset, dt=request.dt, snapshots=snapshots))

    def _collect_result(self) -> None:
        future = self._future
        if future is None or not future.done():
            return

        self._future = None
        self._set_example(future.result())
        self._is_computed = True

    def _submit_if_outdated(self, request: ExampleRequest, runs: dict[str, Run], active_runs: Collection[Run]) -> None:
        trained_runs = {label: run for label, run in runs.items() if _is_loadable(run) and run.state_path.exists()}
        preview_labels = [label for label, run in trained_runs.items() if run in active_runs]
        checkpoint_versions = [get_modification_time_ns(run.state_path) for run in trained_runs.values()]
        job_inputs = (checkpoint_versions, preview_labels)
        if job_inputs == self._job_inputs:
            return

        split, number = request.trajectory_key.split("-")
        job = functools.partial(
            compute_example,
            request.dataset,
            split,
            int(number) - 1,
            dt=request.dt,
            runs=trained_runs,
            preview_labels=preview_labels,
        )
        self._job_inputs = job_inputs
        self._job_start_time = time.monotonic()
        self._future = background.submit_job(job)

    def _set_example(self, example: Example | None) -> None:
        self.example = example
        self.version += 1


def _is_loadable(run: Run) -> bool:
    """Return False for an unregistered model, which cannot be built without its factory."""
    return not registry.is_custom_model(run.settings["model"])


def _has_idle_core() -> bool:
    statuses = [record["status"] for record in run_cache.scan_runs().records.values()]
    return statuses.count(RunStatus.RUNNING) < get_core_count()
