"""The layers that the networks share.

Networks take and return (batch, channels, points), as torch's convolutions do. Layers use (points, batch, channels),
in which every transform along the grid is one matrix product without a copy.
"""

from core.operators.layers.convolution import CircularConv
from core.operators.layers.types import Field

__all__ = ["CircularConv", "Field"]
