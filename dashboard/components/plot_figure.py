"""A HoloViews plot that is rendered once with Bokeh, and then follows plots of the same structure."""

from collections.abc import Callable

import holoviews as hv
import numpy as np
from bokeh import events, models

from core.plots.arrays import Interval
from core.plots.elements import Plot, get_axis_ranges, list_elements
from core.plots.export import render_with_bokeh
from core.plots.metadata import get_metadata
from core.plots.sampling import downsample_element, select_curve_samples, select_heatmap_columns

RESET_ZOOM_SCRIPT = "cb_obj.origin.reset.emit()"
SOURCE_NAMES = {hv.Curve: "curve", hv.Scatter: "dots", hv.Area: "band", hv.Labels: "labels"}
CURSOR_COLOR = "#777"


def get_structure(plot: Plot) -> tuple[object, ...]:
    """Return a value that two plots share if they differ only in their data, their limits and their title."""
    structure = []
    for element in list_elements(plot):
        label = "" if element is plot else element.label
        dimension_labels = tuple(dimension.label for dimension in element.kdims + element.vdims)
        structure.append((type(element), element.id, label, dimension_labels))  # `id` identifies the options.
    return tuple(structure)


class PlotFigure:
    """The Bokeh figure of a plot. It draws few samples of the visible range, and selects them again after a zoom.

    Args:
        plot: The first plot.
        name: The name of the figure, and the prefix of the names of its data sources.
        height: The height in pixels. The width fills the container.
        x_range: The range of the x axis, which other figures may share.
        y_range: Likewise for the y axis.

    Attributes:
        figure: The Bokeh figure.
        structure: The result of `get_structure` for every plot that the figure can show.
        renderers: The Bokeh renderer of each element of the plot.
    """

    def __init__(self, plot: Plot, *, name: str, height: int, x_range: models.Range1d, y_range: models.Range1d) -> None:
        self.structure = get_structure(plot)
        self._plot = plot
        self._height = height
        self._x_range = x_range
        self._y_range = y_range
        self._update_ranges()

        self._pipe = hv.streams.Pipe(data=self._downsample_plot())
        stream_map = hv.DynamicMap(lambda data: data, streams=[self._pipe])
        self._rendered_plot = render_with_bokeh(stream_map)
        element_plots = self._rendered_plot.subplots or {"": self._rendered_plot}
        self.figure = self._rendered_plot.state
        self.renderers = [element_plot.handles["glyph_renderer"] for element_plot in element_plots.values()]
        self._adapt_figure(name)
        self._apply_size()
        self._name_sources(name)
        self._write_sources()

    def stream_plot(self, plot: Plot) -> None:
        """Show `plot` by sending it through the HoloViews `Pipe`, unless it has the same data as the current one."""
        has_new_data = not _have_equal_data(plot, self._plot)
        self._plot = plot
        has_new_ranges = self._update_ranges()
        if has_new_data or has_new_ranges:
            self._pipe.send(self._downsample_plot())
            self._apply_size()  # HoloViews restores the fixed size of a standalone plot.
            self._write_sources()
        self._update_annotations()

    def write_plot(self, plot: Plot) -> None:
        """Show `plot` by writing into the data sources, which takes a fraction of the time of `stream_plot`."""
        if any(isinstance(element, hv.Area | hv.Labels) for element in list_elements(plot)):
            self.stream_plot(plot)
            return

        self._plot = plot
        self._update_ranges()
        self._write_sources()
        self._update_annotations()

    def add_cursor(self) -> None:
        """Add a vertical line named `{name}-cursor`. At the overlay level, it moves without a repaint of the plot."""
        cursor = models.Span(location=0, dimension="height", level="overlay", line_width=2, line_color=CURSOR_COLOR)
        cursor.name = f"{self.figure.name}-cursor"
        self.figure.add_layout(cursor)

    def watch_dot_clicks(self, on_select: Callable[[str], None]) -> None:
        """Call `on_select` with the run of each dot that is clicked."""
        renderers = []
        for element, renderer in zip(list_elements(self._plot), self.renderers):
            if "run" in element.vdims:
                _watch_selection(renderer.data_source, on_select)
                renderers.append(renderer)
        self.figure.add_tools(models.TapTool(renderers=renderers))

    def close(self) -> None:
        """Detach the figure from its stream."""
        self._rendered_plot.cleanup()

    def _adapt_figure(self, name: str) -> None:
        """Fit the figure into a page. Dragging zooms in, and a double click resets the zoom."""
        figure = self.figure
        figure.update(
            name=name,
            x_range=self._x_range,
            y_range=self._y_range,
            toolbar_location=None,
            min_border_left=64,
            min_border_right=14,
            border_fill_alpha=0,
            background_fill_alpha=0,
            # The footer has the legend, because Bokeh would rebuild its own whenever a data source changes.
            right=[layout for layout in figure.right if not isinstance(layout, models.Legend)],
            center=[layout for layout in figure.center if not isinstance(layout, models.Legend)],
            tools=[tool for tool in figure.tools if isinstance(tool, models.BoxZoomTool | models.HoverTool)],
        )
        figure.js_on_event(events.DoubleTap, models.CustomJS(code=RESET_ZOOM_SCRIPT))
        figure.on_event(events.RangesUpdate, self._write_sources)

        # Bokeh prepares every variant of a glyph whenever its data changes.
        for renderer in self.renderers:
            renderer.update(selection_glyph=None, nonselection_glyph=None, muted_glyph=None, hover_glyph=None)

    def _apply_size(self) -> None:
        self.figure.update(
            frame_width=None, frame_height=None, width=None, height=self._height, sizing_mode="stretch_width", margin=0
        )

    def _name_sources(self, name: str) -> None:
        counts = dict.fromkeys(SOURCE_NAMES, 0)
        for element, renderer in zip(list_elements(self._plot), self.renderers):
            element_type = type(element)
            if element_type is hv.Image:
                renderer.data_source.name = f"{name}-image"
            elif get_metadata(element).is_data:
                renderer.data_source.name = f"{name}-{SOURCE_NAMES[element_type]}-{counts[element_type]}"
                renderer.data_source.tags = [get_metadata(element).series, get_metadata(element).part]
                counts[element_type] += 1

    def _get_visible_ranges(self) -> tuple[Interval, Interval]:
        return (self._x_range.start, self._x_range.end), (self._y_range.start, self._y_range.end)

    def _downsample_plot(self) -> Plot:
        x_range, y_range = self._get_visible_ranges()
        elements = [downsample_element(element, x_range, y_range) for element in list_elements(self._plot)]
        return self._plot.clone(elements) if isinstance(self._plot, hv.Overlay) else elements[0]

    def _write_sources(self) -> None:
        """Write the visible samples into each data source in which they differ, so that nothing else is sent."""
        for element, renderer in zip(list_elements(self._plot), self.renderers):
            columns = _build_columns(element, *self._get_visible_ranges())
            source = renderer.data_source
            if not all(_are_equal(values, source.data.get(name)) for name, values in columns.items()):
                source.data = columns

    def _update_ranges(self) -> bool:
        """Apply only the limits that have changed, so that a zoom is preserved. Return whether any has."""
        has_changed = False
        for axis_range, (start, end) in zip((self._x_range, self._y_range), get_axis_ranges(self._plot)):
            if (start, end) != (axis_range.reset_start, axis_range.reset_end):
                axis_range.update(start=start, end=end, reset_start=start, reset_end=end)
                has_changed = True
        return has_changed

    def _update_annotations(self) -> None:
        self.figure.title.text = self._plot.label
        if isinstance(self._plot, hv.Image):
            low, high = self._plot.vdims[0].range
            self.renderers[0].glyph.color_mapper.update(low=low, high=high)


