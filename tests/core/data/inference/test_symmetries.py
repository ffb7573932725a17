"""A symmetry is inferred if and only if the data has it."""

import numpy as np
import pytest
import scipy.signal

import core
from core.data.datasets.file import DatasetOverrides, FileDataset


def change_units_and_grid(u):
    return 1000 * scipy.signal.resample(u, 201, axis=-1) + 300


def add_stationary_wave(u):
    x = np.linspace(0, 2 * np.pi, u.shape[-1], endpoint=False)
    return u + np.sin(x) / 50


def add_drift(u):
    frames = [np.roll(u[:, index], index, axis=-1) for index in range(u.shape[1])]
    return np.stack(frames, axis=1)


@pytest.mark.parametrize(
    ("transform", "expected"),
    [(change_units_and_grid, "shift, odd, mean"), (add_stationary_wave, "mean"), (add_drift, "shift, mean")],
)
def test_infer_symmetries_of_transformed_kuramoto_sivashinsky(ks_file, transform, expected):
    u = FileDataset(ks_file, DatasetOverrides()).read_trajectories("train", range(8))[:, :, 0]
    assert core.inspect(transform(u))["symmetries"] == expected


@pytest.mark.parametrize(("equation", "expected"), [("kdv", "shift, mean"), ("brusselator-pde", "shift, even")])
def test_infer_symmetries_of_equation(equation, expected):
    u = core.generate(equation, trajectories=8, seed=0, t_end=20, progress=False)
    assert core.inspect(u)["symmetries"] == expected
