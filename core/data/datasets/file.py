"""The trajectories of a user's file or array."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.data.datasets import description
from core.data.datasets.base import Coordinates, Dataset
from core.data.datasets.partition import Partition, partition_groups
from core.data.datasets.sources import SPACING_TOLERANCE, GroupSet, open_groups
from core.data.inference.axes import format_axes
from core.data.inference.boundary import infer_boundary
from core.data.inference.symmetries import format_symmetries, infer_symmetries, parse_symmetries
from core.data.io.array_names import SPATIAL_AXES
from core.data.io.reader import Source, get_source_name
from core.data.layouts.contents import ReadOptions
from core.data.layouts.format_1 import read_format_1_contents
from core.errors import InputError, SettingError, make_invalid_choice_error
from core.systems.pde.base import Symmetries
from core.systems.pde.boundary import NONPERIODIC, PERIODIC, REPEATED, Boundary, drop_repeated_point

# The limits of the sample from which the boundary type and the symmetries are inferred.
MAX_SAMPLE_TRAJECTORY_COUNT = 32
MAX_SAMPLE_VALUE_COUNT = 2**22

DT_SIGNIFICANT_DIGITS = 7  # Removes the rounding error of times that are stored as float32.
SHARED_MEAN_TOLERANCE = 1e-4  # Relative to the field's standard deviation.
DIGEST_FRAME_INDEX = 1  # Trajectories with different parameters may share frame 0.
DIGEST_BYTES = 8


@dataclass(frozen=True, kw_only=True)
class DatasetOverrides:
    """The properties of a file that the user specifies. The others are read from the file or inferred.

    Attributes:
        dt: The time between frames, which takes precedence over stored times.
        fallback_dt: The time between frames of a file that stores no times.
        axes: The axis order, such as "nxt".
        field_names: The arrays to use as fields, if the file has several.
        periodic: "yes", "no" or "auto".
        symmetries: A list of symmetry names, such as "shift, odd".
        split: The relative sizes of the splits, such as "80,10,10". If it is set, sibling split files are not read.
        parameter_names: The parameters on which a model is conditioned; if None, all that vary in the training data.
        is_format_1: Whether to read the file as the release that stored runs of format 1 did.
    """

    dt: float | None = None
    fallback_dt: float | None = None
    axes: str | None = None
    field_names: tuple[str, ...] = ()
    periodic: str = "auto"
    symmetries: str | None = None
    split: str | None = None
    parameter_names: tuple[str, ...] | None = None
    is_format_1: bool = False


class FileDataset(Dataset):
    """A dataset that is read on demand from a file in any supported format, or from an array.

    Args:
        source: The file or array.
        overrides: The properties that are not to be inferred.
        test_only: Whether "test" is the only split, and consists of the file's entire last group.
        allow_2d: Whether to accept two spatial dimensions, which time steppers do not support.

    Attributes:
        grid_shape: The number of points in x, and in two dimensions also in y. Trajectories then have both axes.
        groups: The trajectories that the file and its siblings store, by split.
        stored_dt: The time between frames that the file stores (the median, if it varies), or None.
    """

    def __init__(
        self, source: Source, overrides: DatasetOverrides, *, test_only: bool = False, allow_2d: bool = False
    ) -> None:
        self.name = get_source_name(source)
        self._overrides = overrides
        group_set = self._open_groups(source, include_siblings=overrides.split is None and not test_only)
        self._contents = group_set.contents
        self.groups = group_set.groups
        self.grid_shape = next(iter(self.groups.values())).grid_shape
        if len(self.grid_shape) > 1 and not allow_2d:
            grid_text = " × ".join(str(size) for size in self.grid_shape)
            raise InputError(
                f"{self.name} is two-dimensional (2D), on a grid of {grid_text} points; time steppers support only "
                "one spatial dimension so far."
            )

        if test_only:
            last_group = list(self.groups.values())[-1]
            self._partitions = {"test": Partition.from_group(last_group)}
            self._sample_split = "test"
        else:
            self._partitions = partition_groups(self.groups, split_ratio=overrides.split, file_name=self.name)
            self._sample_split = "train"

        self._group = self._partitions[self._sample_split].group
        self.field_names = self._group.field_names
        self.point_count = self.grid_shape[0]
        self.parameter_names = self._select_parameters()

        self._median_dt = self._group.compute_median_spacing("t")
        self.stored_dt = None if self._median_dt is None else float(f"{self._median_dt:.{DT_SIGNIFICANT_DIGITS}g}")
        self.dt = self._resolve_dt()
        self.dx = self._group.compute_median_spacing("x")
        self.length = abs(self.dx or 1.0) * self.point_count
        self.has_known_length = self.dx is not None
        self.spacing_log_std = self._compute_spacing_log_std()

    @cached_property
    def boundary(self) -> Boundary:
        if self._overrides.periodic == "no":
            return NONPERIODIC

        field_boundaries = set()
        for field in np.moveaxis(self._sample, 2, 0):
            for axis in range(-len(self.grid_shape), 0):
                field_boundaries.add(infer_boundary(np.moveaxis(field, axis, -1)))
        if self._overrides.periodic == "auto" and NONPERIODIC in field_boundaries:
            return NONPERIODIC
        if field_boundaries == {REPEATED}:
            return REPEATED
        return PERIODIC

    @cached_property
    def reflection_center(self) -> list[float] | None:
        """Each field's mean if all trajectories share it, as they do when zero-mean data was given an offset."""
        means = drop_repeated_point(self._sample, self.boundary).mean(axis=(1, 3), dtype=float)
        tolerances = SHARED_MEAN_TOLERANCE * self._sample.std(axis=(0, 1, 3), dtype=float)
        if (np.ptp(means, axis=0) < tolerances).all():
            return means.mean(axis=0).tolist()
        return None

    @cached_property
    def symmetries(self) -> Symmetries:
        if self._overrides.symmetries is not None:
            return self._parse_symmetries_override(self._overrides.symmetries)
        if self.boundary == NONPERIODIC or len(self.grid_shape) > 1:
            return Symmetries()
        if self._contents.symmetries is not None:
            return self._contents.symmetries

        # The regression's coefficients depend on dt and dx, so it uses only trajectories that share them.
        indices = range(len(self._sample))
        spacing = self.get_relative_spacing(self._sample_split, indices)
        has_first_spacing = (spacing == spacing[0]).all(axis=1)
        trajectories = drop_repeated_point(self._sample, self.boundary)[has_first_spacing]
        center = np.array(self.reflection_center or np.zeros(self.field_count))
        parameters = self.get_parameters(self._sample_split, indices)[has_first_spacing]
        return infer_symmetries(trajectories, center, parameters)

    def get_trajectory_count(self, split: str) -> int:
        return self._partitions[split].trajectory_count

    def get_frame_count(self, split: str) -> int:
        return self._partitions[split].segment_frame_count

    def read_trajectories(self, split: str, indices: range) -> np.ndarray:
        return self._partitions[split].read_trajectories(indices)

    def get_relative_spacing(self, split: str, indices: range) -> np.ndarray:
        partition = self._partitions[split]
        rows = partition.get_rows(indices)

        spacing = np.ones((len(rows), 2))
        for column, (letter, median) in enumerate([("t", self._median_dt), ("x", self.dx)]):
            if median and letter in partition.group.spacings:
                spacing[:, column] = partition.group.spacings[letter][rows] / median
        return np.where(np.abs(spacing - 1) > SPACING_TOLERANCE, spacing, 1.0)

    def get_parameters(self, split: str, indices: range) -> np.ndarray:
        partition = self._partitions[split]
        rows = partition.get_rows(indices)

        parameters = np.empty((len(rows), len(self.parameter_names)))
        for column, name in enumerate(self.parameter_names):
            parameters[:, column] = partition.group.parameters[name][rows]
        return parameters

    def get_coordinates(self, split: str, index: int) -> Coordinates:
        partition = self._partitions[split]
        indices = range(index, index + 1)
        row = partition.get_rows(indices)[0]
        relative_dt, relative_dx = self.get_relative_spacing(split, indices)[0].tolist()

        # If the frame spacing is overridden with another value, the stored times are in another unit.
        has_stored_dt = math.isclose(self.dt, self._median_dt or 1.0, rel_tol=SPACING_TOLERANCE)
        row_t_start = float(partition.group.origins["t"][row]) if has_stored_dt else 0.0
        dt = self.dt * relative_dt
        return Coordinates(
            t_start=row_t_start + partition.get_first_frame(index) * dt,
            dt=dt,
            x_start=float(partition.group.origins["x"][row]),
            dx=(self.dx or 1.0) * relative_dx,
        )

    def compute_digests(self, split: str, indices: range) -> list[str]:
        partition = self._partitions[split]
        digests = []
        for frame in partition.read_frame(indices, min(DIGEST_FRAME_INDEX, partition.segment_frame_count - 1)):
            # Mantissas and exponents in single precision are the same for either dtype, and never overflow.
            content = np.stack(np.frexp(frame)).astype("<f4").tobytes()
            digests.append(hashlib.blake2b(content, digest_size=DIGEST_BYTES).hexdigest())
        return digests

    def prepare_splits(self, trajectory_counts: Mapping[str, int], *, device: str = "cpu") -> None:
        """Before training, scan the entire file, so that a non-finite value cannot end the run later."""
        if "train" in trajectory_counts:
            for group in self.groups.values():
                group.check_finite()

    def prefetch_split(self, split: str, trajectory_count: int) -> None:
        """Do nothing: the trajectories already exist."""

    def get_description(self) -> dict[str, str]:
        spacings: dict[str, float | None] = {"t": self.dt}
        for letter in SPATIAL_AXES[: len(self.grid_shape)]:
            spacings[letter] = self._group.compute_median_spacing(letter)

        texts = {
            "format": self._contents.format_name,
            "axes": format_axes(self._group.axes, self._group.shape),
            "fields": ", ".join(self.field_names),
            "spacing": description.format_spacing(spacings, self.spacing_log_std),
            "periodic": description.BOUNDARY_DESCRIPTIONS[self.boundary],
            "symmetries": format_symmetries(self.symmetries),
            "split": description.format_split_sizes(self._partitions),
        }
        if len(self.grid_shape) > 1:
            texts["dimensions"] = "2D, on which no model can be trained yet"
        if self.parameter_names:
            texts["parameters"] = description.format_parameters(self._group, self.parameter_names)

        unused_text = description.format_unused_arrays(self.groups.values(), self.parameter_names)
        if unused_text:
            texts["unused"] = unused_text
        return texts

    @cached_property
    def _sample(self) -> np.ndarray:
        """The leading trajectories, from which properties are inferred."""
        max_value_count = MAX_SAMPLE_VALUE_COUNT // math.prod(self.grid_shape[1:])
        indices = self.get_leading_indices(
            self._sample_split, MAX_SAMPLE_TRAJECTORY_COUNT, max_value_count=max_value_count
        )
        return self.read_trajectories(self._sample_split, indices)

    def _open_groups(self, source: Source, *, include_siblings: bool) -> GroupSet:
        options = ReadOptions(
            file_name=self.name,
            field_names=self._overrides.field_names,
            axes=self._overrides.axes,
            overrides_times=bool(self._overrides.dt),
        )
        if self._overrides.is_format_1:
            return GroupSet.from_contents(read_format_1_contents(source, options), self.name)
        return open_groups(source, options, include_siblings=include_siblings)

    def _select_parameters(self) -> list[str]:
        rows = self._partitions[self._sample_split].rows
        stored = self._group.parameters
        varying_names = [name for name, values in stored.items() if len(np.unique(values[rows])) > 1]
        choices = varying_names if self._sample_split == "train" else list(stored)
        names = self._overrides.parameter_names
        if names is None:
            names = tuple(varying_names)

        for name in names:
            if name not in choices:
                raise make_invalid_choice_error("condition_on", name, choices).add_prefix(f"{self.name}: ")
            for partition in self._partitions.values():
                values = partition.group.parameters.get(name)
                if values is None or not np.isfinite(values[partition.rows]).all():
                    raise InputError(
                        f"{partition.group.file_name} lacks a finite value of the parameter {name!r} for some "
                        "trajectories; store one for each."
                    )
        return list(names)

    def _resolve_dt(self) -> float:
        dt = self._overrides.dt or self.stored_dt or self._overrides.fallback_dt
        if dt is None:
            raise SettingError("{name} stores no times; set $data_dt to the time between its frames.", name=self.name)
        return dt

    def _compute_spacing_log_std(self) -> tuple[float, float]:
        indices = range(self.get_trajectory_count(self._sample_split))
        log_dt, log_dx = np.log(self.get_relative_spacing(self._sample_split, indices)).T
        return _compute_root_mean_square(log_dt), _compute_root_mean_square(log_dx)

    def _parse_symmetries_override(self, text: str) -> Symmetries:
        symmetries = parse_symmetries(text)
        if symmetries.shift and self.boundary == NONPERIODIC:
            raise SettingError(
                "{name} is not periodic, so $symmetries cannot include shift; got {text!r}.", name=self.name, text=text
            )
        return symmetries


def _compute_root_mean_square(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
