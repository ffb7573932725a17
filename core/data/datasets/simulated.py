"""Trajectories of a registered equation, simulated in blocks on first use and cached.

Run as a module, this is the background process that `SimulatedDataset.prefetch_split` starts.
"""

import functools
import hashlib
import json
import math
import subprocess
import sys
import weakref
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from core import registry
from core.data.datasets.base import Dataset
from core.data.io.cache import ensure_cached, get_cache_directory, is_cached
from core.systems.pde.base import PDE, Symmetries
from core.systems.pde.boundary import PERIODIC, Boundary
from core.utils.progress import track_progress
from core.utils.resources import build_module_command, get_core_count, lower_process_priority

# A stream's index is part of the random seed, so no two streams share a trajectory.
RANDOM_STREAMS = ("train", "valid", "test", "file", "fresh")
BLOCK_SIZES = {"train": 64, "valid": 16, "test": 64}  # Trajectories per cache file.
MAX_GPU_BLOCK_COUNT = 32
CACHE_VERSION = 1  # Part of the cache key: increment it when the simulated values change.
BYTES_PER_VALUE = np.dtype(np.float32).itemsize
PREFETCH_NICENESS = 15


class Block(NamedTuple):
    """The consecutive trajectories that one cache file holds."""

    split: str
    first_index: int

    @property
    def indices(self) -> range:
        """The indices of the trajectories within the split."""
        return range(self.first_index, self.first_index + BLOCK_SIZES[self.split])


def load_equation(name: str, parameters: Mapping[str, float]) -> PDE:
    """Instantiate the registered equation `name`, with `parameters` replacing its default values."""
    equation_class = registry.load_entry(registry.EQUATIONS, name, "equation")
    return equation_class(parameters)


def solve_trajectories(
    equation: PDE, stream: str, indices: Iterable[int], *, frame_count: int, dt: float, device: str, seed: int = 0
) -> np.ndarray:
    """Simulate trajectories from random initial states.

    Args:
        equation: The equation to solve.
        stream: One of `RANDOM_STREAMS`.
        indices: One index per trajectory. An initial state depends only on `stream`, `seed` and its index.
        frame_count: The number of frames, including the initial one.
        dt: The time between frames.
        device: The torch device on which to solve.
        seed: The random seed.

    Returns:
        A float32 array of shape (trajectories, frames, fields, points).
    """
    import torch

    from core.solvers.etdrk4 import solve_pde

    initial_states = []
    for index in indices:
        rng = np.random.default_rng([RANDOM_STREAMS.index(stream), seed, index])
        initial_states.append(equation.start(rng, equation.points))

    batch = torch.tensor(np.array(initial_states), device=device)
    trajectories = solve_pde(equation, batch, frame_count=frame_count, dt=dt, warm_up=equation.warm_up)
    return trajectories.cpu().numpy()