def _build_columns(element: hv.Element, x_range: Interval, y_range: Interval) -> dict[str, object]:
    """Return the columns of the element's data source, or none for an element that only HoloViews converts."""
    if isinstance(element, hv.Image):
        values, (left, right) = select_heatmap_columns(element, x_range)
        _, bottom, _, top = element.bounds.lbrt()
        image = np.ascontiguousarray(values[::-1])
        return {"image": [image], "x": [left], "y": [bottom], "dw": [right - left], "dh": [top - bottom]}
    if type(element) is hv.Curve:  # An `Area` is a subclass.
        x, y = select_curve_samples(element, x_range, y_range)
        return {"x": x, "y": y}
    if isinstance(element, hv.Scatter):
        return dict(element.data)
    return {}


def _are_equal(first: object, second: object) -> bool:
    """Compare two arrays by their bytes, so that NaN equals NaN."""
    first_array = np.asarray(first)
    second_array = np.asarray(second)
    return first_array.shape == second_array.shape and first_array.tobytes() == second_array.tobytes()


def _have_equal_data(first: Plot, second: Plot) -> bool:
    if isinstance(first, hv.Image):
        return first.bounds.lbrt() == second.bounds.lbrt() and _are_equal(first.data, second.data)

    for first_element, second_element in zip(first.values(), second.values()):
        if not all(_are_equal(values, second_element.data[name]) for name, values in first_element.data.items()):
            return False
    return True


def _watch_selection(source: models.ColumnDataSource, on_select: Callable[[str], None]) -> None:
    def handle_selection(attribute: str, old_indices: list[int], indices: list[int]) -> None:
        if indices:
            source.selected.indices = []
            on_select(str(source.data["run"][indices[0]]))

    source.selected.on_change("indices", handle_selection)
