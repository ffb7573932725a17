"""Heatmaps of the activations inside a block of a wavelet network."""

import numpy as np

from core.plots.arrays import compute_peak_magnitudes, get_cell_range
from core.plots.elements import Plot, make_heatmap
from core.plots.runs import accept_run

# The extent of the axes while there are no values.
DEFAULT_CHANNEL_COUNT = 16
DEFAULT_POSITION_COUNT = 48
ATTENTION_RANGE = (1e-3, 1.0)


@accept_run
def block_coefficients(bands: np.ndarray | None, title: str = "Coefficients inside a block") -> Plot:
    """Plot the coarsest detail coefficients of a wavelet layer, with each channel divided by its peak magnitude.

    Args:
        bands: The coefficients, of shape (positions, channels), or None for an empty plot. Or the `Run` of a wavelet
            network, with the keyword `block`, counted from 1.
        title: The title of the plot.

    Returns:
        An image with one row per channel.
    """
    values = None
    channel_count = DEFAULT_CHANNEL_COUNT
    position_count = DEFAULT_POSITION_COUNT
    if bands is not None:
        values = (bands / compute_peak_magnitudes(bands)).T
        channel_count, position_count = values.shape

    return make_heatmap(
        values,
        title=title,
        x_label="Coefficient index, coarsest level",
        y_label="Channel",
        color_label="Coefficient / peak",
        x_extent=get_cell_range(position_count),
        y_extent=get_cell_range(channel_count),
        color_range=(-1, 1),
        palette="diverging",
        has_integer_rows=True,
    )


@accept_run
def attention(weights: np.ndarray | None, title: str = "Attention") -> Plot:
    """Plot an attention matrix on a logarithmic color scale.

    Args:
        weights: Of shape (query positions, key positions), with rows that sum to 1, or None for an empty plot. Or the
            `Run` of a MAWNO, with the keyword `block`, counted from 1.
        title: The title of the plot.

    Returns:
        An image with one row per query position.
    """
    position_count = DEFAULT_POSITION_COUNT if weights is None else len(weights)
    return make_heatmap(
        weights,
        title=title,
        x_label="Key position",
        y_label="Query position",
        color_label="Weight",
        x_extent=get_cell_range(position_count),
        y_extent=get_cell_range(position_count),
        color_range=ATTENTION_RANGE,
        log_color=True,
        has_integer_rows=True,
    )
