"""What a checkpoint records about its training data, to compare other files with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from core.data.datasets.base import Dataset
from core.systems.pde.boundary import count_distinct_points

MAX_DIGEST_COUNT = 2048
MAX_DIGEST_VALUE_COUNT = 2**25  # Over one frame of each trajectory.


@dataclass(frozen=True, kw_only=True)
class DataSignature:
    """The identity of a stepper's training data.

    Attributes:
        field_names: The names of the model's fields, in its order.
        length: The result of `measure_domain_length`, or None if the data stores no grid.
        digests: The result of `Dataset.compute_digests` for the leading training trajectories.
    """

    field_names: list[str]
    length: float | None
    digests: list[str]

    @classmethod
    def from_dataset(cls, dataset: Dataset, trajectory_count: int) -> Self:
        """Describe the first `trajectory_count` training trajectories of `dataset`."""
        max_count = max(MAX_DIGEST_VALUE_COUNT // (dataset.field_count * dataset.point_count), 1)
        indices = range(min(trajectory_count, max_count, MAX_DIGEST_COUNT))
        return cls(
            field_names=list(dataset.field_names),
            length=measure_domain_length(dataset) if dataset.has_known_length else None,
            digests=dataset.compute_digests("train", indices),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form."""
        return {"fields": self.field_names, "length": self.length, "digests": self.digests}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Read the result of `to_dict`."""
        return cls(field_names=stored["fields"], length=stored["length"], digests=stored["digests"])


def measure_domain_length(dataset: Dataset) -> float:
    """Return the typical grid spacing times the number of points, without a last point that repeats the first."""
    return dataset.length * count_distinct_points(dataset.point_count, dataset.boundary) / dataset.point_count
