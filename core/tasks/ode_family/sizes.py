"""The data, the resolution and the default network of a family, by the number of values that it varies."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class FamilySize:
    """The sizes of one family. The defaults are those for three or more varied values.

    Attributes:
        member_count: The number of training members, a power of 2.
        degree: The total degree of the correction's Chebyshev series.
        time_degree: The total degree to which the time steps of the training curves are smoothed, if they are.
        point_count: The least number of points along a curve. The setting `points` is the size of the output's grid.
        oscillating_point_count: The same, if a member oscillates.
        batch_size: The number of members in a training step.
        model: The network that the setting `model` = "auto" selects.
    """

    member_count: int
    degree: int
    time_degree: int | None = 2
    point_count: int = 128
    oscillating_point_count: int = 256
    batch_size: int = 16
    model: str = "pinn"


def _make_dense_size(*, member_count: int, degree: int) -> FamilySize:
    """Return the sizes for so few varied values that the members are dense, and the curves limit the accuracy."""
    return FamilySize(
        member_count=member_count,
        degree=degree,
        time_degree=None,
        point_count=512,
        oscillating_point_count=768,
        batch_size=3,
        model="mawno",
    )


FAMILY_SIZES = {
    1: _make_dense_size(member_count=128, degree=47),
    2: _make_dense_size(member_count=512, degree=16),
    3: FamilySize(member_count=1024, degree=10),
    4: FamilySize(member_count=1024, degree=7),
    5: FamilySize(member_count=1024, degree=5),
    6: FamilySize(member_count=2048, degree=5),
}
MAX_VARIED_COUNT = max(FAMILY_SIZES)
