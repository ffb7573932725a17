"""The weights of a `PointwiseNetwork`, as an immutable value."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Weights:
    """The weights of a `PointwiseNetwork`.

    Attributes:
        dense_layers: The lift, each block, the head and the output layer. Each has the shape (inputs + 1, outputs):
            the matrix, with the bias as a last row.
        corrections: The coefficients of the basis functions, of shape (basis functions, blocks, width).
        ramp_weights: What each ramp adds to the lift, of shape (ramps, width).
        ramp_shapes: The start, rise and steepness of each ramp, of shape (ramps, 3). They are not trained.
    """

    dense_layers: list[Tensor]
    corrections: Tensor
    ramp_weights: Tensor
    ramp_shapes: Tensor

    def add_ramps(self, shapes: Tensor) -> Self:
        """Return a copy with further ramps of the given `shapes`. Their weights are 0, so the output is unchanged."""
        width = self.ramp_weights.shape[1]
        new_weights = self.ramp_weights.new_zeros(len(shapes), width)
        return replace(
            self,
            ramp_weights=torch.cat([self.ramp_weights, new_weights]),
            ramp_shapes=torch.cat([self.ramp_shapes, shapes]),
        )

    def scale_output(self, factors: Tensor) -> Self:
        """Return a copy whose output is multiplied by `factors`, of shape (states,)."""
        *earlier_layers, output_layer = self.dense_layers
        return replace(self, dense_layers=[*earlier_layers, output_layer * factors])

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form."""
        return {
            "dense": self.dense_layers,
            "corrections": self.corrections,
            "ramps": self.ramp_weights,
            "ramp_shapes": self.ramp_shapes,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Invert `to_dict`."""
        return cls(
            dense_layers=stored["dense"],
            corrections=stored["corrections"],
            ramp_weights=stored["ramps"],
            ramp_shapes=stored["ramp_shapes"],
        )
