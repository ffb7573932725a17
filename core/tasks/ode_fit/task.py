"""The `Task` of a fit. The reference solution is computed here, and is used only to evaluate the fit."""

from typing import Any

import numpy as np
import torch

from core import registry
from core.operators.blocks import BlockOperator
from core.operators.gridded_trajectory import GriddedTrajectoryNetwork
from core.operators.probe import capture_all_activations
from core.operators.trajectory import OutputSteps, TrajectoryNetwork
from core.solvers.ode import ODESolution, integrate_ode
from core.systems.ode.system import ODESystem
from core.tasks.base import EvaluationResult
from core.tasks.ode_common.operators import build_operator
from core.tasks.ode_common.prediction import make_time_grid
from core.tasks.ode_common.system import load_run_system
from core.tasks.ode_common.task import PREVIEW_POINT_COUNT, ODETask, compute_trajectory_errors, format_resume_command
from core.tasks.ode_fit.evaluation import evaluate_trajectory, make_snapshot_arrays
from core.tasks.ode_fit.physics.base import PhysicsTrainer
from core.tasks.ode_fit.physics.fast import FastTrainer
from core.tasks.ode_fit.physics.full import FullTrainer
from core.tasks.ode_fit.physics.paper import PaperTrainer
from core.tasks.ode_fit.physics.rhs import TensorRHS
from core.tasks.ode_fit.settings import FitSettings
from core.tasks.ode_fit.validation import get_initial_grid_size
from core.tracking.run import Run
from core.tracking.run_format import RunStatus

HEAD_WIDTH = 128


class FitTask(ODETask[FitSettings, TrajectoryNetwork]):
    """Trains a `TrajectoryNetwork` on the equations, and compares it with the reference solution."""

    trainer: PhysicsTrainer

    def __init__(self, run: Run, device: torch.device) -> None:
        super().__init__(run, device)
        self._system = load_run_system(run)
        self._t = make_time_grid(run)
        self._solution = integrate_ode(self._system, self._t)

        rhs_dtype = torch.float32 if self.settings.recipe == "paper" else torch.float64
        rhs = TensorRHS(self._system, self._t, device, rhs_dtype)

        # The fast recipe follows events with ramps instead.
        step_times = [] if self.settings.recipe == "fast" else rhs.jumps.step_times.tolist()
        self.model_config = {"states": self._system.state_count, "step_times": step_times}
        self.model = self.build_model(run, self.model_config).to(device)
        self.trainer = self._build_trainer(rhs)

    def _build_trainer(self, rhs: TensorRHS) -> PhysicsTrainer:
        settings = self.settings
        if settings.recipe == "fast":
            return FastTrainer(self.model, rhs, use_ramps=settings.ramps)
        if isinstance(self.model, GriddedTrajectoryNetwork):
            return FullTrainer(self.model, rhs, adapts_grid=settings.has_adaptive_grid)
        return PaperTrainer(
            self.model, rhs, residual_weight=settings.residual_weight, halving_step_count=settings.halving
        )

    @classmethod
    def build_model(cls, run: Run, model_config: dict[str, Any]) -> TrajectoryNetwork:
        settings = run.get_settings(FitSettings)
        duration = settings.t_end - load_run_system(run).t_start
        state_count = model_config["states"]

        def build_for_grid(grid_size: int) -> BlockOperator:
            return build_operator(
                settings, in_channels=1, out_channels=state_count, point_count=grid_size, head_width=HEAD_WIDTH
            )

        model: TrajectoryNetwork
        if settings.recipe == "full":
            grid_size = get_initial_grid_size(settings)
            model = GriddedTrajectoryNetwork(build_for_grid, duration, settings.points, grid_size=grid_size)
        else:
            model = TrajectoryNetwork(build_for_grid(settings.points), duration, settings.points)
            model.to(torch.float64 if settings.recipe == "fast" else torch.float32)

        if model_config.get("step_times"):
            model.steps = OutputSteps(torch.tensor(model_config["step_times"], dtype=torch.float64), state_count)
        return model

    @classmethod
    def predict(cls, run: Run, varied_values: list[float], t: np.ndarray) -> np.ndarray:
        return _compute_states(cls.load_cached_model(run))

    def evaluate_preview(self) -> EvaluationResult:
        """Evaluate on a coarser grid, over the times that the fit has reached."""
        stride = max(len(self._t) // PREVIEW_POINT_COUNT, 1)
        t = self._t[::stride]
        reference = self._solution.y[::stride]
        y = self.trainer.predict_states(t - t[0])

        metrics = {}
        is_defined = np.isfinite(y - reference).all(axis=1)
        if is_defined.sum() > 1:
            nmse_offset = self._system.nmse_offset
            metrics = compute_trajectory_errors(y[is_defined], reference[is_defined], nmse_offset=nmse_offset)
        return EvaluationResult(metrics, make_snapshot_arrays(t, y, reference) | self._capture_activations())

    def _capture_activations(self) -> dict[str, np.ndarray]:
        """Return the snapshot's arrays of the wavelet layers, if the recipe trains those in place."""
        if self.settings.recipe == "fast" or self.settings.model not in registry.WAVELET_MODELS:
            return {}

        coefficients, attention_weights = zip(*capture_all_activations(self.model))
        arrays = {"block_coefficients": np.stack(coefficients)}
        if attention_weights[0] is not None:
            arrays["attention"] = np.stack(attention_weights)
        return arrays

    def finalize_training(self) -> None:
        if isinstance(self.trainer, FullTrainer) and self.settings.refit_output:
            self.trainer.refit_output()

    def evaluate_final(self, *, was_stopped: bool) -> EvaluationResult:
        result = _evaluate_model(self.model, self._system, self._t, self._solution)
        result.arrays |= self._capture_activations()
        if result.status != RunStatus.NOT_CONVERGED:
            return result

        if self.trainer.is_finished:
            result.message += " More time will not help: the system may be chaotic. Reduce t_end, or try another seed."
        else:
            result.message += f" Train it for longer: {format_resume_command(self.run)}"
        return result

    @classmethod
    def evaluate_run(cls, run: Run, device: torch.device) -> EvaluationResult:
        system = load_run_system(run)
        t = make_time_grid(run)
        return _evaluate_model(cls.load_model(run).to(device), system, t, integrate_ode(system, t))


@torch.no_grad()
def _compute_states(model: TrajectoryNetwork) -> np.ndarray:
    return model().double().cpu().numpy()


def _evaluate_model(
    model: TrajectoryNetwork, system: ODESystem, t: np.ndarray, solution: ODESolution
) -> EvaluationResult:
    is_complete = model.reached >= model.t_end
    reached_time = float(t[-1] if is_complete else t[0] + model.reached.item())
    return evaluate_trajectory(system, t, _compute_states(model), solution, reached_time=reached_time)
