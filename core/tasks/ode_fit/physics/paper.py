"""The `paper` recipe: Adam on a central-difference residual, as in the MAWNO paper."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from core.operators.trajectory import TrajectoryNetwork
from core.tasks.ode_fit.physics.base import PhysicsTrainer
from core.tasks.ode_fit.physics.rhs import TensorRHS
from core.training.cuda_graph import GraphedBackward
from core.training.optimizers.serialization import restore_optimizer_state, serialize_optimizer_state
from core.training.schedules import compute_inverse_time_decay, compute_step_decay, set_learning_rate

LEARNING_RATE = 1e-3
DECAY_STEP_COUNT = 20_000


class PaperTrainer(PhysicsTrainer):
    """Trains every weight of `model` in place, in float32, on the loss

        ‖y(0) - y₀‖² + residual_weight · Σₛ meanₙ (rₙₛ²),    rₙ = (yₙ₊₁ - yₙ₋₁) / (2 Δt) - f(tₙ, yₙ),

    where s runs over the states and n over the interior points of the grid. The jump of an event
    between yₙ₋₁ and yₙ₊₁ is subtracted from their difference.

    Args:
        model: The network.
        rhs: The equations, in float32.
        residual_weight: The weight of the residual relative to the initial error.
        halving_step_count: The number of steps between halvings of the learning rate. If it is None, the
            learning rate falls as 1 / (1 + step / DECAY_STEP_COUNT).
    """

    def __init__(
        self, model: TrajectoryNetwork, rhs: TensorRHS, *, residual_weight: float, halving_step_count: int | None
    ) -> None:
        self._model = model
        self._residual_weight = residual_weight
        self._halving_step_count = halving_step_count
        self._rhs = rhs
        self._grid = model.t.double().cpu().numpy()
        self._dt = float(model.t[-1]) / (len(model.t) - 1)

        self.optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)
        self._backward = GraphedBackward(model, self._compute_loss)
        self._step_count = 0

    def _compute_loss(self) -> tuple[Tensor]:
        y = self._model()
        start_states, _ = self._rhs.apply_events(self._grid, y[:-1])
        increments = y[1:] - start_states
        central_differences = (increments[1:] + increments[:-1]) / (2 * self._dt)
        residual = central_differences - self._rhs(self._model.t[1:-1], y[1:-1])

        initial_loss = (y[0] - self._rhs.initial_state).square().sum()
        residual_loss = residual.square().mean(dim=0).sum()
        return (initial_loss + self._residual_weight * residual_loss,)

    def _compute_learning_rate(self) -> float:
        if self._halving_step_count is None:
            return compute_inverse_time_decay(LEARNING_RATE, step=self._step_count, decay_step_count=DECAY_STEP_COUNT)
        return compute_step_decay(LEARNING_RATE, step=self._step_count, halving_step_count=self._halving_step_count)

    def step(self, progress: float) -> dict[str, float]:
        """Take one step of Adam. The schedule follows the step count, so `progress` has no effect."""
        set_learning_rate(self.optimizer, self._compute_learning_rate())
        (loss,) = self._backward()
        self.optimizer.step()
        self._step_count += 1
        return {"loss": loss.item()}

    @torch.no_grad()
    def predict_states(self, t: np.ndarray) -> np.ndarray:
        y = self._model().cpu().numpy()
        return np.stack([np.interp(t, self._grid, state_values) for state_values in y.T], axis=1)

    def state_dict(self) -> dict[str, Any]:
        # Pairs, because the keys are integers, which JSON would turn into strings.
        moments = list(serialize_optimizer_state(self.optimizer)["state"].items())
        return {"steps": self._step_count, "moments": moments}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._step_count = state["steps"]
        restore_optimizer_state(self.optimizer, {"state": dict(state["moments"])})
