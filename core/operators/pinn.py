"""The physics-informed baseline: a multilayer perceptron."""

from core.operators.blocks import BlockOperator


class PINN(BlockOperator):
    """A `BlockOperator` without a non-local layer, so that each grid point is processed independently.

    It maps (batch, in_channels, points) to (batch, out_channels, points).

    Args:
        in_channels: The number of input channels.
        out_channels: The number of output channels.
        width: The number of channels in the blocks.
        blocks: The number of blocks.
        head: The number of hidden units in the head.
    """

    def __init__(
        self, in_channels: int, out_channels: int, *, width: int = 16, blocks: int = 4, head: int = 128
    ) -> None:
        super().__init__(
            in_channels, out_channels, spectral=lambda: None, width=width, blocks=blocks, head=head, activation="gelu"
        )
