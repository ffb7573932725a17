"""The `fast` recipe: damped Gauss-Newton on the physics loss, over a time window that grows."""

from typing import Any

import numpy as np
import torch

from core.operators.trajectory import TrajectoryNetwork
from core.tasks.ode_fit.physics import mesh
from core.tasks.ode_fit.physics.base import PhysicsTrainer
from core.tasks.ode_fit.physics.levenberg_marquardt import take_damped_step
from core.tasks.ode_fit.physics.pointwise import PointwiseNetwork
from core.tasks.ode_fit.physics.pointwise_window import FITTED_STAGES, IntervalErrors, PointwiseWindow
from core.tasks.ode_fit.physics.rhs import TensorRHS
from core.tasks.ode_fit.physics.scales import estimate_initial_scales
from core.tasks.ode_fit.physics.search_state import INITIAL_DAMPING, AcceptedFit, SearchState

MAX_STEPS_PER_MESH = 8
MAX_DAMPING = 1e3
MAX_ROW_COUNT = 6500  # The kernel and its Cholesky factor then take 0.7 GB.
MAX_REPORTED_ERROR = 1e3

# The growth phase. Errors are relative.
GROWTH_TOLERANCE = 1e-2
MAX_ACCEPTED_ERROR = 3 * GROWTH_TOLERANCE
MIN_GROWTH_DAMPING = 1e-9
MAX_STRIDE_FRACTION = 1 / 24  # Of t_end.
MAX_STRIDE_RATIO = 4  # To the length of the last interval.
FINAL_STRIDE_RATIO = 1.2  # A stride is stretched by up to this factor to reach t_end or a jump.
BACKTRACK_FRACTIONS = np.array([0.15, 0.3])  # The new edges, as fractions of the stride that failed.
MAX_BACKTRACKS = 12
MIN_INTERVAL_FRACTION = 1e-12  # Of the time at which the interval ends.
MAX_ATTEMPTS = 3

# Above FRONT_MIN_ROW_COUNT rows, a steep front is fitted on its last FRONT_INTERVAL_COUNT intervals alone.
FRONT_MIN_ROW_COUNT = 200
FRONT_INTERVAL_COUNT = 14
FRONT_SETTLED_INTERVAL_COUNT = 6  # The front's oldest intervals, which have too few trainable ramps to change much.
FULL_WINDOW_INTERVAL_COUNT = 6  # After a backtrack, every weight is trained for this many new intervals.
MIN_OUTPUT_WEIGHT_NORM = 0.1  # Below this norm of a state's output weights, ramps cannot control the state.
MAX_FRONT_OUTPUT = 2  # Above this |u|, a linear state is outgrowing its unit.

# The refinement phase.
TARGET_ERROR = 1e-6
MIN_IMPROVEMENT_RATIO = 0.95
MAX_STEPS_WITHOUT_IMPROVEMENT = 40
SETTLED_ERROR_RATIO = 0.3  # Of the fitted nodes' error to that of all nodes. Below it, the mesh limits the accuracy.
REFINED_ERROR_FRACTION = 0.2  # Only intervals above this fraction of the largest error are bisected.
MIN_REFINEMENT_DAMPING = 1e-14
MAX_REFINEMENT_DAMPING = 1e-2


