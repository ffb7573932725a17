"""The HoloViews elements of which every plot is made.

The dimensions are named "x", "y" and "z", and their `range` is the limits of the axis or the color scale.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

import holoviews as hv
import numpy as np
from numpy.typing import ArrayLike

from core.plots import options
from core.plots.arrays import Interval, replace_undrawable_values
from core.plots.colors import NEUTRAL_COLOR
from core.plots.metadata import METADATA_DIMENSION, LineStyle, Metadata, Sampling, get_metadata
from core.plots.options import AxisOptions, Palette, TextAlignment

Plot: TypeAlias = hv.Overlay | hv.Image

SUPERSCRIPT_DIGITS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
COMPARED_LINE_WIDTH = 1.8
REFERENCE_LINE_WIDTH = 7.0
REFERENCE_ALPHA = 0.4
MAX_CACHED_DIMENSIONS = 512


@dataclass(frozen=True)
class Axes:
    """The axes of a line plot, which create its elements.

    Attributes:
        x_range: The limits of the x axis; likewise `y_range`.
        categories: The names of the categories at x = 0, 1, ..., if the x axis is categorical.
    """

    x_label: str
    y_label: str
    _: KW_ONLY
    x_range: Interval
    y_range: Interval
    log_y: bool = False
    categories: tuple[str, ...] = ()

    def make_curve(
        self,
        x: ArrayLike,
        y: ArrayLike,
        style: LineStyle,
        *,
        series: str,
        part: str = "",
        exponent: int = 0,
        sampling: Sampling = "min-max",
    ) -> hv.Curve:
        """Return a curve of data, with a legend entry. It is drawn at `y` times 10 to the power of `exponent`."""
        label = ": ".join(text for text in (series, format_scaled_name(part, exponent)) if text)
        metadata = Metadata(series, style, part=part, exponent=exponent, sampling=sampling)
        # The dots of a categorical plot have tooltips of their own.
        template = options.get_curve_template(style, self._options, has_hover=not self.categories)
        scaled_y = replace_undrawable_values(y) * 10.0**exponent
        return self._make_element(template, {"x": x, "y": scaled_y}, metadata, label=label)

    def make_guide(self, x: ArrayLike, y: ArrayLike, style: LineStyle, *, series: str = "") -> hv.Curve:
        """Return an auxiliary line without a legend entry. NaN separates its segments."""
        template = options.get_curve_template(style, self._options, has_hover=False)
        return self._make_element(template, {"x": x, "y": y}, Metadata(series, style, is_data=False))

    def make_band(self, x: ArrayLike, quartiles: np.ndarray, *, color: str, series: str) -> hv.Area:
        """Return the area between the lower and the upper `quartiles`, which have shape (2, len(x))."""
        template = options.get_band_template(color, self._options)
        columns = {"x": x, "y": quartiles[0], "upper": quartiles[1]}
        metadata = Metadata(series, LineStyle(color))
        return self._make_element(template, columns, metadata, extra_labels={"upper": "Upper quartile"})

    def make_dots(
        self,
        columns: Mapping[str, ArrayLike],
        extra_labels: Mapping[str, str],
        *,
        color: str,
        series: str,
        marker: str = "circle",
        label: str = "",
    ) -> hv.Scatter:
        """Return dots at the `columns` "x" and "y". Their tooltips also show the columns in `extra_labels`."""
        template = options.get_dots_template(color, marker, self._options)
        metadata = Metadata(series, LineStyle(color))
        return self._make_element(template, columns, metadata, extra_labels=extra_labels, label=label)

    def make_labels(
        self,
        x: ArrayLike,
        y: ArrayLike,
        texts: Sequence[str],
        *,
        color: str = NEUTRAL_COLOR,
        alignment: TextAlignment = "left",
        series: str = "",
    ) -> hv.Labels:
        """Return `texts`, each of which starts or ends at its coordinates."""
        template = options.get_labels_template(color, alignment, self._options)
        padded_texts = [f" {text} " for text in texts]  # The spaces separate a text from a line at its anchor.
        return hv.Labels(
            {"x": np.asarray(x, float), "y": np.asarray(y, float), "text": np.array(padded_texts, dtype=str)},
            kdims=list(self._dimensions),
            vdims=["text"],
            cdims={METADATA_DIMENSION: Metadata(series, LineStyle(color), is_data=False)},
            datatype=["dictionary"],
            id=template.id,
        )

    def make_overlay(self, elements: Sequence[hv.Element], title: str) -> hv.Overlay:
        """Combine `elements` into a plot. Without any, the plot has only its axes."""
        elements = elements or [self.make_guide([], [], LineStyle())]
        return hv.Overlay(list(elements), label=title, id=options.get_overlay_template().id)

    @property
    def _options(self) -> AxisOptions:
        return AxisOptions(self.log_y, self.categories)

    @property
    def _dimensions(self) -> tuple[hv.Dimension, hv.Dimension]:
        return _make_dimension("x", self.x_label, self.x_range), _make_dimension("y", self.y_label, self.y_range)

    def _make_element(
        self,
        template: hv.Element,
        columns: Mapping[str, ArrayLike],
        metadata: Metadata,
        *,
        extra_labels: Mapping[str, str] | None = None,
        label: str = "",
    ) -> hv.Element:
        data = {name: np.asarray(values) for name, values in columns.items()}
        data["x"] = replace_undrawable_values(data["x"])
        data["y"] = replace_undrawable_values(data["y"])

        x_dimension, y_dimension = self._dimensions
        extra_dimensions = [hv.Dimension(name, label=text) for name, text in (extra_labels or {}).items()]
        return type(template)(
            data,
            kdims=[x_dimension],
            vdims=[y_dimension, *extra_dimensions],
            cdims={METADATA_DIMENSION: metadata._replace(categories=self.categories)},
            label=label,
            datatype=["dictionary"],
            id=template.id,
        )


def make_heatmap(
    values: np.ndarray | None,
    *,
    title: str,
    x_label: str,
    y_label: str,
    color_label: str,
    x_extent: Interval,
    y_extent: Interval,
    color_range: Interval,
    x_range: Interval | None = None,
    y_range: Interval | None = None,
    palette: Palette = "sequential",
    log_color: bool = False,
    has_integer_rows: bool = False,
) -> hv.Image:
    """Return an image with a color bar.

    Args:
        values: Of shape (rows, columns), with the bottom row first, or None for an empty plot.
        title: The title of the plot.
        x_label: The label of the x axis.
        y_label: The label of the y axis.
        color_label: The title of the color bar.
        x_extent: The interval from the left edge of the first column to the right edge of the last.
        y_extent: Likewise for the rows.
        color_range: The values at the two ends of the palette.
        x_range: The limits of the x axis; by default `x_extent`.
        y_range: Likewise for the y axis.
        palette: "diverging" for signed values, or "sequential" for magnitudes.
        log_color: Whether the values are magnitudes, on a logarithmic color scale.
        has_integer_rows: Whether the y axis has ticks only at integers.
    """
    if values is None:
        values = np.full((2, 2), np.nan)

    template = options.get_heatmap_template(
        palette, color_label, log_color=log_color, has_integer_rows=has_integer_rows
    )
    return hv.Image(
        replace_undrawable_values(values)[::-1],  # HoloViews expects the top row first.
        bounds=(x_extent[0], y_extent[0], x_extent[1], y_extent[1]),
        kdims=[_make_dimension("x", x_label, x_range or x_extent), _make_dimension("y", y_label, y_range or y_extent)],
        vdims=[_make_dimension("z", color_label, color_range)],
        cdims={METADATA_DIMENSION: Metadata(sampling="max" if log_color else "all")},
        label=title,
        datatype=["image"],
        id=template.id,
    )


def make_comparison_style(color: str, *, is_reference: bool, dash: str = "solid") -> LineStyle:
    """Return the style of a model, or of its reference: wide and translucent, to stay visible under the model."""
    if is_reference:
        return LineStyle(color, REFERENCE_LINE_WIDTH, alpha=REFERENCE_ALPHA)
    return LineStyle(color, COMPARED_LINE_WIDTH, dash)


def format_scaled_name(name: str, exponent: int) -> str:
    """Return `name`, followed by a factor such as "× 10³" unless `exponent` is 0."""
    if exponent == 0:
        return name
    return f"{name} × 10{str(exponent).translate(SUPERSCRIPT_DIGITS)}"


def list_elements(plot: Plot) -> list[hv.Element]:
    """Return the elements of `plot`, in the order in which they are drawn."""
    return plot.values() if isinstance(plot, hv.Overlay) else [plot]


def get_axis_ranges(plot: Plot) -> tuple[Interval, Interval]:
    """Return the limits of the x axis and of the y axis."""
    element = list_elements(plot)[0]
    x_dimension, y_dimension = (element.kdims + element.vdims)[:2]
    return x_dimension.range, y_dimension.range


def has_data(plot: Plot) -> bool:
    """Return whether `plot` has a finite value, besides those of its guides and labels."""
    if isinstance(plot, hv.Image):
        return bool(np.isfinite(plot.data).any())
    return any(get_metadata(element).is_data and np.isfinite(element.data["y"]).any() for element in plot.values())


def _make_dimension(name: str, label: str, limits: Interval) -> hv.Dimension:
    return _make_cached_dimension(name, label, float(limits[0]), float(limits[1]))


@functools.lru_cache(maxsize=MAX_CACHED_DIMENSIONS)
def _make_cached_dimension(name: str, label: str, low: float, high: float) -> hv.Dimension:
    return hv.Dimension(name, label=label, range=(low, high))
