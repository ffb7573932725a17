"""The basis functions that stand in for a block's non-local layer while one trajectory is fitted.

On a single, fixed input, all that a wavelet or Fourier layer can do is to add a correction basis(t) @ coefficients
to its block. The coefficients are optimized in place of the layer's weights, and then converted to weights exactly.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
import pywt
import torch
from scipy.interpolate import CubicSpline
from torch import Tensor, nn

from core.operators.layers.fourier import FourierLayer, get_padded_length
from core.operators.layers.wavelets import compute_cascade_filter
from core.operators.wno import WaveletLayer
from core.utils.fourier import count_resolved_modes


class CorrectionBasis(ABC):
    """The functions of time that one type of non-local layer can add to its block.

    Attributes:
        function_count: The number of basis functions.
        has_skip_connection: Whether the layer adds its input to its output.
    """

    function_count: int
    has_skip_connection = False

    @abstractmethod
    def evaluate(self, positions: np.ndarray) -> np.ndarray:
        """Evaluate every basis function.

        Args:
            positions: Indices into the time grid, which may be fractional, of shape (points,).

        Returns:
            The values, of shape (points, function_count).
        """

    def get_trainable_mask(self, block_index: int) -> np.ndarray:
        """Return which basis functions the layer of block `block_index` can add, of shape (function_count,)."""
        return np.ones(self.function_count, dtype=bool)

    @abstractmethod
    def write_weights(self, layer: nn.Module | None, layer_input: Tensor, coefficients: Tensor) -> None:
        """Set the weights of `layer` so that, on `layer_input`, it adds the correction with these coefficients.

        Args:
            layer: The non-local layer of a block.
            layer_input: The input of that block on the time grid, of shape (points, 1, width).
            coefficients: Of shape (function_count, width).
        """


class EmptyBasis(CorrectionBasis):
    """The basis of a block that has no non-local layer."""

    function_count = 0

    def evaluate(self, positions: np.ndarray) -> np.ndarray:
        return np.zeros((len(positions), 0))

    def write_weights(self, layer: nn.Module | None, layer_input: Tensor, coefficients: Tensor) -> None:
        """There are no weights to set."""


class WaveletBasis(CorrectionBasis):
    """The scaling functions, then the wavelets, at each position of the coarsest level, scaled to order 1."""

    has_skip_connection = True

    def __init__(self, layer: WaveletLayer) -> None:
        bands = layer.bands
        wavelet = pywt.Wavelet(bands.wavelet)
        self.function_count = 2 * bands.position_count
        self._amplitude = math.sqrt(bands.cell_size)

        scaling_function = compute_cascade_filter(wavelet.rec_lo, wavelet.rec_lo, bands.level_count)
        wavelet_function = compute_cascade_filter(wavelet.rec_lo, wavelet.rec_hi, bands.level_count)
        samples = self._amplitude * np.transpose([scaling_function, wavelet_function])
        zero_padded_samples = np.pad(samples, ((1, 1), (0, 0)))
        self._spline = CubicSpline(np.arange(-1, len(samples) + 1), zero_padded_samples, extrapolate=False)

        boundary_offset = (bands.cell_size - 1) * (wavelet.dec_len - 2)
        self._support_starts = bands.cell_size * np.arange(bands.position_count) - boundary_offset

    def evaluate(self, positions: np.ndarray) -> np.ndarray:
        offsets = positions[:, None] - self._support_starts
        is_in_support = (offsets > -1) & (offsets < self._spline.x[-1])

        values = np.zeros((len(positions), 2, len(self._support_starts)))
        values.transpose(0, 2, 1)[is_in_support] = self._spline(offsets[is_in_support])
        return values.reshape(len(positions), -1)

    def get_trainable_mask(self, block_index: int) -> np.ndarray:
        # The first block's input is linear in t, so its detail band is zero, and so is any matrix times that band.
        is_detail_trainable = block_index > 0
        return np.repeat([True, is_detail_trainable], len(self._support_starts))

    def write_weights(self, layer: nn.Module | None, layer_input: Tensor, coefficients: Tensor) -> None:
        assert isinstance(layer, WaveletLayer)
        approximation, detail = layer.bands.analyze(layer_input)
        added_approximation, added_detail = self._amplitude * coefficients.view(2, *detail.shape)

        approximation_matrices = _solve_minimum_norm(approximation, approximation + added_approximation)
        layer.mix_approximation.weight.copy_(approximation_matrices)

        detail_matrices = _solve_minimum_norm(layer.on_detail(detail), detail + added_detail)
        layer.mix_detail.weight.copy_(detail_matrices)


class FourierBasis(CorrectionBasis):
    """cos(ωx) and -sin(ωx) for each mode ω that the layer mixes, divided by the square root of the mode count."""

    def __init__(self, layer: FourierLayer, point_count: int) -> None:
        period = get_padded_length(point_count)
        self._mode_count = min(layer.mode_count, count_resolved_modes(period))
        self._frequencies = 2 * math.pi / period * np.arange(self._mode_count)
        self._amplitude = self._mode_count**-0.5
        self.function_count = 2 * self._mode_count

    def evaluate(self, positions: np.ndarray) -> np.ndarray:
        complex_values = self._amplitude * np.exp(-1j * positions[:, None] * self._frequencies)
        return complex_values.view(float)

    def write_weights(self, layer: nn.Module | None, layer_input: Tensor, coefficients: Tensor) -> None:
        assert isinstance(layer, FourierLayer)
        input_real, input_imaginary = layer.analyze(layer_input)[: self._mode_count].unbind(1)
        input_spectrum = torch.complex(input_real, input_imaginary)

        # The inverse real transform counts every mode but the constant one twice.
        multiplicities = 1 + (self._frequencies > 0)
        amplitudes = layer_input.new_tensor(self._amplitude / multiplicities)[:, None, None]
        target_real, target_imaginary = coefficients.view(self._mode_count, 2, 1, -1).unbind(1)
        target_spectrum = amplitudes * torch.complex(target_real, target_imaginary)

        matrices = _solve_minimum_norm(input_spectrum, target_spectrum)
        layer.weight.zero_()
        layer.weight[: self._mode_count] = torch.cat([matrices.real, matrices.imag], dim=-1)


def make_correction_basis(layer: nn.Module | None, point_count: int) -> CorrectionBasis:
    """Return the basis of the non-local `layer`, which acts on a grid of `point_count` times."""
    if isinstance(layer, WaveletLayer):
        return WaveletBasis(layer)
    if isinstance(layer, FourierLayer):
        return FourierBasis(layer, point_count)
    return EmptyBasis()


def _solve_minimum_norm(inputs: Tensor, targets: Tensor) -> Tensor:
    """Return W = xᴴ y / ‖x‖², the matrix of least norm with x W = y, for each pair of rows (positions, 1, width)."""
    squared_norms = inputs.abs().square().sum(dim=-1, keepdim=True).clamp_min(1e-290)
    return (inputs / squared_norms).mH @ targets
