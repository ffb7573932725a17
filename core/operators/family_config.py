"""The stored description of a `FamilyNetwork`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

HEAD_WIDTH = 64
MIN_SEGMENT_POINT_COUNT = 32

# The Chebyshev series of a run of format 1, as (degree, total degree), by the number of varied values.
FORMAT_1_DEGREES = {1: (23, 23), 2: (4, 8)}
FORMAT_1_POINT_COUNT = 512
FORMAT_1_HEAD_WIDTH = 192


@dataclass(frozen=True, kw_only=True)
class FamilyConfig:
    """Everything that a family's network knows about its data, apart from the run's settings.

    Attributes:
        state_count: The number of states.
        has_log_scale: For each varied value, whether its coordinate is linear in its logarithm.
        degree: The degree of the Chebyshev series along each axis.
        total_degree: The total degree of the Chebyshev series.
        segment_count: The number of segments into which the known jumps divide a trajectory.
        segment_point_count: The number of points along each segment.
        has_overrun: Whether the curve continues beyond the end time. If not, each segment ends at its boundary.
        head_width: The number of features that the operator's output layer reads.
        corrects_features: Whether the correction is a second output layer for the states, as in format 1.
    """

    state_count: int
    has_log_scale: list[bool]
    degree: int
    total_degree: int
    segment_count: int
    segment_point_count: int
    has_overrun: bool
    head_width: int = HEAD_WIDTH
    corrects_features: bool = False

    @property
    def point_count(self) -> int:
        """The size of the grid on which the operator acts."""
        return self.segment_count * self.segment_point_count

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form."""
        return {
            "states": self.state_count,
            "log_scale": self.has_log_scale,
            "degree": self.degree,
            "total_degree": self.total_degree,
            "segments": self.segment_count,
            "segment_points": self.segment_point_count,
            "overrun": self.has_overrun,
            "head_width": self.head_width,
            "corrects_features": self.corrects_features,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], varied_count: int) -> "FamilyConfig":
        """Read the result of `to_dict`, or the form of format 1, which has only "states"."""
        if "degree" not in stored:
            stored = {**stored, **_get_format_1_values(varied_count)}

        return cls(
            state_count=stored["states"],
            has_log_scale=stored["log_scale"],
            degree=stored["degree"],
            total_degree=stored["total_degree"],
            segment_count=stored["segments"],
            segment_point_count=stored["segment_points"],
            has_overrun=stored["overrun"],
            head_width=stored["head_width"],
            corrects_features=stored["corrects_features"],
        )


def count_segment_points(min_point_count: int, segment_count: int) -> int:
    """Return the number of points on each segment of a curve that has at least `min_point_count` in all."""
    return max(math.ceil(min_point_count / segment_count), MIN_SEGMENT_POINT_COUNT)


def _get_format_1_values(varied_count: int) -> dict[str, Any]:
    degree, total_degree = FORMAT_1_DEGREES[varied_count]
    return {
        "log_scale": [False] * varied_count,
        "degree": degree,
        "total_degree": total_degree,
        "segments": 1,
        "segment_points": FORMAT_1_POINT_COUNT,
        "overrun": True,
        "head_width": FORMAT_1_HEAD_WIDTH,
        "corrects_features": True,
    }
