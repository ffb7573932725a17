"""The component that shows a plot of `core.plots` on a page."""

import functools
from collections.abc import Callable, Iterable

import holoviews as hv
import numpy as np
import panel as pn
from bokeh import models
from panel.viewable import Viewable

from core.plots.elements import Plot, has_data
from core.plots.export import render_csv, render_file, render_gif
from dashboard.components.layout import FULL_WIDTH, make_grid
from dashboard.components.plot_figure import PlotFigure, get_structure
from dashboard.components.plot_footer import PlotFooter, build_legend

FILE_FORMATS = ["png", "svg", "pdf", "html", "csv"]


class PlotView:
    """Shows successive plots, with a legend and a download menu. Nothing is rendered until the first `show`.

    Args:
        name: The name of the Bokeh figure and of downloaded files. The data sources are named `{name}-image`,
            `{name}-curve-{index}` and `{name}-dots-{index}`.
        height: The height of the figure in pixels. The width fills the container.
        x_range: A range to share with other views, which links their zoom; by default a new one.
        y_range: Likewise for the y axis.
        has_cursor: Whether the figure has a vertical line, named `{name}-cursor`, that a script can move.
        on_select: Called with the run of a dot that is clicked.
        get_export_plot: Returns the plot to download, if that is not the one last passed to `show`.
        get_animation: Returns the frames of a GIF, which the menu then offers.

    Attributes:
        layout: The component to put on the page.
        plot: The current plot, at its full resolution.
    """

    def __init__(
        self,
        name: str,
        *,
        height: int = 280,
        x_range: models.Range1d | None = None,
        y_range: models.Range1d | None = None,
        has_cursor: bool = False,
        on_select: Callable[[str], None] | None = None,
        get_export_plot: Callable[[], Plot] | None = None,
        get_animation: Callable[[], hv.HoloMap] | None = None,
    ) -> None:
        self.name = name
        self.plot: Plot | None = None
        self._height = height
        self._x_range = x_range or models.Range1d()
        self._y_range = y_range or models.Range1d()
        self._has_cursor = has_cursor
        self._on_select = on_select
        self._get_export_plot = get_export_plot
        self._get_animation = get_animation
        self._figure: PlotFigure | None = None

        file_formats = FILE_FORMATS if get_animation is None else [*FILE_FORMATS, "gif"]
        self._footer = PlotFooter(name, file_formats=file_formats, make_file_renderer=self._make_file_renderer)

        # A Pane isolates its figure's layout. Without it, any change of size lays out every plot again.
        self._container = models.Pane(styles={"width": "100%", "height": f"{height}px"})
        figure_pane = pn.pane.Bokeh(models.Row(self._container, sizing_mode="stretch_width"), margin=0)
        self.layout = pn.Column(figure_pane, self._footer, **FULL_WIDTH)

    def show(self, plot: Plot, empty_message: str = "", *, direct: bool = False) -> None:
        """Show `plot`. The figure is replaced only if the plot has other curves or other axes than the current one.

        Args:
            plot: A result of a function in `core.plots`.
            empty_message: The text to show if `plot` has no data.
            direct: Whether to write into the data sources instead of streaming, which is fast enough for a slider.
        """
        self.plot = plot
        if self._figure is None or self._figure.structure != get_structure(plot):
            self._replace_figure(plot)
        elif direct:
            self._figure.write_plot(plot)
        else:
            self._figure.stream_plot(plot)

        is_empty = not has_data(plot)
        self._footer.param.update(plot_title=plot.label, is_empty=is_empty, empty_message=empty_message)

    def clear(self, message: str = "") -> None:
        """Remove the data of the current plot, if there is one, and show `message` over its axes."""
        if isinstance(self.plot, hv.Image):
            self.show(self.plot.clone(np.full_like(self.plot.data, np.nan)), message, direct=True)
        elif self.plot is not None:
            self.show(self.plot.clone([_remove_samples(element) for element in self.plot]), message, direct=True)

    def _replace_figure(self, plot: Plot) -> None:
        if self._figure is not None:
            self._figure.close()

        self._figure = PlotFigure(
            plot, name=self.name, height=self._height, x_range=self._x_range, y_range=self._y_range
        )
        if self._has_cursor:
            self._figure.add_cursor()
        if self._on_select is not None:
            self._figure.watch_dot_clicks(self._on_select)

        self._container.elements = [self._figure.figure]
        self._footer.param.update(figure_id=self._figure.figure.id, legend=build_legend(plot, self._figure.renderers))

    def _make_file_renderer(self, file_format: str) -> Callable[[], bytes]:
        if file_format == "gif" and self._get_animation is not None:
            return functools.partial(render_gif, self._get_animation())

        plot = self.plot if self._get_export_plot is None else self._get_export_plot()
        assert plot is not None  # The menu is disabled until there is data.
        if file_format == "csv":
            return functools.partial(render_csv, plot)
        return functools.partial(render_file, [plot], file_format, title=plot.label)


def make_plot_row(views: Iterable[PlotView], *, columns: str = "1fr 1fr") -> Viewable:
    """Lay out `views` in a grid with the track sizes `columns`, such as "5fr 3fr"."""
    return make_grid(*[view.layout for view in views], columns=columns)


def _remove_samples(element: hv.Element) -> hv.Element:
    return element.clone({name: values[:0] for name, values in element.data.items()})
