"""The plots of a stored run. Each kind of run declares its own, in the `RunPlots` that its `TaskSpec` names."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ParamSpec, Protocol, overload

import holoviews as hv

from core.errors import SettingError
from core.plots.elements import Plot
from core.tracking.run import Run

Parameters = ParamSpec("Parameters")


@dataclass(frozen=True)
class RunPlots:
    """How to plot the runs of one kind.

    Attributes:
        build_overview: Returns the plots that `oplab plot` writes, by name.
        builders: By the name of a function in `core.plots`: calls it with a run's arrays and further keywords.
        build_animation: Returns the frames of a GIF, if this kind of run has an animation.
    """

    build_overview: Callable[[Run], dict[str, Plot]]
    builders: Mapping[str, Callable[..., Plot]]
    build_animation: Callable[[Run], hv.HoloMap] | None = None


class PlotFunction(Protocol[Parameters]):
    """A function of `core.plots`, which takes either arrays or a `Run`."""

    @overload
    def __call__(self, run: Run, /, **keywords: object) -> Plot: ...

    @overload
    def __call__(self, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> Plot: ...


def accept_run(function: Callable[Parameters, Plot]) -> PlotFunction[Parameters]:
    """Let a `Run` replace the arrays of a plot function. The builder of the same name then supplies them."""
    name = function.__name__

    @functools.wraps(function)
    def build_plot(*arguments: Any, **keywords: Any) -> Plot:
        if not arguments or not isinstance(arguments[0], Run):
            return function(*arguments, **keywords)

        run = arguments[0]
        builders = _load_run_plots(run).builders
        if name not in builders:
            raise SettingError(
                "Run {run!r} is {description}, which has no {name} plot; use one of: {names}.",
                run=run.name,
                description=run.task_spec.description,
                name=name,
                names=", ".join(builders),
            )
        return builders[name](*arguments, **keywords)

    return build_plot


def build_run_plots(run: Run) -> dict[str, Plot]:
    """Return the standard plots of `run`, by name.

    Raises:
        SettingError: If the run has no results yet.
    """
    return _load_run_plots(run).build_overview(run)


def build_run_animation(run: Run) -> hv.HoloMap:
    """Return the animation of `run`, with one frame per time.

    Raises:
        SettingError: If the run has no results yet, or its kind has no animation.
    """
    build_animation = _load_run_plots(run).build_animation
    if build_animation is None:
        raise SettingError(
            "Run {run!r} is {description}, which has no rollout to animate; give $out a suffix other than .gif.",
            run=run.name,
            description=run.task_spec.description,
        )
    return build_animation(run)


def _load_run_plots(run: Run) -> RunPlots:
    if not run.snapshot():
        raise SettingError(
            "Run {run!r} has no results to plot yet; its status is {status!r}. Plot it once it has been evaluated.",
            run=run.name,
            status=str(run.status),
        )
    return run.task_spec.load_plots()
