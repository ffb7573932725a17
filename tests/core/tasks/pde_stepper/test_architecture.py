import pytest

from tests.helpers.steppers import train_stepper


@pytest.mark.parametrize(
    "settings", [{}, {"history": 4}, {"history": 4, "mixing": "stack"}, {"history": 4, "experts": "separate"}]
)
def test_find_width_matches_size_within_ten_percent(wave_trajectories, settings):
    run = train_stepper(wave_trajectories, dt=0.1, size=20_000, steps=1, **settings)
    assert run.summary()["parameters"] == pytest.approx(20_000, rel=0.1)
