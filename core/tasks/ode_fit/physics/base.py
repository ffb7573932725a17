"""The interface of the physics-informed trainers."""

from abc import abstractmethod

import numpy as np

from core.training.loop import Trainer


class PhysicsTrainer(Trainer):
    """A trainer that fits a `TrajectoryNetwork` to the equations of an ODE system."""

    @abstractmethod
    def predict_states(self, t: np.ndarray) -> np.ndarray:
        """Return the best trajectory so far, without the cost of `export_weights`.

        Args:
            t: Increasing times since the start, of shape (points,).

        Returns:
            The states, of shape (points, states), with NaN at the times that the fit has not reached.
        """
