"""HoloViews hooks, which adjust a rendered figure. HoloViews calls each of them again after every update."""

from bokeh import models
from holoviews import Element
from holoviews.plotting import Plot as RenderedPlot
from matplotlib.ticker import MaxNLocator

from core.plots.metadata import get_metadata
from core.utils.files import read_web_asset

CURVE_HOVER_SCRIPT = read_web_asset("curve_hover.js")
CELL_HOVER_SCRIPT = read_web_asset("cell_hover.js")
TICK_FORMAT_SCRIPT = read_web_asset("tick_format.js")
CURVE_HOVER_NAME = "curve-hover"
CURVE_TOOLTIP = '<div style="white-space: pre; font-size: 12px; font-variant-numeric: tabular-nums">$x{custom}</div>'
HOVER_REGION_EXTENT = 1e30  # Beyond any x axis.
NUMBER_FORMAT = "{%.6g}"  # Unlike a fixed number of decimals, this keeps the exponent.

STYLED_TAG = "styled"  # Keeps an update from undoing the dashboard's theme.
TICK_COUNT = 4
LOG_TICK_MANTISSAS = [1, 2, 5]  # The possible numbers of decades between two ticks.
LEGEND_COLUMN_LENGTH = 10  # Entries.
MATPLOTLIB_ASPECT = 1.6
LEGEND_OFFSET_FONT_SIZES = 4.2  # Clears the ticks and the label of the x axis.
LEGEND_WIDTH_CHARACTERS = 60
LEGEND_SYMBOL_CHARACTERS = 8


def style_bokeh_figure(plot: RenderedPlot, element: Element) -> None:
    """Give a Bokeh figure the common fonts, ticks and tools."""
    figure = plot.state
    if figure.sizing_mode == "fixed":
        figure.sizing_mode = None  # Bokeh warns of a fixed size that only the frame's size defines.
    if STYLED_TAG in figure.tags:
        return

    figure.tags = [STYLED_TAG]
    # With an outline, Bokeh also strokes the last path of the previous paint, which leaves a stale curve.
    figure.update(outline_line_color=None, outline_line_alpha=0, outline_line_width=0)
    figure.output_backend = "canvas"  # Without a GPU, WebGL takes several times as long to paint.
    figure.title.text_font_style = "normal"
    figure.toolbar.logo = None
    figure.axis.minor_tick_line_color = None
    figure.axis.axis_label_text_font_style = "normal"
    for scale_model in [*figure.axis, *figure.select(models.ColorBar)]:
        _style_ticks(scale_model)
    for legend in figure.legend:
        legend.nrows = max(min(len(legend.items), LEGEND_COLUMN_LENGTH), 1)


def use_integer_bokeh_y_ticks(plot: RenderedPlot, element: Element) -> None:
    """Put the ticks of the y axis at integers only."""
    plot.state.yaxis.ticker.min_interval = 1


def add_curve_hover(plot: RenderedPlot, element: Element) -> None:
    """Add a curve to the figure's one tooltip, which lists the value of every curve at the pointer.

    Bokeh's own tooltips of lines need the pointer within 2 pixels, and hide each other where the lines coincide.
    """
    figure = plot.state
    tool = next((tool for tool in figure.tools if tool.name == CURVE_HOVER_NAME), None)
    if tool is None:
        tool = _add_curve_hover_tool(figure, x_label=element.kdims[0].label)

    formatter = tool.formatters["$x"]
    renderer = plot.handles["glyph_renderer"]
    curves = formatter.args["curves"]
    if all(curve["renderer"] is not renderer for curve in curves):
        is_parametric = get_metadata(element).sampling == "arc-length"
        curve = {"renderer": renderer, "label": element.label, "is_parametric": is_parametric}
        formatter.args = formatter.args | {"curves": [*curves, curve]}


