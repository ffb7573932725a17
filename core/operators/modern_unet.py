"""The U-Net of Gupta and Brandstetter in one periodic dimension, which is the backbone of the MoNO paper."""

import torch
from torch import Tensor, nn

from core.operators.layers.types import Field


class WideResidualBlock(nn.Module):
    """shortcut(x) + f(g(x)), where f and g are each a group normalization, GELU and a convolution.

    It maps (batch, in_channels, points) to (batch, out_channels, points).
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _build_preactivated_convolution(in_channels, out_channels),
            _build_preactivated_convolution(out_channels, out_channels),
        )
        self.shortcut = nn.Identity() if in_channels == out_channels else nn.Conv1d(in_channels, out_channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.layers(x)


class ModernUNet(nn.Module):
    """A U-Net of wide residual blocks, in which the output of every encoder layer is a skip connection.

    It maps (batch, in_channels, points) to (batch, out_channels, points), on a periodic grid whose size is a multiple
    of 2^(len(multipliers) - 1).

    Args:
        in_channels: The number of input channels.
        out_channels: The number of output channels.
        width: The number of channels before the first level.
        multipliers: For each level, the factor by which it multiplies the number of channels. Every level after the
            first also halves the grid.
        block_count: The number of residual blocks per level in the encoder. The decoder has one more.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        width: int = 64,
        multipliers: tuple[int, ...] = (1, 2, 2, 4),
        block_count: int = 2,
    ) -> None:
        super().__init__()
        self.lift = _build_convolution(in_channels, width)
        self.down = nn.ModuleList()
        self.up = nn.ModuleList()

        channels = width
        for level, multiplier in enumerate(multipliers):
            level_channels = channels * multiplier
            self._add_encoder_level(channels, level_channels, block_count, downsample=level > 0)
            self._add_decoder_level(channels, level_channels, block_count, upsample=level > 0)
            channels = level_channels

        self.middle = nn.Sequential(WideResidualBlock(channels, channels), WideResidualBlock(channels, channels))
        self.output = _build_preactivated_convolution(width, out_channels)

    def _add_encoder_level(self, outer_channels: int, level_channels: int, block_count: int, downsample: bool) -> None:
        if downsample:
            self.down.append(_build_convolution(outer_channels, outer_channels, stride=2))

        channels = outer_channels
        for _ in range(block_count):
            self.down.append(WideResidualBlock(channels, level_channels))
            channels = level_channels

    def _add_decoder_level(self, outer_channels: int, level_channels: int, block_count: int, upsample: bool) -> None:
        """Prepend one level's layers, last layer first, because the decoder visits the levels in reverse."""
        upsampling_layers: list[nn.Module] = []
        if upsample:
            upsampling_layers = [nn.Upsample(scale_factor=2), _build_convolution(outer_channels, outer_channels)]

        last_block = WideResidualBlock(level_channels + outer_channels, outer_channels)
        self.up.insert(0, nn.Sequential(last_block, *upsampling_layers))

        for _ in range(block_count):
            self.up.insert(0, WideResidualBlock(2 * level_channels, level_channels))

    def forward(self, u: Field) -> Field:
        x = self.lift(u)

        skips = [x]
        for layer in self.down:
            x = layer(x)
            skips.append(x)

        x = self.middle(x)

        for layer in self.up:
            x = layer(torch.cat([x, skips.pop()], dim=1))

        return self.output(x)


def _build_convolution(in_channels: int, out_channels: int, stride: int = 1) -> nn.Conv1d:
    return nn.Conv1d(in_channels, out_channels, kernel_size=3, stride=stride, padding=1, padding_mode="circular")


def _build_preactivated_convolution(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(nn.GroupNorm(1, in_channels), nn.GELU(), _build_convolution(in_channels, out_channels))
