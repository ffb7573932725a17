"""The standardization of a per-trajectory parameter on which a stepper is conditioned."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

# Positive values whose range has at least this ratio are standardized on a logarithmic scale.
MIN_LOGARITHMIC_RATIO = 30


@dataclass(frozen=True, kw_only=True)
class ParameterScale:
    """The map p → (f(p) - mean) / std, where f is the identity or the logarithm.

    Attributes:
        name: The name of the parameter.
        low: Its minimum in the training data.
        high: Its maximum.
        is_logarithmic: Whether f is the logarithm.
        mean: The mean of f(p) in the training data.
        std: The standard deviation of f(p).
    """

    name: str
    low: float
    high: float
    is_logarithmic: bool
    mean: float
    std: float

    @classmethod
    def from_values(cls, name: str, values: np.ndarray) -> "ParameterScale":
        """Fit the scale to the training `values`, of shape (trajectories,), which must not be constant."""
        low = float(values.min())
        high = float(values.max())
        is_logarithmic = low > 0 and high >= MIN_LOGARITHMIC_RATIO * low
        transformed = np.log(values) if is_logarithmic else values
        return cls(
            name=name,
            low=low,
            high=high,
            is_logarithmic=is_logarithmic,
            mean=float(transformed.mean()),
            std=float(transformed.std()),
        )

    def standardize(self, values: Tensor) -> Tensor:
        """Apply the map to `values` of any shape."""
        transformed = values.log() if self.is_logarithmic else values
        return (transformed - self.mean) / self.std

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form."""
        return {
            "name": self.name,
            "range": [self.low, self.high],
            "logarithmic": self.is_logarithmic,
            "mean": self.mean,
            "std": self.std,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "ParameterScale":
        """Read the result of `to_dict`."""
        low, high = stored["range"]
        return cls(
            name=stored["name"],
            low=low,
            high=high,
            is_logarithmic=stored["logarithmic"],
            mean=stored["mean"],
            std=stored["std"],
        )
