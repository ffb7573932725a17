"""Long rollouts in bounded memory, with divergence detection and parallel batches."""

import copy
import itertools
from collections.abc import Callable, Iterator

import torch
from jaxtyping import Float
from torch import Tensor

from core.operators.stepper import Conditioning, Stepper
from core.tasks.pde_stepper.spectral_analysis import Trajectories
from core.utils.devices import Result, map_in_parallel
from core.utils.progress import advance_progress
from core.utils.resources import get_core_count

DIVERGENCE_THRESHOLD = 100.0  # The distance from the data's mean, in standard deviations.
CHUNK_FRAME_COUNT = 25

MIN_CPU_BATCH_SIZE = 16
MAX_CPU_BATCH_SIZE = 64
GPU_BATCH_SIZE = 1024


@torch.inference_mode()
def roll_out_in_chunks(
    model: Stepper, start_frames: Trajectories, step_count: int, conditioning: Conditioning = None
) -> Iterator[Float[Tensor, "trajectories chunk fields points"]]:
    """Yield the `step_count` frames that follow `start_frames`, at most `CHUNK_FRAME_COUNT` at a time.

    Args:
        model: The stepper.
        start_frames: Shape (trajectories, frames, fields, points), with at least the model's history of frames.
        step_count: The number of frames to predict.
        conditioning: Shape (trajectories, columns); see `Conditioning`.

    Yields:
        Frames on the grid of `start_frames`. A trajectory is NaN from the frame at which it diverges.
    """
    device = model.mean.device
    frames = model.roll_out(start_frames.to(device), move_conditioning(conditioning, model))
    was_bounded = torch.ones(len(start_frames), 1, dtype=torch.bool, device=device)

    for first_step in range(0, step_count, CHUNK_FRAME_COUNT):
        frame_count = min(CHUNK_FRAME_COUNT, step_count - first_step)
        chunk_frames = []
        for frame in itertools.islice(frames, frame_count):
            chunk_frames.append(frame)
            advance_progress(len(start_frames))
        chunk = torch.stack(chunk_frames, dim=1)

        deviations = model.normalize(chunk).abs().amax(dim=(2, 3))
        is_bounded = was_bounded & (deviations < DIVERGENCE_THRESHOLD).cummin(dim=1).values
        was_bounded = is_bounded[:, -1:]

        chunk = model.config.to_data_grid(chunk, start_frames.shape[-1])
        yield chunk.masked_fill_(~is_bounded[..., None, None], torch.nan)


def move_conditioning(conditioning: Conditioning, model: Stepper) -> Conditioning:
    """Return `conditioning` on the device of `model`."""
    if conditioning is None:
        return None
    return conditioning.to(model.mean.device)


def map_over_batches(
    process_batch: Callable[[Stepper, slice], Result], model: Stepper, trajectory_count: int
) -> list[Result]:
    """Split `trajectory_count` trajectories into batches, and process those in parallel.

    Args:
        process_batch: Called with its own copy of `model` and the slice of its trajectories.
        model: The stepper, whose device determines the batch size.
        trajectory_count: The total number of trajectories.

    Returns:
        The result of each batch, in order.
    """
    if model.mean.is_cpu:
        trajectories_per_core = trajectory_count // get_core_count()
        batch_size = min(max(trajectories_per_core, MIN_CPU_BATCH_SIZE), MAX_CPU_BATCH_SIZE)
    else:
        batch_size = GPU_BATCH_SIZE

    def process_batch_at(first_index: int) -> Result:
        return process_batch(copy.deepcopy(model), slice(first_index, first_index + batch_size))

    return map_in_parallel(process_batch_at, range(0, trajectory_count, batch_size))
