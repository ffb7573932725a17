"""Conversion of plots to the content of image, HTML and CSV files."""

import csv
import html
import io
from collections.abc import Iterator, Sequence

import holoviews as hv
import matplotlib.pyplot as plt
import numpy as np
from bokeh import models
from bokeh.embed import components
from bokeh.resources import Resources
from holoviews.plotting import Plot as RenderedPlot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from core.plots.elements import Plot, has_data, list_elements
from core.plots.metadata import get_metadata

IMAGE_DPI = 150
ANIMATION_DPI = 100
ANIMATION_SIZE_INCHES = (6.4, 5)
ANIMATION_MARGINS = {"left": 0.13, "right": 0.96, "bottom": 0.2, "top": 0.9}
FRAME_MILLISECONDS = 120
LAYOUT_COLUMN_COUNT = 2
MATPLOTLIB_LAYOUT = {"sublabel_format": "", "fig_inches": 5.5, "aspect_weight": 1, "hspace": 0.35, "vspace": 0.55}

# A spreadsheet evaluates a cell that starts with one of these as a formula.
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
CSV_NUMBER_FORMAT = ".12g"
ROUNDING_ERROR_FRACTION = 1e-9  # Of a heatmap's cell. A coordinate that is closer to 0 is 0.
HTML_DOCUMENT = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<title>{title}</title>
<link rel="icon" href="data:,">
<body style="font: 14px system-ui, sans-serif">
<h1>{title}</h1>
<div style="display: flex; flex-wrap: wrap; gap: 20px">{figures}</div>
</body>
</html>
"""

Row = list[str | float]


def render_with_bokeh(plot: Plot | hv.DynamicMap) -> RenderedPlot:
    """Render `plot` without HoloViews' theme, which would replace that of the current dashboard session."""
    return hv.renderer("bokeh").instance(theme=None).get_plot(plot)


def make_layout(plots: Sequence[Plot]) -> hv.Layout:
    """Arrange `plots` in a grid, in which each keeps its own axis limits and color scale."""
    layout = hv.Layout(list(plots)).cols(LAYOUT_COLUMN_COUNT)
    layout = layout.opts(backend="bokeh", shared_axes=False, title="")
    return layout.opts(backend="matplotlib", shared_axes=False, title="", **MATPLOTLIB_LAYOUT)


def render_file(plots: Sequence[Plot], file_format: str, *, title: str) -> bytes:
    """Return the content of a file that shows `plots` in a grid.

    Args:
        plots: One or more plots.
        file_format: "png", "svg", "pdf", or "html" for a page that works offline.
        title: The heading of an HTML page.
    """
    if file_format == "html":
        return HTML_DOCUMENT.format(title=html.escape(title), figures=render_html_fragment(plots)).encode()

    content = plots[0] if len(plots) == 1 else make_layout(plots)
    figure = hv.render(content, backend="matplotlib")
    stream = io.BytesIO()
    figure.savefig(stream, format=file_format, dpi=IMAGE_DPI, bbox_inches="tight")
    plt.close(figure)
    return stream.getvalue()


def render_gif(animation: hv.HoloMap) -> bytes:
    """Return the content of a GIF file with one frame per entry of `animation`."""
    rendered_plot = hv.renderer("matplotlib").get_plot(animation)
    figure = rendered_plot.state
    figure.set(dpi=ANIMATION_DPI, size_inches=ANIMATION_SIZE_INCHES)
    figure.subplots_adjust(**ANIMATION_MARGINS)
    canvas = FigureCanvasAgg(figure)

    # HoloViews' own GIF writer is slower, because it lays out and draws each frame repeatedly.
    frames = []
    for key in rendered_plot.keys:
        rendered_plot.update_frame(key)
        canvas.draw()
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    plt.close(figure)

    stream = io.BytesIO()
    frames[0].save(stream, "GIF", save_all=True, append_images=frames[1:], duration=FRAME_MILLISECONDS, loop=0)
    return stream.getvalue()


def render_html_fragment(plots: Sequence[Plot], *, stretch_width: bool = False) -> str:
    """Render `plots` as HTML that works offline: one element per plot, BokehJS, and the plots' data.

    Args:
        plots: The plots.
        stretch_width: Whether each plot fills the width of its container, instead of having a fixed size.
    """
    figures = [_render_bokeh_figure(plot, stretch_width=stretch_width) for plot in plots]
    data_script, elements = components(figures)
    library_sources = Resources("inline", components=["bokeh"]).js_raw

    containers = "".join(f"<div>{element}</div>" for element in elements)
    library_scripts = "".join(f"<script>{source}</script>" for source in library_sources)
    return containers + library_scripts + data_script


def render_csv(plot: Plot) -> bytes:
    """Return a CSV file with one row per sample of `plot`, at its full resolution and without scaling."""
    rows = _iterate_heatmap_rows(plot) if isinstance(plot, hv.Image) else _iterate_overlay_rows(plot)
    stream = io.StringIO()
    writer = csv.writer(stream)
    for row in rows:
        writer.writerow([_format_cell(cell) for cell in row])
    return stream.getvalue().encode()


def _render_bokeh_figure(plot: Plot, *, stretch_width: bool) -> models.Plot:
    figure = render_with_bokeh(plot).state
    if stretch_width:
        figure.update(frame_width=None, width=None, sizing_mode="stretch_width")
    return figure


def _format_cell(cell: str | float) -> str:
    if isinstance(cell, str):
        return f"'{cell}" if cell.startswith(FORMULA_PREFIXES) else cell
    return format(cell, CSV_NUMBER_FORMAT) if np.isfinite(cell) else ""


def _iterate_heatmap_rows(heatmap: hv.Image) -> Iterator[Row]:
    yield [dimension.label for dimension in heatmap.dimensions()]
    if not has_data(heatmap):
        return

    left, bottom, right, top = heatmap.bounds.lbrt()
    row_count, column_count = heatmap.data.shape
    y_centers = _compute_cell_centers(bottom, top, row_count)
    for x, column in zip(_compute_cell_centers(left, right, column_count), heatmap.data[::-1].T):
        for y, value in zip(y_centers, column):
            yield [x, y, value]


def _compute_cell_centers(start: float, end: float, cell_count: int) -> np.ndarray:
    cell_size = (end - start) / cell_count
    centers = start + cell_size * (np.arange(cell_count) + 0.5)
    return np.where(np.abs(centers) < ROUNDING_ERROR_FRACTION * cell_size, 0, centers)


def _iterate_overlay_rows(overlay: hv.Overlay) -> Iterator[Row]:
    elements = list_elements(overlay)
    x_dimension, y_dimension = elements[0].dimensions()[:2]
    yield ["Series", "Part", x_dimension.label, y_dimension.label]

    for element in elements:
        if not get_metadata(element).is_data:
            continue

        x = element.data["x"]
        categories = get_metadata(element).categories
        x_cells = [categories[round(position)] for position in x] if categories else x

        columns_by_part = {get_metadata(element).part: "y"}
        if isinstance(element, hv.Area):
            columns_by_part = {"lower quartile": "y", "upper quartile": "upper"}

        for part, column_name in columns_by_part.items():
            parts = element.data.get("run", [part] * len(x))
            values = element.data[column_name] / 10.0 ** get_metadata(element).exponent
            for part_cell, x_cell, value in zip(parts, x_cells, values):
                yield [get_metadata(element).series, part_cell, x_cell, value]
