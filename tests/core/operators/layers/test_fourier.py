import pytest
import torch

from core.operators.layers.fourier import FourierLayer
from tests.helpers.random_tensors import sample_normal


@pytest.mark.parametrize("point_count", [32, 45])
def test_fourier_layer_matches_fft_implementation(point_count):
    layer = FourierLayer(width=3, mode_count=7, periodic=True).double()
    x = sample_normal(point_count, 2, 3)

    matrices = torch.complex(*layer.weight.chunk(2, dim=-1))
    mixed_spectrum = torch.fft.rfft(x, dim=0)[:7] @ matrices
    expected = torch.fft.irfft(mixed_spectrum, point_count, dim=0)

    torch.testing.assert_close(layer(x), expected)
