"""Inference of the axis order of an array.

An axis order is a string with one letter per axis: n for trajectories, t for frames, c for fields, and x, y and z for
points. The evidence is used in this order: the axes that the file names, the lengths of its coordinates, the
smoothness of the values along each axis, convention, and the behavior of the values at the ends of each axis.
"""

import itertools
from collections.abc import Mapping, Sequence

from core.data.inference.axis_statistics import AxisStatistics
from core.data.io.array_names import SPATIAL_AXES
from core.data.io.lazy_array import UNKNOWN_AXIS, LazyArray
from core.errors import InputError, SettingError

AXIS_NAMES = {"n": "trajectories", "t": "frames", "c": "fields", "x": "points", "y": "points in y", "z": "points in z"}
CONVENTIONAL_ORDERS = {  # By the number of axes.
    2: ["tx"],
    3: ["ntx", "txc", "txy"],
    4: ["ntcx", "ntxc", "ntxy", "tcxy", "txyc", "txyz"],
    5: ["ntcxy", "ntxyc", "ntxyz"],
    6: ["ntcxyz", "ntxyzc"],
}
MIN_POINT_COUNT = 8
MIN_FRAME_COUNT = 2
MAX_FIELD_COUNT = 16
MAX_UNCONVENTIONAL_FIELD_COUNT = 4
MAX_LISTED_ORDERS = 3
REMEDY_TEMPLATE = (
    "Set $axes to their order: n for trajectories, t for frames, c for fields, x for points, and y for a second "
    "spatial dimension."
)


def count_spatial_axes(order: str) -> int:
    """Return the number of spatial dimensions of the axis order `order`."""
    return sum(letter in SPATIAL_AXES for letter in order)


def parse_axes(axes: str, array: LazyArray, *, file_name: str) -> str:
    """Parse the setting `axes`.

    Args:
        axes: An axis order, in either case and with any separators, such as "N,X,T". For a file with a group per
            trajectory, it may omit the leading n.
        array: The array that it describes.
        file_name: The name for error messages.

    Returns:
        The axis order, such as "nxt".
    """
    order = "".join(character for character in axes.lower() if character.isalpha())
    if "n" not in order and len(order) == array.ndim - 1 and (array.axes or "").startswith("n"):
        order = f"n{order}"

    letters = set(order)
    has_one_letter_per_axis = len(letters) == len(order) == array.ndim
    has_valid_letters = {"t", "x"} <= letters <= set(AXIS_NAMES)
    if not (has_one_letter_per_axis and has_valid_letters):
        template = "{file_name} has the shape {shape}, and {axes!r} does not name its axes. " + REMEDY_TEMPLATE
        raise SettingError(template, file_name=file_name, shape=array.shape, axes=axes)
    return order


def infer_axes(array: LazyArray, coordinate_sizes: Mapping[str, int], *, file_name: str) -> str:
    """Infer the axes of `array` that `array.axes` does not name.

    Args:
        array: The values of a field.
        coordinate_sizes: The length of each of the coordinates "t", "x", "y" and "z" that the file stores.
        file_name: The name for error messages.

    Returns:
        The only order that the evidence leaves.

    Raises:
        SettingError: If no order or several remain.
    """
    if array.ndim not in CONVENTIONAL_ORDERS:
        raise InputError(f"{file_name} has the shape {array.shape}; expected 2 to {max(CONVENTIONAL_ORDERS)} axes.")

    orders = _list_matching_orders(array, coordinate_sizes)
    if not orders:
        raise _make_ambiguity_error(array, _describe_mismatch(coordinate_sizes), file_name)

    is_determined_by_sizes = len(orders) == 1 and {"t", "x"} <= set(coordinate_sizes)
    if is_determined_by_sizes:
        return orders[0]

    statistics = AxisStatistics(array)
    orders = _drop_unsupported_dimensions(orders, statistics)
    conflicts = {order: _find_conflict(order, statistics, has_times="t" in coordinate_sizes) for order in orders}
    plausible_orders = [order for order in orders if conflicts[order] is None]
    if not plausible_orders:
        raise _make_ambiguity_error(array, f"as {orders[0]}, {conflicts[orders[0]]}", file_name)

    plausible_orders = _prefer_convention(plausible_orders, array.shape)
    if len(plausible_orders) > 1:
        plausible_orders = _prefer_boundary_conditions(plausible_orders, statistics)
    if len(plausible_orders) > 1:
        readings = [format_axes(order, array.shape) for order in plausible_orders[:MAX_LISTED_ORDERS]]
        raise _make_ambiguity_error(array, f"it may be {', or '.join(readings)}", file_name)
    return plausible_orders[0]


