import numpy as np
import pytest
import scipy.signal
import torch

from core.utils.fourier import compute_spectrum, resample_periodic, synthesize_field


@pytest.fixture(params=[np.asarray, torch.as_tensor], ids=["numpy", "torch"])
def convert_array(request):
    return request.param


def sample_wave(point_count):
    return np.sin(6 * np.pi * np.arange(point_count) / point_count + 1)


@pytest.mark.parametrize(("source_point_count", "point_count"), [(33, 64), (64, 33), (50, 21)])
def test_resample_periodic_preserves_resolved_wave(convert_array, source_point_count, point_count):
    resampled = resample_periodic(convert_array(sample_wave(source_point_count)), point_count)

    torch.testing.assert_close(resampled, convert_array(sample_wave(point_count)))


def test_resample_periodic_drops_nyquist_mode(convert_array):
    nyquist_mode = convert_array((-1.0) ** np.arange(8))

    np.testing.assert_allclose(resample_periodic(nyquist_mode, 16), 0, atol=1e-12)


@pytest.mark.parametrize(("source_point_count", "point_count"), [(16, 17), (16, 32), (15, 20), (16, 9)])
def test_resample_periodic_with_keep_nyquist_matches_scipy(convert_array, source_point_count, point_count):
    u = np.random.default_rng(0).normal(size=(2, source_point_count))

    resampled = resample_periodic(convert_array(u), point_count, keep_nyquist=True)

    np.testing.assert_allclose(resampled, scipy.signal.resample(u, point_count, axis=-1), atol=1e-12)


@pytest.mark.parametrize("point_count", [12, 45])
def test_compute_spectrum_resizes_to_target_grid(convert_array, point_count):
    spectrum = compute_spectrum(convert_array(sample_wave(32)[None]), point_count)

    assert spectrum.shape == (1, point_count // 2 + 1)
    np.testing.assert_allclose(synthesize_field(spectrum, point_count)[0], sample_wave(point_count), atol=1e-12)
