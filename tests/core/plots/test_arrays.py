import numpy as np

from core.plots.arrays import downsample_min_max


def test_downsample_min_max_keeps_extrema_and_end_points():
    y = np.zeros(100_001)
    y[12_345] = 5
    y[77_777] = -3

    indices = downsample_min_max(y)

    assert len(indices) < 1000
    assert {0, 12_345, 77_777, 100_000} <= set(indices)
