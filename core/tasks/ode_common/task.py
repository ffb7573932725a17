"""The part of a `Task` that fits and families share."""

from abc import abstractmethod

import numpy as np

from core.metrics import compute_nmse, compute_relative_l2
from core.tasks.ode_common.settings import NetworkSettingsT
from core.tasks.task import ModelT, Task
from core.tracking.run import Run

PREVIEW_POINT_COUNT = 1024


class ODETask(Task[NetworkSettingsT, ModelT]):
    """A task whose network predicts trajectories of an ODE system."""

    @classmethod
    @abstractmethod
    def predict(cls, run: Run, varied_values: list[float], t: np.ndarray) -> np.ndarray:
        """Evaluate the stored network of `run`, on the CPU.

        Args:
            run: A run of this kind.
            varied_values: The result of `get_varied_values`.
            t: Times from the start time to the run's `t_end`, of shape (points,). For a fit they must be its own grid.

        Returns:
            The states in float64, of shape (points, states).
        """


def compute_trajectory_errors(y: np.ndarray, reference: np.ndarray, *, nmse_offset: float) -> dict[str, float | None]:
    """Return "nmse" and "relative_l2" of `y`, which like `reference` has the shape (points, states).

    A metric that is undefined is None.
    """
    return {"nmse": compute_nmse(y, reference, nmse_offset), "relative_l2": compute_relative_l2(y, reference)}


def format_resume_command(run: Run) -> str:
    """Return the shell command that trains `run`, which has not converged, for another minute."""
    return f"{run.format_command('resume')} --seconds 60"
