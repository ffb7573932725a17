"""Files in two dimensions are read with both spatial axes, and steady or three-dimensional ones are refused."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import xarray

import core
from tests.helpers.layouts import DT, make_positions, make_times, make_waves, open_file, read_all
from tests.helpers.trajectory_files import write_hdf5, write_npy, write_npz

U = make_waves(4, 11, 32, 24)
V = make_waves(4, 11, 32, 24, seed=1)
PAIR = np.stack([U, V], axis=-1)
T = make_times(11)
X = make_positions(32)
Y = make_positions(24)
BUOYANCY = np.array([0.2, 0.5, 0.3, 0.4])


def write_pdebench_groups():
    arrays = {}
    for index, trajectory in enumerate(PAIR):
        members = {"data": trajectory, "grid/t": T, "grid/x": X, "grid/y": Y}
        arrays |= {f"{index:04d}/{name}": values for name, values in members.items()}
    return write_hdf5("flow.h5", arrays)


def write_pdebench_cfd():
    coordinates = {"t-coordinate": make_times(12), "x-coordinate": X, "y-coordinate": Y}
    return write_hdf5("flow.h5", {"Vx": U, "Vy": V} | coordinates)


def write_incompressible_flow():
    arrays = {"velocity": PAIR, "particles": U[..., None], "force": PAIR[:, 0], "t": np.tile(T, (4, 1))}
    return write_hdf5("flow.h5", arrays)


def write_pdearena():
    arrays = {"vx": U, "vy": V, "buo_y": BUOYANCY, "dt": np.full(4, DT), "dx": np.full(4, 1 / 32)}
    arrays |= {name: np.tile(values, (4, 1)) for name, values in {"t": T, "x": X, "y": Y}.items()}
    return write_hdf5("flow.h5", {f"train/{name}": values for name, values in arrays.items()})


def write_apebench():
    Path("waves.json").write_text(json.dumps({"info": {"num_spatial_dims": 2, "dt": DT, "domain_extent": 1}}))
    return write_npy(np.stack([U, V], axis=2))


def write_fno():
    scipy.io.savemat("flow.mat", {"a": U[:, 0], "u": np.moveaxis(U[:, 1:], 1, -1), "t": T[1:]})
    return "flow.mat"


def write_fno_hdf5():
    return write_hdf5("flow.mat", {"a": U[:, 0].T, "u": np.moveaxis(U[:, 1:], 1, -1).T, "t": T[1:, None]})


def write_well():
    arrays = {"t0_fields/density": U, "t0_fields/mask": U[0, 0], "t1_fields/velocity": PAIR, "scalars/Re": BUOYANCY}
    arrays |= {"dimensions/time": T, "dimensions/x": X, "dimensions/y": Y, "boundary_conditions/x_wall/mask": X == 0}
    with h5py.File(write_hdf5("flow.h5", arrays), "a") as file:
        file.attrs["n_spatial_dims"] = 2
        file["t0_fields/mask"].attrs.update(sample_varying=False, time_varying=False, dim_varying=[True, True])
        file["scalars/Re"].attrs.update(sample_varying=True, time_varying=False)
    return "flow.h5"


def write_netcdf():
    variables = {
        "u": (("member", "time", "lat", "lon"), U.swapaxes(2, 3)),
        "time_bnds": (("time", "nv"), U[0, :, :2, 0]),
    }
    xarray.Dataset(variables, {"time": T, "lat": Y, "lon": X}).to_netcdf("flow.nc", engine="h5netcdf")
    return "flow.nc"


@pytest.mark.parametrize(
    ("write_file", "expected_fields", "expected_parameters"),
    [
        (write_pdebench_groups, {"data1": U, "data2": V}, []),
        (write_pdebench_cfd, {"Vx": U, "Vy": V}, []),
        (write_incompressible_flow, {"particles": U, "velocity1": U, "velocity2": V}, []),
        (write_pdearena, {"vx": U, "vy": V}, ["buo_y"]),
        (write_apebench, {"u1": U, "u2": V}, []),
        (write_fno, {"u": U}, []),
        (write_fno_hdf5, {"u": U}, []),
        (write_well, {"density": U, "velocity1": U, "velocity2": V}, ["Re"]),
        (write_netcdf, {"u": U}, []),
    ],
)
def test_inspect_reads_two_dimensional_layout(write_file, expected_fields, expected_parameters, run_cli):
    file_name = write_file()
    _, stdout, _ = run_cli(f"inspect {file_name} --json")

    expected = {
        "trajectory_count": 4,
        "frame_count": 11,
        "grid_shape": [32, 24],
        "field_names": list(expected_fields),
        "parameter_names": expected_parameters,
        "dt": DT,
    }
    assert {key: json.loads(stdout)[key] for key in expected} == expected
    np.testing.assert_array_equal(read_all(open_file(file_name)), np.stack(list(expected_fields.values()), axis=2))


@pytest.mark.parametrize("u", [U, make_waves(1, 21, 32, 32)[0]], ids=["ntxy", "txy"])
def test_train_refuses_bare_two_dimensional_array(u):
    with pytest.raises(core.InputError, match="two-dimensional") as exception_info:
        core.train(write_npy(u), steps=1, progress=False)
    assert exception_info.value.setting_names == []


def test_inspect_shows_both_readings_of_ambiguous_array():
    with pytest.raises(core.InputError, match=r"ntx: 21 trajectories.*txy: 21 frames"):
        core.inspect(make_waves(1, 21, 32, 32)[0, :, :20])


@pytest.mark.parametrize(
    ("arrays", "message_pattern"),
    [
        ({"coeff": U[:, 0], "sol": V[:, 0]}, "steady"),
        ({"nu": U[:, 0], "tensor": V[:, :1], "x-coordinate": X, "y-coordinate": Y}, "steady"),
        ({"pressure": make_waves(20, 1, 32, 24)[:, 0], "x": X, "y": Y}, "steady"),
        ({"u": make_waves(2, 3, 8, 9, 10), "x": X[:8], "y": X[:9], "z": X[:10]}, "three spatial dimensions"),
    ],
)
def test_inspect_refuses_steady_and_three_dimensional_data(arrays, message_pattern):
    with pytest.raises(core.InputError, match=message_pattern):
        core.inspect(write_npz(**arrays))
