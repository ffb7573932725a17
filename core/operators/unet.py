"""A small periodic U-Net with multiplicative activations."""

from torch import Tensor, nn

from core.operators.backbone import Backbone, BackboneSpec
from core.operators.layers.activation import Activation, apply_activation, is_multiplicative
from core.operators.layers.convolution import CircularConv
from core.operators.layers.types import Field, Hidden
from core.operators.modern_unet import ModernUNet

PROJECTION_INIT_SCALE = 0.5
OUTPUT_INIT_SCALE = 0.1
DEFAULT_DEPTH = 5


class ResidualBlock(nn.Module):
    """x + W activation(convolution(x)), from (points, batch, width) to the same shape.

    Args:
        width: The number of channels.
        kernel_size: The size of the periodic convolution.
        activation: See `apply_activation`.
    """

    def __init__(self, width: int, kernel_size: int, activation: Activation) -> None:
        super().__init__()
        self.activation = activation

        hidden_width = 2 * width if is_multiplicative(activation) else width
        self.convolve = CircularConv(width, hidden_width, kernel_size)
        self.project = nn.Linear(width, width, bias=False)
        self.project.weight.data *= PROJECTION_INIT_SCALE

    def forward(self, x: Hidden) -> Hidden:
        activated = apply_activation(self.convolve(x), self.activation)
        return x + self.project(activated)


class UNet(nn.Module):
    """A U-Net of constant width, with one residual block per level in the encoder and in the decoder.

    It maps (batch, in_channels, points) to (batch, out_channels, points), on a periodic grid whose size is a multiple
    of 2^level_count.

    Args:
        in_channels: The number of input channels.
        out_channels: The number of output channels.
        width: The number of channels at every level.
        level_count: How many times the encoder halves the grid.
        kernel_size: The size of the convolutions in the residual blocks.
        outer_kernel_size: The size of the first and the last convolution.
        activation: See `apply_activation`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        width: int = 16,
        level_count: int = 2,
        kernel_size: int = 5,
        outer_kernel_size: int = 13,
        activation: Activation = "product",
    ) -> None:
        super().__init__()
        levels = range(level_count)
        self.lift = CircularConv(in_channels, width, outer_kernel_size)

        # The encoder.
        self.before = nn.ModuleList(ResidualBlock(width, kernel_size, activation) for _ in levels)
        self.down = nn.ModuleList(nn.Linear(2 * width, width, bias=False) for _ in levels)

        self.bottom = ResidualBlock(width, kernel_size, activation)

        # The decoder.
        self.up = nn.ModuleList(nn.Linear(width, 2 * width, bias=False) for _ in levels)
        self.after = nn.ModuleList(ResidualBlock(width, kernel_size, activation) for _ in levels)

        self.output = CircularConv(width, out_channels, outer_kernel_size)
        self.output.weight.data *= OUTPUT_INIT_SCALE

    def forward(self, u: Field) -> Field:
        point_count = u.shape[-1]
        downsampling_factor = 2 ** len(self.down)
        if point_count % downsampling_factor:
            raise ValueError(
                f"This UNet requires a multiple of {downsampling_factor} points; got {point_count}. Resample the input."
            )

        x = self.lift(u.permute(2, 0, 1))

        skips = []
        for block, downsample in zip(self.before, self.down):
            x = block(x)
            skips.append(x)
            x = downsample(_fold_points_into_channels(x))

        x = self.bottom(x)

        for upsample, block, skip in zip(self.up, self.after, reversed(skips)):
            x = _unfold_channels_into_points(upsample(x))
            x = block(skip + x)

        return self.output(x).permute(1, 2, 0)


def _fold_points_into_channels(x: Tensor) -> Tensor:
    """Reshape (points, batch, width) to (points / 2, batch, 2 · width), joining each pair of neighbors."""
    return x.unflatten(0, (-1, 2)).transpose(1, 2).flatten(2)


def _unfold_channels_into_points(x: Tensor) -> Tensor:
    """Invert `_fold_points_into_channels`."""
    return x.unflatten(2, (2, -1)).transpose(1, 2).flatten(0, 1)


def _build_network(spec: BackboneSpec, width: int) -> UNet:
    level_count = (spec.depth or DEFAULT_DEPTH) // 2
    return UNet(spec.in_channels, spec.out_channels, width=width, level_count=level_count, activation=spec.activation)


def _build_paper_network(spec: BackboneSpec, width: int) -> ModernUNet:
    return ModernUNet(spec.in_channels, spec.out_channels, width=width)


BACKBONE = Backbone(_build_network, build_paper=_build_paper_network)
