import numpy as np
import pytest

from core.metrics import compute_bootstrap_interval, compute_high_correlation_time, compute_nmse, compute_relative_l2

TRUTH = np.array([[1.0, 10], [2, 20]])
PREDICTION = TRUTH * [1.1, 1]
ZERO_CROSSING_TRUTH = np.array([[-1.0], [1.0]])
CORRELATIONS = np.array([[1, 1, 1, 1.0], [1, 0.9, 0.7, 0]])


@pytest.fixture(scope="module")
def decaying_correlations():
    """1,024 sigmoid curves whose midpoints are normally distributed around step 100."""
    midpoints = np.random.default_rng(0).normal(100, 20, (1024, 1))
    return 1 / (1 + np.exp((np.arange(200) - midpoints) / 5))


def test_relative_l2_is_error_of_worst_state():
    assert compute_relative_l2(PREDICTION, TRUTH) == pytest.approx(0.1)


def test_nmse_matches_definition():
    assert compute_nmse(PREDICTION, TRUTH) == pytest.approx(0.005)


def test_nmse_is_undefined_if_state_crosses_zero():
    assert compute_nmse(ZERO_CROSSING_TRUTH + 1, ZERO_CROSSING_TRUTH) is None


def test_nmse_offset_shifts_denominator():
    assert compute_nmse(ZERO_CROSSING_TRUTH + 1, ZERO_CROSSING_TRUTH, 3.0) == pytest.approx((1 / 4 + 1 / 16) / 2)


@pytest.mark.parametrize(("threshold", "expected_time"), [(0.9, 0.4), (0.8, 0.6)])
def test_high_correlation_time_averages_trajectories_first(threshold, expected_time):
    assert compute_high_correlation_time(CORRELATIONS, 0.2, threshold) == expected_time


def test_high_correlation_time_is_none_beyond_horizon():
    assert compute_high_correlation_time(CORRELATIONS[:1], 0.2, 0.9) is None


def test_bootstrap_interval_contains_estimate(decaying_correlations):
    lower, upper = compute_bootstrap_interval(decaying_correlations[:64], 1.0, 0.9)
    assert lower < compute_high_correlation_time(decaying_correlations[:64], 1.0, 0.9) < upper


def test_bootstrap_interval_narrows_with_more_trajectories(decaying_correlations):
    width_at_64 = np.ptp(compute_bootstrap_interval(decaying_correlations[:64], 1.0, 0.9))
    width_at_1024 = np.ptp(compute_bootstrap_interval(decaying_correlations, 1.0, 0.9))
    assert width_at_1024 < width_at_64 / 2
