import pytest

import core
from tests.helpers.steppers import train_stepper


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dt": 0.25}, "0.2 or 0.3"),
        ({"dt": 1.0, "history": 5}, "history of at most 3"),
    ],
)
def test_resolve_settings_suggests_valid_dt_and_history(wave_trajectories, settings, message):
    with pytest.raises(core.InputError, match=message):
        train_stepper(wave_trajectories, data_dt=0.1, **settings)
