"""Plots of wavelet detail coefficients by level and position, and of mother wavelets."""

import math
from collections.abc import Sequence

import numpy as np
import pywt

from core.plots.arrays import Interval, compute_peak_magnitudes, get_cell_range
from core.plots.elements import Plot, make_heatmap
from core.plots.odes import format_time_label
from core.plots.runs import accept_run

DEFAULT_COLUMN_COUNT = 256
MAGNITUDE_RANGE = (1e-8, 1.0)  # Relative to the peak of the signal.

SVG_WIDTH = 80
SVG_HEIGHT = 40
SVG_X_MARGIN = 1
SVG_AMPLITUDE = 18
SVG_REFINEMENT_LEVEL = 5
SVG_MIN_MAGNITUDE_FRACTION = 0.004  # Tails below this fraction of the peak are cropped.
SVG_PADDING_SAMPLE_COUNT = 4


@accept_run
def wavelet_heatmap(
    signal: np.ndarray | None,
    t_end: float,
    wavelet: str = "sym9",
    levels: int = 8,
    *,
    title: str = "Wavelet coefficients",
    peak: float | None = None,
    points: int | None = None,
    t_start: float = 0.0,
    time_name: str = "t",
) -> Plot:
    """Plot the magnitudes of a signal's detail coefficients by level and time.

    Args:
        signal: Evenly spaced samples from `t_start` to `t_end`, of shape (times,), or None for an empty plot.
            Or the `Run` of a fit or a family, with the keyword `state`, an index.
        t_end: The time of the last sample.
        wavelet: The name of a PyWavelets wavelet.
        levels: The number of levels.
        title: The title of the plot.
        peak: The value by which the magnitudes are divided; by default, the largest magnitude of `signal`.
        points: The size of a finer grid to which the level numbers refer. The levels that `signal` is too coarse
            to resolve are left blank.
        t_start: The time of the first sample.
        time_name: The name of the independent variable.

    Returns:
        An image with one row per level.
    """
    magnitudes = None
    if signal is not None:
        refinement_factor = (points or len(signal)) / len(signal)
        blank_level_count = round(math.log2(refinement_factor))
        blank_level_count = min(max(blank_level_count, 0), levels - 1)

        finest_detail_count = math.ceil(len(signal) / 2)
        level_count = levels - blank_level_count
        magnitudes = compute_detail_magnitudes(signal, wavelet, level_count, column_count=finest_detail_count)
        magnitudes /= peak or compute_peak_magnitudes(signal[:, None]).item()
        magnitudes = np.pad(magnitudes, ((blank_level_count, 0), (0, 0)), constant_values=np.nan)

    x_label = format_time_label(time_name)
    return build_level_heatmap(magnitudes, x_range=(t_start, t_end), level_count=levels, title=title, x_label=x_label)


def build_level_heatmap(
    magnitudes: np.ndarray | None, *, x_range: Interval, level_count: int, title: str, x_label: str
) -> Plot:
    """Plot detail magnitudes on a logarithmic color scale.

    Args:
        magnitudes: A result of `compute_detail_magnitudes` divided by the signal's peak, of shape (levels, columns),
            or None for an empty plot.
        x_range: The interval that the columns cover.
        level_count: The number of levels.
        title: The title of the plot.
        x_label: The label of the x axis.

    Returns:
        An image with one row per level.
    """
    return make_heatmap(
        magnitudes,
        title=title,
        x_label=x_label,
        y_label="Level (1 is finest)",
        color_label="Magnitude / peak",
        x_extent=x_range,
        y_extent=get_cell_range(level_count),
        color_range=MAGNITUDE_RANGE,
        log_color=True,
        has_integer_rows=True,
    )


def compute_detail_magnitudes(
    signal: np.ndarray,
    wavelet: str,
    level_count: int,
    *,
    column_count: int = DEFAULT_COLUMN_COUNT,
    periodic: bool = False,
) -> np.ndarray:
    """Compute the largest detail amplitude of each level in equal bins along the signal.

    Args:
        signal: Of shape (..., samples).
        wavelet: The name of a PyWavelets wavelet.
        level_count: The number of levels.
        column_count: The number of bins.
        periodic: Whether the signal is extended periodically, rather than by antisymmetric reflection.

    Returns:
        An array of shape (..., level_count, column_count), with the finest level first.
    """
    rows = []
    for detail in _compute_aligned_details(signal.astype(float), wavelet, level_count, periodic=periodic):
        bin_starts = np.arange(column_count) * detail.shape[-1] // column_count
        if column_count >= detail.shape[-1]:
            rows.append(np.abs(detail).take(bin_starts, axis=-1))
        else:
            rows.append(np.maximum.reduceat(np.abs(detail), bin_starts, axis=-1))
    return np.stack(rows, axis=-2)


def render_wavelet_svg(wavelet: str) -> str:
    """Return a small inline SVG image of the mother wavelet of the PyWavelets wavelet `wavelet`."""
    values = pywt.Wavelet(wavelet).wavefun(level=SVG_REFINEMENT_LEVEL)[1]
    peak = np.abs(values).max()
    support = np.flatnonzero(np.abs(values) > SVG_MIN_MAGNITUDE_FRACTION * peak)
    values = np.pad(values[support[0] : support[-1] + 1], SVG_PADDING_SAMPLE_COUNT)

    pixel_x = np.linspace(SVG_X_MARGIN, SVG_WIDTH - SVG_X_MARGIN, len(values))
    pixel_y = SVG_HEIGHT / 2 - SVG_AMPLITUDE * values / peak
    vertices = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(pixel_x, pixel_y))
    return (
        f'<svg role="img" aria-label="The shape of {wavelet}" viewBox="0 0 {SVG_WIDTH} {SVG_HEIGHT}" '
        f'width="{SVG_WIDTH}" height="{SVG_HEIGHT}">'
        f'<polyline points="{vertices}" fill="none" stroke="currentColor" stroke-width="1.3"/></svg>'
    )


def _compute_aligned_details(signal: np.ndarray, wavelet: str, level_count: int, *, periodic: bool) -> list[np.ndarray]:
    """Return each level's details, finest first, as amplitudes and compensated for the delay of the filters."""
    filters = pywt.Wavelet(wavelet)
    extension_mode = "periodization" if periodic else "antireflect"
    index_mode = "wrap" if periodic else "clip"

    # The index of the input sample at which a level's first coefficient lies, before the filter's delay.
    first_sample_index = filters.dec_len // 2 if periodic else 1
    approximation_offset = first_sample_index - _compute_filter_delay(filters.dec_lo)
    detail_offset = first_sample_index - _compute_filter_delay(filters.dec_hi)

    details = []
    approximation = signal
    approximation_start = 0.0  # The position of `approximation[..., 0]`, in samples of `signal`.
    for level in range(level_count):
        input_stride = 2**level
        output_stride = 2 * input_stride
        approximation, detail = pywt.dwt(approximation, filters, extension_mode)
        detail_start = approximation_start + input_stride * detail_offset
        approximation_start += input_stride * approximation_offset

        # Select the coefficient that is nearest to the center of each interval of `output_stride` samples.
        first_index = round(0.5 - detail_start / output_stride)
        indices = first_index + np.arange(math.ceil(signal.shape[-1] / output_stride))
        aligned_detail = detail.take(indices, axis=-1, mode=index_mode)
        details.append(aligned_detail / math.sqrt(output_stride))
    return details


def _compute_filter_delay(coefficients: Sequence[float]) -> float:
    """Return the centroid of a filter's energy, in samples."""
    return float(np.average(np.arange(len(coefficients)), weights=np.square(coefficients)))
