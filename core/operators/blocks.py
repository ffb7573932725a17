"""The architecture that FNO, WNO, MAWNO and PINN share: a lifting layer, a sequence of blocks, and a head."""

from collections.abc import Callable, Sequence
from typing import cast

import torch
from torch import nn

from core.operators.layers.activation import Activation, apply_activation, is_multiplicative
from core.operators.layers.types import Field, Hidden

DEFAULT_BLOCK_COUNT = 4
HEAD_CHUNK_POINT_COUNT = 2048  # On a CPU, a chunk of this length keeps the head's wide layer in the cache.

# Repeated bilinear activations diverge unless the initial weights are small.
BILINEAR_PROJECTION_INIT_SCALE = 0.3
BILINEAR_OUTPUT_INIT_SCALE = 0.1


class Block(nn.Module):
    """One block, computed from z = W x + spectral(x).

    With GELU the output is gelu(z). With a multiplicative activation it is x + W' activation(z).
    The input and the output have the shape (points, batch, width).

    Args:
        width: The number of channels.
        spectral: The non-local layer, or None for a pointwise block.
        activation: See `apply_activation`.
    """

    def __init__(self, width: int, spectral: nn.Module | None, activation: Activation) -> None:
        super().__init__()
        self.activation = activation
        self.spectral = spectral
        self.pointwise = nn.Linear(width, width)

        self.project: nn.Linear | None = None
        if is_multiplicative(activation):
            self.project = nn.Linear(width // 2, width)
            self.project.weight.data *= BILINEAR_PROJECTION_INIT_SCALE

    def forward(self, x: Hidden) -> Hidden:
        preactivation = self.pointwise(x)
        if self.spectral is not None:
            preactivation = preactivation + self.spectral(x)

        activated = apply_activation(preactivation, self.activation)
        if self.project is None:
            return activated
        return x + self.project(activated)


class BlockOperator(nn.Module):
    """output(head(blocks(lift(u)))), from (batch, in_channels, points) to (batch, out_channels, points).

    Args:
        in_channels: The number of input channels.
        out_channels: The number of output channels.
        spectral: Called once per block, to build its non-local layer from (points, batch, width) to the same shape.
            It may return None.
        width: The number of channels in the blocks.
        blocks: The number of blocks.
        head: The number of hidden units in the head. With 0, the head is linear.
        activation: The activation of the blocks; see `apply_activation`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        spectral: Callable[[], nn.Module | None],
        width: int,
        blocks: int,
        head: int,
        activation: Activation,
    ) -> None:
        super().__init__()
        self.lift = nn.Linear(in_channels, width)

        block_list = nn.ModuleList(Block(width, spectral(), activation) for _ in range(blocks))
        self.blocks = cast(Sequence[Block], block_list)

        if head:
            self.head = nn.Sequential(nn.Linear(width, head), nn.GELU())
            self.output = nn.Linear(head, out_channels)
        else:
            self.head = nn.Sequential()
            self.output = nn.Linear(width, out_channels)

        if is_multiplicative(activation):
            self.output.weight.data *= BILINEAR_OUTPUT_INIT_SCALE

    def forward(self, u: Field) -> Field:
        lifted = self.lift(u.permute(2, 0, 1).contiguous())
        return self.forward_lifted(lifted).permute(1, 2, 0)

    def forward_lifted(self, x: Hidden) -> Hidden:
        """Apply every layer after `lift`, from (points, batch, width) to (points, batch, out_channels)."""
        x = self._apply_blocks(x)

        chunk_point_count = HEAD_CHUNK_POINT_COUNT if x.is_cpu else len(x)
        outputs = [self.output(self.head(chunk)) for chunk in x.split(chunk_point_count)]
        return torch.cat(outputs)

    def compute_features(self, x: Hidden) -> Hidden:
        """Apply the layers between `lift` and `output`, from (points, batch, width) to (points, batch, features)."""
        return self.head(self._apply_blocks(x))

    def _apply_blocks(self, x: Hidden) -> Hidden:
        for block in self.blocks:
            x = block(x)
        return x
