import pytest
import torch
from torch import nn

from core.operators.layers import CircularConv
from tests.helpers.random_tensors import sample_normal


# The cases cover each branch of CircularConv.forward.
@pytest.mark.parametrize(
    ("in_channels", "out_channels", "batch_size"), [(8, 1, 2), (8, 2, 3), (1, 8, 2), (8, 8, 2), (8, 8, 32)]
)
@torch.no_grad()
def test_circular_conv_matches_conv1d(in_channels, out_channels, batch_size):
    layer = CircularConv(in_channels, out_channels, kernel_size=5).double()
    x = sample_normal(12, batch_size, in_channels)

    padded = nn.functional.pad(x.permute(1, 2, 0), (2, 2), "circular")
    kernel = layer.weight.view(out_channels, 5, in_channels).mT
    expected = nn.functional.conv1d(padded, kernel, layer.bias)

    torch.testing.assert_close(layer(x).permute(1, 2, 0), expected)
