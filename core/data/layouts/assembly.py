"""The layouts that spread a field over several arrays: numbered groups, pairs of frames, a separate first frame."""

import re
from collections import defaultdict

import numpy as np

from core.data.inference.axis_statistics import AxisStatistics
from core.data.io.array_names import DEFAULT_FIELD_NAME, get_leaf_name, is_attribute, match_coordinate_name
from core.data.io.lazy_array import UNKNOWN_AXIS, LazyArray, concatenate_arrays, insert_axis
from core.data.layouts.contents import ArrayInventory, ReadOptions
from core.errors import InputError

NUMBER = re.compile(r"(?:(?<=[=_])-)?\d+(?:\.\d+)?(?:e-?\d+)?")
NUMBERED_GROUP_PATH = re.compile(
    rf"(?P<parent>(?:[^/@]+/)*?)(?P<group>[^/@\d]*{NUMBER.pattern})(?P<separator>[/@])(?P<member>.+)"
)
NUMBERED_TRAJECTORY_PATH = re.compile(
    r"(?P<parent>(?:[^/@]+/)*?)(?P<group>(?:traj|trajectory|sample|run|sim|simulation|case|seed|member)?[-_ ]?\d+)"
    r"(?P<separator>@?)(?P<member>(?<=@).+|)",
    re.IGNORECASE,
)

# The names of the first and the second frame, or of the input and the output of a steady problem.
PAIR_NAMES = (("a", "u"), ("input", "output"), ("inputs", "outputs"), ("x", "y"), ("u0", "u1"), ("u0", "uT"))
STEADY_NAMES = (("coeff", "sol"), ("nu", "tensor"))
DERIVED_INPUT_NAMES = ("a_smooth", "a_x", "a_smooth_x")


def make_steady_data_error(file_name: str, evidence: str) -> InputError:
    """Build the error for a file without a time axis. `evidence` completes the phrase "it has"."""
    return InputError(
        f"{file_name} is a steady problem, which is not supported: it has {evidence}, but no trajectories in time."
    )


def stack_numbered_groups(inventory: ArrayInventory, options: ReadOptions) -> None:
    """Stack the members of numbered groups, such as 0000/data and 0001/data, along a new first axis.

    A group is a trajectory, or a frame if it has a single time.
    """
    for paths_by_group in _find_numbered_groups(inventory.arrays):
        groups = sorted(paths_by_group, key=_parse_group_number)
        first_arrays = {member: inventory.arrays[path] for member, path in paths_by_group[groups[0]].items()}
        max_axis_count = max(len(array.squeezed_shape) for array in first_arrays.values())
        if max_axis_count == 0 or (len(groups) == 1 and not groups[0].isdigit()):
            continue

        has_single_time = 1 in _list_time_counts(first_arrays) and max(_list_time_counts(inventory.arrays)) == 1
        letter = "t" if max_axis_count == 1 or has_single_time else "n"
        members = dict.fromkeys(member for paths in paths_by_group.values() for member in paths)
        for member in members:
            paths = {group: paths_by_group[group].get(member) for group in groups}
            _stack_member(inventory, member, paths, letter, options)
        _add_group_numbers(inventory, groups, letter)


def join_frames(inventory: ArrayInventory, options: ReadOptions) -> None:
    """Join the layouts of the FNO paper into trajectories.

    Raises:
        InputError: If the arrays are the input and the output of a steady problem.
    """
    paths = {get_leaf_name(path): path for path, array in inventory.arrays.items() if len(array.squeezed_shape) >= 2}
    has_times = max(_list_time_counts(inventory.arrays), default=0) > 2

    for input_name, output_name in (*STEADY_NAMES, *PAIR_NAMES):
        if input_name not in paths or output_name not in paths:
            continue

        first = inventory.arrays[paths[input_name]]
        later = inventory.arrays[paths[output_name]]
        is_pair = first.squeezed_shape == later.squeezed_shape and not has_times
        if is_pair and (input_name, output_name) in STEADY_NAMES:
            raise make_steady_data_error(options.file_name, f"the input {input_name} and the output {output_name}")

        if is_pair and first.ndim == later.ndim == 2 and not options.axes and not AxisStatistics(later).is_smooth(0):
            frames = concatenate_arrays([insert_axis(first, 1), insert_axis(later, 1)], 1).with_axes("ntx")
        elif input_name == "a" and later.ndim == 4 and _is_first_frame(first, later):
            frames = concatenate_arrays([insert_axis(first, 3), later], 3).with_axes("nxyt")
            _prepend_first_time(inventory, later.shape[3])
        else:
            continue

        del inventory.arrays[paths[input_name]]
        del inventory.arrays[paths[output_name]]
        inventory.arrays[DEFAULT_FIELD_NAME] = frames
        for name in DERIVED_INPUT_NAMES:
            if name in paths:
                inventory.discard_array(paths[name], f"derived from {input_name}")
        return