class SimulatedDataset(Dataset):
    """An unlimited number of trajectories of an equation, on the grid and over the times that it declares.

    Args:
        name: The name of a registered equation.
        parameters: Values that replace the defaults of the equation's parameters.

    Attributes:
        equation: The equation, with its parameter values.
        cache_directory: The directory of the cache files, which is specific to `name` and the parameter values.
    """

    def __init__(self, name: str, parameters: Mapping[str, float]) -> None:
        self.equation = load_equation(name, parameters)
        self.name = name
        self.field_names = list(self.equation.fields)
        self.point_count = self.equation.points
        self.length = self.equation.length
        self.dt = self.equation.dt

        cache_key = repr((CACHE_VERSION, sorted(self.equation.values.items())))
        digest = hashlib.sha256(cache_key.encode()).hexdigest()
        self.cache_directory = get_cache_directory() / f"{name}-{digest[:12]}"

    @property
    def boundary(self) -> Boundary:
        return PERIODIC

    @property
    def symmetries(self) -> Symmetries:
        return self.equation.symmetries

    def get_trajectory_count(self, split: str) -> int:
        return sys.maxsize

    def get_frame_count(self, split: str) -> int:
        duration = self.equation.t_train if split == "train" else self.equation.t_test
        return 1 + round(duration / self.dt)

    def read_trajectories(self, split: str, indices: range) -> np.ndarray:
        parts = []
        for block in _list_blocks(split, indices):
            trajectories = np.load(self._ensure_block_cached(block), mmap_mode="r")
            start = max(indices.start - block.first_index, 0)
            stop = indices.stop - block.first_index
            parts.append(trajectories[start:stop])
        return np.concatenate(parts)

    def prepare_splits(self, trajectory_counts: Mapping[str, int], *, device: str = "cpu") -> None:
        from core.utils.devices import map_in_parallel

        missing_blocks: list[Block] = []
        for split, trajectory_count in trajectory_counts.items():
            blocks = _list_blocks(split, range(trajectory_count))
            missing_blocks.extend(block for block in blocks if not is_cached(self._get_block_path(block)))

        frame_count = sum(len(block.indices) * self.get_frame_count(block.split) for block in missing_blocks)
        with track_progress("Generating data", frame_count):
            if device == "cpu":
                map_in_parallel(self._ensure_block_cached, missing_blocks)
                return
            for split in trajectory_counts:
                split_blocks = [block for block in missing_blocks if block.split == split]
                self._cache_blocks_in_batches(split, split_blocks, device)

    def prefetch_split(self, split: str, trajectory_count: int) -> None:
        """Simulate the missing blocks in a low-priority process, because a thread would slow training down."""
        blocks = _list_blocks(split, range(trajectory_count))
        if get_core_count() == 1 or all(self._get_block_path(block).exists() for block in blocks):
            return

        request = json.dumps([self.name, self.equation.values, blocks])
        process = subprocess.Popen(build_module_command(__name__, request), stderr=subprocess.DEVNULL)
        weakref.finalize(self, _terminate_process, process)

    def count_uncached_bytes(self, split: str, trajectory_count: int) -> int:
        """Estimate the disk space that caching the first `trajectory_count` trajectories of `split` will add."""
        required_block_count = math.ceil(trajectory_count / BLOCK_SIZES[split])
        cached_block_count = len(list(self.cache_directory.glob(f"{split}-*.npy")))
        missing_block_count = max(required_block_count - cached_block_count, 0)

        values_per_block = BLOCK_SIZES[split] * self.get_frame_count(split) * self.field_count * self.point_count
        return missing_block_count * values_per_block * BYTES_PER_VALUE

    def _get_block_path(self, block: Block) -> Path:
        return self.cache_directory / f"{block.split}-{block.first_index}.npy"

    def _simulate(self, split: str, indices: Iterable[int], device: str) -> np.ndarray:
        frame_count = self.get_frame_count(split)
        return solve_trajectories(self.equation, split, indices, frame_count=frame_count, dt=self.dt, device=device)

    def _ensure_block_cached(self, block: Block) -> Path:
        """Return the path of the cache file of `block`, simulating the block first if necessary."""

        def write_block(path: Path) -> None:
            np.save(path, self._simulate(block.split, block.indices, "cpu"))

        return ensure_cached(self._get_block_path(block), write_block)

    def _cache_blocks_in_batches(self, split: str, blocks: Sequence[Block], device: str) -> None:
        """Simulate many blocks per solver call, because a GPU takes about as long for many as for one."""
        for start in range(0, len(blocks), MAX_GPU_BLOCK_COUNT):
            batch = blocks[start : start + MAX_GPU_BLOCK_COUNT]
            indices = [index for block in batch for index in block.indices]
            trajectories = self._simulate(split, indices, device)

            for block, block_trajectories in zip(batch, np.split(trajectories, len(batch))):
                ensure_cached(self._get_block_path(block), functools.partial(np.save, arr=block_trajectories))


def _list_blocks(split: str, indices: range) -> list[Block]:
    """Return the blocks that contain the trajectories `indices` of `split`."""
    block_size = BLOCK_SIZES[split]
    aligned_start = indices.start - indices.start % block_size
    return [Block(split, first_index) for first_index in range(aligned_start, indices.stop, block_size)]


def _terminate_process(process: subprocess.Popen[bytes]) -> None:
    process.terminate()  # A write that is under way then removes its temporary file.
    process.wait()


def _run_prefetch_request(request: str) -> None:
    """Cache the blocks that the JSON text `request` lists, on one thread at low priority."""
    from core.utils.devices import use_thread_count

    lower_process_priority(PREFETCH_NICENESS)
    name, parameters, blocks = json.loads(request)
    dataset = SimulatedDataset(name, parameters)
    with use_thread_count(1):
        for split, first_index in blocks:
            dataset._ensure_block_cached(Block(split, first_index))


if __name__ == "__main__":
    _run_prefetch_request(sys.argv[1])
