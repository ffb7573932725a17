"""The splits and overrides of `FileDataset`."""

import numpy as np

import core
from core.data.datasets import partition
from core.data.datasets.file import DatasetOverrides, FileDataset
from core.data.splits import SPLITS
from tests.helpers.trajectory_files import POSITIONS

SINGLE_TRAJECTORY = np.sin(POSITIONS - 0.1 * np.arange(300)[:, None])


def test_file_dataset_splits_single_trajectory_in_time():
    dataset = FileDataset(SINGLE_TRAJECTORY, DatasetOverrides(dt=0.1))

    parts = [dataset.read_trajectories(split, range(1))[0, :, 0] for split in SPLITS]
    np.testing.assert_array_equal(np.concatenate(parts), SINGLE_TRAJECTORY)
    assert dataset.get_description()["split"] == "240 training, 30 validation and 30 test frames, in time"


def test_file_dataset_cuts_long_trajectory_into_segments(monkeypatch):
    monkeypatch.setattr(partition, "MAX_SEGMENT_VALUE_COUNT", 100 * len(POSITIONS))
    dataset = FileDataset(SINGLE_TRAJECTORY, DatasetOverrides(dt=0.1))

    segments = dataset.read_trajectories("train", range(dataset.get_trajectory_count("train")))
    assert segments.shape == (3, 80, 1, 32)
    np.testing.assert_array_equal(segments.reshape(240, 32), SINGLE_TRAJECTORY[:240])


def test_file_dataset_applies_overrides(wave_trajectories):
    u = wave_trajectories.swapaxes(1, 2)
    description = core.inspect(u, axes="n,x,t", periodic="no", split="50/25/25", data_dt=3)

    assert description["axes"].startswith("nxt")
    assert description["periodic"].startswith("no")
    assert description["spacing"] == "dt = 3"
    assert description["split"].startswith("6 training, 3 validation and 3 test")
