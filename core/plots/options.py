"""The options of each kind of element, for HoloViews' Bokeh and Matplotlib backends.

`.opts()` costs milliseconds per call, which is too slow for a slider. Each function here therefore applies one set of
options once, to a cached empty element. An element that is created with that element's `id` shares its options.
"""

import functools
import sys
from typing import Any, Literal, NamedTuple

import holoviews as hv
import holoviews.plotting.bokeh
import holoviews.plotting.mpl

from core.plots import hooks
from core.plots.metadata import LineStyle

Palette = Literal["diverging", "sequential"]
TextAlignment = Literal["left", "right"]

COLORMAPS = {"diverging": "RdBu_r", "sequential": "viridis"}
BAND_ALPHA = 0.14
DOT_ALPHA = 0.75
DOT_DIAMETER_PIXELS = 9
DOT_AREA_POINTS = 30
POINTS_PER_PIXEL = 0.75
MATPLOTLIB_MARKERS = {"circle": "o", "diamond": "D"}

BOKEH_FRAME = {
    "frame_width": 400,
    "frame_height": 250,
    "default_tools": ["box_zoom", "pan", "reset", "save"],
    "active_tools": ["box_zoom"],
}
MATPLOTLIB_FRAME = {
    "initial_hooks": [hooks.disable_matplotlib_formulas],
    "aspect": hooks.MATPLOTLIB_ASPECT,
    "fig_inches": 6,
    "fontsize": {"title": 12, "labels": 11, "ticks": 10, "legend": 9},
}


class AxisOptions(NamedTuple):
    """Whether the y axis is logarithmic, and the names of the categories at x = 0, 1, ..., if there are any."""

    log_y: bool = False
    categories: tuple[str, ...] = ()


@functools.cache
def get_curve_template(style: LineStyle, axes: AxisOptions, *, has_hover: bool) -> hv.Curve:
    """Return the element that has the options of a curve."""
    bokeh_options = {
        "color": style.color,
        "line_width": style.width,
        "line_dash": style.dash,
        "line_join": "bevel",
        "alpha": style.alpha,
        "hooks": [hooks.add_curve_hover] if has_hover else [],
    }
    matplotlib_options = {
        "color": style.color,
        "linewidth": POINTS_PER_PIXEL * style.width,
        "linestyle": style.dash,
        "alpha": style.alpha,
    }
    return _apply_options(hv.Curve([]), bokeh_options, matplotlib_options, axes)


@functools.cache
def get_band_template(color: str, axes: AxisOptions) -> hv.Area:
    """Return the element that has the options of a shaded area."""
    bokeh_options = {"fill_color": color, "fill_alpha": BAND_ALPHA, "line_color": None}
    matplotlib_options = {"color": color, "alpha": BAND_ALPHA, "linewidth": 0}
    return _apply_options(hv.Area([]), bokeh_options, matplotlib_options, axes)


@functools.cache
def get_dots_template(color: str, marker: str, axes: AxisOptions) -> hv.Scatter:
    """Return the element that has the options of dots. `marker` is "circle" or "diamond"."""
    bokeh_options = {
        "color": color,
        "marker": marker,
        "size": DOT_DIAMETER_PIXELS,
        "alpha": DOT_ALPHA,
        "nonselection_alpha": DOT_ALPHA,
        "hooks": [hooks.add_dots_hover],
    }
    matplotlib_options = {
        "color": color,
        "marker": MATPLOTLIB_MARKERS[marker],
        "s": DOT_AREA_POINTS,
        "alpha": DOT_ALPHA,
    }
    return _apply_options(hv.Scatter([]), bokeh_options, matplotlib_options, axes)


@functools.cache
def get_labels_template(color: str, alignment: TextAlignment, axes: AxisOptions) -> hv.Labels:
    """Return the element that has the options of text at data coordinates."""
    bokeh_options = {"text_color": color, "text_align": alignment, "text_baseline": "bottom", "text_font_size": "12px"}
    matplotlib_options = {"color": color, "horizontalalignment": alignment, "verticalalignment": "bottom", "size": 9}
    return _apply_options(hv.Labels([]), bokeh_options, matplotlib_options, axes)


@functools.cache
def get_overlay_template() -> hv.Overlay:
    """Return the overlay that has the options of a plot's legend. Its elements have the options of its axes."""
    bokeh_options = {
        "legend_position": "right",
        "legend_opts": {"click_policy": "hide", "border_line_alpha": 0, "label_text_font_size": "12px"},
        "hooks": [hooks.style_bokeh_figure],
    }
    matplotlib_options = {"hooks": [hooks.style_matplotlib_axes]}
    overlay = hv.Overlay([]).opts(backend="bokeh", **BOKEH_FRAME, **bokeh_options)
    return overlay.opts(backend="matplotlib", **MATPLOTLIB_FRAME, **matplotlib_options)


@functools.cache
def get_heatmap_template(palette: Palette, color_label: str, *, log_color: bool, has_integer_rows: bool) -> hv.Image:
    """Return the element that has the options of a heatmap."""
    common_options = {"cmap": COLORMAPS[palette], "logz": log_color, "colorbar": True, "clabel": color_label}
    bokeh_hooks = [hooks.style_bokeh_figure, hooks.add_heatmap_hover]
    matplotlib_hooks = [hooks.style_matplotlib_axes]
    if has_integer_rows:
        bokeh_hooks.append(hooks.use_integer_bokeh_y_ticks)
        matplotlib_hooks.append(hooks.use_integer_matplotlib_y_ticks)

    color_bar_options = {
        "width": 10,
        "padding": 8,
        "bar_line_color": None,
        "border_line_alpha": 0,
        "title_text_font_style": "normal",
    }
    image = hv.Image([]).opts(
        backend="bokeh", hooks=bokeh_hooks, colorbar_opts=color_bar_options, **BOKEH_FRAME, **common_options
    )
    return image.opts(backend="matplotlib", hooks=matplotlib_hooks, **MATPLOTLIB_FRAME, **common_options)


def _apply_options(
    element: hv.Element, bokeh_options: dict[str, Any], matplotlib_options: dict[str, Any], axes: AxisOptions
) -> hv.Element:
    common_options: dict[str, Any] = {"logy": axes.log_y, "show_grid": True}
    if axes.categories:
        common_options["xticks"] = list(enumerate(axes.categories))

    element = element.opts(backend="bokeh", **BOKEH_FRAME, **common_options, **bokeh_options)
    return element.opts(backend="matplotlib", **MATPLOTLIB_FRAME, **common_options, **matplotlib_options)


# A notebook displays HoloViews objects only after this call. BokehJS is inlined, so that the notebook works offline.
if "ipykernel" in sys.modules:
    hv.extension("bokeh", inline=True, logo=False)
