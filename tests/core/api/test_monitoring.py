import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import core
from tests.helpers.steppers import train_stepper


def test_callback_and_tensorboard_receive_the_log(wave_trajectories, tmp_path):
    entries = []
    run = train_stepper(wave_trajectories, dt=0.1, size=600, callback=entries.append, tensorboard=tmp_path / "logs")

    events = EventAccumulator(str(tmp_path / "logs" / run.name)).Reload()
    assert entries == run.log()
    assert events.Scalars("loss")[0].value == pytest.approx(entries[0]["loss"])
    assert events.Scalars("rollout_error")[-1].step == 3


def test_callback_stops_run(wave_trajectories):
    run = train_stepper(wave_trajectories, dt=0.1, size=600, steps=20, callback=lambda entry: True)

    assert run.status == "stopped"
    assert core.resume(run, progress=False).summary()["steps"] == 20


def test_callback_must_be_callable(wave_trajectories):
    with pytest.raises(core.InputError, match="callback must be a function"):
        train_stepper(wave_trajectories, dt=0.1, callback="print")
