"""Small trajectories, and access to what `FileDataset` reads from a file."""

from pathlib import Path

import numpy as np

from core.data.datasets.file import DatasetOverrides, FileDataset
from core.data.splits import SPLITS

DT = 0.05


def make_positions(point_count):
    return np.arange(point_count) / point_count


def make_times(frame_count):
    return DT * np.arange(frame_count)


def make_waves(trajectory_count=12, frame_count=21, *grid_shape, seed=0):
    """Return independent, decaying, traveling waves on the unit period, of shape (trajectories, frames, *grid)."""
    grid_shape = grid_shape or (32,)
    rng = np.random.default_rng(seed)
    t, *positions = np.meshgrid(make_times(frame_count), *map(make_positions, grid_shape), indexing="ij")

    u = np.zeros((trajectory_count, *t.shape))
    for trajectory in u:
        for wavenumber in (1, 2):
            phases = [2 * np.pi * wavenumber * (x - 0.3 * t + rng.uniform()) for x in positions]
            trajectory += rng.normal() * np.exp(-0.5 * t) * np.sin(sum(phases)) / wavenumber
    return u


def open_file(file_name, **overrides):
    return FileDataset(Path(file_name), DatasetOverrides(fallback_dt=1, **overrides), allow_2d=True)


def read_all(dataset):
    """Return the splits joined again, with the shape (trajectories, frames, fields, *grid)."""
    parts = [dataset.read_trajectories(split, range(dataset.get_trajectory_count(split))) for split in SPLITS]
    is_split_in_time = len({part.shape[1] for part in parts}) > 1
    return np.concatenate(parts, axis=1 if is_split_in_time else 0)
