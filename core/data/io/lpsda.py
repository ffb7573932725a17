"""The HDF5 layout of LPSDA and PDEArena: a group per split, with `pde_{frames}-{points}`, `t`, `x`, `dt` and `dx`."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

import h5py
import numpy as np

from core.systems.pde.base import PDE, Symmetries
from core.utils.files import write_atomically

FIELD_NAME_PATTERN = re.compile(r"(?:^|/)pde_\d+-\d+$")

# Extensions of the layout that `write_lpsda` adds.
SYMMETRIES_ATTRIBUTE = "symmetries"  # JSON text.
SEED_ATTRIBUTE = "seed"


def read_declared_symmetries(file: h5py.File) -> Symmetries | None:
    """Return the symmetries that `write_lpsda` stored in `file`, or None if there are none.

    Raises:
        ValueError: If the attribute is not a JSON object.
    """
    declaration = json.loads(file.attrs.get(SYMMETRIES_ATTRIBUTE, "null"))
    if not declaration:
        return None
    if not isinstance(declaration, dict):
        raise ValueError(f"the attribute {SYMMETRIES_ATTRIBUTE!r} must be a JSON dictionary; got {declaration!r}")
    return Symmetries.from_dict(declaration)


def read_seed(path: Path) -> int:
    """Return the seed that `write_lpsda` stored in the file `path`."""
    with h5py.File(path) as file:
        return int(file.attrs[SEED_ATTRIBUTE])


def write_lpsda(
    path: Path, equation: PDE, blocks: Iterable[np.ndarray], *, shape: tuple[int, ...], dt: float, seed: int
) -> np.ndarray:
    """Write trajectories to `path` as the group `train`, one block at a time.

    Args:
        path: The output file, which is replaced atomically.
        equation: The equation that the trajectories solve, for its domain length and symmetries.
        blocks: Arrays whose concatenation along the first axis has the shape `shape`.
        shape: (trajectories, frames, points), or (trajectories, frames, fields, points).
        dt: The time between frames.
        seed: The seed of the initial conditions.

    Returns:
        A copy-on-write float32 memory map of the written trajectories.
    """
    trajectory_count, frame_count, *_, point_count = shape
    dx = equation.length / point_count

    with write_atomically(path) as temporary_path, h5py.File(temporary_path, "w") as file:
        file.attrs[SYMMETRIES_ATTRIBUTE] = json.dumps(equation.symmetries.to_dict())
        file.attrs[SEED_ATTRIBUTE] = seed

        group = file.create_group("train")
        group["x"] = np.tile(dx * np.arange(point_count), (trajectory_count, 1))
        group["dx"] = np.full(trajectory_count, dx)
        group["t"] = np.tile(dt * np.arange(frame_count, dtype=float), (trajectory_count, 1))
        group["dt"] = np.full(trajectory_count, float(dt))

        dataset = group.create_dataset(f"pde_{frame_count}-{point_count}", shape, "float32")
        written_count = 0
        for block in blocks:
            dataset[written_count : written_count + len(block)] = block
            written_count += len(block)
        byte_offset = dataset.id.get_offset()

    return np.memmap(path, dtype=np.float32, mode="c", offset=byte_offset, shape=shape)
