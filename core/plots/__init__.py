"""Plots as HoloViews objects, from arrays or from a `Run`.

A plot displays itself in a notebook, composes with `+` and `*`, and `hv.render(plot)` returns it as a Bokeh figure.
Each function is named after the plot that it returns, as in Matplotlib.

Example:
    >>> run = core.show("brusselator-fit")
    >>> layout = core.plots.trajectories(run) + core.plots.phase_portrait(run)
"""

from core.plots.activations import attention, block_coefficients
from core.plots.elements import Plot
from core.plots.odes import error_over_time, held_out_errors, phase_portrait, trajectories
from core.plots.rollouts import correlation, gate, profile, rollout_error, space_time, spectra
from core.plots.training import convergence
from core.plots.wavelets import wavelet_heatmap

__all__ = [
    "Plot",
    "attention",
    "block_coefficients",
    "convergence",
    "correlation",
    "error_over_time",
    "gate",
    "held_out_errors",
    "phase_portrait",
    "profile",
    "rollout_error",
    "space_time",
    "spectra",
    "trajectories",
    "wavelet_heatmap",
]
