"""The two coarsest bands of a discrete wavelet transform, computed without the finer bands."""

import math
from collections.abc import Sequence

import numpy as np
import pywt
import torch
from torch import Tensor, nn

from core.operators.layers.caching import cache_constant
from core.operators.layers.types import Hidden
from core.utils.wavelet_levels import resolve_level_count


class CoarseBands(nn.Module):
    """Analysis into, and synthesis from, the approximation and detail bands of the coarsest level.

    The filter cascade is combined into one long filter per band, and both the filter and the signal are split into
    cells of 2^level_count samples. A transform is then a matrix product per cell, and a sum over the few cells that a
    filter spans. The result equals PyWavelets' mode "zero", or "periodization" if `periodic`.

    Args:
        point_count: The length of the signal.
        wavelet: The name of a discrete wavelet in PyWavelets.
        level_count: The depth of the transform. See `resolve_level_count` for the default.
        periodic: Whether the signal is periodic.

    Attributes:
        cell_size: The number of samples between neighboring coefficients of a band.
        cell_count: The number of cells that cover the signal.
        position_count: The number of coefficients in each band.
    """

    def __init__(
        self, point_count: int, wavelet: str, level_count: int | None = None, *, periodic: bool = False
    ) -> None:
        super().__init__()
        self.point_count = point_count
        self.wavelet = wavelet
        self.periodic = periodic
        self.level_count = resolve_level_count(point_count, wavelet, level_count, periodic=periodic)

        self.cell_size = 2**self.level_count
        self.cell_count = math.ceil(point_count / self.cell_size)
        if periodic:
            self.position_count = self.cell_count
        else:
            self.position_count = len(pywt.downcoef("a", np.zeros(point_count), wavelet, "zero", self.level_count))

    def analyze(self, x: Hidden) -> tuple[Hidden, Hidden]:
        """Compute the two bands of `x`.

        Args:
            x: Of shape (point_count, batch, width).

        Returns:
            The approximation and the detail band, each of shape (position_count, batch, width).
        """
        analysis_filters, _, coefficient_indices = self._get_transform_plan(x.dtype, x.device)

        padding = self.cell_count * self.cell_size - self.point_count
        if padding:
            x = nn.functional.pad(x, (0, 0, 0, 0, 0, padding))

        cells = x.reshape(self.cell_count, self.cell_size, -1)
        partial_sums = (analysis_filters @ cells).flatten(0, 1)

        # The extra last row collects the partial sums that belong to no coefficient.
        coefficients = partial_sums.new_zeros(2 * self.position_count + 1, partial_sums.shape[1])
        coefficients = coefficients.index_add(0, coefficient_indices, partial_sums)

        approximation, detail = coefficients[:-1].view(2, self.position_count, *x.shape[1:])
        return approximation, detail

    def synthesize(self, approximation: Hidden, detail: Hidden) -> Hidden:
        """Compute the signal that has these two bands, and whose finer bands are zero.

        Args:
            approximation: Of shape (position_count, batch, width).
            detail: Of the same shape.

        Returns:
            Shape (point_count, batch, width).
        """
        _, synthesis_filters, coefficient_indices = self._get_transform_plan(detail.dtype, detail.device)

        zero_row = torch.zeros_like(detail[:1])
        coefficients = torch.cat([approximation, detail, zero_row]).flatten(1)
        coefficients_by_cell = coefficients.index_select(0, coefficient_indices)
        coefficients_by_cell = coefficients_by_cell.view(self.cell_count, -1, coefficients.shape[1])

        cells = synthesis_filters.mT @ coefficients_by_cell
        return cells.view(-1, *detail.shape[1:])[: self.point_count]

    def _get_transform_plan(self, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
        return _build_transform_plan(
            self.wavelet, self.level_count, self.cell_count, self.position_count, self.periodic, dtype, device
        )


def compute_cascade_filter(low_pass: Sequence[float], last_filter: Sequence[float], level_count: int) -> np.ndarray:
    """Combine the stages of a filter bank into one filter, whose output is downsampled by 2^level_count.

    Args:
        low_pass: The filter of the first `level_count - 1` stages.
        last_filter: The filter of the last stage, of the same length.
        level_count: The number of stages.

    Returns:
        The filter, of length (2^level_count - 1) · (len(low_pass) - 1) + 1.
    """
    combined = np.array(last_filter)
    for _ in range(level_count - 1):
        upsampled = np.zeros(2 * len(combined) - 1)
        upsampled[::2] = combined
        combined = np.convolve(upsampled, low_pass)
    return combined


@cache_constant
def _build_transform_plan(
    wavelet_name: str,
    level_count: int,
    cell_count: int,
    position_count: int,
    periodic: bool,
    dtype: torch.dtype,
    device: torch.device,
) -> tuple[Tensor, Tensor, Tensor]:
    """Build the constants of `CoarseBands`.

    Returns:
        The analysis and the synthesis filters, each of shape (2 · spanned cells, cell size), and for each
        (cell, filter row), flattened, the index of the coefficient that it contributes to.
    """
    wavelet = pywt.Wavelet(wavelet_name)
    cell_size = 2**level_count
    filters = _compute_band_filters(wavelet, level_count)

    # Coefficient k reads the samples from index k * cell_size - offset onward.
    offset_per_stage = wavelet.dec_len // 2 - 1 if periodic else wavelet.dec_len - 2
    offset = (cell_size - 1) * offset_per_stage

    # Pad the filters so that they start and end at cell boundaries.
    left_padding = -offset % cell_size
    right_padding = -(left_padding + filters.shape[1]) % cell_size
    filters = np.pad(filters, ((0, 0), (left_padding, right_padding)))
    spanned_cell_count = filters.shape[1] // cell_size

    # The arrays below have the axes (cell, band, cell of the filter).
    offset_in_cells = (offset + left_padding) // cell_size
    positions = np.arange(cell_count)[:, None, None] + offset_in_cells - np.arange(spanned_cell_count)
    if periodic:
        positions = positions % position_count
    is_in_band = (positions >= 0) & (positions < position_count)
    band_starts = position_count * np.arange(2)[:, None]
    coefficient_indices = np.where(is_in_band, positions + band_starts, 2 * position_count)

    filter_tensor = torch.tensor(filters, dtype=dtype, device=device)
    analysis_filters, synthesis_filters = filter_tensor.view(2, 2 * spanned_cell_count, cell_size)
    return analysis_filters, synthesis_filters, torch.tensor(coefficient_indices.ravel(), device=device)


def _compute_band_filters(wavelet: pywt.Wavelet, level_count: int) -> np.ndarray:
    """Return four rows: the approximation and detail filters of the analysis, and then those of the synthesis."""
    # The analysis is computed as a correlation, so its filters are reversed.
    analysis_low_pass = wavelet.dec_lo[::-1]
    analysis_high_pass = wavelet.dec_hi[::-1]

    filters = [
        compute_cascade_filter(analysis_low_pass, analysis_low_pass, level_count),
        compute_cascade_filter(analysis_low_pass, analysis_high_pass, level_count),
        compute_cascade_filter(wavelet.rec_lo, wavelet.rec_lo, level_count),
        compute_cascade_filter(wavelet.rec_lo, wavelet.rec_hi, level_count),
    ]
    return np.array(filters)
