"""The division of a family's trajectories into smooth segments, at the times of their known jumps."""

import numpy as np

from core.errors import SettingError
from core.systems.ode.jumps import find_jump_times, schedule_events
from core.systems.ode.system import ODESystem
from core.tasks.ode_family.members import Family
from core.utils.progress import check_cancellation

MAX_JUMP_COUNT = 63
# A member with fewer jumps than another is followed for up to this multiple of the time span, until it has as many.
MAX_DURATION_RATIO = 8
MIN_LAST_SEGMENT_FRACTION = 0.01  # Of the time span, for a last segment that starts at or after t_end.


def find_segment_boundaries(family: Family, coordinates: np.ndarray) -> np.ndarray:
    """Divide every member into the same number of segments.

    Args:
        family: The equations and the ranges.
        coordinates: The members, of shape (members, varied values).

    Returns:
        The start time, the jumps, and the end of the last segment, of shape (members, segments + 1). That end is
        `t_end`, unless some member's last jump is not before `t_end`.

    Raises:
        SettingError: If there are too many jumps, or if some exist only in a part of the ranges.
    """
    jump_times = _find_common_jump_times(family, coordinates)
    start_times = np.full(len(coordinates), family.t_start)
    segment_starts = np.column_stack([start_times, jump_times])

    last_starts = segment_starts[:, -1]
    end_times = np.full(len(coordinates), family.t_end)
    if last_starts.max() >= family.t_end:
        last_duration = max(family.t_end - last_starts.min(), MIN_LAST_SEGMENT_FRACTION * family.duration)
        end_times = last_starts + last_duration
    return np.column_stack([segment_starts, end_times])


def _find_common_jump_times(family: Family, coordinates: np.ndarray) -> np.ndarray:
    """Return the first jumps of each member, as many as any member has up to `t_end`, as (members, jumps)."""
    extreme_indices = np.union1d(coordinates.argmin(axis=0), coordinates.argmax(axis=0))
    extreme_times = [_find_member_jump_times(family.build_member(coordinates[i]), family) for i in extreme_indices]
    if all(np.array_equal(times, extreme_times[0]) for times in extreme_times):
        return np.tile(extreme_times[0], (len(coordinates), 1))

    members = [family.build_member(member_coordinates) for member_coordinates in coordinates]
    times_by_member = [_find_member_jump_times(member, family) for member in members]
    jump_count = max(len(times) for times in times_by_member)

    rows = []
    for member, times in zip(members, times_by_member):
        rows.append(times if len(times) == jump_count else _find_later_jump_times(member, family, jump_count))
    return np.array(rows)


def _find_member_jump_times(member: ODESystem, family: Family) -> np.ndarray:
    """Return the times of the jumps after the start. They include an event at `t_end`, which changes the last row."""
    check_cancellation()
    times = find_jump_times(member, family.t_end)
    if any(scheduled.time == family.t_end for scheduled in schedule_events(member, family.t_end)):
        times = np.append(times, family.t_end)

    if len(times) > MAX_JUMP_COUNT:
        raise SettingError(
            "With {values} the equations jump {count} times, but a family supports {limit} jumps; reduce $t_end.",
            values=family.format_values(member),
            count=len(times),
            limit=MAX_JUMP_COUNT,
        )
    return times


def _find_later_jump_times(member: ODESystem, family: Family, jump_count: int) -> np.ndarray:
    """Return the times of the first `jump_count` jumps, some of which are after `t_end`."""
    check_cancellation()
    times = find_jump_times(member, family.t_start + MAX_DURATION_RATIO * family.duration)
    if len(times) < jump_count:
        raise SettingError(
            "With {values} the equations jump {count} times, and with other values {expected} times; "
            "narrow the range in $vary until every member has the same jumps.",
            values=family.format_values(member),
            count=len(times),
            expected=jump_count,
        )
    return times[:jump_count]
