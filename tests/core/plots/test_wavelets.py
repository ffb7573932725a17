import numpy as np
import pytest

from core.plots.wavelets import compute_detail_magnitudes

SAMPLE_COUNT = 2048
IMPULSE_INDEX = 1301
LEVEL_COUNT = 5


@pytest.mark.parametrize("wavelet", ["haar", "db6", "sym9", "bior3.5"])
@pytest.mark.parametrize("periodic", [False, True])
def test_wavelet_detail_peaks_at_impulse_index(wavelet, periodic):
    signal = np.zeros(SAMPLE_COUNT)
    signal[IMPULSE_INDEX] = 1

    magnitudes = compute_detail_magnitudes(signal, wavelet, LEVEL_COUNT, column_count=SAMPLE_COUNT, periodic=periodic)

    peak_distances = np.abs(magnitudes.argmax(axis=1) - IMPULSE_INDEX)
    coefficient_spacings = 2 ** np.arange(1, LEVEL_COUNT + 1)
    assert (peak_distances <= 2 * coefficient_spacings).all()
