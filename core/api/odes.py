"""Networks for systems of ordinary differential equations: `fit`, `family` and `predict`."""

from collections.abc import Mapping, Sequence
from typing import Literal

from core.api.arguments import build_settings
from core.api.foreground import train_new_run
from core.api.outputs import TRAJECTORY_SUFFIXES, Trajectory, build_trajectory, resolve_output_path, write_trajectory
from core.settings import ParameterSettings
from core.tasks.ode_common.prediction import describe_unreached_times, predict_trajectory
from core.tasks.ode_family.settings import FamilySettings
from core.tasks.ode_fit.settings import FitSettings
from core.tracking.run import Run
from core.tracking.store import find_run
from core.utils.files import PathLike


def fit(
    system: PathLike,
    *,
    parameters: Mapping[str, float] | None = None,
    t_end: float | None = None,
    points: int = 8192,
    model: str = "mawno",
    wavelet: str = "sym9",
    levels: int | None = None,
    blocks: int = 4,
    width: int | None = None,
    recipe: Literal["fast", "full", "paper"] = "fast",
    grid: Literal["adaptive", "uniform"] = "adaptive",
    refit_output: bool = True,
    ramps: bool = True,
    residual_weight: float | None = None,
    halving: int | None = None,
    seconds: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    name: str | None = None,
    out: PathLike | None = None,
    progress: bool = True,
) -> Run:
    """Train a network to solve an ODE system from its equations alone, without solver output.

    Args:
        system: The name of a built-in or saved system, or the path of an equations, SBML or Antimony file.
        parameters: New values for parameters or initial values, such as `{"B": 5, "X(0)": 2}`.
        t_end: The end time; by default the system's own.
        points: The number of evenly spaced times, including both ends.
        model: The network: "mawno", "wno", "fno", "pinn", or one from a plug-in.
        wavelet: The wavelet of WNO and MAWNO, by its PyWavelets name.
        levels: The number of wavelet levels; by default 8, or as many as `points` allows.
        blocks: The number of blocks between the lifting layer and the head.
        width: The number of channels in a block; by default 16, and more for many states.
        recipe: "fast" is Gauss-Newton, which leaves attention untrained. "full" is SOAP on every weight, and uses its
            whole budget. "paper" is Adam, which takes hours.
        grid: The grid on which the full recipe's operator acts. "adaptive" is spaced from the residual, and has 5
            wavelet levels by default. "uniform" is the `points` evenly spaced times.
        refit_output: Whether the full recipe ends with least squares for the output layer.
        ramps: Whether the fast recipe may add smooth step functions of time as inputs, where the solution is steep.
        residual_weight: The weight of the residual in the paper recipe's loss; by default the paper's.
        halving: The number of steps between halvings of the paper recipe's learning rate; by default the paper's.
        seconds: The training time budget; 60 unless `steps` is given. A fit that converges ends sooner.
        steps: A step budget instead of `seconds`, with which the run is exactly reproducible.
        seed: The seed of every random number generator.
        device: "auto", "cpu", "cuda" or "cuda:N". "auto" selects a GPU if there is one.
        name: The run's name; by default a numbered one.
        out: A .npz or .csv file to write the fitted trajectory to.
        progress: Whether to print progress to standard error.

    Returns:
        The run. Its `status` says whether it converged, and its `metrics` compare it with the reference solver.

    Raises:
        InputError: If an argument or the equations are invalid.

    Example:
        >>> run = core.fit("brusselator", parameters={"B": 5}, t_end=25, seconds=10)
        >>> error = run.metrics["relative_l2"]
    """
    settings = build_settings(FitSettings, locals())
    output_path = resolve_output_path(out, TRAJECTORY_SUFFIXES, inputs=[system])

    run = train_new_run(settings, name=name, show_progress=progress)
    if output_path is not None and run.state_path.exists():
        predict(run, out=output_path)
    return run


def family(
    system: PathLike,
    *,
    vary: Mapping[str, Sequence[float]] | None = None,
    parameters: Mapping[str, float] | None = None,
    t_end: float | None = None,
    points: int = 8192,
    model: str = "auto",
    wavelet: str = "sym9",
    levels: int | None = None,
    blocks: int = 4,
    width: int | None = None,
    seconds: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    name: str | None = None,
    progress: bool = True,
) -> Run:
    """Train one operator, on solver output, to predict an ODE system's trajectory over a range of values.

    Args:
        system: The name of a built-in or saved system, or the path of an equations, SBML or Antimony file.
        vary: The `(low, high)` range of one to six parameters or initial values, such as `{"B": (2.5, 6)}`.
        parameters: New values for the parameters or initial values that stay fixed.
        t_end: The end time; by default the system's own.
        points: The number of evenly spaced times, including both ends.
        model: The network: "mawno", "wno", "fno", "pinn", or one from a plug-in. "auto" is "mawno" for one or two
            varied values, and "pinn" for more.
        wavelet: The wavelet of WNO and MAWNO, by its PyWavelets name.
        levels: The number of wavelet levels; by default 8, or as many as `points` allows.
        blocks: The number of blocks between the lifting layer and the head.
        width: The number of channels in a block; by default 16, or 48 for "pinn", and more for many states.
        seconds: The training time budget; 60 unless `steps` is given.
        steps: A step budget instead of `seconds`, with which the run is exactly reproducible.
        seed: The seed of every random number generator.
        device: "auto", "cpu", "cuda" or "cuda:N". "auto" selects a GPU if there is one.
        name: The run's name; by default a numbered one.
        progress: Whether to print progress to standard error.

    Returns:
        The run, whose `metrics` are measured on held-out values. Pass it to `predict`, or differentiate
        `run.model(values, t)`.

    Raises:
        InputError: If an argument or the equations are invalid.

    Example:
        >>> run = core.family("brusselator", vary={"B": (2.5, 6)}, seconds=30)
        >>> t, y, names = core.predict(run, parameters={"B": 4.2})
    """
    settings = build_settings(FamilySettings, locals())
    return train_new_run(settings, name=name, show_progress=progress)


def predict(
    run: Run | PathLike, *, parameters: Mapping[str, float] | None = None, out: PathLike | None = None
) -> Trajectory:
    """Compute the trajectory that the network of a fit or a family predicts.

    Args:
        run: A run, or its name or directory.
        parameters: For a family, the values of what it varies. They must be within the trained ranges.
        out: A .npz or .csv file to write the trajectory to.

    Returns:
        The named tuple `(t, y, names)` on the run's time grid, with `t` of shape (points,) and `y` of shape
        (points, len(names)). After the time that an unfinished fit reached, `y` is NaN, and `message` says so.

    Raises:
        InputError: If the run is not a fit or a family, or an argument is invalid.

    Example:
        >>> t, y, names = core.predict("brusselator-family", parameters={"B": 4.2})
    """
    settings = build_settings(ParameterSettings, locals())
    run = find_run(run)
    output_path = resolve_output_path(out, TRAJECTORY_SUFFIXES, inputs=[run])

    prediction = predict_trajectory(run, settings.parameters)
    trajectory = build_trajectory(*prediction)
    trajectory.message = describe_unreached_times(prediction, run)

    if output_path is not None:
        write_trajectory(output_path, trajectory)
    return trajectory
