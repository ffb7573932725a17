"""Score a stepper on the test split of its own data or of another file."""

import time

import torch
from jaxtyping import Float
from torch import Tensor

from core.data.datasets.base import Dataset
from core.errors import InputError
from core.operators.stepper import SPACING_COLUMN_COUNT, Stepper
from core.operators.stepper_config import StepperConfig
from core.systems.pde.boundary import REPEATED, count_distinct_points
from core.tasks.base import EvaluationResult
from core.tasks.pde_stepper.ablation import measure_history_use
from core.tasks.pde_stepper.evaluation import compare_rollouts_in_parallel, compute_one_step_error
from core.tasks.pde_stepper.rollout_error import MAX_ERROR_STEP_COUNT, measure_rollout_errors
from core.tasks.pde_stepper.snapshots import build_curve_arrays
from core.tasks.pde_stepper.spectral_analysis import Trajectories
from core.tasks.pde_stepper.training_range import check_parameter_ranges, describe_range_excess
from core.tasks.pde_stepper.validation import compute_stride
from core.tracking.run_format import Metrics, RunStatus
from core.utils.progress import track_progress
from core.utils.resources import get_core_count

TEST_TRAJECTORY_COUNT = 128
MAX_HELD_OUT_VALUE_COUNT = 2**25  # Bounds the memory of the validation or test trajectories.
# Of the rollout error to that of persistence. An untrained model is close to persistence, on either side of it.
MAX_CONVERGED_ERROR_RATIO = 0.95


def load_trajectories(
    dataset: Dataset, split: str, indices: range, dt: float
) -> tuple[Trajectories, Float[Tensor, "trajectories columns"]]:
    """Read the trajectories `indices` of `split`, keeping frames that are `dt` apart.

    Returns:
        The trajectories (trajectories, frames, fields, points), and the result of `Dataset.get_conditioning`.
    """
    stride = compute_stride(dt, dataset.dt)
    trajectories = dataset.read_trajectories(split, indices)[:, ::stride]
    conditioning = dataset.get_conditioning(split, indices)
    return torch.from_numpy(trajectories), torch.tensor(conditioning)


def load_validation_data(dataset: Dataset, max_trajectory_count: int, dt: float) -> tuple[Trajectories, Tensor]:
    """Apply `load_trajectories` to the leading validation trajectories."""
    indices = dataset.get_leading_indices("valid", max_trajectory_count, max_value_count=MAX_HELD_OUT_VALUE_COUNT)
    return load_trajectories(dataset, "valid", indices, dt)


def prefetch_test_split(dataset: Dataset) -> None:
    """Let `dataset` prepare the test trajectories in the background."""
    dataset.prefetch_split("test", TEST_TRAJECTORY_COUNT)


def score_on_test_split(model: Stepper, dataset: Dataset, dt: float) -> EvaluationResult:
    """Return the metrics, the curves and the status of `model`, stepping by `dt`."""
    has_varying_dt = bool(dataset.spacing_log_std[0])
    if has_varying_dt and not model.config.is_conditioned_on_dt:
        raise InputError(
            f"The trajectories of {dataset.name} differ in dt, but this model was trained on a single step; "
            "use data with one dt."
        )

    indices = get_test_indices(dataset)
    dataset.prepare_splits({"test": len(indices)}, device=str(model.mean.device))
    truth, conditioning = load_trajectories(dataset, "test", indices, dt)

    # Make dt and dx relative to those of the training data. The model sees any grid at its own resolution.
    typical_dt, typical_dx = model.config.typical_spacing
    conditioning[:, 0] *= dt / typical_dt
    if dataset.dx:
        point_count = count_distinct_points(dataset.point_count, dataset.boundary)
        training_point_count = count_distinct_points(model.config.data_point_count, dataset.boundary)
        conditioning[:, 1] *= dataset.dx / typical_dx * (point_count / training_point_count)
    parameter_warning = check_parameter_ranges(model.config, conditioning[:, SPACING_COLUMN_COUNT:].numpy())

    trajectory_count, frame_count, _, _ = truth.shape
    with track_progress("Scoring", trajectory_count * (frame_count + min(frame_count, MAX_ERROR_STEP_COUNT))):
        comparison = compare_rollouts_in_parallel(model, truth, conditioning)
        errors = measure_rollout_errors(model, truth, conditioning)

    metrics: Metrics = {
        "one_step_error": compute_one_step_error(model, truth, conditioning),
        **errors.compute_metrics(),
        **comparison.compute_metrics(dt),
        **measure_history_use(model, truth, conditioning),
    }
    metrics["diverged"] = int((comparison.is_diverged | errors.is_diverged).sum())
    arrays = {**build_curve_arrays(comparison), "rollout_errors": errors.compute_curves(), "split": "test"}

    status, message = judge_metrics(metrics)
    range_warning = describe_range_excess(model.config, truth[:, : model.config.history].numpy())
    message = " ".join(filter(None, [message, range_warning, parameter_warning]))
    return EvaluationResult(metrics, arrays, status=status, message=message)


