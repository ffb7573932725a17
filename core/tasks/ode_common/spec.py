"""The part of a `TaskSpec` that fits and families share."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from core.systems.ode.catalog import find_builtin_systems, load_system
from core.tasks.base import ResolvedSettings, TaskSpec, TimeCosts
from core.tasks.ode_common.settings import NetworkSettingsT
from core.tasks.ode_common.system import load_run_system
from core.tracking.run import Run
from core.tracking.run_format import EQUATIONS_FILE

if TYPE_CHECKING:
    from core.systems.ode.system import ODESystem

TIMED_POINT_COUNT = 8192


class ODETaskSpec(TaskSpec[NetworkSettingsT]):
    """A kind of run that trains a network on an ODE system. Its task is an `ODETask`.

    Attributes:
        step_seconds: The time of one training step on one core, at TIMED_POINT_COUNT points.
        evaluation_seconds: The time of the work before and after training, on one core.
    """

    primary_metric = "relative_l2"
    secondary_metric = "seconds"
    live_metric = "relative_l2"
    live_metric_formats = {"relative_l2": "error {:.1e}"}
    inference_command = "predict"
    subject_file_name = EQUATIONS_FILE

    axis_labels = {"relative_l2": "Relative L2 error", "nmse": "NMSE"}
    logarithmic_metrics = ("relative_l2", "nmse")
    value_labels = {"mpf": "MPF", "goodwin": "Goodwin", "brusselator": "Brusselator"}

    step_seconds: float
    evaluation_seconds: float

    @abstractmethod
    def resolve_for_system(self, settings: NetworkSettingsT, system: "ODESystem") -> NetworkSettingsT:
        """Validate `settings` against `system`, and return them with every default filled in."""

    def resolve_settings(
        self, settings: NetworkSettingsT, array: np.ndarray | None = None
    ) -> ResolvedSettings[NetworkSettingsT]:
        system = load_system(settings.system)
        return ResolvedSettings(self.resolve_for_system(settings, system), {EQUATIONS_FILE: system.text})

    def check_subject_file(self, run: Run) -> None:
        load_run_system(run)

    def get_repeat_subject(self, run: Run) -> str:
        # Any file but a built-in one can be edited or deleted, so the run's own copy replaces it.
        stored_path = run.folder / EQUATIONS_FILE
        builtin_path = find_builtin_systems().get(run.settings["system"])
        if builtin_path is not None and _read_lines(builtin_path) == _read_lines(stored_path):
            return run.settings["system"]
        return str(stored_path)

    def estimate_time_costs(self, settings: NetworkSettingsT) -> TimeCosts:
        return TimeCosts(self.step_seconds * settings.points / TIMED_POINT_COUNT, self.evaluation_seconds)

    def format_primary_metric(self, metrics: Mapping[str, Any]) -> str:
        error = metrics.get(self.primary_metric)
        return "" if error is None else f"relative L2 {error:.1e}"


def _read_lines(path: Path) -> list[bytes]:
    """Return the lines of a file without their line endings, or none if it does not exist."""
    return path.read_bytes().splitlines() if path.exists() else []