def format_axes(order: str, shape: Sequence[int]) -> str:
    """Format an axis order with the size of each axis, as in "tx: 40 frames × 32 points"."""
    sizes = [f"{size:,} {AXIS_NAMES[letter]}" for letter, size in zip(order, shape)]
    return f"{order}: {' × '.join(sizes)}"


def _list_matching_orders(array: LazyArray, coordinate_sizes: Mapping[str, int]) -> list[str]:
    """Return the orders that agree with the names and the sizes. Without any such evidence, only conventional ones."""
    pattern = array.axes or UNKNOWN_AXIS * array.ndim
    conventional_orders = CONVENTIONAL_ORDERS[array.ndim]
    candidates = list(conventional_orders)
    if coordinate_sizes or "t" in pattern or "x" in pattern:
        for order in conventional_orders:
            candidates.extend("".join(letters) for letters in itertools.permutations(order))

    # Orders that differ only in their axes of size 1 are the same reading.
    orders_by_reading: dict[str, str] = {}
    for order in candidates:
        matches_names = all(name in (UNKNOWN_AXIS, letter) for name, letter in zip(pattern, order))
        is_field_axis_usual = (order in conventional_orders and "n" in order) or "c" in pattern
        max_field_count = MAX_FIELD_COUNT if is_field_axis_usual else MAX_UNCONVENTIONAL_FIELD_COUNT
        if matches_names and _matches_sizes(dict(zip(order, array.shape)), coordinate_sizes, max_field_count):
            reading = "".join(letter for letter, size in zip(order, array.shape) if size > 1)
            orders_by_reading.setdefault(reading, order)

    orders = list(orders_by_reading.values())
    exact_orders = [order for order in orders if array.shape[order.index("t")] == coordinate_sizes.get("t")]
    return exact_orders or orders


def _matches_sizes(sizes: Mapping[str, int], coordinate_sizes: Mapping[str, int], max_field_count: int) -> bool:
    if sizes["t"] < MIN_FRAME_COUNT or sizes.get("c", 1) > max_field_count:
        return False
    if coordinate_sizes.get("t") not in (None, sizes["t"], sizes["t"] + 1):  # PDEBench stores one more time.
        return False

    for letter in SPATIAL_AXES:
        if letter in coordinate_sizes and sizes.get(letter) != coordinate_sizes[letter]:
            return False
        if letter not in sizes or letter in coordinate_sizes:
            continue
        # A file with a square grid may store x only.
        if sizes[letter] < MIN_POINT_COUNT or sizes[letter] != coordinate_sizes.get("x", sizes[letter]):
            return False
    return True


def _drop_unsupported_dimensions(orders: list[str], statistics: AxisStatistics) -> list[str]:
    """Keep an order with more spatial axes than another only if the values are correlated along them.

    Without a trajectory axis, its frames must be correlated too, since they may as well be trajectories.
    """
    min_dimension_count = min(count_spatial_axes(order) for order in orders)

    supported_orders = []
    for order in orders:
        is_space_rough = any(statistics.is_rough(axis) for axis, letter in enumerate(order) if letter in SPATIAL_AXES)
        has_correlated_frames = "n" in order or statistics.is_smooth(order.index("t"))
        if (has_correlated_frames and not is_space_rough) or count_spatial_axes(order) == min_dimension_count:
            supported_orders.append(order)
    return supported_orders


