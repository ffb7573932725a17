"""Functions for trajectories of fields on a line: `generate` and `inspect`."""

import math
import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from core import registry
from core.api.arguments import Names, build_settings, split_data_argument
from core.api.outputs import FLOAT32_BYTES, MAX_FRAME_COUNT, check_array_size, resolve_output_path
from core.api.progress import show_phase_progress
from core.data.datasets.simulated import load_equation, solve_trajectories
from core.data.io.lpsda import write_lpsda
from core.errors import SettingError
from core.systems.pde import PDE
from core.tasks.pde_stepper.data import apply_degradation, open_file_dataset
from core.tasks.pde_stepper.settings import DataSettings, GenerateSettings, TrainSettings
from core.utils.files import PathLike
from core.utils.progress import track_progress
from core.utils.resources import get_core_count

HDF5_SUFFIXES = (".h5", ".hdf5")
MIN_BLOCK_SIZE = 16  # A block is the trajectories that one core solves together.
MAX_BLOCK_SIZE = 64
# Over all trajectories. The CPU solves fewer in the seconds that it takes to initialize CUDA.
MIN_GPU_FRAME_COUNT = 50_000
ROUNDING_TOLERANCE = 1e-9  # Keeps the last frame when t_end / dt is just below an integer.
RANDOM_SEED_BITS = 31
FALLBACK_DT = 1.0  # The frame spacing that `inspect` assumes for data without times.


def generate(
    equation: str,
    *,
    parameters: Mapping[str, float] | None = None,
    trajectories: int = 128,
    t_end: float | None = None,
    dt: float | None = None,
    seed: int | None = None,
    device: str = "auto",
    out: PathLike | None = None,
    progress: bool = True,
) -> np.ndarray:
    """Solve a PDE from random initial conditions.

    Args:
        equation: "ks", "burgers", "kdv", "brusselator-pde", "nikolaevskiy", or an equation from a plug-in.
        parameters: New values for the equation's parameters.
        trajectories: The number of trajectories.
        t_end: The duration of a trajectory; by default that of the equation's training data.
        dt: The time between frames; by default the equation's own, which is 0.2 for the built-in ones.
        seed: The seed of the initial conditions; by default a new one, which is printed with the progress and stored
            in `out` as the attribute "seed".
        device: "auto", "cpu", "cuda" or "cuda:N". "auto" selects a GPU if there is one.
        out: A .h5 file to write the trajectories to. They then need not fit in memory.
        progress: Whether to print progress to standard error.

    Returns:
        An array of shape (trajectories, frames, points), or (trajectories, frames, fields, points) for an equation
        with several fields. With `out`, it is a memory map of that file.

    Raises:
        InputError: If an argument is invalid, or the result would not fit in memory or on the disk.

    Example:
        >>> u = core.generate("burgers", trajectories=16, t_end=4)
    """
    settings = build_settings(GenerateSettings, locals())
    output_path = resolve_output_path(out, HDF5_SUFFIXES)

    seed = secrets.randbits(RANDOM_SEED_BITS) if settings.seed is None else settings.seed
    pde = load_equation(settings.equation, settings.parameters)
    frame_spacing = settings.dt or pde.dt
    frame_count = _count_frames(settings.t_end or pde.t_train, frame_spacing)
    field_axis = (len(pde.fields),) if len(pde.fields) > 1 else ()
    shape = (settings.trajectories, frame_count, *field_axis, pde.points)

    # A file receives one block per core at a time. Joining or writing the blocks copies them.
    trajectories_in_memory = settings.trajectories
    if output_path is not None:
        trajectories_in_memory = min(settings.trajectories, _get_block_size(settings.trajectories) * get_core_count())
    trajectory_bytes = FLOAT32_BYTES * math.prod(shape[1:])
    check_array_size(shape, memory_bytes=2 * trajectories_in_memory * trajectory_bytes, output_path=output_path)

    from core.utils.devices import resolve_device  # Imports torch, so only once the input is known to be valid.

    benefits_from_gpu = settings.trajectories * frame_count >= MIN_GPU_FRAME_COUNT
    device_name = str(resolve_device(settings.device, benefits_from_gpu=benefits_from_gpu))
    blocks = _solve_blocks(pde, shape, dt=frame_spacing, seed=seed, device=device_name)
    if progress and settings.seed is None:
        print(f"{settings.equation}: seed {seed}", file=sys.stderr)

    total_frame_count = settings.trajectories * frame_count
    with show_phase_progress(settings.equation, enabled=progress), track_progress("Generating data", total_frame_count):
        if output_path is None:
            return np.concatenate(list(blocks))
        return write_lpsda(output_path, pde, blocks, shape=shape, dt=frame_spacing, seed=seed)


