"""Validation of output paths and sizes, and the trajectory that the ODE functions return."""

import math
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from core.errors import InputError, SettingError
from core.tracking.run import Run
from core.tracking.run_format import RUN_FILES
from core.tracking.store import list_runs
from core.utils.files import PathLike, check_disk_space, is_same_file, write_atomically
from core.utils.resources import check_memory

if TYPE_CHECKING:
    from core.systems.ode.system import ODESystem

TRAJECTORY_SUFFIXES = (".npz", ".csv")
CSV_NUMBER_FORMAT = "%.17g"  # Enough digits to restore a float64 exactly.
MAX_FRAME_COUNT = 10**7  # Of a rollout or a generated trajectory.
FLOAT32_BYTES = 4


class _TrajectoryFields(NamedTuple):
    t: np.ndarray
    y: np.ndarray
    names: list[str]


class Trajectory(_TrajectoryFields):
    """The solution of an ODE system on a time grid, as the named tuple `(t, y, names)`.

    Attributes:
        t: The times, of shape (points,).
        y: The system's outputs, of shape (points, outputs). The axes of a scan precede these.
        names: The name of each column of `y`.
        message: Why the solver or the fit ended before the last time, or "". It is not an element of the tuple.
    """

    message = ""


def build_trajectory(system: "ODESystem", t: np.ndarray, states: np.ndarray) -> Trajectory:
    """Return the outputs of `system` at times `t`, given `states` of shape (points, states)."""
    return Trajectory(t, system.evaluate_outputs(t, states), list(system.outputs))


def write_trajectory(path: Path, trajectory: Trajectory, *, scan: Mapping[str, np.ndarray] | None = None) -> None:
    """Write `trajectory` atomically, in the format that the suffix of `path` names.

    Args:
        path: A .csv or .npz file.
        trajectory: The trajectory.
        scan: The scanned values, each with the shape of the leading axes of `trajectory.y`, by name. They are the
            first columns of a .csv file, and the arrays `scan_names` and `scan_values` of a .npz file.
    """
    scan = scan or {}
    with write_atomically(path) as temporary_path:
        if path.suffix.lower() == ".csv":
            columns = [*[values[..., None] for values in scan.values()], trajectory.t]
            row_shape = trajectory.y.shape[:-1]
            flat_columns = [np.broadcast_to(column, row_shape).ravel() for column in columns]
            table = np.column_stack([*flat_columns, trajectory.y.reshape(-1, len(trajectory.names))])
            header = ",".join([*scan, "t", *trajectory.names])
            np.savetxt(
                temporary_path, table, CSV_NUMBER_FORMAT, delimiter=",", header=header, comments="", encoding="utf-8"
            )
        else:
            arrays: dict[str, Any] = {"t": trajectory.t, "y": trajectory.y, "names": np.array(trajectory.names)}
            if scan:
                arrays |= {"scan_names": np.array(list(scan)), "scan_values": np.stack(list(scan.values()), axis=-1)}
            np.savez(temporary_path, **arrays)


def resolve_output_path(
    out: PathLike | None, suffixes: tuple[str, ...], *, inputs: Iterable[object] = ()
) -> Path | None:
    """Validate the `out` argument before any work is done.

    Args:
        out: The file to write, or None for no file.
        suffixes: The allowed suffixes, in lowercase.
        inputs: The arguments that the caller reads: paths, runs and arrays. Values of other types are ignored.

    Returns:
        The path with `~` expanded, or None.

    Raises:
        SettingError: If the suffix is not allowed, the file could not be written, or it must not be replaced.
    """
    if out is None:
        return None

    path = Path(out).expanduser()
    if path.suffix.lower() not in suffixes:
        raise SettingError("$out must end in {suffixes}; got {name!r}.", suffixes=" or ".join(suffixes), name=path.name)
    if not path.parent.is_dir():
        raise SettingError("The directory {parent} does not exist; create it, or change $out.", parent=path.parent)
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise SettingError("$out must be a writable file; got {path!r}. Choose another path.", path=str(path))

    check_replaceable(path, inputs)
    return path


def check_replaceable(path: Path, inputs: Iterable[object]) -> None:
    """Raise a `SettingError` if `path` leads to one of `inputs`, or to a file or the data of any run."""
    if not path.exists():
        return

    runs = list_runs()
    for value in inputs:
        if isinstance(value, Run):
            runs.append(value)
        elif any(is_same_file(path, input_path) for input_path in _list_input_paths(value)):
            raise SettingError("$out would overwrite the input {path}; choose another path.", path=path)

    # A run outside the home directory is not listed.
    with suppress(InputError):
        runs.append(Run(path.resolve().parent))

    for run in runs:
        run_paths = [run.folder / file_name for file_name in RUN_FILES]
        if any(is_same_file(path, run_path) for run_path in [*run_paths, *_list_data_paths(run)]):
            raise SettingError(
                "$out would overwrite {path}, which run {name!r} needs; choose another path, or delete that run.",
                path=path,
                name=run.name,
            )


def _list_input_paths(value: object) -> list[Path]:
    if isinstance(value, str | os.PathLike):
        return [Path(value)]
    if isinstance(value, np.memmap) and value.filename is not None:
        return [Path(value.filename)]
    if isinstance(value, np.ndarray):
        return _list_input_paths(value.base)  # It may be a view of a memory map.
    return []


def _list_data_paths(run: Run) -> list[Path]:
    try:
        return run.task_spec.list_external_files(run)
    except (InputError, OSError):
        return []  # Its data no longer exists.


def check_array_size(shape: tuple[int, ...], *, memory_bytes: int, output_path: Path | None) -> None:
    """Raise an `InputError` if `memory_bytes` are not available, or a float32 file of `shape` would not fit."""
    subject = f"An array of shape {shape}"
    remedy = "request fewer trajectories or frames"

    check_memory(memory_bytes, subject, remedy)
    if output_path is not None:
        check_disk_space(output_path, FLOAT32_BYTES * math.prod(shape), subject, remedy)
