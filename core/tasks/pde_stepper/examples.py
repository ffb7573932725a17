"""One trajectory and several models' rollouts of it, on common frames. Importing this module does not import torch."""

import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from core.data.datasets.base import Dataset
from core.data.datasets.simulated import SimulatedDataset, solve_trajectories
from core.tasks.pde_stepper.rollout_start import COMMON_START_INDEX, choose_start_index
from core.tasks.pde_stepper.validation import compute_stride
from core.tracking.run import Run
from core.utils.files import get_modification_time_ns

if TYPE_CHECKING:
    from torch import Tensor

MAX_CACHED_TRAJECTORIES = 4
MAX_CACHED_ROLLOUTS = 8

# The arrays of `snapshots.build_example_arrays`.
ExampleArrays = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True, eq=False)
class Example:
    """A true trajectory and its rollouts. Frame i of every array is at the time `t_start + i * dt`.

    Attributes:
        truth: Shape (frames, fields, points), in the order of ascending positions.
        errors: Prediction minus truth, in the shape of `truth`, by model label. It is zero in the frames that the
            model was given, and NaN after the end of its rollout.
        gates: The gate weights of each MoNO, of shape (frames, history), by model label; NaN where it made no step.
        t_start: The time of frame 0.
        dt: The time between frames.
        x_start: The position of point 0.
        length: The number of points times their spacing.
    """

    truth: np.ndarray
    errors: dict[str, np.ndarray]
    gates: dict[str, np.ndarray]
    t_start: float
    dt: float
    x_start: float
    length: float


@dataclass(frozen=True)
class _Trajectory:
    """Identifies the trajectory `index` of the split or random stream `split`, with frames that are `dt` apart."""

    dataset: Dataset
    split: str
    index: int
    dt: float


def read_example(dataset: Dataset, *, dt: float, snapshots: Mapping[str, ExampleArrays]) -> Example:
    """Align the downsampled rollouts of the first validation trajectory that runs store.

    Args:
        dataset: The data on which the runs were trained.
        dt: Their time step.
        snapshots: The snapshot of at least one run, by model label.
    """
    # On a short trajectory, a longer history starts later. Every snapshot's truth ends at the last frame.
    longest_snapshot = max(snapshots.values(), key=lambda snapshot: len(snapshot["truth"]))
    truth = longest_snapshot["truth"]
    frame_stride = int(longest_snapshot.get("every", 1))

    start_index = COMMON_START_INDEX
    if frame_stride == 1:
        frame_indices = range(0, dataset.get_frame_count("valid"), compute_stride(dt, dataset.dt))
        start_index = len(frame_indices) - len(truth)

    trajectory = _Trajectory(dataset, "valid", 0, dt)
    return _build_example(trajectory, truth, snapshots, start_index=start_index, frame_stride=frame_stride)


def compute_example(
    dataset: Dataset,
    split: str,
    index: int,
    *,
    dt: float,
    runs: Mapping[str, Run],
    preview_labels: Collection[str] = (),
) -> Example:
    """Roll the checkpoints of `runs` out from one common frame of a trajectory, at the data's full resolution.

    Args:
        dataset: The data on which the runs were trained.
        split: A split, or for a simulated dataset any of its random streams.
        index: The index of the trajectory in `split`.
        dt: The runs' time step.
        runs: Runs that have a checkpoint, by model label. Without any, the example has only the truth.
        preview_labels: The models whose rollouts end once they have decorrelated from the truth, to save time.

    Raises:
        InputError: If a checkpoint cannot be loaded, or its model does not suit `dataset`.
    """
    trajectory = _Trajectory(dataset, split, index, dt)
    truth, _ = _load_trajectory(trajectory)
    max_history = max((run.settings["history"] for run in runs.values()), default=1)
    start_index = choose_start_index(len(truth), max_history)

    rollouts = {}
    for label, run in runs.items():
        checkpoint_version = get_modification_time_ns(run.state_path)
        rollouts[label] = _roll_out(trajectory, run, checkpoint_version, start_index, label in preview_labels)
    return _build_example(trajectory, truth[start_index:].numpy(), rollouts, start_index=start_index, frame_stride=1)


