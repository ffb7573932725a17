"""Plots that compare PDE rollouts with the true trajectories."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import holoviews as hv
import numpy as np

from core.metrics import CORRELATION_THRESHOLDS, compute_high_correlation_time
from core.plots.arrays import Interval, compute_axis_range
from core.plots.colors import assign_colors, get_indexed_color
from core.plots.elements import Axes, Plot, make_comparison_style, make_heatmap
from core.plots.metadata import LineStyle, get_indexed_dash
from core.plots.options import TextAlignment
from core.plots.runs import accept_run

CORRELATION_RANGE = (-0.1, 1.05)
THRESHOLD_LABEL_OFFSET = 0.09
CROSSING_LABEL_FIRST_Y = -0.07
CROSSING_LABEL_SPACING = 0.12
CROSSING_LABEL_WIDTH_FRACTION = 0.35  # Of the horizon.

PERSISTENCE_LABEL = "Persistence"
GATE_RANGE = (0, 1.02)
MIN_ENERGY_FRACTION = 1e-14  # Of the largest energy. Smaller values are rounding error.
MAX_ANIMATION_FRAME_COUNT = 60


class Crossing(NamedTuple):
    """The time at which the correlation curve `label` falls below a threshold."""

    time: float
    threshold: float
    label: str


@accept_run
def space_time(
    u: np.ndarray | None,
    dt: float,
    length: float,
    scale: Interval,
    title: str,
    label: str = "u",
    *,
    horizon: float | None = None,
    t_start: float = 0,
    x_start: float = 0,
) -> Plot:
    """Plot one field over time and position.

    Args:
        u: Of shape (frames, points), or None for an empty plot. Or the `Run` of a time stepper, with the
            keywords `source` ("rollout", "truth" or "error") and `field` (an index).
        dt: The time between frames.
        length: The length of the domain.
        scale: The values at the two ends of the color scale.
        title: The title of the plot.
        label: The title of the color bar.
        horizon: The end of the time axis; by default, the last frame.
        t_start: The time of the first frame.
        x_start: The position of the first grid point.

    Returns:
        An image with time on the x axis, in which each cell is centered on its time and its grid point.
    """
    time_extent = (t_start, horizon or t_start + 1)
    position_range = (x_start, x_start + length)
    position_extent = position_range
    if u is not None:
        frame_count, point_count = u.shape
        dx = length / point_count
        time_extent = (t_start - dt / 2, t_start + (frame_count - 0.5) * dt)
        position_extent = (x_start - dx / 2, x_start + length - dx / 2)

    return make_heatmap(
        None if u is None else u.T,
        title=title,
        x_label="Time t",
        y_label="Position x",
        color_label=label,
        x_extent=time_extent,
        y_extent=position_extent,
        x_range=(t_start, horizon) if horizon else None,
        y_range=position_range,
        color_range=scale,
        palette="diverging",
    )


@accept_run
def profile(
    fields: Mapping[str, np.ndarray],
    length: float,
    scale: Interval | None = None,
    label: str = "u",
    *,
    x_start: float = 0,
    title: str = "Spatial profile",
) -> Plot:
    """Plot one frame of each rollout against position.

    Args:
        fields: For each label, a frame of shape (points,). The first is the truth. Or the `Run` of a time stepper,
            with the keywords `frame` and `field`, both indices.
        length: The length of the domain.
        scale: The limits of the y axis; by default, fitted to the data.
        label: The label of the y axis.
        x_start: The position of the first grid point.
        title: The title of the plot.

    Returns:
        An overlay of curves.
    """
    y_range = scale or compute_axis_range(list(fields.values()))
    axes = Axes("Position x", label, x_range=(x_start, x_start + length), y_range=y_range)
    colors = assign_colors(fields)

    elements = []
    for index, (name, u) in enumerate(fields.items()):
        x = x_start + np.linspace(0, length, len(u), endpoint=False)
        style = make_comparison_style(colors[name], is_reference=index == 0)
        elements.append(axes.make_curve(x, u, style, series=name, sampling="all"))
    return axes.make_overlay(elements, title)


def animate_profile(
    rollouts: Mapping[str, np.ndarray],
    dt: float,
    length: float,
    scale: Interval | None = None,
    label: str = "u",
    *,
    t_start: float = 0,
    x_start: float = 0,
) -> hv.HoloMap:
    """Plot the `profile` at up to `MAX_ANIMATION_FRAME_COUNT` evenly spaced times.

    Args:
        rollouts: For each label, frames of shape (frames, points). The first is the truth; the others may be shorter.
        dt: The time between frames.
        length: The length of the domain.
        scale: The limits of the y axis; by default, fitted to the truth.
        label: The label of the y axis.
        t_start: The time of the first frame.
        x_start: The position of the first grid point.

    Returns:
        The profiles by time.
    """
    truth = next(iter(rollouts.values()))
    scale = scale or compute_axis_range([truth.ravel()])
    frame_stride = math.ceil(len(truth) / MAX_ANIMATION_FRAME_COUNT)

    profiles = {}
    for frame_index in range(0, len(truth), frame_stride):
        frames = {}
        for name, u in rollouts.items():
            frames[name] = u[frame_index] if frame_index < len(u) else np.full(u.shape[1], np.nan)
        profiles[t_start + frame_index * dt] = profile(frames, length, scale, label, x_start=x_start)
    return hv.HoloMap(profiles, kdims=[hv.Dimension("t", label="Time t", value_format="{:.9g}".format)])


@accept_run
def correlation(
    curves: Mapping[str, np.ndarray],
    dt: float,
    quartiles: Mapping[str, np.ndarray] | None = None,
    horizon: float = 0,
    *,
    title: str = "Correlation: mean and interquartile range",
) -> Plot:
    """Plot the correlation with the truth against time, and mark each high-correlation time (HCT).

    Args:
        curves: For each label, the mean correlation after 1, 2, ... steps; shape (steps,). Or the `Run` of a time
            stepper.
        dt: The time per step.
        quartiles: For each label, the lower and upper quartiles of the correlation; shape (2, steps).
        horizon: The end of the time axis; 0 selects the end of the longest curve.
        title: The title of the plot.

    Returns:
        An overlay of curves, with a band between each pair of quartiles.
    """
    if not horizon:
        max_step_count = max((len(mean) for mean in curves.values()), default=1)
        horizon = dt * max_step_count

    axes = Axes("Rollout time", "Correlation", x_range=(0, horizon), y_range=CORRELATION_RANGE)
    colors = assign_colors(curves)

    lines = []
    bands = []
    crossings = []
    for label, mean in curves.items():
        t = dt * np.arange(1, len(mean) + 1)
        lines.append(axes.make_curve(t, mean, LineStyle(colors[label], width=2.4), series=label))
        if quartiles:
            bands.append(axes.make_band(t, quartiles[label], color=colors[label], series=label))

        for threshold in CORRELATION_THRESHOLDS:
            time = compute_high_correlation_time(mean[None], dt, threshold)
            if time is not None:
                crossings.append(Crossing(time, threshold, label))

    annotations = _mark_thresholds(axes) + _mark_crossings(axes, crossings, colors)
    return axes.make_overlay(lines + bands + annotations, title)


@accept_run
def rollout_error(
    errors: Mapping[str, np.ndarray], dt: float, *, title: str = "Rollout error from the first usable frames"
) -> Plot:
    """Plot the relative L2 error against time, beside that of repeating the last given frame.

    Args:
        errors: For each label, the mean error of the rollouts and of persistence after 1, 2, ... steps; shape
            (2, steps). Persistence is drawn for the first label. Or the `Run` of a time stepper.
        dt: The time per step.
        title: The title of the plot.

    Returns:
        An overlay of curves, with a logarithmic y axis.
    """
    curves: dict[str, np.ndarray] = {}
    for label, (model_errors, persistence_errors) in errors.items():
        curves.setdefault(PERSISTENCE_LABEL, persistence_errors)
        curves[label] = model_errors

    max_step_count = max((len(curve) for curve in curves.values()), default=1)
    y_range = compute_axis_range(list(curves.values()), is_log=True)
    axes = Axes("Rollout time", "Relative L2 error", x_range=(0, dt * max_step_count), y_range=y_range, log_y=True)
    colors = assign_colors(curves)

    elements = []
    for label, curve in curves.items():
        style = make_comparison_style(colors[label], is_reference=label == PERSISTENCE_LABEL)
        elements.append(axes.make_curve(dt * np.arange(1, len(curve) + 1), curve, style, series=label))
    return axes.make_overlay(elements, title)


@accept_run
def gate(
    weights: Mapping[str, np.ndarray],
    dt: float,
    *,
    horizon: float | None = None,
    t_start: float = 0,
    title: str = "MoNO gate weights",
) -> Plot:
    """Plot the weight that a MoNO's gate gives each input frame during a rollout.

    Args:
        weights: For each model, the weights of shape (steps, history), oldest frame first. Or the `Run` of a MoNO.
        dt: The time per step.
        horizon: The end of the time axis; by default, the last step.
        t_start: The time of the first frame.
        title: The title of the plot.

    Returns:
        An overlay of curves, with one color per input frame and one dash style per model.
    """
    max_step_count = max((len(model_weights) for model_weights in weights.values()), default=0)
    horizon = horizon or t_start + dt * max(max_step_count - 1, 1)
    axes = Axes("Time t", "Weight", x_range=(t_start, horizon), y_range=GATE_RANGE)

    elements = []
    for model_index, (label, model_weights) in enumerate(weights.items()):
        t = t_start + dt * np.arange(len(model_weights))
        for lag, frame_weights in enumerate(model_weights.T[::-1]):
            frame_name = f"t − {lag}" if lag else "t"
            style = LineStyle(get_indexed_color(lag), width=1.6, dash=get_indexed_dash(model_index))
            elements.append(axes.make_curve(t, frame_weights, style, series=label, part=frame_name))
    return axes.make_overlay(elements, title)


@accept_run
def spectra(energies: Mapping[str, np.ndarray], *, title: str = "Energy spectrum, late in the rollouts") -> Plot:
    """Plot energy spectra, omitting mode 0 and energies at the level of rounding error.

    Args:
        energies: For each label, the mean energy of Fourier modes 0, 1, ...; shape (modes,). The first is the truth.
            Or the `Run` of a time stepper.
        title: The title of the plot.

    Returns:
        An overlay of curves, with a logarithmic y axis.
    """
    max_energy = max((energy.max(where=np.isfinite(energy), initial=0) for energy in energies.values()), default=0)

    modes = {}
    significant_energies = {}
    for label, energy in energies.items():
        is_significant = energy > MIN_ENERGY_FRACTION * max_energy
        last_mode = np.flatnonzero(is_significant).max(initial=1)
        modes[label] = np.arange(1, last_mode + 1)
        significant_energies[label] = np.where(is_significant, energy, np.nan)[modes[label]]

    axes = Axes(
        "Fourier mode",
        "Energy",
        x_range=compute_axis_range(list(modes.values())),
        y_range=compute_axis_range(list(significant_energies.values()), is_log=True),
        log_y=True,
    )
    colors = assign_colors(energies)

    elements = []
    for index, label in enumerate(energies):
        style = make_comparison_style(colors[label], is_reference=index == 0)
        elements.append(axes.make_curve(modes[label], significant_energies[label], style, series=label))
    return axes.make_overlay(elements, title)


def _mark_thresholds(axes: Axes) -> list[hv.Element]:
    thresholds = np.array(CORRELATION_THRESHOLDS)
    x = np.tile([*axes.x_range, np.nan], len(thresholds))
    guide = axes.make_guide(x, thresholds.repeat(3), LineStyle(width=1, dash="dashed"))

    texts = [str(threshold) for threshold in CORRELATION_THRESHOLDS]
    labels = axes.make_labels(np.zeros(len(thresholds)), thresholds - THRESHOLD_LABEL_OFFSET, texts)
    return [guide, labels]


def _mark_crossings(axes: Axes, crossings: list[Crossing], colors: Mapping[str, str]) -> list[hv.Element]:
    """Label each crossing in its own row, on the side with space, in an order in which no label overlaps a guide."""
    earliest_time = min((crossing.time for crossing in crossings), default=0)
    has_space_on_left = earliest_time > CROSSING_LABEL_WIDTH_FRACTION * axes.x_range[1]
    alignment: TextAlignment = "right" if has_space_on_left else "left"
    ordered_crossings = sorted(crossings, reverse=has_space_on_left)

    elements = []
    for label, color in colors.items():
        guide_x: list[float] = []
        guide_y: list[float] = []
        texts = []
        for row, crossing in enumerate(ordered_crossings):
            if crossing.label == label:
                guide_x += [crossing.time, crossing.time, np.nan]
                guide_y += [CROSSING_LABEL_FIRST_Y + row * CROSSING_LABEL_SPACING, crossing.threshold, np.nan]
                texts.append(f"HCT {crossing.threshold}: {crossing.time:g}")

        style = LineStyle(color, width=1.2, dash="dotted")
        elements.append(axes.make_guide(guide_x, guide_y, style, series=label))
        elements.append(
            axes.make_labels(guide_x[::3], guide_y[::3], texts, color=color, alignment=alignment, series=label)
        )
    return elements
