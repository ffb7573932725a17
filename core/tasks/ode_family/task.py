"""The `Task` of a family: supervised training, and evaluation on held-out values."""

import dataclasses
from typing import Any

import numpy as np
import torch

from core.metrics import to_finite_or_none
from core.operators.family import FamilyNetwork, count_input_channels
from core.operators.family_config import FamilyConfig
from core.tasks.base import EvaluationResult
from core.tasks.ode_common.operators import build_operator
from core.tasks.ode_common.prediction import make_time_grid
from core.tasks.ode_common.system import load_run_system
from core.tasks.ode_common.task import PREVIEW_POINT_COUNT, ODETask, compute_trajectory_errors, format_resume_command
from core.tasks.ode_family.correction import CorrectionSolver
from core.tasks.ode_family.data import compute_training_curves
from core.tasks.ode_family.members import Family, Split
from core.tasks.ode_family.settings import FamilySettings
from core.tasks.ode_family.sizes import FAMILY_SIZES
from core.tasks.ode_family.trainer import FamilyTrainer
from core.tracking.run import Run
from core.tracking.run_format import RunStatus
from core.utils.devices import use_thread_count

MAX_CONVERGED_ERROR = 0.1  # The worst relative L2 error.


class FamilyTask(ODETask[FamilySettings, FamilyNetwork]):
    """Trains a `FamilyNetwork` on solver output: its operator with SOAP, then its correction by least squares."""

    preview_interval_seconds = 1.0

    def __init__(self, run: Run, device: torch.device) -> None:
        super().__init__(run, device)
        if run.state_path.exists():
            stored_model = self.load_model(run)
            family = _load_family(run, stored_model.config)
            is_logarithmic = stored_model.logarithmic.numpy()
            data = compute_training_curves(
                family, config=_upgrade_config(stored_model.config), is_logarithmic=is_logarithmic
            )
        else:
            family = _load_family(run)
            data = compute_training_curves(family)

        self.model_config = data.config.to_dict()
        self.model = self.build_model(run, self.model_config)
        self.model.logarithmic.copy_(torch.from_numpy(data.is_logarithmic))
        _fit_segment_ends(self.model, family.to_values(data.coordinates), data.boundaries[:, 1:])
        self.model.register_load_state_dict_pre_hook(_drop_stale_correction)
        self.model.to(device)

        coordinates = torch.tensor(data.coordinates, device=device)
        curves = torch.tensor(data.curves, device=device)
        t = curves[..., -1]
        u = curves[..., :-1]
        self.trainer = FamilyTrainer(self.model, coordinates, t=t, u=u)
        self._correction_solver = CorrectionSolver(self.model, coordinates, t=t, u=u)

        has_time_budget = run.read_stored_record()["budget"]["seconds"]
        if has_time_budget:
            self.finalization_seconds = self._correction_solver.estimate_seconds()

        preview_times = np.linspace(family.t_start, family.t_end, PREVIEW_POINT_COUNT)
        self._validation_set = _HeldOutSet(family, "valid", preview_times)

    @classmethod
    def build_model(cls, run: Run, model_config: dict[str, Any]) -> FamilyNetwork:
        settings = run.get_settings(FamilySettings)
        config = FamilyConfig.from_dict(model_config, len(settings.vary))
        operator = build_operator(
            settings,
            in_channels=count_input_channels(config),
            out_channels=config.state_count + 1,  # The last channel is the time step.
            point_count=config.point_count,
            head_width=config.head_width,
        )
        t_start = load_run_system(run).t_start
        return FamilyNetwork(operator, config, ranges=settings.vary, t_start=t_start, t_end=settings.t_end).double()

    @classmethod
    def predict(cls, run: Run, varied_values: list[float], t: np.ndarray) -> np.ndarray:
        return _predict_member(cls.load_cached_model(run), np.array(varied_values), t)

    def evaluate_preview(self) -> EvaluationResult:
        self.trainer.export_weights()
        return self._validation_set.evaluate_model(self.model)

    def finalize_training(self) -> None:
        self.trainer.export_weights()
        self._correction_solver.fit_correction()

    def evaluate_final(self, *, was_stopped: bool) -> EvaluationResult:
        return self.evaluate_run(self.run, self.device)

    @classmethod
    def evaluate_run(cls, run: Run, device: torch.device) -> EvaluationResult:
        model = cls.load_model(run).to(device)
        test_set = _HeldOutSet(_load_family(run, model.config), "test", make_time_grid(run))

        result = test_set.evaluate_model(model)
        result.message = (
            "Supervised: it learned from solver output. "
            f"The errors are the worst of {len(test_set.values)} held-out values."
        )

        worst_error = result.metrics["relative_l2"]
        if worst_error is None or worst_error > MAX_CONVERGED_ERROR:
            result.status = RunStatus.NOT_CONVERGED
            result.message += f" Narrow the range, or train it for longer: {format_resume_command(run)}"
        return result


