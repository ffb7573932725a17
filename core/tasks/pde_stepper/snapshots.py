"""The arrays that the plots need of a rollout, small enough to store and to send to a browser."""

import math
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from core.operators.mono import MoNO
from core.operators.stepper import Conditioning, Stepper
from core.tasks.pde_stepper.evaluation import RolloutComparison, compare_rollouts
from core.tasks.pde_stepper.rollout import move_conditioning
from core.tasks.pde_stepper.rollout_start import choose_start_index

MAX_EXAMPLE_POINT_COUNT = 128
MAX_EXAMPLE_FRAME_COUNT = 400

Trajectory = Float[Tensor, "frames fields points"]


def build_curve_arrays(comparison: RolloutComparison) -> dict[str, Any]:
    """Return the statistics over all trajectories of `comparison`.

    Returns:
        "correlation" (steps,), its lower and upper "quartiles" (2, steps), and the "spectrum" (2, modes) of the
        truth and of the rollouts.
    """
    return {
        "correlation": comparison.correlations.mean(axis=0).astype(np.float32),
        "quartiles": np.quantile(comparison.correlations, [0.25, 0.75], axis=0).astype(np.float32),
        "spectrum": comparison.compute_mean_spectra(),
    }


@torch.no_grad()
def build_example_arrays(
    truth: Trajectory,
    model: Stepper,
    conditioning: Conditioning = None,
    *,
    rollout: np.ndarray | None = None,
    downsample: bool = True,
) -> dict[str, Any]:
    """Return one trajectory and the error of a model on it, from the frame at which its rollout starts.

    Args:
        truth: Shape (frames, fields, points), at the model's step.
        model: The stepper.
        conditioning: Shape (1, columns); see `Conditioning`.
        rollout: The model's predicted frames (steps, fields, points), if they are already computed.
        downsample: Whether to keep at most `MAX_EXAMPLE_FRAME_COUNT` frames and `MAX_EXAMPLE_POINT_COUNT` points.

    Returns:
        The frame stride "every", the "truth" (frames, fields, points), the "error", which is shorter if `rollout`
        ends early, and for MoNO the "gate" weights (frames, history).
    """
    history = model.config.history
    start_index = choose_start_index(len(truth), history)
    frame_stride = 1
    point_count = truth.shape[-1]
    if downsample:
        frame_stride = math.ceil((len(truth) - start_index) / MAX_EXAMPLE_FRAME_COUNT)
        point_count = min(point_count, MAX_EXAMPLE_POINT_COUNT)

    if rollout is None:
        rollout = compare_rollouts(model, truth[None], conditioning).first_rollout
    start_frames = truth[start_index + 1 - history : start_index + 1]
    frames = torch.cat([start_frames, torch.from_numpy(rollout)])
    error = frames[history - 1 :] - truth[start_index : start_index + len(rollout) + 1]

    dtype = torch.float32 if model.config.fits_float32_range else torch.float64
    arrays = {
        "every": frame_stride,
        "truth": _downsample_points(truth[start_index::frame_stride].to(dtype), point_count),
        "error": _downsample_points(error[::frame_stride].to(dtype), point_count),
    }
    if isinstance(model.network, MoNO):
        network_input = _build_window_inputs(model, frames, frame_stride, conditioning)
        arrays["gate"] = model.network.compute_gate_weights(network_input).cpu().numpy()
    return arrays


def _build_window_inputs(model: Stepper, frames: Trajectory, frame_stride: int, conditioning: Conditioning) -> Tensor:
    """Return the network's input for every `frame_stride`-th window of `frames`."""
    windows = model.config.to_model_grid(frames).unfold(0, model.config.history, frame_stride)
    windows = windows.movedim(-1, 1).to(model.mean.device)
    if conditioning is not None:
        conditioning = conditioning.expand(len(windows), -1)
    return model.build_network_input(model.normalize(windows), move_conditioning(conditioning, model))


def _downsample_points(frames: Trajectory, kept_count: int) -> np.ndarray:
    """Drop grid points, since a truncated Fourier series would oscillate at a shock or a non-periodic boundary."""
    point_count = frames.shape[-1]
    kept_indices = torch.arange(kept_count) * point_count // kept_count
    return frames[..., kept_indices].numpy()
