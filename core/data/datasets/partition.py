"""Assignment of a file's trajectories to the training, validation and test splits."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from core.data.datasets.trajectory_group import TrajectoryGroup
from core.data.splits import parse_split_fractions
from core.errors import SettingError

HELD_OUT_SPLITS = ("valid", "test")
MAX_SEGMENT_VALUE_COUNT = 2**22
MIN_SEGMENT_FRAME_LIMIT = 64  # Takes precedence over MAX_SEGMENT_VALUE_COUNT.
MAX_HELD_OUT_SEGMENT_FRAME_COUNT = 2048  # Applies to a split in time.


@dataclass(frozen=True)
class Partition:
    """The rows and frames of a group that form one split.

    Long rows are cut into segments of equal length, and each segment counts as one trajectory. The trajectories are
    ordered by segment first, and by row within a segment.

    Attributes:
        group: The source of the values.
        rows: The rows of `group`, in ascending order.
        frames: The frames of each row.
    """

    group: TrajectoryGroup
    rows: np.ndarray
    frames: range

    @classmethod
    def from_group(cls, group: TrajectoryGroup) -> "Partition":
        """Return the partition with all valid rows and all frames of `group`."""
        return cls(group, group.valid_rows, range(group.frame_count))

    @property
    def segment_count(self) -> int:
        """The number of segments per row."""
        values_per_frame = len(self.group.field_names) * math.prod(self.group.grid_shape)
        max_frame_count = max(MAX_SEGMENT_VALUE_COUNT // values_per_frame, MIN_SEGMENT_FRAME_LIMIT)

        is_held_out_in_time = self.frames.start > 0
        if is_held_out_in_time:
            max_frame_count = min(max_frame_count, MAX_HELD_OUT_SEGMENT_FRAME_COUNT)
        return math.ceil(len(self.frames) / max_frame_count)

    @property
    def segment_frame_count(self) -> int:
        """The number of frames per segment. Frames that remain after the last segment are unused."""
        return len(self.frames) // self.segment_count

    @property
    def trajectory_count(self) -> int:
        """The number of segments in all rows."""
        return len(self.rows) * self.segment_count

    def get_rows(self, indices: range | list[int]) -> np.ndarray:
        """Return the row of `group` that contains each of the trajectories `indices`."""
        return self.rows[np.array(indices) % len(self.rows)]

    def get_first_frame(self, index: int) -> int:
        """Return the frame of `group` at which the trajectory `index` starts."""
        segment_index = index // len(self.rows)
        return self.frames.start + segment_index * self.segment_frame_count

    def read_trajectories(self, indices: range) -> np.ndarray:
        """Return the trajectories `indices`, as an array of shape (trajectories, frames, fields, *grid_shape)."""
        return self._read_frames(indices, range(self.segment_frame_count))

    def read_frame(self, indices: range, frame_index: int) -> np.ndarray:
        """Return one frame of the trajectories `indices`, as an array of shape (trajectories, fields, *grid_shape)."""
        return self._read_frames(indices, range(frame_index, frame_index + 1))[:, 0]

    def _read_frames(self, indices: range, segment_frames: range) -> np.ndarray:
        parts = []
        for first_frame, segment_indices in itertools.groupby(indices, key=self.get_first_frame):
            frames = slice(first_frame + segment_frames.start, first_frame + segment_frames.stop)
            parts.append(self.group.read_rows(self.get_rows(list(segment_indices)), frames))

        if len(parts) == 1:
            return parts[0]  # Concatenation would copy it.
        return np.concatenate(parts)


def partition_groups(
    groups: Mapping[str, TrajectoryGroup], *, split_ratio: str | None, file_name: str
) -> dict[str, Partition]:
    """Divide the groups of a file into the three splits.

    The first group is the training data, and later groups keep the split that the file gives them. Each missing split
    is held out from the end of the first group: by rows, or by frames if there are too few rows.

    Args:
        groups: The file's groups, by split.
        split_ratio: The value of the setting `split`, if it is set.
        file_name: The name for error messages.

    Returns:
        The partition of each split.
    """
    fractions = parse_split_fractions(split_ratio)
    first_split, *stored_splits = groups
    source = Partition.from_group(groups[first_split])
    missing_splits = [split for split in HELD_OUT_SPLITS if split not in stored_splits]

    is_split_in_time = len(source.rows) <= len(missing_splits)
    total_size = len(source.frames) if is_split_in_time else len(source.rows)
    held_out_sizes = {split: max(round(fractions[split] * total_size), 1) for split in missing_splits}
    held_out_size = sum(held_out_sizes.values())
    if held_out_size >= total_size:
        raise SettingError(
            "{file_name} is too small: validation and test would take {held_out_size} of its {total_size} {unit}, "
            "which leaves none for training. Add data, or change $split.",
            file_name=file_name,
            held_out_size=held_out_size,
            total_size=total_size,
            unit="frames" if is_split_in_time else "trajectories",
        )

    partitions = {}
    sizes = {"train": total_size - held_out_size} | held_out_sizes
    start = 0
    for split, size in sizes.items():
        selection = slice(start, start + size)
        if is_split_in_time:
            partitions[split] = Partition(source.group, source.rows, source.frames[selection])
        else:
            partitions[split] = Partition(source.group, source.rows[selection], source.frames)
        start += size

    for split in stored_splits:
        partitions[split] = Partition.from_group(groups[split])
    return partitions