def _count_frames(t_end: float, dt: float) -> int:
    """Return the number of frames at times 0, dt, 2 dt, ... up to `t_end`, after checking that it is allowed."""
    frame_count = 1 + math.floor(t_end / dt + ROUNDING_TOLERANCE)
    if frame_count < 2:
        raise SettingError("$t_end must be at least $dt; got {t_end:g} and {dt:g}.", t_end=t_end, dt=dt)
    if frame_count > MAX_FRAME_COUNT:
        raise SettingError(
            "A trajectory has at most {maximum:,} frames; got {frame_count:,}. Decrease $t_end, or increase $dt.",
            maximum=MAX_FRAME_COUNT,
            frame_count=frame_count,
        )
    return frame_count


def _get_block_size(trajectory_count: int) -> int:
    trajectories_per_core = trajectory_count // get_core_count()
    return min(MAX_BLOCK_SIZE, max(trajectories_per_core, MIN_BLOCK_SIZE))


def _solve_blocks(pde: PDE, shape: tuple[int, ...], *, dt: float, seed: int, device: str) -> Iterator[np.ndarray]:
    """Yield consecutive blocks of an array of `shape`, solving one block per core at a time."""
    from core.utils.devices import map_in_parallel

    trajectory_count, frame_count = shape[:2]
    block_size = _get_block_size(trajectory_count)
    batch_size = block_size * get_core_count()

    def solve_block(start: int) -> np.ndarray:
        indices = range(start, min(start + block_size, trajectory_count))
        block = solve_trajectories(pde, "file", indices, frame_count=frame_count, dt=dt, device=device, seed=seed)
        return block.reshape(-1, *shape[1:])

    for batch_start in range(0, trajectory_count, batch_size):
        batch_end = min(batch_start + batch_size, trajectory_count)
        yield from map_in_parallel(solve_block, range(batch_start, batch_end, block_size))


def inspect(
    data: PathLike | np.ndarray,
    *,
    parameters: Mapping[str, float] | None = None,
    data_dt: float | None = None,
    axes: Names | None = None,
    fields: Names | None = None,
    periodic: Literal["auto", "yes", "no"] = "auto",
    symmetries: Names | None = None,
    split: str | Sequence[float] | None = None,
    condition_on: Names | None = None,
    reader: Literal["current", "0.1"] = "current",
    grid: int | None = None,
    noise: float = 0.0,
) -> dict[str, Any]:
    """Describe what `train` would infer about a trajectory file or an array.

    Args:
        data: The path of a trajectory file, or an array such as (trajectories, frames, points).
        parameters: Must be empty, because only a built-in equation has parameters.
        data_dt: The time between frames; by default from the file's times, or else 1.
        axes: The order of the axes, such as "ntx": n trajectories, t frames, c fields, x (and y) points.
        fields: The fields to use, such as "u,v" or `["u", "v"]`; by default all.
        periodic: Whether the last point is adjacent to the first. "auto" infers it.
        symmetries: Any of "shift", "even", "odd" and "mean", or "none", instead of the inferred ones.
        split: The proportions of training, validation and test data; by default its sibling files, or
            "80,10,10".
        condition_on: The per-trajectory parameters of a file that the model receives, or "none"; by default all that
            vary.
        reader: "0.1" reads a file as release 0.1 did, to repeat its runs.
        grid: Resample the data to this many points, fewer than it has.
        noise: Add noise of this standard deviation, relative to that of the data.

    Returns:
        Text about each property, such as "axes", "periodic" and "symmetries", and the values "trajectory_count",
        "frame_count", "grid_shape", "field_names", "parameter_names" and "dt", which is None without stored times.

    Raises:
        InputError: If the data cannot be read, or an argument is invalid.

    Example:
        >>> u = core.generate("burgers", trajectories=16, t_end=4)
        >>> symmetries = core.inspect(u, data_dt=0.2)["symmetries"]
    """
    data_setting, array = split_data_argument(data)
    settings = build_settings(DataSettings, locals(), data=data_setting)
    if settings.data in registry.EQUATIONS:
        raise SettingError(
            "$data must be a trajectory file; got the built-in equation {name!r}, for which nothing is inferred.",
            name=settings.data,
        )

    train_settings = TrainSettings(**settings.to_dict(), dt=FALLBACK_DT)
    source = open_file_dataset(train_settings, array=array, allow_2d=True)
    dataset = apply_degradation(source, train_settings)
    dataset.prepare_splits({"train": 0})

    groups = list(source.groups.values())
    return dataset.get_description() | {
        "trajectory_count": sum(len(group.valid_rows) for group in groups),
        "frame_count": groups[0].frame_count,
        "grid_shape": [dataset.point_count, *source.grid_shape[1:]],
        "field_names": dataset.field_names,
        "parameter_names": list(dataset.parameter_names),
        "dt": settings.data_dt or source.stored_dt,
    }
