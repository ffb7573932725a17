"""The state that the `fast` recipe keeps between steps, and stores in a checkpoint."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from torch import Tensor

from core.tasks.ode_fit.physics.scales import StateScales
from core.tasks.ode_fit.physics.weights import Weights

INITIAL_DAMPING = 1e-4


@dataclass(frozen=True)
class AcceptedFit:
    """Weights whose trajectory is valid from 0 to `reached_time`.

    Attributes:
        error_estimate: The relative error, estimated from the residual. It is infinite until the fit reaches t_end.
    """

    weights: Weights
    scales: StateScales
    reached_time: float = 0.0
    error_estimate: float = math.inf

    def is_better_than(self, other: Self) -> bool:
        """Return whether this fit reaches further than `other`, or as far with a smaller error."""
        if self.reached_time != other.reached_time:
            return self.reached_time > other.reached_time
        return self.error_estimate < other.error_estimate

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form."""
        return {
            "weights": self.weights.to_dict(),
            "scales": self.scales.to_dict(),
            "reached": self.reached_time,
            "estimate": self.error_estimate,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Invert `to_dict`."""
        return cls(
            weights=Weights.from_dict(stored["weights"]),
            scales=StateScales.from_dict(stored["scales"]),
            reached_time=stored["reached"],
            error_estimate=stored["estimate"],
        )


@dataclass
class SearchState:
    """One attempt to get from random weights to a fit that reaches t_end.

    Attributes:
        attempt_index: The number of earlier attempts.
        weights: The current weights.
        scales: The current scales.
        edges: The edges of the mesh, from 0 to the end of the window.
        accepted_fit: The fit to which the search backtracks.
        window_initial_state: The state at `edges[first_interval]`, of shape (states,).
        first_interval: The index of the window's first interval. It is above 0 while only the front is fitted.
        damping: The Levenberg-Marquardt damping of the next step.
        steps_on_mesh: The number of steps since the mesh changed.
        backtrack_count: Rises by one with each backtrack, and falls by one with each extension of the window.
        full_window_edge_count: The window covers the whole mesh until that has more edges than this.
        steps_without_improvement: The number of consecutive error estimates that did not improve on the best.
    """

    attempt_index: int
    weights: Weights
    scales: StateScales
    edges: np.ndarray
    accepted_fit: AcceptedFit
    window_initial_state: Tensor
    first_interval: int = 0
    damping: float = INITIAL_DAMPING
    steps_on_mesh: int = 0
    backtrack_count: int = 0
    full_window_edge_count: int = 0
    steps_without_improvement: int = 0

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form."""
        return {
            "attempt": self.attempt_index,
            "weights": self.weights.to_dict(),
            "scales": self.scales.to_dict(),
            "edges": self.edges,
            "accepted": self.accepted_fit.to_dict(),
            "start": self.window_initial_state,
            "first": self.first_interval,
            "damping": self.damping,
            "tries": self.steps_on_mesh,
            "retreats": self.backtrack_count,
            "whole_until": self.full_window_edge_count,
            "unimproved": self.steps_without_improvement,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Invert `to_dict`."""
        return cls(
            attempt_index=stored["attempt"],
            weights=Weights.from_dict(stored["weights"]),
            scales=StateScales.from_dict(stored["scales"]),
            edges=stored["edges"],
            accepted_fit=AcceptedFit.from_dict(stored["accepted"]),
            window_initial_state=stored["start"],
            first_interval=stored["first"],
            damping=stored["damping"],
            steps_on_mesh=stored["tries"],
            backtrack_count=stored["retreats"],
            full_window_edge_count=stored["whole_until"],
            steps_without_improvement=stored["unimproved"],
        )
