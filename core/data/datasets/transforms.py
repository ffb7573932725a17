"""A view of a dataset with fewer fields, a coarser grid or measurement noise."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from core.data.datasets.base import Coordinates, Dataset
from core.data.splits import SPLITS
from core.errors import SettingError, make_invalid_choice_error
from core.systems.pde.base import Symmetries
from core.systems.pde.boundary import NONPERIODIC, PERIODIC, REPEATED, Boundary, drop_repeated_point
from core.utils.fourier import count_resolved_modes, resample_periodic


class DegradedDataset(Dataset):
    """Applies the same degradation to every split of another dataset.

    Args:
        source: The dataset to degrade.
        field_names: The fields to keep; all, if empty.
        point_count: The size of the coarser grid, or None to keep the grid of `source`.
        noise: The standard deviation of additive Gaussian noise, relative to that of each field. Every read of a
            trajectory adds the same noise.
    """

    def __init__(self, source: Dataset, *, field_names: Sequence[str], point_count: int | None, noise: float) -> None:
        for name in field_names:
            if name not in source.field_names:
                raise make_invalid_choice_error("fields", name, source.field_names)
        if point_count and point_count > source.point_count:
            raise SettingError(
                "{name} has {limit} points, so $grid must be at most {limit}; got {point_count}.",
                name=source.name,
                limit=source.point_count,
                point_count=point_count,
            )

        self.name = source.name
        self.field_names = list(field_names) or source.field_names
        self.point_count = point_count or source.point_count
        self.length = source.length
        self.dt = source.dt
        self.dx = source.dx
        self.spacing_log_std = source.spacing_log_std
        self.has_known_length = source.has_known_length
        self.parameter_names = source.parameter_names

        self._source = source
        self._field_indices = [source.field_names.index(name) for name in self.field_names]
        self._has_custom_grid = bool(point_count)
        self._noise = noise

    @property
    def boundary(self) -> Boundary:
        if self._has_custom_grid and self._source.boundary == REPEATED:
            return PERIODIC
        return self._source.boundary

    @property
    def symmetries(self) -> Symmetries:
        if self._noise:
            return replace(self._source.symmetries, conserves_mean=False)
        return self._source.symmetries

    @property
    def reflection_center(self) -> list[float] | None:
        center = self._source.reflection_center
        if center is None:
            return None
        return [center[index] for index in self._field_indices]

    def get_trajectory_count(self, split: str) -> int:
        return self._source.get_trajectory_count(split)

    def get_frame_count(self, split: str) -> int:
        return self._source.get_frame_count(split)

    def get_relative_spacing(self, split: str, indices: range) -> np.ndarray:
        return self._source.get_relative_spacing(split, indices)

    def get_parameters(self, split: str, indices: range) -> np.ndarray:
        return self._source.get_parameters(split, indices)

    def compute_digests(self, split: str, indices: range) -> list[str]:
        return self._source.compute_digests(split, indices)

    def get_coordinates(self, split: str, index: int) -> Coordinates:
        coordinates = self._source.get_coordinates(split, index)
        source_interval_count = _count_intervals(self._source.point_count, self._source.boundary)
        interval_count = _count_intervals(self.point_count, self.boundary)
        return coordinates._replace(dx=coordinates.dx * source_interval_count / interval_count)

    def prepare_splits(self, trajectory_counts: Mapping[str, int], *, device: str = "cpu") -> None:
        self._source.prepare_splits(trajectory_counts, device=device)

    def prefetch_split(self, split: str, trajectory_count: int) -> None:
        self._source.prefetch_split(split, trajectory_count)

    def get_description(self) -> dict[str, str]:
        return self._source.get_description()

    def read_trajectories(self, split: str, indices: range) -> np.ndarray:
        u = self._source.read_trajectories(split, indices)[:, :, self._field_indices]
        if self.point_count != self._source.point_count or self.boundary != self._source.boundary:
            u = self._coarsen_grid(u)

        if self._noise:
            for index, trajectory in zip(indices, u):
                rng = np.random.default_rng([SPLITS.index(split), index])
                trajectory += self._noise * self._field_std * rng.standard_normal(trajectory.shape)
        return u

    @cached_property
    def _field_std(self) -> np.ndarray:
        """Each kept field's standard deviation in the first training trajectory, with the shape (fields, 1)."""
        trajectory = self._source.read_trajectories("train", range(1))[0]
        fields = trajectory.swapaxes(0, 1)[self._field_indices]
        return fields.std(axis=(1, 2))[:, None]

    def _coarsen_grid(self, u: np.ndarray) -> np.ndarray:
        """Subsample non-periodic data. Truncate the spectrum of periodic data, which preserves all symmetries."""
        if self.boundary == NONPERIODIC:
            point_indices = np.linspace(0, u.shape[-1] - 1, self.point_count).round().astype(int)
            return u[..., point_indices]

        # The odd intermediate grid has no Nyquist mode, whose phase an even grid could not represent.
        odd_point_count = 2 * count_resolved_modes(self.point_count) - 1
        period = drop_repeated_point(u, self._source.boundary)
        band_limited = resample_periodic(period, odd_point_count, keep_nyquist=True)
        return resample_periodic(band_limited, self.point_count)


def _count_intervals(point_count: int, boundary: Boundary) -> int:
    """Return the number of grid spacings in the domain."""
    return point_count if boundary == PERIODIC else point_count - 1
