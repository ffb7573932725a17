"""Gradient clipping whose threshold follows the recent gradients, without host synchronization."""

from collections.abc import Sequence

import torch
from torch import Tensor

MAX_NORM_RATIO = 2.0
NEWEST_NORM_WEIGHT = 0.05
MIN_NORM = 1e-30


class OutlierClipper:
    """Limit the gradient's norm to `MAX_NORM_RATIO` times the moving average of the clipped norms.

    Attributes:
        typical_norm: That average, as a scalar on `device`; 0 before the first gradient.
    """

    def __init__(self, device: torch.device) -> None:
        self.typical_norm = torch.zeros((), device=device)

    def clip_gradients(self, parameters: Sequence[Tensor]) -> None:
        """Scale the gradients of `parameters` in place. They may be on several devices."""
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients, foreach=True).to(self.typical_norm)
        typical_norm = torch.where(self.typical_norm > 0, self.typical_norm, norm)

        clipped_norm = torch.minimum(norm, MAX_NORM_RATIO * typical_norm)
        self.typical_norm.copy_(typical_norm.lerp(clipped_norm, NEWEST_NORM_WEIGHT))

        scale = clipped_norm / norm.clamp_min(MIN_NORM)
        for device in {gradient.device for gradient in gradients}:
            torch._foreach_mul_([gradient for gradient in gradients if gradient.device == device], scale.to(device))
