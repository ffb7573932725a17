"""The coarser grids and the noise of `DegradedDataset`."""

import numpy as np
import pytest
import scipy.signal

from core.data.datasets.file import DatasetOverrides, FileDataset
from core.data.datasets.transforms import DegradedDataset

INDICES = range(4)


def read_degraded(u, *, point_count=None, noise=0.0, indices=INDICES):
    source = FileDataset(u, DatasetOverrides(dt=0.1, periodic="yes"))
    dataset = DegradedDataset(source, field_names=[], point_count=point_count, noise=noise)
    return dataset.read_trajectories("train", indices)[:, :, 0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("point_count", "odd_point_count"), [(15, 15), (16, 15), (32, 31), (33, 33)])
def test_degraded_dataset_resamples_like_scipy(wave_trajectories, dtype, point_count, odd_point_count):
    # The noise gives every mode some energy, including the Nyquist mode.
    noise = 0.01 * np.random.default_rng(0).standard_normal(wave_trajectories.shape)
    period = (wave_trajectories + noise).astype(dtype)
    with_repeated_point = np.concatenate([period, period[..., :1]], axis=-1)

    resampled = read_degraded(with_repeated_point, point_count=point_count)

    band_limited = scipy.signal.resample(period[INDICES], odd_point_count, axis=-1)
    expected = scipy.signal.resample(band_limited, point_count, axis=-1)
    assert resampled.dtype == dtype
    np.testing.assert_allclose(resampled, expected, rtol=0, atol=20 * np.finfo(dtype).eps)


def test_degraded_dataset_noise_depends_only_on_trajectory_index(wave_trajectories):
    noisy = read_degraded(wave_trajectories, noise=0.1)
    noisy_subset = read_degraded(wave_trajectories, noise=0.1, indices=range(2, 4))

    np.testing.assert_array_equal(noisy_subset, noisy[2:])
    assert np.std(noisy - wave_trajectories[INDICES]) == pytest.approx(0.1 * wave_trajectories.std(), rel=0.05)