def judge_metrics(metrics: Metrics) -> tuple[RunStatus, str]:
    """Return the status that a stepper's test `metrics` earn, and a message if anything is wrong."""
    diverged_count = metrics["diverged"]
    message = ""
    if diverged_count:
        message = f"{diverged_count} of {metrics['trajectories']} test rollouts diverged."
    if diverged_count > metrics["trajectories"] / 2:
        return RunStatus.DIVERGED, message

    rollout_error = metrics["rollout_error"]
    persistence_error = metrics["persistence_error"]
    if rollout_error < MAX_CONVERGED_ERROR_RATIO * persistence_error:
        return RunStatus.FINISHED, message

    comparison = (
        f"The rollout error, {rollout_error:.3g}, is not clearly below that of repeating the last given frame, "
        f"{persistence_error:.3g}. Train for longer, or with more history if a field is hidden."
    )
    return RunStatus.NOT_CONVERGED, f"{message} {comparison}".strip()


def estimate_scoring_seconds(
    model: Stepper, dataset: Dataset, trajectories: Trajectories, conditioning: Tensor
) -> float:
    """Extrapolate the duration of `score_on_test_split` from one timed step on the held-out `trajectories`."""
    start_time = time.perf_counter()
    compute_one_step_error(model, trajectories, conditioning, sample_count=1)
    seconds_per_frame = (time.perf_counter() - start_time) / len(trajectories)

    test_frame_count = len(get_test_indices(dataset)) * trajectories.shape[1]
    return seconds_per_frame * test_frame_count / get_core_count()


def choose_scoring_dt(config: StepperConfig, dataset: Dataset, training_dt: float) -> float:
    """Return `training_dt`, or for a model conditioned on dt, the nearest multiple of the dataset's frame spacing."""
    if not config.is_conditioned_on_dt:
        return training_dt
    stride = max(round(training_dt / dataset.dt), 1)
    return dataset.dt * stride


def check_dataset_compatibility(run_name: str, config: StepperConfig, dataset: Dataset) -> None:
    """Raise an `InputError` unless the stepper of the run `run_name` can process the fields and grid of `dataset`."""
    if dataset.field_count != config.field_count:
        raise InputError(
            f"Field count mismatch: run {run_name!r} expects {config.field_count} fields, "
            f"but data {dataset.name!r} has {dataset.field_count}."
        )

    if list(dataset.parameter_names) != config.parameter_names:
        raise InputError(
            f"Parameter mismatch: run {run_name!r} is conditioned on {config.parameter_names}, "
            f"but data {dataset.name!r} has {list(dataset.parameter_names)}."
        )

    if not config.is_periodic and dataset.point_count != config.point_count:
        raise InputError(
            f"Grid mismatch: run {run_name!r} is not periodic, so it expects exactly {config.point_count} points, "
            f"but data {dataset.name!r} has {dataset.point_count}."
        )

    if config.is_periodic and dataset.boundary != config.boundary:
        preposition = "with" if config.boundary == REPEATED else "without"
        raise InputError(
            f"Boundary mismatch: run {run_name!r} expects {config.boundary!r}, but data {dataset.name!r} is "
            f"{dataset.boundary!r}. Use periodic data {preposition} a last point that repeats the first."
        )


def get_test_indices(dataset: Dataset) -> range:
    """Return the test trajectories that are scored."""
    return dataset.get_leading_indices("test", TEST_TRAJECTORY_COUNT, max_value_count=MAX_HELD_OUT_VALUE_COUNT)
