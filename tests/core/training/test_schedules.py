import pytest

from core.training.schedules import compute_inverse_time_decay, compute_polynomial_decay, compute_step_decay


@pytest.mark.parametrize(("step", "progress", "expected"), [(5, 0.0, 0.2), (50, 0.0, 2.0), (500, 0.75, 0.25)])
def test_polynomial_decay_values(step, progress, expected):
    rate = compute_polynomial_decay(2.0, step=step, warmup_step_count=50, progress=progress, power=1.5)

    assert rate == pytest.approx(expected)


@pytest.mark.parametrize(("step", "expected"), [(9, 2.0), (10, 1.0), (35, 0.25)])
def test_step_decay_values(step, expected):
    assert compute_step_decay(2.0, step=step, halving_step_count=10) == expected


@pytest.mark.parametrize(("step", "expected"), [(0, 2.0), (10, 1.0), (30, 0.5)])
def test_inverse_time_decay_values(step, expected):
    assert compute_inverse_time_decay(2.0, step=step, decay_step_count=10) == expected
