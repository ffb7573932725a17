"""What legends, downsampling and CSV files need to know about an element. It is stored as a constant dimension."""

from typing import Literal, NamedTuple

import holoviews as hv

from core.plots.colors import NEUTRAL_COLOR

# How a page selects the samples to draw; see `core.plots.sampling`. "arc-length" is for a curve whose x may decrease.
Sampling = Literal["all", "min-max", "max", "arc-length"]

METADATA_DIMENSION = hv.Dimension("metadata")
DASHES = ("solid", "dashed", "dotted", "dashdot")


class LineStyle(NamedTuple):
    """The appearance of a curve. `width` is in pixels."""

    color: str = NEUTRAL_COLOR
    width: float = 2.0
    dash: str = "solid"
    alpha: float = 1.0


class Metadata(NamedTuple):
    """The description of one element.

    Attributes:
        series: The model or run that it belongs to.
        part: What distinguishes it from the other curves of that series, such as a state's name.
        exponent: Its y values are the data times 10 to this power.
        categories: The names of the positions x = 0, 1, ..., if the x axis is categorical.
        is_data: False for a guide or a label, which a CSV file omits.
    """

    series: str = ""
    style: LineStyle = LineStyle()
    part: str = ""
    exponent: int = 0
    sampling: Sampling = "all"
    categories: tuple[str, ...] = ()
    is_data: bool = True


def get_metadata(element: hv.Element) -> Metadata:
    """Return the metadata of an element that a function of `core.plots` created."""
    return element.cdims[METADATA_DIMENSION]


def get_indexed_dash(index: int) -> str:
    """Return the name of a dash pattern; index 0 is a solid line."""
    return DASHES[index % len(DASHES)]
