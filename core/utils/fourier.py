"""Fourier series of real periodic fields, along the last axis.

Each function takes a NumPy array or a torch tensor and returns the same type. torch is imported only for a tensor.
Spectra use the "forward" normalization, in which a coefficient does not depend on the number of grid points.
"""

from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

Array = TypeVar("Array", np.ndarray, "Tensor")


def count_resolved_modes(point_count: int) -> int:
    """Return the number of modes, from wavenumber 0, that lie below the Nyquist frequency of a grid.

    This excludes the Nyquist mode of an even grid, whose phase the samples do not determine.
    """
    return (point_count + 1) // 2


def resize_spectrum(spectrum: Array, point_count: int) -> Array:
    """Zero-pad or truncate `spectrum` to the modes of a grid of `point_count` points.

    Args:
        spectrum: Of shape (..., modes).
        point_count: The size of the target grid.

    Returns:
        A new array of shape (..., point_count // 2 + 1).
    """
    mode_count = point_count // 2 + 1
    truncated = spectrum[..., :mode_count]
    padding = mode_count - truncated.shape[-1]

    if isinstance(truncated, np.ndarray):
        leading_padding: list[tuple[int, int]] = [(0, 0)] * (truncated.ndim - 1)
        return np.pad(truncated, [*leading_padding, (0, padding)])

    import torch

    return torch.nn.functional.pad(truncated, (0, padding))


def compute_spectrum(u: Array, point_count: int | None = None) -> Array:
    """Compute the Fourier coefficients of `u`.

    Args:
        u: Real samples of one period, of shape (..., points).
        point_count: The size of the grid whose modes are returned. The default is the grid of `u`.

    Returns:
        Complex coefficients of shape (..., point_count // 2 + 1).
    """
    if isinstance(u, np.ndarray):
        spectrum = np.fft.rfft(u, norm="forward")
    else:
        import torch

        spectrum = torch.fft.rfft(u, norm="forward")

    if point_count is None:
        return spectrum
    return resize_spectrum(spectrum, point_count)


def synthesize_field(spectrum: Array, point_count: int) -> Array:
    """Evaluate a Fourier series on a uniform grid. This is the inverse of `compute_spectrum`.

    Args:
        spectrum: Of shape (..., modes). It is zero-padded or truncated to the modes of the grid.
        point_count: The size of the grid.

    Returns:
        Real samples of shape (..., point_count).
    """
    if isinstance(spectrum, np.ndarray):
        return np.fft.irfft(spectrum, point_count, norm="forward")

    import torch

    return torch.fft.irfft(spectrum, point_count, norm="forward")


def resample_periodic(u: Array, point_count: int, *, keep_nyquist: bool = False) -> Array:
    """Resample a periodic field by its Fourier series, keeping the modes that both grids resolve.

    Args:
        u: Real samples of one period, of shape (..., points).
        point_count: The size of the target grid.
        keep_nyquist: Whether upsampling from an even grid keeps that grid's Nyquist mode, as a cosine. The result
            then interpolates every sample of `u`.

    Returns:
        Samples of shape (..., point_count). If the grids are equal, this is `u` itself.
    """
    source_point_count = u.shape[-1]
    if source_point_count == point_count:
        return u

    spectrum = compute_spectrum(u)
    mode_count = count_resolved_modes(min(source_point_count, point_count))

    if keep_nyquist and source_point_count % 2 == 0 and source_point_count < point_count:
        # On the finer grid, this coefficient stands for a pair of conjugate modes.
        spectrum[..., mode_count] /= 2
        mode_count += 1

    return synthesize_field(spectrum[..., :mode_count], point_count)
