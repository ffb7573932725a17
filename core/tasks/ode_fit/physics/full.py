"""The `full` recipe: SOAP trains every weight on the weighted residual, over a time window that grows."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from core.operators.gridded_trajectory import GriddedTrajectoryNetwork
from core.tasks.ode_fit.physics import grid as grids
from core.tasks.ode_fit.physics.base import PhysicsTrainer
from core.tasks.ode_fit.physics.error_estimate import ErrorEstimate, compute_loss, estimate_error
from core.tasks.ode_fit.physics.output_refit import get_output_weights, refit_output_layer, set_output_weights
from core.tasks.ode_fit.physics.radau import STAGE_COUNT
from core.tasks.ode_fit.physics.rhs import TensorRHS
from core.tasks.ode_fit.physics.scales import StateScales, estimate_initial_scales
from core.tasks.ode_fit.physics.window import Window
from core.training.optimizers.serialization import restore_optimizer_state, serialize_optimizer_state
from core.training.optimizers.soap import SOAP
from core.training.schedules import compute_polynomial_decay

LEARNING_RATE = 4e-3
GROWTH_BETAS = (0.7, 0.99)  # More momentum makes the output too noisy for the window to pass a steep front.
SETTLED_BETAS = (0.95, 0.97)
WARMUP_STEP_COUNT = 15
# A weight of one position or mode disturbs little of the trajectory, but any other weight disturbs all of it. The
# learning rate of those falls in each step whose window ends well before the front, and rises in the other steps.
DENSE_RATE_DECREASE = 0.93
DENSE_RATE_INCREASE = 1.02
MIN_DENSE_RATE_FACTOR = 0.15
RESUMED_RATE_PER_ERROR = 1.0  # A further budget starts at no more than this multiple of the RMS relative error.

# The window. Errors and uncertainties are relative, and counts are of intervals.
MAX_TRUSTED_UNCERTAINTY = 0.2
MAX_ACCEPTED_ERROR = 0.4
LOOKAHEAD_INTERVAL_COUNT = 12
MAX_FRONT_RETREAT = 0.1  # Per step.
MAX_FRONT_ADVANCE = 3.0  # For a system with jumps, at each of which the grid needs several steps to become fine.
MAX_LAG_INTERVAL_COUNT = 6  # The scales and the grid adapt only to a window that ends this near to the front.
MIN_ADAPTED_INTERVAL_COUNT = 3
SETTLING_STEP_COUNT = 30  # The scales and the grid are fixed once the window has reached t_end in this many steps.

# An interval spans STAGE_COUNT grid spacings. From this many states it spans twice that, and Jacobians are reused.
LARGE_STATE_COUNT = 10
LARGE_LINEARIZATION_STEP_COUNT = 8

MIN_AMPLITUDE_FRACTION = 1e-6  # Of the initial value.
MAX_AMPLITUDE_REDUCTION = 10  # From the estimate at the start.
MAX_OUTPUT = 2.0
STEP_RELAXATION_RATE = 0.3
MIN_STEP_SENSITIVITY = 0.3
FIRST_SPACING_FRACTION = 1 / 8  # Of the span over which the equations are nearly linear.
MAX_GRID_SIZE = 32_768


@dataclass
class _Counters:
    """The scalar state of a `FullTrainer`.

    Attributes:
        warmup_step: The number of steps since the optimizer or the budget was renewed.
        peak_rate: The learning rate before warm-up and decay.
        dense_rate_factor: The factor on the learning rate of the weights that act on all times.
        progress: The fraction of the budget that was used before the last step.
        loss: The loss of the last step.
        reached_time: The time up to which the errors of the last step were below MAX_ACCEPTED_ERROR.
        front: Follows the number of leading intervals whose error estimate is trusted, at a limited speed.
        complete_step_count: The number of steps in which `reached_time` was t_end.
    """

    warmup_step: int = 0
    peak_rate: float = LEARNING_RATE
    dense_rate_factor: float = 1.0
    progress: float = 0.0
    loss: float = 1.0
    reached_time: float = 0.0
    front: float = 0.0
    complete_step_count: int = 0


class FullTrainer(PhysicsTrainer):
    """Trains every weight of `model` in place, with the time as the only input.

    Each step estimates the error of the network's trajectory from its residual, and takes one step of SOAP on the
    Huber loss of the relative error. The estimate's derivative by the trajectory is the identity, so the gradient needs
    only one backward pass through the network. The loss ends where the estimate becomes uncertain. Only the weights
    are carried from step to step, and no corrected trajectory.

    Args:
        model: The network.
        rhs: The equations.
        adapts_grid: Whether to space and extend the network's grid as the window grows.
    """

    def __init__(self, model: GriddedTrajectoryNetwork, rhs: TensorRHS, *, adapts_grid: bool) -> None:
        self._model = model
        self._t_end = model.t_end
        self._adapts_grid = adapts_grid
        self._is_large = rhs.state_count >= LARGE_STATE_COUNT
        self._rhs = rhs
        self._counters = _Counters()
        self._settled_window: Window | None = None
        self._weights_before_refit: Tensor | None = None

        span, scales = estimate_initial_scales(
            self._rhs, self._t_end, allow_logarithms=True, min_amplitude_fraction=MIN_AMPLITUDE_FRACTION
        )
        relative_amplitude = scales.amplitude / (self._rhs.initial_state + scales.shift)
        unit = torch.where(scales.is_logarithmic, relative_amplitude.clamp_max(1), scales.amplitude)
        self._scales = replace(scales, unit=unit)
        self._min_amplitude = scales.amplitude / MAX_AMPLITUDE_REDUCTION

        if adapts_grid:
            first_spacing = FIRST_SPACING_FRACTION * span
            grid = grids.make_initial_grid(len(model.grid), first_spacing=first_spacing, t_end=self._t_end)
            model.set_grid(torch.from_numpy(grid))

        with torch.no_grad():
            model.operator.output.bias.sub_(model.evaluate_operator(model.t[:1])[0])
        self._reset_optimizer()

    @property
    def _is_settled(self) -> bool:
        return self._counters.complete_step_count > SETTLING_STEP_COUNT

    def _reset_optimizer(self) -> None:
        dense_weights: list[Tensor] = []
        spectral_weights: list[Tensor] = []
        for weight in self._model.operator.parameters():
            has_matrix_per_position = weight.dim() > 2
            (spectral_weights if has_matrix_per_position else dense_weights).append(weight)

        self.optimizer = SOAP([{"params": dense_weights}, {"params": spectral_weights}])
        self._counters.warmup_step = 0

    def step(self, progress: float) -> dict[str, float]:
        """Take one step of SOAP, whose learning rate decays with `progress`, and then adapt the scales and the grid."""
        if self._weights_before_refit is not None:
            # The refitted weights are large, and would amplify the noise of further steps.
            set_output_weights(self._model, self._weights_before_refit)
            self._weights_before_refit = None

        counters = self._counters
        edges = self._select_edges()
        window, is_reused = self._get_window(edges)
        u = self._model.evaluate_operator(self._model.t.new_tensor(window.t))
        estimate = estimate_error(window, u.detach(), keeps_linearization=is_reused)

        trusted_count = estimate.count_certain_intervals(MAX_TRUSTED_UNCERTAINTY)
        is_at_front = trusted_count >= counters.front - MAX_LAG_INTERVAL_COUNT
        self._update_learning_rate(progress, is_at_front=is_at_front)

        counters.loss, cotangent = compute_loss(u.detach(), estimate, extrapolates=is_at_front)
        self.optimizer.zero_grad()
        u.backward(cotangent)
        self.optimizer.step()

        accepted_count = min(estimate.count_accurate_intervals(MAX_ACCEPTED_ERROR), trusted_count)
        self._update_steps(estimate, edges[: trusted_count + 1])
        self._move_front(trusted_count)
        counters.reached_time = float(edges[accepted_count])
        counters.complete_step_count += counters.reached_time == self._t_end

        if is_at_front and not self._is_settled:
            trusted_output = estimate.corrected_output[: 1 + STAGE_COUNT * trusted_count]
            y = self._scales.to_states(trusted_output)
            self._adapt_scales(trusted_output, y)
            if self._adapts_grid and trusted_count >= MIN_ADAPTED_INTERVAL_COUNT and edges[trusted_count] < self._t_end:
                self._adapt_grid(edges[: trusted_count + 1], y)
        return {"loss": counters.loss, "reached": self._rhs.system.t_start + counters.reached_time}

    def refit_output(self) -> None:
        """Solve for the output layer by least squares, if the fit has reached t_end. A further step undoes this."""
        if self._counters.reached_time < self._t_end or self._weights_before_refit is not None:
            return

        self._weights_before_refit = get_output_weights(self._model)
        refit_output_layer(self._model, self._open_window(self._select_edges()))

    def _open_window(self, edges: np.ndarray) -> Window:
        return Window(self._rhs, scales=self._scales, edges=edges, initial_state=self._rhs.initial_state)

    def _move_front(self, trusted_count: int) -> None:
        front = self._counters.front
        max_advance = MAX_FRONT_ADVANCE if len(self._rhs.jumps.times) else np.inf
        self._counters.front = min(max(front - MAX_FRONT_RETREAT, trusted_count), front + max_advance)

    def _select_edges(self) -> np.ndarray:
        """Return the edges of the mesh, up to a little after the front."""
        grid = self._model.grid.cpu().numpy()
        edges = grid[:: 2 * STAGE_COUNT if self._is_large else STAGE_COUNT]
        if grid[-1] >= self._t_end:
            edges = np.append(edges[edges < self._t_end], self._t_end)
        edges = np.union1d(edges, self._rhs.jumps.times[self._rhs.jumps.times < edges[-1]])
        if self._is_settled:
            return edges
        return edges[: int(self._counters.front) + LOOKAHEAD_INTERVAL_COUNT + 1]

    def _get_window(self, edges: np.ndarray) -> tuple[Window, bool]:
        """Return a window on `edges`, and whether it is the last step's, which is already linearized."""
        is_due = self._counters.warmup_step % LARGE_LINEARIZATION_STEP_COUNT == 0
        if self._settled_window is not None and not is_due:
            return self._settled_window, True

        window = self._open_window(edges)
        if self._is_large and self._is_settled:
            self._settled_window = window
        return window, False

    def _update_learning_rate(self, progress: float, *, is_at_front: bool) -> None:
        counters = self._counters
        rate_change = DENSE_RATE_INCREASE if is_at_front else DENSE_RATE_DECREASE
        counters.dense_rate_factor = min(max(counters.dense_rate_factor * rate_change, MIN_DENSE_RATE_FACTOR), 1)

        is_new_budget = progress < counters.progress
        if is_new_budget:
            # The initial rate would undo an accurate fit.
            is_complete = counters.reached_time == self._t_end
            max_rate = RESUMED_RATE_PER_ERROR * counters.loss**0.5 if is_complete else LEARNING_RATE
            counters.peak_rate = min(max_rate, LEARNING_RATE)
            counters.warmup_step = 0

        counters.progress = progress
        counters.warmup_step += 1
        learning_rate = compute_polynomial_decay(
            counters.peak_rate,
            step=counters.warmup_step,
            warmup_step_count=WARMUP_STEP_COUNT,
            progress=progress,
            power=1,
        )
        for group, factor in zip(self.optimizer.param_groups, [counters.dense_rate_factor, 1]):
            group["lr"] = factor * learning_rate
            group["betas"] = SETTLED_BETAS if self._is_settled else GROWTH_BETAS

    @torch.no_grad()
    def _update_steps(self, estimate: ErrorEstimate, edges: np.ndarray) -> None:
        """Reduce the jump of the error at each event within `edges`, which no weight of the operator can change."""
        steps = self._model.steps
        if steps is None:
            return

        times = self._rhs.jumps.step_times
        last_nodes = STAGE_COUNT * np.searchsorted(edges, times[times < edges[-1]])
        output_errors = estimate.relative_errors / estimate.sensitivities.clamp_min(MIN_STEP_SENSITIVITY)
        error_jumps = output_errors[last_nodes + 1] - output_errors[last_nodes]
        steps.heights[: len(last_nodes)] -= STEP_RELAXATION_RATE * error_jumps.clamp(-1, 1)

    @torch.no_grad()
    def _adapt_scales(self, u: Tensor, y: Tensor) -> None:
        """Fit the scales to the corrected output `u` and its states `y`. The network's trajectory does not change."""
        scales = replace(self._scales, amplitude=self._min_amplitude)
        scales = scales.expand_amplitude(y, self._rhs.initial_state).expand_unit(u / MAX_OUTPUT)

        output_factors = self._scales.unit / scales.unit
        self._model.operator.output.weight.mul_(output_factors[:, None])
        self._model.operator.output.bias.mul_(output_factors)
        if self._model.steps is not None:
            self._model.steps.heights.mul_(output_factors)
        self._scales = scales

    def _adapt_grid(self, t: np.ndarray, y: Tensor) -> None:
        """Adapt the grid to the states `y` at the nodes of the mesh with the edges `t`."""
        start_states, _ = self._rhs.apply_events(t, y[:-1:STAGE_COUNT])
        slopes = (y[STAGE_COUNT::STAGE_COUNT] - start_states).cpu().numpy() / np.diff(t)[:, None]
        error_scales = self._scales.compute_error_scales(y)[::STAGE_COUNT].cpu().numpy()
        density = grids.estimate_density(t, slopes, error_scales)

        old_grid = self._model.grid.cpu().numpy()
        grid = grids.relax_grid(old_grid, t[1:-1], density, t_end=self._t_end)
        grid = grids.extend_grid(grid, front_time=t[-1], t_end=self._t_end, max_size=MAX_GRID_SIZE)
        self._model.set_grid(torch.from_numpy(grid))
        if len(grid) != len(old_grid):
            self._reset_optimizer()

    @torch.no_grad()
    def predict_states(self, t: np.ndarray) -> np.ndarray:
        u = self._model.evaluate_operator(self._model.t.new_tensor(t))
        y = self._scales.to_states(u).cpu().numpy()
        return np.where(t[:, None] <= self._counters.reached_time, y, np.nan)

    def export_weights(self) -> None:
        model = self._model
        model.logarithmic.copy_(self._scales.is_logarithmic)
        model.shift.copy_(self._scales.shift)
        model.origin.copy_(self._scales.origin)
        model.unit.copy_(self._scales.unit)
        model.reached.fill_(self._counters.reached_time)

    def state_dict(self) -> dict[str, Any]:
        return {
            "counters": asdict(self._counters),
            "scales": self._scales.to_dict(),
            "optimizer": serialize_optimizer_state(self.optimizer),
            "weights_before_refit": self._weights_before_refit,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._reset_optimizer()  # Loading the model's weights may have rebuilt its operator.
        restore_optimizer_state(self.optimizer, state["optimizer"])
        self._weights_before_refit = state["weights_before_refit"]
        self._counters = _Counters(**state["counters"])
        self._scales = StateScales.from_dict(state["scales"])
