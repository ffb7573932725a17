"""A residual network at a single resolution: the U-Net without downsampling."""

from torch import nn

from core.operators.backbone import Backbone, BackboneSpec
from core.operators.layers import CircularConv, Field
from core.operators.layers.activation import Activation
from core.operators.unet import ResidualBlock

OUTPUT_INIT_SCALE = 0.1
DEFAULT_DEPTH = 3


class ResNet(nn.Module):
    """Residual blocks between two periodic convolutions.

    It maps (batch, in_channels, points) to (batch, out_channels, points), on a periodic grid of any size.

    Args:
        in_channels: The number of input channels.
        out_channels: The number of output channels.
        width: The number of channels in the blocks.
        block_count: The number of residual blocks.
        kernel_size: The size of every convolution.
        activation: See `apply_activation`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        width: int = 16,
        block_count: int = DEFAULT_DEPTH,
        kernel_size: int = 9,
        activation: Activation = "product",
    ) -> None:
        super().__init__()
        self.lift = CircularConv(in_channels, width, kernel_size)
        self.output = CircularConv(width, out_channels, kernel_size)
        self.output.weight.data *= OUTPUT_INIT_SCALE

        blocks = [ResidualBlock(width, kernel_size, activation) for _ in range(block_count)]
        self.blocks = nn.Sequential(*blocks)

    def forward(self, u: Field) -> Field:
        x = u.permute(2, 0, 1)  # The layers use (points, batch, channels).
        x = self.lift(x)
        x = self.blocks(x)
        x = self.output(x)
        return x.permute(1, 2, 0)


def _build_network(spec: BackboneSpec, width: int) -> ResNet:
    block_count = spec.depth or DEFAULT_DEPTH
    return ResNet(spec.in_channels, spec.out_channels, width=width, block_count=block_count, activation=spec.activation)


BACKBONE = Backbone(_build_network)
