"""`plot`: the figures of a run as a file."""

from typing import TYPE_CHECKING

from core.api.outputs import resolve_output_path
from core.tracking.run import Run
from core.tracking.store import find_run
from core.utils.files import PathLike, write_atomically

if TYPE_CHECKING:
    import holoviews as hv

PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".html", ".gif")


def plot(run: Run | PathLike, *, out: PathLike | None = None) -> "hv.Layout | hv.HoloMap":
    """Plot the results of a run: its trajectories or its example rollout, their errors, and its convergence.

    Args:
        run: A run, or its name or directory.
        out: A file to write: .png, .svg, .pdf, .html for an interactive page that works offline, or .gif for an
            animation of a time stepper's rollout.

    Returns:
        The plots as a HoloViews layout, which displays itself in a notebook. For a GIF, its frames.

    Raises:
        InputError: If the run does not exist or has no results yet, or `out` cannot be written from it.

    Example:
        >>> layout = core.plot("ks-mono", out="ks-mono.pdf")
    """
    run = find_run(run)
    path = resolve_output_path(out, PLOT_SUFFIXES, inputs=[run])

    # These import HoloViews, which is slow.
    from core.plots.export import make_layout, render_file, render_gif
    from core.plots.runs import build_run_animation, build_run_plots

    if path is None:
        return make_layout(list(build_run_plots(run).values()))

    file_format = path.suffix.lower().removeprefix(".")
    if file_format == "gif":
        result = build_run_animation(run)
        content = render_gif(result)
    else:
        plots = list(build_run_plots(run).values())
        result = make_layout(plots)
        content = render_file(plots, file_format, title=run.name)

    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
    return result
