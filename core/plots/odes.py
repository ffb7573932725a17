"""Plots of ODE trajectories and their errors."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from core.errors import SettingError
from core.plots.arrays import compute_axis_range, compute_peak_magnitudes
from core.plots.colors import BLUE, REFERENCE_LABEL, assign_colors, get_indexed_color
from core.plots.elements import Axes, Plot, make_comparison_style
from core.plots.metadata import LineStyle, get_indexed_dash
from core.plots.runs import accept_run

# By label: the times, of shape (times,), and the values, of shape (times, states).
Curves = Mapping[str, tuple[np.ndarray, np.ndarray]]

MIN_UNSCALED_PEAK_FRACTION = 0.02  # Of the largest state's peak.
ERROR_RANGE = (1e-9, 2.0)  # Extended upward for a larger error.
ERROR_LINE_WIDTH = 1.5


@accept_run
def trajectories(curves: Curves, names: Sequence[str], *, title: str = "Trajectories", time_name: str = "t") -> Plot:
    """Plot every state of every curve against time, with one color per state and one line style per label.

    The first curve determines the axes. A state that would be too small to see is multiplied by a power of 10,
    which is shown beside its name.

    Args:
        curves: For each label, a pair (t, y) of shapes (times,) and (times, states). The curve with the label
            "Reference" is drawn as a wide line. Or the `Run` of a fit or a family.
        names: The name of each state.
        title: The title of the plot.
        time_name: The name of the independent variable.

    Returns:
        An overlay of curves, ordered by state and then by label.
    """
    if not curves:
        return Axes(format_time_label(time_name), "State", x_range=(0, 1), y_range=(0, 1)).make_overlay([], title)

    first_t, first_y = next(iter(curves.values()))
    peaks = compute_peak_magnitudes(first_y)
    exponents = [_choose_scale_exponent(peak, peaks.max()) for peak in peaks]
    scaled_values = (first_y * 10.0 ** np.array(exponents)).ravel()
    y_range = compute_axis_range([[0], scaled_values])
    axes = Axes(format_time_label(time_name), "State", x_range=(first_t[0], first_t[-1]), y_range=y_range)

    model_labels = [label for label in curves if label != REFERENCE_LABEL]
    dashes = {label: get_indexed_dash(index) for index, label in enumerate(model_labels)}

    elements = []
    for state, name in enumerate(names):
        color = get_indexed_color(state)
        for label, (t, y) in curves.items():
            style = make_comparison_style(color, is_reference=label not in dashes, dash=dashes.get(label, "solid"))
            elements.append(axes.make_curve(t, y[:, state], style, series=label, part=name, exponent=exponents[state]))
    return axes.make_overlay(elements, title)


@accept_run
def phase_portrait(curves: Curves, names: Sequence[str], state: int = 0, *, title: str = "Phase portrait") -> Plot:
    """Plot one state against the next.

    Args:
        curves: For each label, a pair (t, y) of shapes (times,) and (times, states). Or the `Run` of a fit or a family.
        names: The name of each state.
        state: The index of the state on the x axis. The y axis shows the next state, or the first after the last.
        title: The title of the plot.

    Returns:
        An overlay of curves.
    """
    names = names or ["State"]
    if not -len(names) <= state < len(names):
        raise SettingError("$state must be an index below {count}; got {state}.", count=len(names), state=state)

    next_state = (state + 1) % len(names)
    axes = Axes(
        names[state],
        names[next_state],
        x_range=compute_axis_range([y[:, state] for _, y in curves.values()]),
        y_range=compute_axis_range([y[:, next_state] for _, y in curves.values()]),
    )

    colors = assign_colors(curves)
    elements = []
    for label, (_, y) in curves.items():
        style = make_comparison_style(colors[label], is_reference=label == REFERENCE_LABEL)
        elements.append(axes.make_curve(y[:, state], y[:, next_state], style, series=label, sampling="arc-length"))
    return axes.make_overlay(elements, title)


@accept_run
def error_over_time(
    errors: Curves,
    sizes: np.ndarray,
    t_end: float,
    *,
    title: str = "Pointwise error",
    t_start: float = 0.0,
    time_name: str = "t",
) -> Plot:
    """Plot the maximum over the states of |error| / size against time.

    Args:
        errors: For each label, a pair (t, error) of shapes (times,) and (times, states). Or the `Run` of a fit or a
            family.
        sizes: The scale of each state, such as its peak magnitude; shape (states,).
        t_end: The end of the time axis.
        title: The title of the plot.
        t_start: The start of the time axis.
        time_name: The name of the independent variable.

    Returns:
        An overlay of curves, with a logarithmic y axis.
    """
    # NumPy reduces a short last axis slowly, so the states are moved to the first one.
    relative_errors = {}
    for label, (_, error) in errors.items():
        relative_errors[label] = np.abs(np.ascontiguousarray((error / sizes).T)).max(axis=0)

    y_range = ERROR_RANGE
    if any((values > ERROR_RANGE[1]).any() for values in relative_errors.values()):
        _, top = compute_axis_range([ERROR_RANGE, *relative_errors.values()], is_log=True)
        y_range = (ERROR_RANGE[0], top)
    axes = Axes(
        format_time_label(time_name), "Max |error| / peak", x_range=(t_start, t_end), y_range=y_range, log_y=True
    )

    colors = assign_colors(errors)
    elements = []
    for label, (t, _) in errors.items():
        style = LineStyle(colors[label], ERROR_LINE_WIDTH)
        elements.append(axes.make_curve(t, relative_errors[label], style, series=label, sampling="max"))
    return axes.make_overlay(elements, title)


@accept_run
def held_out_errors(values: np.ndarray, errors: np.ndarray, name: str, *, title: str = "Held-out error") -> Plot:
    """Plot a family's error on each held-out member against one varied parameter.

    Args:
        values: The parameter's value for each member; shape (members,). Or the `Run` of a family, for which `name` is
            by default the first varied parameter.
        errors: The relative L2 error of each member; shape (members,).
        name: The name of the parameter.
        title: The title of the plot.

    Returns:
        An overlay of dots, with a logarithmic y axis.
    """
    y_range = compute_axis_range([errors], is_log=True)
    axes = Axes(name, "Relative L2 error", x_range=compute_axis_range([values]), y_range=y_range, log_y=True)
    dots = axes.make_dots({"x": values, "y": errors}, {}, color=BLUE, series="Family")
    return axes.make_overlay([dots], title)


def format_time_label(time_name: str) -> str:
    """Return the axis label of the independent variable `time_name`, which need not be a time."""
    return "Time t" if time_name == "t" else time_name


def _choose_scale_exponent(peak: float, largest_peak: float) -> int:
    """Return the power of 10 that makes a state with this `peak` visible, or 0 if it already is."""
    if peak < MIN_UNSCALED_PEAK_FRACTION * largest_peak:
        return math.floor(math.log10(largest_peak / peak))
    return 0
