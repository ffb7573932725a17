"""Finding the numbers that a file stores for each trajectory, such as a viscosity."""

import re

import numpy as np

from core.data.io.array_names import get_leaf_name, is_attribute
from core.data.io.lazy_array import UNKNOWN_AXIS, LazyArray
from core.data.layouts.contents import ArrayInventory

MAX_COLUMN_COUNT = 16  # Of an array of shape (trajectories, parameters).
IDENTIFIER_NAME = re.compile(
    r"(?:.*_)?(?:seeds?|ids?|idx|index|indices|split)|samples?|trajectory|traj|run|member|reali[sz]ation|batch|case",
    re.IGNORECASE,
)


def take_parameters(inventory: ArrayInventory, sizes: dict[str, int]) -> dict[str, np.ndarray]:
    """Empty `inventory`: return its parameters by name, and list the other arrays as unused.

    Args:
        inventory: The arrays that are neither fields nor coordinates.
        sizes: The size of each axis of the fields, by letter.

    Returns:
        Arrays of shape (1,) or (trajectories,). The columns of a table p are named p1, p2, ...
    """
    parameters: dict[str, np.ndarray] = {}
    for path in sorted(inventory.arrays, key=is_attribute):
        array = inventory.arrays[path]
        name = get_leaf_name(path)
        if name in parameters:
            name = path

        columns = _read_columns(array, sizes)
        if columns is None:
            inventory.discard_array(path, f"shape {array.shape}")
        elif IDENTIFIER_NAME.fullmatch(get_leaf_name(path)):
            inventory.discard_array(path, "identifier")
        elif len(columns) == 1:
            parameters[name] = columns[0]
        else:
            parameters.update({f"{name}{number}": column for number, column in enumerate(columns, start=1)})
    return parameters


def _read_columns(array: LazyArray, sizes: dict[str, int]) -> np.ndarray | None:
    """Return the values as (parameters, 1 or trajectories), or None if `array` depends on more than the trajectory."""
    if array.size == 1:
        return array.read_real().reshape(1, 1)

    row_count = sizes.get("n", 1)
    shape = array.squeezed_shape
    is_named_otherwise = array.axes == "" or not set(array.axes or "") <= {"n", "c", UNKNOWN_AXIS}
    if is_named_otherwise or shape[0] != row_count or len(shape) > 2:
        return None

    column_count = array.size // row_count
    other_sizes = [size for letter, size in sizes.items() if letter not in "nc"]
    if column_count > MAX_COLUMN_COUNT or (column_count in other_sizes and column_count > 2):
        return None
    return array.read_real().reshape(row_count, column_count).T