class _HeldOutSet:
    """The members of one held-out split, with their reference solutions at the times `t`."""

    def __init__(self, family: Family, split: Split, t: np.ndarray) -> None:
        coordinates = family.make_held_out_coordinates(split)
        self.values = family.to_values(coordinates)
        self._t = t
        self._references = family.solve_members(coordinates, t)
        self._nmse_offset = family.system.nmse_offset

    def evaluate_model(self, model: FamilyNetwork) -> EvaluationResult:
        """Return the worst errors over the members, and the median relative L2 error."""
        member_errors = []
        for member_values, reference in zip(self.values, self._references):
            y = _predict_member(model, member_values, self._t)
            member_errors.append(compute_trajectory_errors(y, reference, nmse_offset=self._nmse_offset))

        # An undefined error becomes NaN, which makes the maximum and the median undefined too.
        nmse = np.array([errors["nmse"] for errors in member_errors], dtype=float)
        relative_l2 = np.array([errors["relative_l2"] for errors in member_errors], dtype=float)
        metrics = {
            "nmse": to_finite_or_none(nmse.max()),
            "relative_l2": to_finite_or_none(relative_l2.max()),
            "median_relative_l2": to_finite_or_none(np.median(relative_l2)),
        }
        return EvaluationResult(metrics, {"values": self.values, "relative_l2": relative_l2})


def _load_family(run: Run, config: FamilyConfig | None = None) -> Family:
    """Return the family of `run`, with the coordinates of its network's `config` if it has one."""
    settings = run.get_settings(FamilySettings)
    has_log_scale = None if config is None else config.has_log_scale
    return Family(load_run_system(run), settings.vary, settings.t_end, has_log_scale)


def _upgrade_config(config: FamilyConfig) -> FamilyConfig:
    """Return the layout with which a stored network trains further. One of format 1 gets the current correction."""
    if not config.corrects_features:
        return config

    degree = FAMILY_SIZES[len(config.has_log_scale)].degree
    return dataclasses.replace(config, corrects_features=False, degree=degree, total_degree=degree)


def _drop_stale_correction(model: FamilyNetwork, weights: dict[str, torch.Tensor], *_: object) -> None:
    """Before `weights` are loaded, replace a correction that has the layout of format 1 by zero."""
    if weights["correction"].shape != model.correction.shape:
        weights["correction"] = torch.zeros_like(model.correction)


def _fit_segment_ends(model: FamilyNetwork, values: np.ndarray, end_times: np.ndarray) -> None:
    """Fit `model.segment_ends` to `end_times`, of shape (members, segments). A constant time is stored exactly."""
    if model.segment_ends is None:
        return

    basis = model.compute_segment_basis(torch.from_numpy(values)).numpy()
    coefficients = np.linalg.lstsq(basis, end_times - end_times[0])[0]
    coefficients[0] += end_times[0]
    model.segment_ends.copy_(torch.from_numpy(coefficients))


@use_thread_count(1)
@torch.inference_mode()
def _predict_member(model: FamilyNetwork, varied_values: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Return the states, of shape (points, states), of the member with `varied_values` at the times `t`."""
    batch = model.origin.new_tensor(varied_values[None])
    return model(batch, model.origin.new_tensor(t))[0].cpu().numpy()
