"""The spectral convolution of a Fourier neural operator."""

import math

import torch
from jaxtyping import Float
from torch import Tensor, nn

from core.operators.layers.caching import cache_constant
from core.operators.layers.types import Hidden

PADDING_FRACTION = 1 / 8


class FourierLayer(nn.Module):
    """Multiply each of the lowest Fourier modes by its own complex matrix, and discard the other modes.

    It maps (points, batch, width) to the same shape, on a grid of any size. `weight` is real, which every optimizer
    and file format supports: its shape is (matrices, width, 2 · width), with the real part before the imaginary part.

    Args:
        width: The number of channels.
        mode_count: The number of modes that are kept.
        periodic: Whether the input is periodic. If not, it is zero-padded by `PADDING_FRACTION` of its length.
        term_count: If given, the matrices are a series in the wavenumber with this many learned terms. By default,
            each mode has its own learned matrix.
    """

    series_basis: Tensor | None

    def __init__(self, width: int, mode_count: int, *, periodic: bool, term_count: int | None = None) -> None:
        super().__init__()
        self.mode_count = mode_count
        self.periodic = periodic

        matrix_count = term_count or mode_count
        self.weight = nn.Parameter(torch.randn(matrix_count, width, 2 * width) / (2 * width))

        series_basis = None if term_count is None else _build_series_basis(mode_count, term_count)
        self.register_buffer("series_basis", series_basis, persistent=False)

    def compute_matrices(self) -> Float[Tensor, "modes width parts"]:
        """Return the matrix of each mode, of shape (mode_count, width, 2 · width), real part first."""
        if self.series_basis is None:
            return self.weight

        term_count, width, _ = self.weight.shape
        coefficients_by_part = self.weight.view(term_count, width, 2, width).permute(2, 0, 1, 3).flatten(2)
        matrices_by_part = (self.series_basis @ coefficients_by_part).view(2, -1, width, width)
        return matrices_by_part.permute(1, 2, 0, 3).flatten(2)

    def analyze(self, x: Hidden) -> Float[Tensor, "modes 2 batch width"]:
        """Return the kept Fourier coefficients of `x`. Axis 1 holds their real and imaginary parts."""
        analysis, _ = build_fourier_matrices(len(x), self.mode_count, self.periodic, x.dtype, x.device)
        return (analysis @ x.flatten(1)).view(-1, 2, *x.shape[1:])

    def forward(self, x: Hidden) -> Hidden:
        spectrum = self.analyze(x)
        mode_count, _, batch_size, _ = spectrum.shape

        # The complex product z (A + iB) = zA + i zB, in real arithmetic.
        products = torch.bmm(spectrum.flatten(1, 2), self.compute_matrices()[:mode_count])
        times_real_part, times_imaginary_part = products.view(mode_count, 2, batch_size, 2, -1).unbind(3)
        signs = _build_imaginary_unit_signs(x.dtype, x.device)
        mixed_spectrum = torch.addcmul(times_real_part, times_imaginary_part.flip(1), signs)

        _, synthesis = build_fourier_matrices(len(x), self.mode_count, self.periodic, x.dtype, x.device)
        return (synthesis @ mixed_spectrum.view(2 * mode_count, -1)).view_as(x)


def get_padded_length(point_count: int) -> int:
    """Return the period, in samples, that `FourierLayer` assumes for a non-periodic input of `point_count` points."""
    return point_count + math.ceil(PADDING_FRACTION * point_count)


@cache_constant
def build_fourier_matrices(
    point_count: int, mode_count: int, periodic: bool, dtype: torch.dtype, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Build the matrices of the truncated real Fourier transform and of its inverse.

    For a few dozen modes, a matrix product is faster than the FFT, and it is fast for every `point_count`.

    Args:
        point_count: The size of the grid.
        mode_count: The number of modes. It is reduced to the number that the grid has.
        periodic: If False, the signal is taken as zero-padded to `get_padded_length(point_count)`.
        dtype: The real dtype of the matrices.
        device: The device of the matrices.

    Returns:
        The analysis matrix, of shape (2 · modes, point_count), and the synthesis matrix, of shape
        (point_count, 2 · modes). The real and imaginary parts of each mode are adjacent.
    """
    period = point_count if periodic else get_padded_length(point_count)
    wavenumbers = torch.arange(min(mode_count, period // 2 + 1), dtype=torch.float64)
    angles = 2 * math.pi / period * wavenumbers[:, None] * torch.arange(point_count)
    waves = torch.stack([angles.cos(), -angles.sin()], dim=1)

    has_conjugate_mode = (wavenumbers > 0) & (2 * wavenumbers < period)
    multiplicities = torch.where(has_conjugate_mode, 2, 1)

    analysis = (waves / period).flatten(0, 1)
    synthesis = (waves * multiplicities[:, None, None]).flatten(0, 1).T.contiguous()
    return analysis.to(device, dtype), synthesis.to(device, dtype)


@cache_constant
def _build_imaginary_unit_signs(dtype: torch.dtype, device: torch.device) -> Tensor:
    """Return the signs that turn the swapped parts (imaginary, real) of z into the parts of i z."""
    return torch.tensor([-1, 1], dtype=dtype, device=device).view(2, 1, 1)


def _build_series_basis(mode_count: int, term_count: int) -> Tensor:
    """Return (2, modes, terms): cosines for the real part and sines for the imaginary part, as a short kernel has."""
    angles = math.pi / mode_count * torch.arange(mode_count)[:, None]
    orders = torch.arange(term_count)

    cosines = (angles * orders).cos()
    sines = (angles * (orders + 1)).sin()
    decay = torch.exp(-orders / term_count)
    return torch.stack([cosines, sines]) * decay / term_count**0.5
