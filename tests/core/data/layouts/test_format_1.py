"""A run of format 1 keeps the reading of its file that it was trained on."""

from pathlib import Path

import h5py
import numpy as np
import pytest

import core
from core.tracking.run_format import SETTINGS_FILE
from tests.helpers.layouts import make_positions, make_times, make_waves, open_file, read_all
from tests.helpers.stored_runs import copy_stored_run, read_json, update_json
from tests.helpers.trajectory_files import write_hdf5, write_npz

U = make_waves()


def test_format_1_reader_keeps_last_resolution():
    file_name = write_hdf5("a.h5", {"train/pde_21-32": U, "train/pde_21-8": U[..., ::4]})
    np.testing.assert_array_equal(read_all(open_file(file_name, is_format_1=True))[:, :, 0], U[..., ::4])


def test_format_1_reader_keeps_groups_as_fields():
    file_name = write_hdf5("a.h5", {"0/data": U[0], "1/data": U[1], "0/grid/t": make_times(21)})
    dataset = open_file(file_name, is_format_1=True)

    assert dataset.field_names == ["0/data", "1/data"]
    assert dataset.stored_dt is None


def test_format_1_reader_keeps_packed_integers():
    with h5py.File(write_hdf5("a.nc", {"u": (1000 * U).astype(np.int16)}), "a") as file:
        file["u"].attrs["scale_factor"] = 0.001
    np.testing.assert_array_equal(read_all(open_file("a.nc", is_format_1=True))[:, :, 0], (1000 * U).astype(np.int16))


def test_format_1_run_ignores_parameters_siblings_and_uneven_grid():
    directory = copy_stored_run("train", "stored")
    u = np.load(directory / "data.npy")
    path = Path("waves_train.npz").absolute()
    Path(write_npz(u=u, nu=np.arange(len(u)) / 10, x=make_positions(u.shape[-1]) ** 2)).rename(path)
    np.savez("waves_test.npz", u=2 * u)
    update_json(
        directory / SETTINGS_FILE, settings=read_json(directory / SETTINGS_FILE)["settings"] | {"data": str(path)}
    )

    run = core.show(directory)

    assert core.evaluate(run).metrics["one_step_error"] == pytest.approx(run.metrics["one_step_error"], rel=1e-4)
    assert core.resume(run, steps=2, progress=False).summary()["steps"] == 7
