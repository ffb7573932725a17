"""Writers of trajectory files in the layouts of other tools.

Each writer takes `u` with the shape of the fixture `wave_trajectories`, writes to the working directory, and returns
the file name.
"""

import json
from pathlib import Path

import h5py
import numpy as np
import scipy.io

POSITIONS = np.arange(32) * np.pi / 16
TIMES = 0.1 * np.arange(40)


def write_hdf5(file_name, arrays):
    with h5py.File(file_name, "w") as file:
        file.update(arrays)
    return file_name


def write_npy(u):
    np.save("waves.npy", u)
    return "waves.npy"


def write_npz(**arrays):
    np.savez("waves.npz", **arrays)
    return "waves.npz"


def write_lpsda(u, *, dt=0.1, dx=0.2):
    trajectory_count, frame_count, point_count = u.shape
    dt = np.broadcast_to(dt, trajectory_count)
    dx = np.broadcast_to(dx, trajectory_count)
    arrays = {
        f"train/pde_{frame_count}-{point_count}": u,
        "train/t": dt[:, None] * np.arange(frame_count),
        "train/x": dx[:, None] * np.arange(point_count),
        "train/dt": dt,
        "train/dx": dx,
    }
    return write_hdf5("lpsda.h5", arrays)


def write_pdebench(u):
    # PDEBench stores one more time than frames.
    arrays = {"tensor": u, "x-coordinate": POSITIONS, "t-coordinate": np.append(TIMES, 4)}
    return write_hdf5("waves.hdf5", arrays)


def write_apebench(u):
    metadata = {"name": "waves", "info": {"dt": 0.1, "domain_extent": 6.28}}
    Path("waves.json").write_text(json.dumps(metadata))
    np.save("waves_train.npy", u[:, :, None])
    return "waves_train.npy"


def write_compressed_npz(u):
    np.savez_compressed("waves.npz", u=u, t=TIMES, x=POSITIONS, nu=0.1)
    return "waves.npz"


def write_transposed_npz(u):
    return write_npz(usol=u.T, t=TIMES, x=POSITIONS)


def write_matlab(u):
    scipy.io.savemat("waves.mat", {"u": u, "t": TIMES, "note": "text"})
    return "waves.mat"


def write_matlab_hdf5(u):
    return write_hdf5("waves.mat", {"u": u.T, "t": TIMES[:, None]})
