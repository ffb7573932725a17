"""Convolution on a periodic grid."""

import torch
from torch import Tensor, nn

from core.operators.layers.caching import cache_constant
from core.operators.layers.types import Hidden

MIN_REDUCTION_TO_MULTIPLY_FIRST = 4  # The ratio of input channels to output channels.
MIN_NATIVE_CONVOLUTION_BATCH_SIZE = 32


class CircularConv(nn.Linear):
    """y[p] = bias + Σₖ Wₖ x[(p + k - kernel_size // 2) mod points], as one gather and one matrix product.

    For small networks on a CPU, this is up to twice as fast as `nn.Conv1d` with circular padding. It maps
    (points, batch, in_channels) to (points, batch, out_channels).

    Args:
        in_channels: The number of input channels.
        out_channels: The number of output channels.
        kernel_size: The number of grid points that each output reads. `weight` has the shape
            (out_channels, kernel_size · in_channels).
    """

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int) -> None:
        super().__init__(kernel_size * in_channels, out_channels)
        self.kernel_size = kernel_size

    def forward(self, x: Hidden) -> Hidden:
        # Every branch computes the same result. They differ only in speed.
        if torch.compiler.is_compiling():  # The other branches would fix the batch size of an exported program.
            return self._convolve_natively(x)

        _, batch_size, channel_count = x.shape
        if channel_count >= MIN_REDUCTION_TO_MULTIPLY_FIRST * self.out_features:
            return self._multiply_then_gather(x)
        if channel_count == 1:
            return self._convolve_single_channel(x)
        if x.is_cpu and batch_size >= MIN_NATIVE_CONVOLUTION_BATCH_SIZE and not torch.is_grad_enabled():
            return self._convolve_natively(x)
        return self._gather_then_multiply(x)

    def _gather_then_multiply(self, x: Tensor) -> Tensor:
        point_count, batch_size, channel_count = x.shape
        indices = _build_patch_indices(point_count, batch_size, self.kernel_size, x.device)
        patches = x.reshape(-1, channel_count).index_select(0, indices)
        return super().forward(patches.view(point_count, batch_size, -1))

    def _convolve_single_channel(self, x: Tensor) -> Tensor:
        """Gather whole batches, because a gather of rows of one element is slow."""
        point_count, batch_size, _ = x.shape
        indices = _build_shift_indices(point_count, self.kernel_size, x.device)
        patches = x.index_select(0, indices).view(self.kernel_size, -1)
        return super().forward(patches.T).view(point_count, batch_size, -1)

    def _multiply_then_gather(self, x: Tensor) -> Tensor:
        """Gather after the matrix product, which moves less data if there are few output channels."""
        point_count, batch_size, channel_count = x.shape
        products = self.weight.view(-1, channel_count) @ x.reshape(-1, channel_count).T

        indices = _build_product_indices(point_count, self.kernel_size, x.device)
        shifted_products = products.view(self.out_features, -1, batch_size).index_select(1, indices)

        sums = shifted_products.view(-1, self.kernel_size, point_count, batch_size).sum(dim=1)
        return sums.permute(1, 2, 0) + self.bias

    def _convolve_natively(self, x: Tensor) -> Tensor:
        """Use torch's convolution, which is faster once the patches no longer fit in the cache."""
        point_count = len(x)
        padded_positions = torch.arange(point_count + self.kernel_size - 1, device=x.device) - self.kernel_size // 2
        padded = x.index_select(0, padded_positions % point_count)

        # The grid and the batch are the two axes of one channels-last image.
        image = padded[None].movedim(3, 1)
        kernel = self.weight.view(self.out_features, self.kernel_size, 1, -1).movedim(3, 1)
        return nn.functional.conv2d(image, kernel, self.bias)[0].movedim(0, 2)


@cache_constant
def _build_shift_indices(point_count: int, kernel_size: int, device: torch.device) -> Tensor:
    """Return the grid point that each (kernel entry, output point) reads, flattened."""
    offsets = torch.arange(kernel_size, device=device)[:, None] - kernel_size // 2
    points = torch.arange(point_count, device=device)
    return ((points + offsets) % point_count).flatten()


@cache_constant
def _build_product_indices(point_count: int, kernel_size: int, device: torch.device) -> Tensor:
    """Return the shift indices for an axis that holds one copy of the grid per kernel entry."""
    shift_indices = _build_shift_indices(point_count, kernel_size, device).view(kernel_size, point_count)
    copy_starts = point_count * torch.arange(kernel_size, device=device)[:, None]
    return (shift_indices + copy_starts).flatten()


@cache_constant
def _build_patch_indices(point_count: int, batch_size: int, kernel_size: int, device: torch.device) -> Tensor:
    """Return the row of the flattened (points · batch) input that each (point, sample, kernel entry) reads."""
    shift_indices = _build_shift_indices(point_count, kernel_size, device).view(kernel_size, point_count, 1)
    rows = shift_indices * batch_size + torch.arange(batch_size, device=device)
    return rows.movedim(0, 2).flatten()