def _list_time_counts(arrays: dict[str, LazyArray]) -> list[int]:
    """Return the size of each array that is named as times are."""
    return [array.size for path, array in arrays.items() if match_coordinate_name(path) == "t"]


def _parse_group_number(group: str) -> float:
    return float(NUMBER.findall(group)[0])


def _find_numbered_groups(arrays: dict[str, LazyArray]) -> list[dict[str, dict[str, str]]]:
    """For each series of groups whose names differ only in a number, return `paths[group][path after stacking]`."""
    series: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for path in arrays:
        group_match = NUMBERED_GROUP_PATH.fullmatch(path)
        is_array_attribute = is_attribute(path) and path.rpartition("@")[0] in arrays
        if group_match and not (is_array_attribute and group_match["separator"] == "@"):
            match = group_match
            member = match["member"] if match["separator"] == "/" else f"@{match['member']}"
        else:
            trajectory_match = NUMBERED_TRAJECTORY_PATH.fullmatch(path)
            if trajectory_match is None:
                continue
            match = trajectory_match
            member = DEFAULT_FIELD_NAME + match["separator"] + match["member"]

        series_name = match["parent"] + NUMBER.sub("#", match["group"])
        series[series_name][match["group"]][match["parent"] + member] = path
    return list(series.values())


def _stack_member(
    inventory: ArrayInventory, member: str, paths: dict[str, str | None], letter: str, options: ReadOptions
) -> None:
    """Replace the arrays at `paths`, by group, with one array at `member`, whose first axis is `letter`."""
    arrays = {group: inventory.arrays.pop(path) for group, path in paths.items() if path is not None}
    first_group, first_array = next(iter(arrays.items()))

    for group in paths:
        shape = arrays[group].shape if group in arrays else None
        if shape == first_array.shape:
            continue
        if len(first_array.squeezed_shape) < 2 and match_coordinate_name(member) is None:
            inventory.unused[member] = "not in every group with one shape"
            return
        raise InputError(
            f"{options.file_name} has groups that differ: {member} has the shape {first_array.shape} in {first_group}, "
            f"but {f'the shape {shape}' if shape else 'is missing'} in {group}. Give all groups the same shapes."
        )

    if not first_array.is_numeric:
        inventory.arrays[member] = first_array
    elif first_array.size == 1:
        values = np.concatenate([array.read_region().ravel() for array in arrays.values()])
        inventory.arrays[member] = LazyArray.from_array(values).with_axes(letter)
    else:
        stacked = concatenate_arrays([insert_axis(array, 0) for array in arrays.values()], 0)
        inventory.arrays[member] = stacked.with_axes(letter + (first_array.axes or UNKNOWN_AXIS * first_array.ndim))


def _add_group_numbers(inventory: ArrayInventory, groups: list[str], letter: str) -> None:
    """Add the numbers of groups such as nu=0.01 as an array named nu, unless they only count the groups."""
    name = NUMBER.sub("", groups[0]).strip("_=- ")
    numbers = np.array([_parse_group_number(group) for group in groups])
    is_measured = "=" in groups[0] or not all(number.is_integer() for number in numbers)
    if is_measured and name and name not in inventory.arrays:
        inventory.arrays[name] = LazyArray.from_array(numbers).with_axes(letter)


def _is_first_frame(first: LazyArray, later: LazyArray) -> bool:
    """Return whether `first` can precede the frames along the last axis of `later`, and is not the first of them."""
    if first.shape != later.shape[:-1]:
        return False
    first_values = first.read_region((slice(1),))
    later_values = later.read_region((slice(1), slice(None), slice(None), slice(1)))
    return not np.array_equal(first_values, later_values[..., 0])


def _prepend_first_time(inventory: ArrayInventory, later_frame_count: int) -> None:
    for path, array in inventory.arrays.items():
        if match_coordinate_name(path) == "t" and array.squeezed_shape == (later_frame_count,):
            times = array.read_real().ravel()
            inventory.arrays[path] = LazyArray.from_array(np.insert(times, 0, 2 * times[0] - times[1]))
