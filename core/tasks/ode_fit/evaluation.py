"""The comparison of a fit's trajectory with the reference solution, and the status that follows from it."""

from typing import TYPE_CHECKING

import numpy as np

from core.solvers.ode import ODESolution
from core.tasks.base import EvaluationResult
from core.tasks.ode_common.task import compute_trajectory_errors
from core.tasks.ode_fit.physics.scales import MIN_RELATIVE_RANGE
from core.tracking.run_format import RunStatus

if TYPE_CHECKING:
    from core.systems.ode.system import ODESystem

MAX_CONVERGED_ERROR = 1e-3  # Of a state's RMS error, relative both to its RMS value and to its range.
MAX_POINTWISE_ERROR = 10 * MAX_CONVERGED_ERROR


def evaluate_trajectory(
    system: "ODESystem", t: np.ndarray, y: np.ndarray, solution: ODESolution, *, reached_time: float
) -> EvaluationResult:
    """Compute a fit's final metrics, snapshot arrays and status.

    Args:
        system: The equations.
        t: The output times, of shape (points,).
        y: The fit, of shape (points, states), which is NaN after `reached_time`.
        solution: The reference solution at `t`.
        reached_time: The time up to which the fit is valid.
    """
    reference = solution.y

    # An unfinished fit is scored as if it kept its last value, so that its errors cover all of the time.
    last_finite_indices = np.maximum.accumulate(np.arange(len(t)) * np.isfinite(y).all(axis=1))
    continued_y = np.where(t[:, None] < reached_time, y, y[last_finite_indices])
    errors = compute_trajectory_errors(continued_y, reference, nmse_offset=system.nmse_offset)
    result = EvaluationResult(errors | {"reached": reached_time}, make_snapshot_arrays(t, y, reference))

    reached_text = f"{system.time_name} = {reached_time:.4g}"
    if solution.failure is not None:
        result.status = RunStatus.DIVERGED
        result.message = (
            f"{solution.failure.message} The fit reached {reached_text}; check the equations, or use an earlier t_end."
        )
        return result

    variations = _compute_variations(reference)
    variation_errors = np.sqrt(np.mean((y - reference) ** 2, axis=0)) / variations
    relative_l2 = errors["relative_l2"]
    if reached_time < t[-1] or relative_l2 is None or relative_l2 > MAX_CONVERGED_ERROR:
        result.status = RunStatus.NOT_CONVERGED
        accuracy_text = _format_accurate_part(system, t[t <= reached_time], y - reference, reference)
        result.message = f"The fit reached {reached_text} of {t[-1]:g}{accuracy_text}."
    elif variation_errors.max() > MAX_CONVERGED_ERROR:
        result.status = RunStatus.NOT_CONVERGED
        state = system.states[variation_errors.argmax()]
        result.message = f"The RMS error of {state} is {variation_errors.max():.2%} of its range."
    return result


@np.errstate(all="ignore")  # A diverging fit overflows float32.
def make_snapshot_arrays(t: np.ndarray, y: np.ndarray, reference: np.ndarray) -> dict[str, np.ndarray]:
    """Return the arrays from which a fit is plotted. `y` and `reference` have the shape (points, states)."""
    return {"t": t, "y": y.astype(np.float32), "error": (y - reference).astype(np.float32)}


def _compute_variations(reference: np.ndarray) -> np.ndarray:
    """Return the range of each state, or infinity for a constant one."""
    ranges = np.ptp(reference, axis=0)
    return np.where(ranges > MIN_RELATIVE_RANGE * np.abs(reference).max(axis=0), ranges, np.inf)


def _format_accurate_part(system: "ODESystem", reached_t: np.ndarray, errors: np.ndarray, reference: np.ndarray) -> str:
    """Return a clause that says how far the fit is accurate, or "" if it is at all of the times `reached_t`."""
    scales = np.minimum(np.abs(reference).max(axis=0), _compute_variations(reference))
    is_inaccurate = (np.abs(errors[: len(reached_t)]) > MAX_POINTWISE_ERROR * scales).any(axis=1)
    if not is_inaccurate.any():
        return ""

    last_accurate_time = reached_t[max(int(is_inaccurate.argmax()) - 1, 0)]
    return f", and is accurate up to {system.time_name} = {last_accurate_time:.4g}"
