"""Reading each file format, and rejecting invalid files."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import core
from core.data.datasets.file import DatasetOverrides, FileDataset
from core.data.io import lazy_array, npz
from core.data.splits import SPLITS
from tests.helpers import trajectory_files
from tests.helpers.trajectory_files import POSITIONS, TIMES, write_hdf5, write_npy, write_npz
from tests.helpers.waiting import list_user_runs

TRUNCATED_BYTES = 999


def assert_training_rejects(file_name, message_pattern):
    """Check that the error names the file and the cause, and that no run is created. Return the error."""
    with pytest.raises(core.InputError, match=message_pattern) as exception_info:
        core.train(file_name, dt=0.1, steps=3, size=3000, progress=False)

    assert file_name in str(exception_info.value)
    assert list_user_runs() == []
    return exception_info.value


def write_pickle(u):
    Path("waves.pkl").write_bytes(pickle.dumps(u))
    return "waves.pkl"


@pytest.mark.parametrize(
    "write_file",
    [
        trajectory_files.write_lpsda,
        trajectory_files.write_pdebench,
        trajectory_files.write_apebench,
        trajectory_files.write_compressed_npz,
        trajectory_files.write_transposed_npz,
        trajectory_files.write_matlab,
        trajectory_files.write_matlab_hdf5,
    ],
)
def test_reader_returns_same_trajectories_for_every_format(wave_trajectories, write_file, monkeypatch):
    monkeypatch.setattr(lazy_array, "MAX_SLAB_VALUE_COUNT", 100)
    monkeypatch.setattr(npz, "MAX_IN_MEMORY_MEMBER_BYTES", 1000)

    dataset = FileDataset(Path(write_file(wave_trajectories)), DatasetOverrides())
    splits = [dataset.read_trajectories(split, range(dataset.get_trajectory_count(split))) for split in SPLITS]

    assert dataset.dt == 0.1
    assert dataset.boundary == "periodic"
    assert [len(trajectories) for trajectories in splits] == [10, 1, 1]
    np.testing.assert_array_equal(np.concatenate(splits)[:, :, 0], wave_trajectories)


def test_reader_finds_trailing_field_axis_in_column_major_file(wave_trajectories):
    expected = np.stack([wave_trajectories, 2 * wave_trajectories], axis=2)
    file_name = write_npy(np.asfortranarray(expected.swapaxes(2, 3)))

    dataset = FileDataset(Path(file_name), DatasetOverrides(dt=1))

    np.testing.assert_array_equal(dataset.read_trajectories("train", range(9)), expected[:9])


def test_reader_stacks_selected_arrays_as_fields(wave_trajectories):
    density = wave_trajectories
    pressure = 2 * wave_trajectories
    arrays = {"density": density, "pressure": pressure, "Vx": -density, "x-coordinate": POSITIONS}
    file_name = write_hdf5("flow.hdf5", arrays)

    dataset = FileDataset(Path(file_name), DatasetOverrides(dt=1, field_names=("density", "pressure")))

    expected = np.stack([density, pressure], axis=2)
    np.testing.assert_array_equal(dataset.read_trajectories("train", range(9)), expected[:9])


def test_reader_locates_non_finite_value(wave_trajectories):
    u = wave_trajectories.copy()
    u[11, 7, 3] = np.nan
    assert_training_rejects(write_npy(u), "NaN in trajectory 11, frame 7, point 3")


@pytest.mark.parametrize(
    "write_file",
    [lambda u: write_npy({"u": u}), lambda u: write_npz(u={"u": u}), write_pickle],
    ids=["npy", "npz", "pkl"],
)
def test_reader_rejects_pickle(wave_trajectories, write_file):
    assert_training_rejects(write_file(wave_trajectories), "pickle")


@pytest.mark.parametrize(
    "write_file",
    [
        trajectory_files.write_lpsda,
        trajectory_files.write_apebench,
        trajectory_files.write_compressed_npz,
        trajectory_files.write_matlab,
    ],
)
def test_reader_rejects_truncated_file(wave_trajectories, write_file):
    path = Path(write_file(wave_trajectories))
    path.write_bytes(path.read_bytes()[:-TRUNCATED_BYTES])
    assert_training_rejects(path.name, "truncated")


@pytest.mark.parametrize(
    "change_axes",
    [lambda u: u.swapaxes(1, 2), lambda u: u.swapaxes(0, 1)],
    ids=["frames and points swapped", "trajectories and frames swapped"],
)
def test_reader_rejects_ambiguous_axes(wave_trajectories, change_axes):
    error = assert_training_rejects(write_npy(change_axes(wave_trajectories)), "ambiguous")
    assert error.setting_names == ["axes"]


def test_reader_rejects_ambiguous_fields(wave_trajectories):
    error = assert_training_rejects(write_npz(u=wave_trajectories, v=wave_trajectories[0]), "ambiguous")
    assert error.setting_names == ["fields"]


def test_reader_rejects_uneven_times(wave_trajectories):
    error = assert_training_rejects(write_npz(u=wave_trajectories, t=TIMES**2), "not evenly spaced")
    assert error.setting_names == ["data_dt"]


def test_reader_rejects_complex_values(wave_trajectories):
    assert_training_rejects(write_npy(1j * wave_trajectories), "complex")


def test_reader_rejects_empty_array(wave_trajectories):
    assert_training_rejects(write_npy(wave_trajectories[:0]), "no values")
