"""Estimate what the previous frame adds to the newest one, by linear regression on random local features."""

from dataclasses import dataclass

import torch
from torch import Tensor

from core.operators.stepper_config import StepperConfig
from core.tasks.pde_stepper.spectral_analysis import Trajectories

PROBE_SEED = 0
WINDOW_COUNT = 1024
POINTS_PER_WINDOW = 4
STENCIL_POINT_COUNT = 13
STENCIL_CENTER = STENCIL_POINT_COUNT // 2
FEATURE_COUNT = 192
FEATURE_BIAS_STD = 0.5
RIDGE_PENALTY = 1e-9
MAX_CHUNK_VALUE_COUNT = 2**22  # Bounds the memory of resampling the windows.

# Data whose frame is the whole state stays near or below 0.2, and data with a hidden field is near or above 0.5.
MAX_COMPLETE_STATE_ERROR = 0.3
MAX_SUFFICIENT_SUM_ERROR = 0.05
# Of `pair_error` to `sum_error`. On a coarse grid or noisy data it is near 0.9, and pairs make rollouts less stable.
MAX_PAIR_ERROR_RATIO = 0.6


@dataclass(frozen=True, kw_only=True)
class HistoryProbe:
    """The residuals of regressions of the increment, relative to its norm.

    Attributes:
        frame_error: On features of the newest frame.
        sum_error: On those and, separately, features of the previous frame.
        pair_error: On those and joint features of both frames at the point itself.
    """

    frame_error: float
    sum_error: float
    pair_error: float

    @property
    def has_hidden_state(self) -> bool:
        """Whether the newest frame is far from determining the next."""
        return self.frame_error > MAX_COMPLETE_STATE_ERROR

    @property
    def requires_pairs(self) -> bool:
        """Whether there is a hidden state that pairs of frames recover, and a sum of one term per frame does not."""
        is_sum_sufficient = self.sum_error < MAX_SUFFICIENT_SUM_ERROR
        are_pairs_better = self.pair_error < MAX_PAIR_ERROR_RATIO * self.sum_error
        return self.has_hidden_state and are_pairs_better and not is_sum_sufficient


def probe_history(sample: Trajectories, config: StepperConfig, stride: int) -> HistoryProbe:
    """Regress the increment at random points on the values around them. The global random state is not used.

    Args:
        sample: Training trajectories of shape (trajectories, frames, fields, points).
        config: The grid and the scales of the model.
        stride: The number of data frames per model step.
    """
    if config.history == 1:  # Nothing depends on the result, and the trajectories may have only two frames.
        return HistoryProbe(frame_error=0.0, sum_error=0.0, pair_error=0.0)

    generator = torch.Generator().manual_seed(PROBE_SEED)
    stencils = _sample_stencils(sample, config, stride, generator)

    normalized = (stencils - stencils.new_tensor(config.mean)[:, None]) / stencils.new_tensor(config.std)[:, None]
    previous_features = _build_features(normalized[:, 0].flatten(1), generator)
    newest_features = _build_features(normalized[:, 1].flatten(1), generator)
    sum_features = torch.cat([previous_features, newest_features], dim=1)

    scaled_increments = stencils[..., STENCIL_CENTER].diff(dim=1) / stencils.new_tensor(config.increment_std)
    previous_increments, increments = scaled_increments.unbind(1)
    pairs = torch.cat([previous_increments, normalized[:, 1, :, STENCIL_CENTER]], dim=1)
    pair_features = torch.cat([sum_features, _build_features(pairs, generator)], dim=1)
    return HistoryProbe(
        frame_error=_compute_regression_error(newest_features, increments),
        sum_error=_compute_regression_error(sum_features, increments),
        pair_error=_compute_regression_error(pair_features, increments),
    )


def _sample_stencils(sample: Trajectories, config: StepperConfig, stride: int, generator: torch.Generator) -> Tensor:
    """Return adjacent points of three consecutive frames, of shape (stencils, 3, fields, STENCIL_POINT_COUNT)."""
    trajectory_count, frame_count, _, _ = sample.shape
    trajectory_indices = torch.randint(trajectory_count, (WINDOW_COUNT,), generator=generator)
    start_indices = torch.randint(frame_count - 2 * stride, (WINDOW_COUNT,), generator=generator)
    first_points = torch.randint(config.point_count, (WINDOW_COUNT, POINTS_PER_WINDOW, 1), generator=generator)
    point_indices = (first_points + torch.arange(STENCIL_POINT_COUNT)) % config.point_count

    chunk_size = max(MAX_CHUNK_VALUE_COUNT // sample[0, :3].numel(), 1)
    stencils = []
    for chunk in torch.arange(WINDOW_COUNT).split(chunk_size):
        frame_indices = start_indices[chunk, None] + stride * torch.arange(3)
        windows = config.to_model_grid(sample[trajectory_indices[chunk, None], frame_indices].double())
        window_indices = torch.arange(len(chunk))[:, None, None]
        stencils.append(windows.movedim(-1, 1)[window_indices, point_indices[chunk]])
    return torch.cat(stencils).flatten(0, 1).movedim(1, -1)


def _build_features(values: Tensor, generator: torch.Generator) -> Tensor:
    """Return a constant, `values` of shape (stencils, inputs), and a · tanh(b) for random affine functions a and b."""
    input_count = values.shape[1]
    weights = torch.randn(2, input_count, FEATURE_COUNT, generator=generator, dtype=values.dtype) / input_count**0.5
    biases = FEATURE_BIAS_STD * torch.randn(2, 1, FEATURE_COUNT, generator=generator, dtype=values.dtype)
    first_factors, second_factors = values @ weights + biases
    return torch.cat([torch.ones_like(values[:, :1]), values, first_factors * second_factors.tanh()], dim=1)


def _compute_regression_error(features: Tensor, targets: Tensor) -> float:
    gram_matrix = features.T @ features
    gram_matrix.diagonal().add_(RIDGE_PENALTY * len(features))
    coefficients = torch.linalg.solve(gram_matrix, features.T @ targets)
    return ((features @ coefficients - targets).norm() / targets.norm()).item()