class FastTrainer(PhysicsTrainer):
    """Fits a trajectory in two phases, in float64. Each step is one Levenberg-Marquardt step on the window.

    1. Growth: once the window is fitted to a loose tolerance, it is extended by one stride. If a stride cannot be
       fitted, the search backtracks to a shorter one, and after many backtracks it restarts from new weights.
    2. Refinement: once the window reaches t_end, coarse intervals are bisected until the residual is negligible.

    Args:
        model: The network. It is written to only by `export_weights`.
        rhs: The equations.
        use_ramps: Whether to add ramps as inputs where the mesh is steep.
    """

    def __init__(self, model: TrajectoryNetwork, rhs: TensorRHS, *, use_ramps: bool = True) -> None:
        self._model = model.double()
        self._t_end = model.t_end
        self._use_ramps = use_ramps
        self._network = PointwiseNetwork(model)
        self._rhs = rhs

        self._start_attempt(0)
        self._best_fit = self._search.accepted_fit

    @property
    def _is_refining(self) -> bool:
        return self._search.accepted_fit.reached_time == self._t_end

    @property
    def _mesh_reaches_end(self) -> bool:
        return bool(self._search.edges[-1] >= self._t_end)

    @torch.inference_mode()
    def step(self, progress: float) -> dict[str, float]:
        """Take one step, and change the mesh if further steps on it would not help. `progress` has no effect."""
        search = self._search
        tolerance = 0 if self._mesh_reaches_end else GROWTH_TOLERANCE
        search.damping = min(take_damped_step(self._window, search.damping, tolerance=tolerance), MAX_DAMPING)
        search.weights = self._window.weights
        search.steps_on_mesh += 1

        node_errors = self._window.compute_relative_errors()
        ignored_count = FRONT_SETTLED_INTERVAL_COUNT if search.first_interval > 0 else 0
        errors = IntervalErrors.from_node_errors(node_errors, ignored_interval_count=ignored_count)

        if self._mesh_reaches_end and (self._is_refining or errors.overall.max() < MAX_ACCEPTED_ERROR):
            self._accept_complete_fit()

        if self._should_change_mesh(errors):
            search.steps_on_mesh = 0
            if self._is_refining:
                self._refine_mesh(errors)
            else:
                self._grow_mesh(errors)

        loss = float(np.mean(np.minimum(node_errors, MAX_REPORTED_ERROR) ** 2))
        return {"loss": loss, "reached": self._rhs.system.t_start + self._best_fit.reached_time}

    def _should_change_mesh(self, errors: IntervalErrors) -> bool:
        if self._search.steps_on_mesh >= MAX_STEPS_PER_MESH or self._search.damping >= MAX_DAMPING:
            return True

        tolerance = SETTLED_ERROR_RATIO * errors.overall.max() if self._is_refining else GROWTH_TOLERANCE
        return bool(errors.fitted.max() < tolerance)

    def _accept_fit(self, fit: AcceptedFit) -> None:
        self._search.accepted_fit = fit
        if fit.is_better_than(self._best_fit):
            self._best_fit = fit

    def _count_rows(self) -> int:
        """Return the number of residuals in the loss over the whole mesh."""
        return (len(self._search.edges) - 1) * len(FITTED_STAGES) * self._rhs.state_count

    # Growth

    def _start_attempt(self, attempt_index: int) -> None:
        # A state can reach zero in finite time, which its logarithm cannot follow, so one attempt uses none.
        span, scales = estimate_initial_scales(self._rhs, self._t_end, allow_logarithms=attempt_index != 1)
        span = min(span, self._rhs.jumps.get_next_time(0))
        weights = self._network.initialize_weights()
        self._search = SearchState(
            attempt_index=attempt_index,
            weights=weights,
            scales=scales,
            edges=np.array([0, span / 2, span]),
            accepted_fit=AcceptedFit(weights, scales),
            window_initial_state=self._rhs.initial_state,
        )
        self._apply_mesh()

    def _grow_mesh(self, errors: IntervalErrors) -> None:
        """Bisect coarse intervals and extend the mesh if its errors allow that; otherwise backtrack."""
        search = self._search
        should_bisect = errors.is_coarse & (errors.overall > GROWTH_TOLERANCE)
        should_extend = errors.overall.max() < MAX_ACCEPTED_ERROR and not self._mesh_reaches_end

        if errors.fitted.max() > MAX_ACCEPTED_ERROR or not (should_extend or should_bisect.any()):
            self._backtrack()
        else:
            search.edges = mesh.bisect_intervals(search.edges, search.first_interval + np.flatnonzero(should_bisect))
            if should_extend:
                self._accept_partial_fit()
                self._extend_mesh()

        self._continue_or_restart()

    def _accept_partial_fit(self) -> None:
        """Widen the scales to cover the window, and accept the weights up to its end."""
        search = self._search
        scales = search.scales.expand_amplitude(self._window.y, self._rhs.initial_state)
        if search.first_interval == 0:
            scales = scales.expand_unit(self._window.u)
            search.weights = search.weights.scale_output(search.scales.unit / scales.unit)

        search.scales = scales
        search.backtrack_count = max(search.backtrack_count - 1, 0)
        self._accept_fit(AcceptedFit(search.weights, scales, reached_time=float(search.edges[-1])))

    def _extend_mesh(self) -> None:
        """Append one stride, as two intervals. It ends at the next jump, if not before."""
        search = self._search
        end = search.edges[-1]
        limit = min(self._rhs.jumps.get_next_time(end), self._t_end)
        start_states, _ = self._rhs.apply_events(np.array([end, limit]), self._window.y[-1:])
        start_scales = search.scales.compute_error_scales(start_states)
        max_stride = min(MAX_STRIDE_RATIO * (end - search.edges[-2]), MAX_STRIDE_FRACTION * self._t_end)
        stride = mesh.choose_stride(
            self._rhs,
            end,
            start_states[0],
            error_scales=torch.maximum(self._window.error_scales[-1], start_scales[0]),
            scales=search.scales,
            max_stride=min(max_stride, self._rhs.jumps.get_next_time(end) - end),
        )

        new_end = limit if end + FINAL_STRIDE_RATIO * stride > limit else end + stride
        search.edges = np.append(search.edges, [(end + new_end) / 2, new_end])
        search.damping = max(search.damping, MIN_GROWTH_DAMPING)

    def _backtrack(self) -> None:
        """Return to the last accepted weights, with a shorter stride and every weight trainable."""
        search = self._search
        accepted_edges = search.edges[search.edges <= search.accepted_fit.reached_time]
        failed_stride = search.edges[-1] - accepted_edges[-1]
        search.edges = np.append(accepted_edges, accepted_edges[-1] + failed_stride * BACKTRACK_FRACTIONS)

        search.weights = search.accepted_fit.weights
        search.damping = min(search.damping, INITIAL_DAMPING)
        search.backtrack_count += 1
        search.full_window_edge_count = len(search.edges) + FULL_WINDOW_INTERVAL_COUNT

    def _continue_or_restart(self) -> None:
        """Open a window on the changed mesh, unless the attempt has stalled or the kernel would be too large."""
        search = self._search
        last_length = search.edges[-1] - search.edges[-2]
        is_resolvable = last_length > MIN_INTERVAL_FRACTION * search.edges[-1]

        if search.backtrack_count > MAX_BACKTRACKS or not is_resolvable:
            self.is_finished = search.attempt_index + 1 == MAX_ATTEMPTS
            if not self.is_finished:
                self._start_attempt(search.attempt_index + 1)
            return

        front_only = self._can_fit_front_only(last_length)
        self.is_finished = self._count_rows() > MAX_ROW_COUNT and not front_only
        if not self.is_finished:
            self._apply_mesh(front_only=front_only)

    def _can_fit_front_only(self, last_length: float) -> bool:
        """Return whether the mesh ends in a steep front that ramps alone can follow."""
        search = self._search
        is_steep = last_length < mesh.STEEP_INTERVAL_FRACTION * self._t_end
        if not (self._use_ramps and is_steep) or self._mesh_reaches_end:
            return False
        if self._count_rows() <= FRONT_MIN_ROW_COUNT or len(search.edges) <= search.full_window_edge_count:
            return False

        # A state that is outgrowing its unit needs the output layer to be trained.
        output_weight_norms = search.weights.dense_layers[-1][:-1].norm(dim=0)
        linear_outputs = self._window.u[-1].abs() * ~search.scales.is_logarithmic
        return bool(output_weight_norms.min() > MIN_OUTPUT_WEIGHT_NORM and linear_outputs.max() < MAX_FRONT_OUTPUT)

    # Refinement

    def _accept_complete_fit(self) -> None:
        """Accept the weights up to t_end, and finish if their error is negligible or has stopped falling."""
        search = self._search
        estimate = self._window.estimate_relative_l2(self._t_end)
        if estimate < MIN_IMPROVEMENT_RATIO * self._best_fit.error_estimate:
            search.steps_without_improvement = 0
        else:
            search.steps_without_improvement += 1

        self._accept_fit(AcceptedFit(search.weights, search.scales, self._t_end, estimate))
        self.is_finished = estimate < TARGET_ERROR or search.steps_without_improvement > MAX_STEPS_WITHOUT_IMPROVEMENT
        if self.is_finished:
            self._tighten_scales()

    def _tighten_scales(self) -> None:
        """Continue with smaller error scales if a state, such as one with a large offset, varies far less than they."""
        search = self._search
        scales = search.scales.shrink_amplitude(self._window.y - self._window.error)
        if scales.amplitude.equal(search.scales.amplitude):
            return

        self.is_finished = False
        search.scales = scales
        search.steps_without_improvement = 0
        self._open_window()

        # The earlier estimates are relative to other scales.
        estimate = self._window.estimate_relative_l2(self._t_end)
        search.accepted_fit = AcceptedFit(search.weights, scales, self._t_end, estimate)
        self._best_fit = search.accepted_fit

    def _refine_mesh(self, errors: IntervalErrors) -> None:
        """Bisect the coarse intervals with the largest errors, as far as MAX_ROW_COUNT allows."""
        search = self._search
        has_large_error = errors.overall > REFINED_ERROR_FRACTION * errors.overall.max()
        candidates = np.flatnonzero(errors.is_coarse & has_large_error)
        worst_first = candidates[np.argsort(-errors.overall[candidates])]

        rows_per_interval = len(FITTED_STAGES) * self._rhs.state_count
        max_bisection_count = max(MAX_ROW_COUNT - self._count_rows(), 0) // rows_per_interval
        search.edges = mesh.bisect_intervals(search.edges, np.sort(worst_first[:max_bisection_count]))

        search.damping = min(max(search.damping, MIN_REFINEMENT_DAMPING), MAX_REFINEMENT_DAMPING)
        self._apply_mesh()

    # The window

    def _apply_mesh(self, *, front_only: bool = False) -> None:
        """Add the ramps that the changed mesh needs, and open the window on all of the mesh or on its front."""
        search = self._search
        if front_only:
            search.first_interval = max(search.first_interval, len(search.edges) - 1 - FRONT_INTERVAL_COUNT)
        else:
            search.first_interval = 0

        if search.first_interval > 0:
            search.window_initial_state = self._window.estimate_exact_state(search.edges[search.first_interval])
        else:
            search.window_initial_state = self._rhs.initial_state

        existing_shapes = search.weights.ramp_shapes.cpu().numpy()
        new_shapes = mesh.place_missing_steps(self._rhs.jumps, existing_shapes, end=search.edges[-1])
        if self._use_ramps:
            ramp_shapes = mesh.place_missing_ramps(
                search.edges, existing_shapes, first_interval=search.first_interval, t_end=self._t_end
            )
            new_shapes = np.concatenate([new_shapes, ramp_shapes])
        search.weights = search.weights.add_ramps(self._network.to_tensor(new_shapes))

        self._open_window()

    def _open_window(self) -> None:
        search = self._search
        self._window = PointwiseWindow(
            self._network,
            self._rhs,
            weights=search.weights,
            scales=search.scales,
            edges=search.edges[search.first_interval :],
            initial_state=search.window_initial_state,
        )

    # Results

    def predict_states(self, t: np.ndarray) -> np.ndarray:
        fit = self._best_fit
        u = self._network(self._network.build_inputs(t, fit.weights), fit.weights).output
        y = fit.scales.to_states(u).cpu().numpy()
        return np.where(t[:, None] <= fit.reached_time, y, np.nan)

    def export_weights(self) -> None:
        self._network.export_weights(self._best_fit.weights, self._best_fit.scales)
        self._model.reached.fill_(self._best_fit.reached_time)

    def state_dict(self) -> dict[str, Any]:
        return {"search": self._search.to_dict(), "best": self._best_fit.to_dict(), "finished": self.is_finished}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._search = SearchState.from_dict(state["search"])
        self._best_fit = AcceptedFit.from_dict(state["best"])
        self.is_finished = state["finished"]
        if not self.is_finished:
            self._open_window()
