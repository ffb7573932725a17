"""Opening the groups of a file and of its sibling split files, and checking that they belong together."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from core.data.datasets.trajectory_group import TrajectoryGroup
from core.data.io.paths import find_sibling_files
from core.data.io.reader import Source
from core.data.layouts.contents import FileContents, ReadOptions
from core.data.layouts.reader import read_contents
from core.data.splits import SPLITS
from core.errors import InputError, SettingError

SPACING_TOLERANCE = 1e-4  # A relative spacing that is this close to 1 counts as 1.


@dataclass(frozen=True)
class GroupSet:
    """The contents of a file, and its groups by split, in the order of `SPLITS`."""

    contents: FileContents
    groups: dict[str, TrajectoryGroup]

    @classmethod
    def from_contents(cls, contents: FileContents, file_name: str) -> "GroupSet":
        """Validate each group of `contents`."""
        groups = {split: TrajectoryGroup(group, file_name=file_name) for split, group in contents.groups.items()}
        return cls(contents, groups)


def open_groups(source: Source, options: ReadOptions, *, include_siblings: bool) -> GroupSet:
    """Read `source`. With `include_siblings`, a split that it lacks comes from its sibling file, if there is one.

    Raises:
        InputError: If a file cannot be read, or the splits differ in their fields, grid or spacing.
    """
    group_set = GroupSet.from_contents(read_contents(source, options), options.file_name)
    groups = dict(group_set.groups)
    first_group, *other_groups = groups.values()
    for group in other_groups:
        difference = _describe_difference(first_group, group)
        if difference:
            raise InputError(f"{options.file_name} has groups that differ: {difference}. Save them in separate files.")

    sibling_paths = find_sibling_files(source) if include_siblings and isinstance(source, Path) else {}
    for split, path in sibling_paths.items():
        if split not in groups and "train" in groups:
            groups[split] = _open_sibling(path, split, first_group, options)
    return replace(group_set, groups={split: groups[split] for split in SPLITS if split in groups})


def _open_sibling(path: Path, split: str, training_group: TrajectoryGroup, options: ReadOptions) -> TrajectoryGroup:
    groups = open_groups(path, replace(options, file_name=path.name), include_siblings=False).groups
    group = groups.get(split, list(groups.values())[-1])

    difference = _describe_difference(training_group, group)
    if difference:
        raise SettingError(
            "{file_name} and its sibling {sibling_name} differ: {difference}. Set $split to use the first alone.",
            file_name=options.file_name,
            sibling_name=path.name,
            difference=difference,
        )
    return group


def _describe_difference(first: TrajectoryGroup, other: TrajectoryGroup) -> str:
    """Return why a model of the group `first` cannot be scored on the group `other`, or ""."""
    if other.field_names != first.field_names or other.grid_shape != first.grid_shape:
        return (
            f"one has the fields {first.field_names} on a grid of shape {first.grid_shape}, and the other "
            f"{other.field_names} on {other.grid_shape}"
        )

    for letter in first.spacings.keys() & other.spacings.keys():
        steps = first.spacings[letter][first.valid_rows]
        is_constant = math.isclose(steps.min(), steps.max(), rel_tol=SPACING_TOLERANCE)
        other_steps = other.spacings[letter][other.valid_rows]
        for other_step in (other_steps.min(), other_steps.max()):
            if is_constant and not math.isclose(steps[0], other_step, rel_tol=SPACING_TOLERANCE):
                return f"one has d{letter} = {steps[0]:g}, and the other {other_step:g}"
    return ""
