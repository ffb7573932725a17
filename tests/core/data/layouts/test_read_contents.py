"""The layouts of one-dimensional files: each is read exactly, or refused with the cause."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

import core
from tests.helpers.layouts import DT, make_positions, make_times, make_waves, open_file, read_all
from tests.helpers.trajectory_files import write_hdf5, write_lpsda, write_npy, write_npz

U = make_waves()
V = make_waves(seed=1)
T = make_times(21)
X = make_positions(32)
NU = np.random.default_rng(0).uniform(0.1, 1, 12)


def write_matlab(**arrays):
    scipy.io.savemat("waves.mat", arrays)
    return "waves.mat"


def write_groups(name_format, get_members):
    arrays = {}
    for index in range(len(U)):
        for name, values in get_members(index).items():
            arrays[f"{name_format.format(index)}/{name}"] = values
    return write_hdf5("groups.h5", arrays)


def write_resolutions():
    with h5py.File("resolutions.h5", "w") as file:
        file.update({"train/alpha": NU, "train/beta": NU**2, "train/gamma": 1 - NU})
        for stride in (4, 1, 2):
            point_count = 32 // stride
            dataset = file.create_dataset(f"train/pde_21-{point_count}", data=U[..., ::stride])
            dataset.attrs.update(dt=DT, dx=1 / point_count, x=np.linspace(0, 1, point_count))
    return "resolutions.h5"


def write_attributes():
    with h5py.File("attributes.h5", "w") as file:
        file["u"] = U
        file.attrs.update(dt=DT, dx=1 / 32, author="someone")
    return "attributes.h5"


def write_labeled_axes():
    with h5py.File(write_hdf5("labeled.h5", {"u": U.T, "dt": DT, "dx": 1 / 32}), "a") as file:
        for dimension, label in zip(file["u"].dims, ["x", "time", "sample"]):
            dimension.label = label
    return "labeled.h5"


EQUIVALENT_LAYOUTS = {
    "PDEBench groups": lambda: write_groups("{:04d}", lambda i: {"data": U[i, ..., None], "grid/t": T, "grid/x": X}),
    "unpadded group numbers": lambda: write_groups("runs/traj_{}", lambda i: {"u": U[i].T, "time": T, "x": X}),
    "numbered datasets": lambda: write_hdf5("a.h5", {f"sample{i}": U[i] for i in range(12)} | {"t": T, "x": X}),
    "several resolutions": write_resolutions,
    "one group": lambda: write_hdf5("a.h5", {"sim/u": U, "sim/t": T, "sim/x": X}),
    "coordinate group": lambda: write_hdf5("a.h5", {"fields/u": U, "coords/time": T, "coords/x": X}),
    "attributes": write_attributes,
    "dimension labels": write_labeled_axes,
    "scalar end time": lambda: write_npz(u=U, t=T, x=X, T=1.0),
    "other coordinate names": lambda: write_npz(u=U, t_eval=T, z=X),
    "unknown coordinate names": lambda: write_npz(u=U, tau=T, r=X),
    "float32 times with an offset": lambda: write_npz(u=U, t=(T + 1003.3).astype("f4"), x=X.astype("f4")),
    "names with units": lambda: write_npz(u=U, time_s=T, x_mm=X),
    "dates": lambda: write_npz(u=U, time=np.arange(0, 1050, 50).astype("datetime64[ms]"), x=X),
    "solver step beside times": lambda: write_npz(u=U, t=T, x=X, dt=1e-4),
    "mesh grids": lambda: write_npz(u=U, T=np.tile(T, (32, 1)).T, X=np.tile(X, (21, 1))),
    "cell edges": lambda: write_npz(u=U, t=T, x=np.linspace(0, 1, 33)),
    "MATLAB structure": lambda: write_matlab(data={"u": U, "t": T, "x": X}),
}


@pytest.mark.parametrize("layout", EQUIVALENT_LAYOUTS)
def test_read_contents_finds_values_and_coordinates(layout):
    dataset = open_file(EQUIVALENT_LAYOUTS[layout]())

    np.testing.assert_array_equal(read_all(dataset)[:, :, 0], U)
    assert dataset.stored_dt == pytest.approx(DT, rel=1e-6)
    assert dataset.length == pytest.approx(1)


@pytest.mark.parametrize("shape", [(12, 21, 32), (21, 21, 32), (32, 21, 32), (12, 32, 32), (32, 32, 32)])
@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (1, 0, 2), (2, 1, 0), (1, 2, 0)])
def test_read_contents_resolves_permuted_axes_of_equal_size(shape, order):
    u = make_waves(*shape)
    nu = np.linspace(0.1, 1, len(u))
    dataset = open_file(write_npz(u=u.transpose(order), t=make_times(shape[1]), x=X, nu=nu))

    np.testing.assert_array_equal(read_all(dataset)[:, :, 0], u)
    assert dataset.parameter_names == ["nu"]


def test_read_contents_joins_group_per_frame():
    arrays = {f"step_{index}/u": frame for index, frame in enumerate(U[0])}
    arrays |= {f"step_{index}/time": time for index, time in enumerate(T)}
    dataset = open_file(write_hdf5("frames.h5", arrays))

    np.testing.assert_array_equal(read_all(dataset)[0, :, 0], U[0])
    assert dataset.stored_dt == DT


@pytest.mark.parametrize("names", [("a", "u"), ("input", "output"), ("x", "y")])
def test_read_contents_joins_pairs_of_frames(names):
    u = make_waves(40, 2)
    dataset = open_file(write_matlab(**dict(zip(names, u.swapaxes(0, 1))), a_x=u[:, 0, 1:], a_smooth=u[:, 0]))

    np.testing.assert_array_equal(read_all(dataset)[:, :, 0], u)
    assert dataset.stored_dt is None
    assert "a_smooth" in dataset.get_description()["unused"]


@pytest.mark.parametrize("names", [("T", "C"), ("a", "u"), ("y", "z")])
def test_read_contents_keeps_fields_with_special_names(names):
    fronts = np.tanh(5 * (X - 0.3 - 0.2 * T[:, None]))
    dataset = open_file(write_npz(**{names[0]: fronts, names[1]: U[0]}, time=T, x=X))

    assert dataset.field_names == list(names)
    np.testing.assert_array_equal(read_all(dataset)[0], np.stack([fronts, U[0]], axis=1))


def test_read_contents_accepts_nearly_real_pinn_solution():
    usol = U[0].T + 2e-6j * np.abs(U[0]).max()
    dataset = open_file(write_matlab(uu=usol, tt=T[None], x=X[None]))
    np.testing.assert_array_equal(read_all(dataset)[0, :, 0], U[0])


def test_read_contents_selects_resolution_by_name():
    dataset = open_file(write_resolutions(), field_names=("pde_21-16",))

    np.testing.assert_array_equal(read_all(dataset)[:, :, 0], U[..., ::2])
    assert dataset.dx == 1 / 16


@pytest.mark.parametrize(
    ("write_file", "expected"),
    [
        (write_resolutions, {"alpha": NU, "beta": NU**2, "gamma": 1 - NU}),
        (lambda: write_npz(u=U, t=T, nu=NU, seed=np.arange(12), L=1.0), {"nu": NU}),
        (lambda: write_matlab(u=U, t=T, T=NU), {"T": NU}),
        (lambda: write_npz(u=U, t=T, p=np.stack([NU, -NU], axis=1)), {"p1": NU, "p2": -NU}),
        (lambda: write_groups("{}", lambda i: {"u": U[i], "t": T, "Re": NU[i]}), {"Re": NU}),
        (lambda: write_hdf5("a.h5", {f"c={index - 5}/u": U[index] for index in range(12)}), {"c": np.arange(-5, 7)}),
    ],
)
def test_read_contents_finds_parameters(write_file, expected):
    dataset = open_file(write_file())

    assert dataset.parameter_names == list(expected)
    np.testing.assert_array_equal(dataset.get_parameters("test", range(1)), [[row[-1] for row in expected.values()]])


def test_read_contents_lists_every_unused_array():
    unused = {"u0": U[:, 0], "energy": (U**2).mean(axis=2), "L": 1.0, "seed": np.arange(12), "note": "text"}
    description = core.inspect(write_npz(u=U, t=T, x=X, **unused))

    assert description["field_names"] == ["u"]
    assert {name for name in unused if f"{name} (" in description["unused"]} == set(unused)


def write_front_on_square_grid():
    return write_matlab(usol=np.tanh(5 * (X[:, None] - 0.2 * make_times(32))), t=make_times(32), x=X)


@pytest.mark.parametrize(
    ("write_file", "message_pattern"),
    [
        (lambda: write_npz(u=U, t=T, x=np.cos(np.linspace(np.pi, 0, 32))), "non-uniform x"),
        (lambda: write_npz(u=U, t_saved=T**2), "not evenly spaced"),
        (lambda: write_npz(u=U, t=np.delete(np.arange(22), 10)), "not evenly spaced"),
        (lambda: write_npz(u=U, t=T[::2], x=X), "11 values of t"),
        (write_front_on_square_grid, "ambiguous: it may be tx.*or xt"),
        (lambda: write_npz(before=make_waves(40)[:, 0], after=make_waves(40)[:, 1]), "frames would be unrelated"),
        (lambda: write_npz(u=np.stack([U[0], V[0]], axis=1), t=T, x=X), "tnx.*tcx|tcx.*tnx"),
        (lambda: write_hdf5("a.h5", {"coarse/u": U, "fine/u": V}), "coarse/u.*fine/u"),
        (lambda: write_npz(**{f"u_{index}": U[index] for index in range(12)}), "ambiguous which arrays"),
        (lambda: write_groups("{}", lambda i: {"u": U[i, : 21 - i]}), "groups that differ"),
        (lambda: write_npz(u=U, nu=np.where(NU > 0.9, np.nan, NU)), "finite value of the parameter 'nu'"),
        (lambda: write_npz(u_train=U, u_test=V, t_train=T, t_test=2 * T), "dt = 0.05, and the other 0.1"),
    ],
)
def test_read_contents_refuses_with_cause(write_file, message_pattern):
    with pytest.raises(core.InputError, match=message_pattern):
        core.inspect(write_file())


@pytest.mark.parametrize("file_name", ["waves.pt", "waves.parquet", "waves.xlsx"])
def test_read_contents_names_unsupported_format(file_name):
    Path(file_name).write_bytes(b"PK\x03\x04" + bytes(100))
    with pytest.raises(core.InputError, match="format that is not supported"):
        core.inspect(file_name)


def test_file_dataset_reads_sibling_split_files():
    for name, u in {"KS_train_12.h5": U, "KS_valid.h5": V[:2], "KS_test.h5": V[2:]}.items():
        Path(write_lpsda(u)).rename(name)
    dataset = open_file("KS_train_12.h5")

    assert dataset.get_trajectory_count("train") == 12
    np.testing.assert_array_equal(read_all(dataset)[:, :, 0], np.concatenate([U, V]))
    np.testing.assert_array_equal(read_all(open_file("KS_train_12.h5", split="8,1,1"))[:, :, 0], U)


def test_file_dataset_scores_on_longer_apebench_test_file():
    Path("burgers.json").write_text(json.dumps({"info": {"num_spatial_dims": 1, "dt": DT, "domain_extent": 1}}))
    np.save("burgers_train.npy", U[:, :10, None])
    np.save("burgers_test.npy", V[:, :, None])

    dataset = open_file("burgers_train.npy")

    np.testing.assert_array_equal(dataset.read_trajectories("test", range(12))[:, :, 0], V)


def test_file_dataset_refuses_sibling_on_another_grid():
    Path(write_npy(U)).rename("u_train.npy")
    Path(write_npy(V[..., ::2])).rename("u_test.npy")
    with pytest.raises(core.InputError, match=r"sibling u_test\.npy"):
        open_file("u_train.npy")


def test_read_contents_trains_on_array_without_split_name():
    dataset = open_file(write_npz(u=U, u_val=V[:2], u_test=V[2:], t=T))
    np.testing.assert_array_equal(read_all(dataset)[:, :, 0], np.concatenate([U, V]))