def add_dots_hover(plot: RenderedPlot, element: Element) -> None:
    """Show every column of the dot under the pointer."""
    if plot.drawn:
        return

    source = plot.handles["source"]
    tooltips = []
    formatters = {}
    for dimension in element.dimensions():
        values = element.dimension_values(dimension)
        source.data[dimension.name] = values
        field = f"@{dimension.name}"
        if values.dtype.kind == "f":
            formatters[field] = "printf"
            field += NUMBER_FORMAT
        tooltips.append((dimension.label, field))

    # A category's name replaces its position on the x axis.
    if "category" in element.vdims:
        del tooltips[0]
    renderers = [plot.handles["glyph_renderer"]]
    plot.state.add_tools(models.HoverTool(renderers=renderers, tooltips=tooltips, formatters=formatters, visible=False))


def add_heatmap_hover(plot: RenderedPlot, element: Element) -> None:
    """Show the coordinates and the value of the cell under the pointer."""
    if plot.drawn:
        return

    x_dimension, y_dimension, value_dimension = element.dimensions()
    tooltips = [
        (x_dimension.label, "$x{x}"),
        (y_dimension.label, "$y{y}"),
        (value_dimension.label, f"@image{NUMBER_FORMAT}"),
    ]
    cell_formatter = models.CustomJSHover(args={"source": plot.handles["source"]}, code=CELL_HOVER_SCRIPT)
    formatters = {"$x": cell_formatter, "$y": cell_formatter, "@image": "printf"}
    renderers = [plot.handles["glyph_renderer"]]
    plot.state.add_tools(models.HoverTool(renderers=renderers, tooltips=tooltips, formatters=formatters, visible=False))


def style_matplotlib_axes(plot: RenderedPlot, element: Element) -> None:
    """Move the legend below the axes, where it covers no data."""
    axes = plot.handles["axis"]
    if axes.get_yscale() == "log":
        # HoloViews' aspect ratio is wrong for a logarithmic axis.
        axes.set_aspect("auto")
        axes.set_box_aspect(1 / MATPLOTLIB_ASPECT)
    for line in axes.get_xgridlines() + axes.get_ygridlines():
        line.set_alpha(0.3)

    legend = axes.get_legend()
    if legend is not None:
        labels = [text.get_text() for text in legend.get_texts()]
        column_count = max(LEGEND_WIDTH_CHARACTERS // (max(map(len, labels), default=0) + LEGEND_SYMBOL_CHARACTERS), 1)
        legend = axes.legend(
            legend.legend_handles,
            labels,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=LEGEND_OFFSET_FONT_SIZES,
            ncols=column_count,
            frameon=False,
            fontsize=9,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)


def disable_matplotlib_formulas(plot: RenderedPlot, element: Element) -> None:
    """Keep a dollar sign in the title or an axis label from starting a formula. This must precede the first draw."""
    axes = plot.handles["axis"]
    for text in (axes.title, axes.xaxis.label, axes.yaxis.label):
        text.set_parse_math(False)


def use_integer_matplotlib_y_ticks(plot: RenderedPlot, element: Element) -> None:
    """Put the ticks of the y axis at integers only."""
    plot.handles["axis"].yaxis.set_major_locator(MaxNLocator(integer=True))


def _style_ticks(scale_model: models.Axis | models.ColorBar) -> None:
    ticker = scale_model.ticker
    if isinstance(ticker, models.LogTicker):
        ticker.update(desired_num_ticks=TICK_COUNT, mantissas=LOG_TICK_MANTISSAS)
    elif isinstance(ticker, models.BasicTicker):
        ticker.desired_num_ticks = TICK_COUNT
        scale_model.formatter = models.CustomJSTickFormatter(code=TICK_FORMAT_SCRIPT)


def _add_curve_hover_tool(figure: models.Plot, *, x_label: str) -> models.HoverTool:
    """Add a hover tool whose target is an invisible region that covers the whole plot."""
    region = figure.vstrip(x0=[-HOVER_REGION_EXTENT], x1=[HOVER_REGION_EXTENT], fill_color=None, line_color=None)
    arguments = {"curves": [], "figure": figure, "x_label": x_label}
    tool = models.HoverTool(
        name=CURVE_HOVER_NAME,
        renderers=[region],
        tooltips=CURVE_TOOLTIP,
        formatters={"$x": models.CustomJSHover(args=arguments, code=CURVE_HOVER_SCRIPT)},
        point_policy="follow_mouse",
        visible=False,
    )
    figure.add_tools(tool)
    return tool
