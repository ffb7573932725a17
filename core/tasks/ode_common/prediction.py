"""The trajectories that trained fits and families predict. Torch is imported only when a network is evaluated."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from core.tasks.ode_common.system import load_run_system
from core.tasks.ode_common.validation import get_varied_values
from core.tracking.run import Run

if TYPE_CHECKING:
    from core.systems.ode.system import ODESystem
    from core.tasks.ode_common.task import ODETask


class Prediction(NamedTuple):
    """The states `y`, of shape (points, states), that a network predicts for `system` at the times `t`."""

    system: "ODESystem"
    t: np.ndarray
    y: np.ndarray


def make_time_grid(run: Run) -> np.ndarray:
    """Return the evenly spaced times from the start time to `t_end` on which `run` is evaluated, of shape (points,)."""
    return np.linspace(load_run_system(run).t_start, run.settings["t_end"], run.settings["points"])


def describe_unreached_times(prediction: Prediction, run: Run) -> str:
    """Return a sentence that says where the `prediction` of `run` ends, or "" if it has a value at the last time."""
    system, t, y = prediction
    is_reached = ~np.isnan(y).all(axis=1)
    if is_reached[-1]:
        return ""
    return f"Run {run.name!r} reached only {system.time_name} = {t[is_reached].max(initial=t[0]):.4g} of {t[-1]:g}."


def predict_states(run: Run, varied_values: list[float], t: np.ndarray) -> np.ndarray:
    """Call `ODETask.predict` of the run's kind, with the same arguments and result."""
    from core.utils.torch_state import isolate_torch_state

    task_class = cast("type[ODETask[Any, Any]]", run.task_spec.load_task_class())
    with isolate_torch_state():
        return task_class.predict(run, varied_values, t)


def predict_trajectory(run: Run, parameters: Mapping[str, float]) -> Prediction:
    """Predict the trajectory of the run's system on the run's own time grid.

    Args:
        run: A fit or a family.
        parameters: New values of parameters or initial values, by name.

    Raises:
        InputError: If `run` is of another kind, or was not trained on these values.
    """
    run.task_spec.check_inference_command(run, "predict")

    system = load_run_system(run).with_values(parameters)
    varied_values = get_varied_values(run, system)
    t = make_time_grid(run)
    return Prediction(system, t, predict_states(run, varied_values, t))
