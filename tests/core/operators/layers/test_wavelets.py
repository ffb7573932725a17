import numpy as np
import pytest
import pywt

from core.operators.layers.wavelets import CoarseBands
from tests.helpers.random_tensors import sample_normal


@pytest.mark.parametrize("wavelet", ["db2", "sym9", "coif3", "bior2.4"])
@pytest.mark.parametrize("level_count", [1, 3])
@pytest.mark.filterwarnings("ignore:Level value")
def test_coarse_bands_match_pywavelets_periodization(wavelet, level_count):
    x = sample_normal(96, 1, 1)
    expected_approximation, expected_detail, *finer_details = pywt.wavedec(
        x.numpy().ravel(), wavelet, "periodization", level_count
    )
    zero_details = [np.zeros_like(band) for band in finer_details]
    expected_signal = pywt.waverec([expected_approximation, expected_detail, *zero_details], wavelet, "periodization")

    bands = CoarseBands(96, wavelet, level_count, periodic=True)
    approximation, detail = bands.analyze(x)
    signal = bands.synthesize(approximation, detail)

    np.testing.assert_allclose(approximation.ravel(), expected_approximation, atol=1e-12)
    np.testing.assert_allclose(detail.ravel(), expected_detail, atol=1e-12)
    np.testing.assert_allclose(signal.ravel(), expected_signal, atol=1e-12)