def _find_conflict(order: str, statistics: AxisStatistics, *, has_times: bool) -> str | None:
    """Return how the values contradict `order`, or None."""
    frame_axis = order.index("t")
    point_axis = order.index("x")

    for unordered_letter, ordered_letter in itertools.product("nc", f"t{SPATIAL_AXES}"):
        if unordered_letter not in order or ordered_letter not in order:
            continue
        if statistics.is_smooth(order.index(unordered_letter)) and statistics.is_rough(order.index(ordered_letter)):
            return (
                f"adjacent {AXIS_NAMES[unordered_letter]} would be correlated, but adjacent "
                f"{AXIS_NAMES[ordered_letter]} would not"
            )

    may_be_independent_samples = not has_times and order not in ("ntx", "ntcx", "ntxc")
    if may_be_independent_samples and statistics.is_rough(frame_axis) and statistics.is_smooth(point_axis):
        return "adjacent frames would be unrelated, as the samples of a steady problem are"

    if statistics.is_periodic(frame_axis) and statistics.is_nonperiodic(point_axis):
        return "the data would be periodic in time, but not in space"
    return None


def _prefer_convention(orders: list[str], shape: tuple[int, ...]) -> list[str]:
    """Return the conventional orders, if any, and their rivals that are too common to rule out.

    A rival exchanges time and space of equal size, or has trajectories in place of the fields of "txc".
    """
    preferred_orders = [order for order in orders if order in CONVENTIONAL_ORDERS[len(shape)]]
    if not preferred_orders:
        preferred_orders = [order for order in orders if "y" not in order or order.index("x") < order.index("y")]

    if "txc" in preferred_orders and "txn" in orders:
        preferred_orders.append("txn")

    for order in list(preferred_orders):
        for axis, letter in enumerate(order):
            exchanged_order = order.translate(str.maketrans(f"t{letter}", f"{letter}t"))
            if letter in SPATIAL_AXES and shape[axis] == shape[order.index("t")] and exchanged_order in orders:
                preferred_orders.append(exchanged_order)
    return list(dict.fromkeys(preferred_orders)) or orders


def _prefer_boundary_conditions(orders: list[str], statistics: AxisStatistics) -> list[str]:
    """Return the only order whose spatial axes are those with a recognizable boundary condition, or else `orders`."""
    bounded_axes = {axis for axis in range(len(orders[0])) if statistics.has_boundary_condition(axis)}
    # Another boundary condition is not recognizable, so its absence does not rule out a further spatial axis.
    max_dimension_count = max(count_spatial_axes(order) for order in orders)

    fitting_orders = []
    for order in orders:
        spatial_axes = {axis for axis, letter in enumerate(order) if letter in SPATIAL_AXES}
        if spatial_axes == bounded_axes and len(spatial_axes) == max_dimension_count:
            fitting_orders.append(order)
    return fitting_orders if len(fitting_orders) == 1 else orders


def _describe_mismatch(coordinate_sizes: Mapping[str, int]) -> str:
    reason = (
        f"no order has at least {MIN_FRAME_COUNT} frames and {MIN_POINT_COUNT} points, and at most "
        f"{MAX_FIELD_COUNT} fields"
    )
    lengths = [f"{size} values of {name}" for name, size in coordinate_sizes.items()]
    if lengths:
        reason += f", and matches the stored {' and '.join(lengths)}"
    return reason


def _make_ambiguity_error(array: LazyArray, reason: str, file_name: str) -> SettingError:
    template = "{file_name} has the shape {shape}, and its axes are ambiguous: {reason}. " + REMEDY_TEMPLATE
    return SettingError(template, file_name=file_name, shape=array.shape, reason=reason)
