"""The interface through which training and evaluation read trajectories."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from core.systems.pde.base import Symmetries
from core.systems.pde.boundary import Boundary


class Coordinates(NamedTuple):
    """The uniform axes of one trajectory: frame i is at t_start + i * dt, and point j at x_start + j * dx."""

    t_start: float
    dt: float
    x_start: float
    dx: float


class Dataset(ABC):
    """Trajectories of one or more fields on a one-dimensional grid, in the splits "train", "valid" and "test".

    Trajectories are read or simulated on demand. `boundary`, `symmetries` and `reflection_center` are properties
    because a subclass may have to read data to determine them.

    Attributes:
        name: The name of the equation or file, as shown in messages.
        field_names: One name per field.
        point_count: The number of grid points.
        length: The length of the domain.
        dt: The time between frames; the median, if it varies between trajectories.
        dx: The grid spacing that a file stores (the median, if it varies), or None.
        spacing_log_std: The root mean square over the trajectories of the logarithms of the relative dt and dx.
        has_known_length: False for a file without a grid, whose `length` is its number of points.
        parameter_names: The parameters that differ between trajectories, on which a model is conditioned.
    """

    name: str
    field_names: list[str]
    point_count: int
    length: float
    dt: float
    dx: float | None = None
    spacing_log_std: tuple[float, float] = (0.0, 0.0)
    has_known_length: bool = True
    parameter_names: Sequence[str] = ()

    @property
    def field_count(self) -> int:
        """The number of fields."""
        return len(self.field_names)

    @property
    @abstractmethod
    def boundary(self) -> Boundary:
        """The boundary type, which all fields share."""

    @property
    @abstractmethod
    def symmetries(self) -> Symmetries:
        """The symmetries that a model may assume."""

    @property
    def reflection_center(self) -> list[float] | None:
        """For each field, the value c of the odd reflection u(x) -> 2c - u(-x). None stands for zeros."""
        return None

    @abstractmethod
    def get_trajectory_count(self, split: str) -> int:
        """Return the number of trajectories in `split`."""

    @abstractmethod
    def get_frame_count(self, split: str) -> int:
        """Return the number of frames in each trajectory of `split`."""

    @abstractmethod
    def read_trajectories(self, split: str, indices: range) -> np.ndarray:
        """Read consecutive trajectories.

        Args:
            split: The name of the split.
            indices: The trajectory indices, with a step of 1.

        Returns:
            A new array of shape (trajectories, frames, fields, points).
        """

    def get_relative_spacing(self, split: str, indices: range) -> np.ndarray:
        """Return the time step and grid spacing of each trajectory, divided by those of the dataset.

        Args:
            split: The name of the split.
            indices: The trajectory indices.

        Returns:
            An array of shape (trajectories, 2), whose columns are the relative dt and dx.
        """
        return np.ones((len(indices), 2))

    def get_parameters(self, split: str, indices: range) -> np.ndarray:
        """Return the values of `parameter_names`, as an array of shape (trajectories, parameters)."""
        return np.empty((len(indices), 0))

    def get_conditioning(self, split: str, indices: range) -> np.ndarray:
        """Return the columns of `get_relative_spacing` and of `get_parameters`: (trajectories, 2 + parameters)."""
        return np.hstack([self.get_relative_spacing(split, indices), self.get_parameters(split, indices)])

    def compute_digests(self, split: str, indices: range) -> list[str]:
        """Return a hash for each stored trajectory, by which another file's copy of it is recognized.

        A simulated dataset returns none, because no file holds its random streams.
        """
        return []

    def get_coordinates(self, split: str, index: int) -> Coordinates:
        """Return the times and the positions of the trajectory `index` of `split`."""
        return Coordinates(t_start=0.0, dt=self.dt, x_start=0.0, dx=self.length / self.point_count)

    @abstractmethod
    def prepare_splits(self, trajectory_counts: Mapping[str, int], *, device: str = "cpu") -> None:
        """Do the simulation or validation that must precede reading, and block until it is complete.

        Args:
            trajectory_counts: For each split, the number of leading trajectories that will be read.
            device: The torch device on which to simulate.
        """

    @abstractmethod
    def prefetch_split(self, split: str, trajectory_count: int) -> None:
        """Announce that the first `trajectory_count` trajectories of `split` will be read later. Does not block."""

    def get_description(self) -> dict[str, str]:
        """Return display text for each property that was inferred from the data."""
        return {}

    def get_leading_indices(self, split: str, max_trajectory_count: int, *, max_value_count: int) -> range:
        """Return the indices of as many leading trajectories of `split` as both limits allow.

        Args:
            split: The name of the split.
            max_trajectory_count: The limit on the number of trajectories.
            max_value_count: The limit on their total number of values. One trajectory may exceed it.

        Returns:
            A range that starts at 0.
        """
        values_per_trajectory = self.get_frame_count(split) * self.field_count * self.point_count
        count_within_limit = max(max_value_count // values_per_trajectory, 1)
        return range(min(max_trajectory_count, self.get_trajectory_count(split), count_within_limit))
