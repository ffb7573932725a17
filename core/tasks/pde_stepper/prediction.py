"""Roll a stored stepper out from frames that the user supplies."""

import logging
from collections.abc import Mapping

import numpy as np
import torch
from jaxtyping import Float

from core.data.io.lazy_array import REAL_DTYPE_KINDS
from core.errors import SettingError
from core.operators.parameters import count_parameters
from core.operators.stepper import Stepper
from core.operators.stepper_config import StepperConfig
from core.tasks.pde_stepper.rollout import map_over_batches, roll_out_in_chunks
from core.tasks.pde_stepper.task import StepperTask
from core.tasks.pde_stepper.training_range import check_parameter_ranges, describe_range_excess
from core.tracking.run import Run
from core.utils.devices import resolve_device
from core.utils.progress import track_progress
from core.utils.torch_state import isolate_torch_state

logger = logging.getLogger(__name__)

# If a field's mean exceeds this many standard deviations, float32 would round away too much of its variation.
MAX_FLOAT32_OFFSET = 10
# In multiplications. The CPU finishes fewer in the seconds that it takes to initialize CUDA.
MIN_GPU_OPERATION_COUNT = 1e11


def predict_frames(
    run: Run,
    start_frames: Float[np.ndarray, "trajectories frames fields points"],
    step_count: int,
    *,
    device: str,
    parameters: Mapping[str, object],
    dt: float | None = None,
    dx: float | None = None,
) -> Float[np.ndarray, "trajectories steps fields points"]:
    """Predict the frames that follow `start_frames`.

    Args:
        run: A trained time stepper.
        start_frames: Shape (trajectories, frames, fields, points), with at least the model's history of frames.
        step_count: The number of frames to predict.
        device: The `device` setting.
        parameters: For each parameter on which the model is conditioned, one number, or one per trajectory.
        dt: The step, for a model trained on several; by default the typical one.
        dx: The grid spacing, likewise.

    Returns:
        Shape (trajectories, step_count, fields, points): float32, or float64 if a field has a large offset or an
        extreme scale.
        A trajectory is NaN from the frame at which it diverges.
    """
    model = StepperTask.load_model(run)
    config = model.config
    _check_start_shape(run.name, config, start_frames.shape)
    relative_spacing = _compute_relative_spacing(run.name, config, dt, dx)
    parameter_values = _arrange_parameters(run.name, config, parameters, len(start_frames))
    conditioning = np.hstack([np.tile(relative_spacing, (len(start_frames), 1)), parameter_values])

    parameter_warning = check_parameter_ranges(config, parameter_values)
    range_warning = describe_range_excess(config, start_frames[:, -config.history :])
    for warning in filter(None, [parameter_warning, range_warning]):
        logger.warning("%s", warning)

    shape = (len(start_frames), step_count, config.field_count, config.data_point_count)
    predicted = np.empty(shape, dtype=np.float32 if _suits_float32(config) else np.float64)

    def predict_batch(model_copy: Stepper, batch_slice: slice) -> None:
        frames = torch.from_numpy(start_frames[batch_slice, -config.history :].astype(np.float64))
        batch_conditioning = torch.from_numpy(conditioning[batch_slice])

        first_step = 0
        for chunk in roll_out_in_chunks(model_copy, frames, step_count, batch_conditioning):
            end_step = first_step + chunk.shape[1]
            predicted[batch_slice, first_step:end_step] = chunk.cpu().numpy()
            first_step = end_step

    operation_count = len(start_frames) * step_count * count_parameters(model) * config.point_count
    torch_device = resolve_device(device, benefits_from_gpu=operation_count >= MIN_GPU_OPERATION_COUNT)
    with isolate_torch_state(torch_device), track_progress("Rolling out", len(start_frames) * step_count):
        map_over_batches(predict_batch, model.to(torch_device), len(start_frames))
    return predicted


def _check_start_shape(run_name: str, config: StepperConfig, shape: tuple[int, ...]) -> None:
    trajectory_count, frame_count, field_count, point_count = shape
    has_expected_frames = field_count == config.field_count and point_count == config.data_point_count
    if has_expected_frames and frame_count >= config.history:
        return

    # Users omit the field axis of a single field, so the message does too.
    expected_axes = ["trajectories", f"{config.history} or more frames"]
    if config.field_count > 1:
        expected_axes.append(f"{config.field_count} fields")
    expected_axes.append(f"{config.data_point_count} points")

    raise SettingError(
        "$start must have the shape ({expected_shape}) for run {run_name!r}; got {shape}.",
        expected_shape=", ".join(expected_axes),
        run_name=run_name,
        shape=shape if field_count > 1 else (trajectory_count, frame_count, point_count),
    )


def _compute_relative_spacing(run_name: str, config: StepperConfig, dt: float | None, dx: float | None) -> list[float]:
    relative_spacing = []
    for axis, (name, value) in enumerate([("dt", dt), ("dx", dx)]):
        if value is None:
            relative_spacing.append(1.0)
        elif config.spacing_log_std[axis]:
            relative_spacing.append(value / config.typical_spacing[axis])
        else:
            template = "Run {run_name!r} was trained on one {name} only; got {value:g}. Omit $" + name + "."
            raise SettingError(template, run_name=run_name, name=name, value=value)
    return relative_spacing


def _arrange_parameters(
    run_name: str, config: StepperConfig, parameters: Mapping[str, object], trajectory_count: int
) -> Float[np.ndarray, "trajectories parameters"]:
    if set(parameters) != set(config.parameter_names):
        ranges = [f"{scale.name} ({scale.low:.4g} to {scale.high:.4g})" for scale in config.parameter_scales]
        raise SettingError(
            "Run {run_name!r} is conditioned on {expected}, and $parameters must give exactly that; got {names}.",
            run_name=run_name,
            expected=", ".join(ranges) or "no parameter",
            names=", ".join(parameters) or "none",
        )

    columns = np.empty((trajectory_count, len(parameters)))
    for index, name in enumerate(config.parameter_names):
        values = np.asarray(parameters[name])
        is_real = values.dtype.kind in REAL_DTYPE_KINDS and np.isfinite(values).all()
        if not is_real or values.shape not in ((), (1,), (trajectory_count,)):
            raise SettingError(
                "In $parameters, {name} must be a finite number, or {count}, one per trajectory; got {value!r}.",
                name=name,
                count=trajectory_count,
                value=parameters[name],
            )
        columns[:, index] = values
    return columns


def _suits_float32(config: StepperConfig) -> bool:
    has_large_offset = any(abs(mean) > MAX_FLOAT32_OFFSET * std for mean, std in zip(config.mean, config.std))
    return config.fits_float32_range and not has_large_offset
