"""A linear layer with separate weights at every position."""

import torch
from torch import nn

from core.operators.layers.types import Hidden


class PositionMixing(nn.Module):
    """y[p] = x[p] W[p] for each position p.

    Maps (position_count, batch, in_channels) to (position_count, batch, out_channels).
    """

    def __init__(self, position_count: int, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.rand(position_count, in_channels, out_channels) / in_channels**2)

    def forward(self, x: Hidden) -> Hidden:
        return torch.bmm(x, self.weight)
