import pytest
import torch

from core.operators import MAWNO, WNO
from tests.helpers.random_tensors import sample_normal
from tests.helpers.reference_wavelets import apply_reference_wavelet_layer


@pytest.mark.parametrize("network_class", [WNO, MAWNO])
@pytest.mark.parametrize(
    ("wavelet", "point_count"), [("sym9", 8192), ("db6", 1001), ("haar", 100), ("bior3.5", 777), ("rbio2.2", 64)]
)
def test_wavelet_layer_matches_ptwt_reference(network_class, wavelet, point_count):
    network = network_class(1, 1, point_count, width=4, wavelet=wavelet).double()
    layer = network.blocks[0].spectral
    x = sample_normal(point_count, 2, 4)

    torch.testing.assert_close(layer(x), apply_reference_wavelet_layer(layer, x), atol=1e-10, rtol=0)
