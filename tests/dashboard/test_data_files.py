from pathlib import Path

import numpy as np
import pytest

import core
from core.errors import InputError
from core.execution.launch import create_run
from core.tasks.pde_stepper.settings import TrainSettings
from dashboard.services import data_files
from tests.helpers.steppers import train_stepper
from tests.helpers.trajectory_files import TIMES, write_npz


def upload_array(u):
    np.save("upload.npy", u)
    key = data_files.store_upload("waves.npy", Path("upload.npy"))
    return key, data_files.find_data_files()[key]


def test_remove_upload_frees_name_and_corrections_of_unused_file(wave_trajectories):
    key, path = upload_array(wave_trajectories)
    data_files.save_corrections(key, {"data_dt": "0.1"})
    data_files.remove_upload(path)
    assert data_files.find_data_files() == {}

    assert upload_array(2 * wave_trajectories) == (key, path)
    assert data_files.load_corrections(key) == {}


def test_remove_upload_reserves_name_for_data_of_runs(wave_trajectories):
    key, path = upload_array(wave_trajectories)
    data_files.save_corrections(key, {"data_dt": "0.1"})
    run = train_stepper(path, data_dt=0.1)
    data_files.remove_upload(path)

    other_key, _ = upload_array(2 * wave_trajectories)
    assert other_key == "uploads/waves 2.npy"
    assert data_files.load_corrections(other_key) == {}

    assert upload_array(wave_trajectories) == (key, path)
    assert data_files.load_corrections(key) == {"data_dt": "0.1"}
    assert core.evaluate(run).metrics["one_step_error"] == pytest.approx(run.metrics["one_step_error"])


def test_remove_upload_refuses_file_of_active_run(wave_trajectories):
    _, path = upload_array(wave_trajectories)
    run = create_run(TrainSettings(data=str(path), data_dt=0.1))
    with run.acquire_lock(), pytest.raises(InputError, match=f"stop {run.name} first"):
        data_files.remove_upload(path)
    assert path.exists()


@pytest.mark.parametrize(("parameters", "expected"), [({}, True), ({"nu": np.arange(12) / 10}, False)])
def test_has_same_reading_compares_format_1_reading(wave_trajectories, parameters, expected):
    path = Path(write_npz(u=wave_trajectories, t=TIMES, **parameters)).absolute()
    run = create_run(TrainSettings(data=path, reader="0.1", steps=1))
    assert data_files.has_same_reading(TrainSettings(data=path), run) == expected
