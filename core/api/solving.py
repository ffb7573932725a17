"""`solve`, which computes the reference solution of an ODE system for one set of values or for a scan."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from core.api.arguments import build_settings
from core.api.outputs import TRAJECTORY_SUFFIXES, Trajectory, resolve_output_path, write_trajectory
from core.errors import InputError, SettingError
from core.solvers.failures import Failure, FailureKind
from core.systems.ode.catalog import load_system
from core.systems.ode.parser import parse_system
from core.systems.ode.system import ODESystem
from core.tasks.ode_common.resource_estimates import check_solve_memory
from core.tasks.ode_common.solve_settings import SolveCommandSettings, build_output_times
from core.utils.files import PathLike
from core.utils.progress import advance_progress, track_progress

# With these, the solution itself ceases to exist. The other failures leave one uncomputed or invalid, and are errors.
DIVERGENCE_KINDS = (FailureKind.BLOW_UP, FailureKind.NON_FINITE_RATE)

Numbers = Sequence[float] | np.ndarray


def solve(
    system: PathLike,
    *,
    parameters: Mapping[str, float | Numbers] | None = None,
    t_start: float | None = None,
    t_end: float | None = None,
    points: int = 8192,
    times: Numbers | str | None = None,
    out: PathLike | None = None,
) -> Trajectory:
    """Solve an ODE system with CVODES, the classical reference solver.

    Args:
        system: The name of a built-in or saved system, or the path of an equations, SBML or Antimony file.
        parameters: New values for parameters or initial values, such as `{"B": 5, "X(0)": 2}`. An array of values
            makes a scan, and several arrays are broadcast together.
        t_start: The time at which the initial values hold; by default the system's own.
        t_end: The end time; by default the system's own.
        points: The number of evenly spaced times, including both ends.
        times: The output times, in increasing order, instead of `t_end` and `points`.
        out: A .npz or .csv file to write the trajectory to.

    Returns:
        The named tuple `(t, y, names)`, with `t` of shape (points,) and `y` of shape (points, len(names)). In a scan,
        the shape of the values precedes that of `y`. If a solution blows up or has a non-finite rate, or if a member
        of a scan fails in any way, `y` is NaN from that time on, and the attribute `message` names the cause.

    Raises:
        InputError: If an argument or the equations are invalid, or if a single solution chatters at a condition,
            takes too much work or violates a constraint.

    Example:
        >>> t, y, names = core.solve("brusselator", parameters={"B": 5}, t_end=25)
    """
    scan = _broadcast_scan(parameters or {})
    fixed_values = {name: value for name, value in (parameters or {}).items() if name not in scan}
    time_list = times if times is None or isinstance(times, str) else np.ravel(times).tolist()
    settings = build_settings(SolveCommandSettings, locals(), parameters=fixed_values, times=time_list)
    output_path = resolve_output_path(out, TRAJECTORY_SUFFIXES, inputs=[system])

    ode_system = load_system(settings.system)
    if settings.t_start is not None:
        ode_system = parse_system(ode_system.text, ode_system.name, t_start=settings.t_start)
    t = build_output_times(settings, ode_system)
    ode_system = ode_system.with_values(settings.parameters)

    trajectory = _solve_scan(ode_system, t, scan) if scan else _solve_once(ode_system, t)
    if output_path is not None:
        write_trajectory(output_path, trajectory, scan=scan)
    return trajectory


def _broadcast_scan(parameters: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return the values in `parameters` that are arrays, broadcast to one shape, by name."""
    arrays = {}
    for name, value in parameters.items():
        if isinstance(value, str) or not hasattr(value, "__len__"):
            continue

        try:
            arrays[name] = np.asarray(value, dtype=float)
        except (TypeError, ValueError):
            arrays[name] = np.zeros(0)
        if arrays[name].size == 0 or not np.isfinite(arrays[name]).all():
            template = "In $parameters, {name} must be a finite number or an array of them; got {value!r}."
            raise SettingError(template, name=name, value=value)

    try:
        return dict(zip(arrays, np.broadcast_arrays(*arrays.values())))
    except ValueError:
        shapes = {name: array.shape for name, array in arrays.items()}
        template = "The arrays in $parameters must broadcast to one shape; got the shapes {shapes}."
        raise SettingError(template, shapes=shapes) from None


def _compute_outputs(system: ODESystem, t: np.ndarray) -> tuple[np.ndarray, Failure | None]:
    from core.solvers.ode import integrate_ode  # Imports CasADi.

    solution = integrate_ode(system, t)
    outputs = system.evaluate_outputs(t, solution.y)
    if solution.failure is not None:
        outputs[t > solution.failure.time] = np.nan  # An output such as if(x > 0, 1, 0) is a number where x is NaN.
    return outputs, solution.failure


def _solve_once(system: ODESystem, t: np.ndarray) -> Trajectory:
    check_solve_memory(len(t), system.state_count)
    y, failure = _compute_outputs(system, t)
    if failure is not None and failure.kind not in DIVERGENCE_KINDS:
        raise InputError(failure.message)

    trajectory = Trajectory(t, y, list(system.outputs))
    trajectory.message = "" if failure is None else failure.message
    return trajectory


def _solve_scan(system: ODESystem, t: np.ndarray, scan: dict[str, np.ndarray]) -> Trajectory:
    shape = next(iter(scan.values())).shape
    member_count = int(np.prod(shape))
    check_solve_memory(len(t) * member_count, max(system.state_count, len(system.outputs)))

    y = np.empty((*shape, len(t), len(system.outputs)))
    messages = []
    with track_progress(f"Scanning {system.name}", member_count):
        for index in np.ndindex(shape):
            values = {name: float(array[index]) for name, array in scan.items()}
            y[index], failure = _compute_outputs(system.with_values(values), t)
            if failure is not None:
                assignments = ", ".join(f"{name} = {value:g}" for name, value in values.items())
                messages.append(f"With {assignments}: {failure.message}")
            advance_progress()

    trajectory = Trajectory(t, y, list(system.outputs))
    trajectory.message = "\n".join(messages)
    return trajectory