def _build_example(
    trajectory: _Trajectory,
    truth: np.ndarray,
    rollouts: Mapping[str, ExampleArrays],
    *,
    start_index: int,
    frame_stride: int,
) -> Example:
    """Pad `rollouts` to the frames of `truth`, which are every `frame_stride`-th from `start_index` on."""
    dataset = trajectory.dataset
    coordinates = dataset.get_coordinates(trajectory.split, trajectory.index)
    step_dt = coordinates.dt * compute_stride(trajectory.dt, dataset.dt)
    last_x = coordinates.x_start + coordinates.dx * (dataset.point_count - 1)
    point_order = slice(None, None, 1 if coordinates.dx > 0 else -1)

    errors = {}
    gates = {}
    for label, arrays in rollouts.items():
        delay_frame_count = len(truth) - len(arrays["truth"])
        error = _pad_frames(arrays["error"], len(truth), delay_frame_count=delay_frame_count, leading_value=0)
        errors[label] = error[..., point_order]
        if "gate" in arrays:
            gates[label] = _pad_frames(
                arrays["gate"], len(truth), delay_frame_count=delay_frame_count, leading_value=np.nan
            )

    return Example(
        truth=truth[..., point_order],
        errors=errors,
        gates=gates,
        t_start=coordinates.t_start + start_index * step_dt,
        dt=step_dt * frame_stride,
        x_start=min(coordinates.x_start, last_x),
        length=abs(coordinates.dx) * dataset.point_count,
    )


def _pad_frames(values: np.ndarray, frame_count: int, *, delay_frame_count: int, leading_value: float) -> np.ndarray:
    """Return `delay_frame_count` frames of `leading_value`, then `values`, then NaN up to `frame_count` frames."""
    padded = np.full((frame_count, *values.shape[1:]), np.nan, dtype=values.dtype)
    padded[:delay_frame_count] = leading_value
    padded[delay_frame_count : delay_frame_count + len(values)] = values
    return padded


@functools.lru_cache(maxsize=MAX_CACHED_TRAJECTORIES)
def _load_trajectory(trajectory: _Trajectory) -> tuple["Tensor", "Tensor | None"]:
    """Return the frames, of shape (frames, fields, points), and for a file their conditioning (1, columns)."""
    import torch

    from core.tasks.pde_stepper.scoring import load_trajectories

    dataset = trajectory.dataset
    indices = range(trajectory.index, trajectory.index + 1)
    if not isinstance(dataset, SimulatedDataset):
        frames, conditioning = load_trajectories(dataset, trajectory.split, indices, trajectory.dt)
        return frames[0], conditioning

    frame_count = dataset.get_frame_count("test")
    u = solve_trajectories(
        dataset.equation, trajectory.split, indices, frame_count=frame_count, dt=dataset.dt, device="cpu"
    )
    stride = compute_stride(trajectory.dt, dataset.dt)
    return torch.from_numpy(u[0, ::stride]), None


@functools.lru_cache(maxsize=MAX_CACHED_ROLLOUTS)
def _roll_out(
    trajectory: _Trajectory, run: Run, checkpoint_version: int, start_index: int, is_preview: bool
) -> ExampleArrays:
    """Return the arrays of a rollout from the frame `start_index`. `checkpoint_version` is only a cache key."""
    from core.tasks.pde_stepper.evaluation import compare_rollouts
    from core.tasks.pde_stepper.scoring import check_dataset_compatibility
    from core.tasks.pde_stepper.snapshots import build_example_arrays
    from core.tasks.pde_stepper.task import PREVIEW_TIMEOUT_SECONDS, StepperTask

    model = StepperTask.load_model(run)
    check_dataset_compatibility(run.name, model.config, trajectory.dataset)

    truth, conditioning = _load_trajectory(trajectory)
    skipped_frame_count = start_index - choose_start_index(len(truth), model.config.history)
    truth = truth[skipped_frame_count:]

    timeout_seconds = PREVIEW_TIMEOUT_SECONDS if is_preview else None
    comparison = compare_rollouts(model, truth[None], conditioning, timeout_seconds=timeout_seconds)
    return build_example_arrays(truth, model, conditioning, rollout=comparison.first_rollout, downsample=False)
