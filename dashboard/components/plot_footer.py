"""The row under a plot: its legend, and the menu that downloads it."""

import asyncio
import base64
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import holoviews as hv
import matplotlib
import param
from bokeh.models import GlyphRenderer
from panel.custom import JSComponent

from core.errors import InputError
from core.plots.colors import NEUTRAL_COLOR
from core.plots.elements import Plot, format_scaled_name, list_elements
from core.plots.metadata import get_metadata
from core.utils.files import read_web_asset
from dashboard.components.layout import FULL_WIDTH

# Returns a function that renders the file of the given format. Only the returned function runs in another thread.
FileRendererFactory = Callable[[str], Callable[[], bytes]]

# Files are rendered outside the server's event loop, one at a time, because Matplotlib is not thread-safe.
# Its interactive backends work in the main thread only.
_export_executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix="plot-export")
matplotlib.use("agg")


class PlotFooter(JSComponent):
    """A legend whose entries hide curves, and a download menu. It also holds the painting of an off-screen figure.

    Args:
        plot_name: The name of the downloaded files, without a suffix.
        file_formats: The entries of the menu, such as "png".
        make_file_renderer: Provides the content of a file.
    """

    plot_name = param.String()
    file_formats = param.List()
    figure_id = param.String(doc="The id of the Bokeh figure.")
    plot_title = param.String()
    legend = param.List(doc="The result of `build_legend`.")
    is_empty = param.Boolean(default=True)
    empty_message = param.String(doc="Shown over the figure while `is_empty`.")

    _esm = read_web_asset("plot_footer.js")
    _stylesheets = [read_web_asset("plot_footer.css")]

    def __init__(self, plot_name: str, *, file_formats: list[str], make_file_renderer: FileRendererFactory) -> None:
        super().__init__(plot_name=plot_name, file_formats=file_formats, **FULL_WIDTH)
        self._make_file_renderer = make_file_renderer

    async def _handle_msg(self, file_format: str) -> None:
        if file_format not in self.file_formats:
            return

        reply = {"file_format": file_format, "error": "The file could not be created; see the server's log."}
        try:
            render = self._make_file_renderer(file_format)
            content = await asyncio.wrap_future(_export_executor.submit(render))
            reply = {"file_format": file_format, "base64": base64.b64encode(content).decode()}
        except InputError as error:
            reply["error"] = str(error)
        finally:
            self._send_msg(reply)


def build_legend(plot: Plot, renderers: Sequence[GlyphRenderer]) -> list[dict[str, object]]:
    """Return one entry per series and one per part: its label, its symbol, and the ids of the renderers it hides."""
    members_by_series: dict[str, list[tuple[hv.Element, GlyphRenderer]]] = {}
    members_by_part: dict[str, list[tuple[hv.Element, GlyphRenderer]]] = {}
    for element, renderer in zip(list_elements(plot), renderers):
        part = format_scaled_name(get_metadata(element).part, get_metadata(element).exponent)
        members_by_series.setdefault(get_metadata(element).series, []).append((element, renderer))
        members_by_part.setdefault(part, []).append((element, renderer))

    entries = []
    for kind, members_by_label in {"series": members_by_series, "part": members_by_part}.items():
        for label, members in members_by_label.items():
            if label:
                symbol = _choose_symbol([element for element, _ in members], is_part=kind == "part")
                renderer_ids = [renderer.id for _, renderer in members]
                entries.append({"key": f"{kind} {label}", "label": label, "renderer_ids": renderer_ids, **symbol})
    return entries


def _choose_symbol(elements: list[hv.Element], *, is_part: bool) -> dict[str, object]:
    """A part is shown by its color. A series is shown by its line style, and by its color if it has only one."""
    style = get_metadata(elements[0]).style
    if is_part:
        return {"color": style.color, "width": 3, "dash": "solid", "alpha": 1}

    has_parts = any(get_metadata(element).part for element in elements)
    symbol = style._asdict() | {"color": NEUTRAL_COLOR if has_parts else style.color}
    if isinstance(elements[0], hv.Scatter):
        symbol["dash"] = "dot"
    return symbol
