"""Functions for time steppers: `train`, `rollout` and `export`."""

import math
import numbers
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from core import registry
from core.api.arguments import Names, build_settings, split_data_argument
from core.api.foreground import train_new_run
from core.api.monitoring import Monitoring, TrainingCallback
from core.api.outputs import MAX_FRAME_COUNT, check_array_size, resolve_output_path
from core.data.io.lazy_array import REAL_DTYPE_KINDS
from core.data.io.npy import open_npy
from core.errors import SettingError
from core.tasks.pde_stepper.settings import RolloutSettings, TrainSettings
from core.tracking.run import ModelFactory, Run
from core.tracking.store import find_run
from core.utils.files import PathLike, write_atomically

MAX_FACTORY_NAME_LENGTH = 40
FLOAT64_BYTES = 8


def train(
    data: PathLike | np.ndarray,
    *,
    parameters: Mapping[str, float] | None = None,
    data_dt: float | None = None,
    axes: Names | None = None,
    fields: Names | None = None,
    periodic: Literal["auto", "yes", "no"] = "auto",
    symmetries: Names | None = None,
    split: str | Sequence[float] | None = None,
    condition_on: Names | None = None,
    reader: Literal["current", "0.1"] = "current",
    grid: int | None = None,
    noise: float = 0.0,
    trajectories: int | None = None,
    model: str | ModelFactory = "unet",
    size: int | Literal["paper"] | None = None,
    depth: int | None = None,
    activation: Literal["auto", "bilinear", "clamped", "gated", "gelu"] = "auto",
    wavelet: str = "sym9",
    dt: float | None = None,
    prediction: Literal["residual", "direct"] = "residual",
    history: int = 1,
    mixing: Literal["mono", "stack"] = "mono",
    experts: Literal["shared", "separate"] = "shared",
    expert_input: Literal["auto", "frame", "pair"] = "auto",
    expert_devices: Names | None = None,
    scheme: Literal["one-step", "pushforward", "refiner"] = "one-step",
    optimizer: Literal["auto", "adam", "soap", "gauss-newton"] = "auto",
    learning_rate: float | None = None,
    batch_size: int | None = None,
    loss: Literal["auto", "spectral", "l2", "mse"] = "auto",
    sampling: Literal["balanced", "uniform"] = "balanced",
    safeguards: bool = True,
    unroll: int = 1,
    grow: float | None = None,
    history_noise: float = 0.0,
    seconds: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    name: str | None = None,
    callback: TrainingCallback | None = None,
    tensorboard: PathLike | None = None,
    progress: bool = True,
) -> Run:
    """Train a time stepper, which predicts the next frame of a field from the previous ones.

    Args:
        data: A built-in equation such as "ks", the path of a trajectory file, or an array such as
            (trajectories, frames, points). An array is stored with the run.
        parameters: New values for a built-in equation's parameters.
        data_dt: The time between a file's frames; by default from its times, or else `dt`.
        axes: The order of a file's axes, such as "ntx": n trajectories, t frames, c fields, x points.
        fields: The fields that the model sees, such as "u,v" or `["u", "v"]`; by default all.
        periodic: Whether a file's last point is adjacent to its first. "auto" infers it.
        symmetries: A file's symmetries instead of the inferred ones: any of "shift", "even", "odd" and "mean", or
            "none".
        split: The proportions of a file's training, validation and test data; by default its sibling files, or
            "80,10,10".
        condition_on: The per-trajectory parameters of a file that the model receives, or "none"; by default all that
            vary.
        reader: "0.1" reads a file as release 0.1 did, to repeat its runs.
        grid: Resample the data to this many points, fewer than it has.
        noise: Add noise of this standard deviation, relative to that of the data.
        trajectories: The number of training trajectories; by default chosen for the budget.
        model: The backbone: "unet", "fno", "tied-fno", "wno", "mawno", "resnet", or one from a plug-in. It may also
            be a factory: a function of (in_channels, out_channels) that returns a `torch.nn.Module`.
        size: The approximate parameter count, or "paper" for the paper's 50 million parameters and its recipe; by
            default the backbone's own.
        depth: The number of blocks, which is odd for a U-Net, or the repeats of "tied-fno"; by default the
            backbone's own.
        activation: "bilinear" is the product a·b of two halves of the channels. "clamped" limits b to ±3, and
            "gated" is a·tanh(b). "auto" is "clamped" for stationary data, and otherwise "gated".
        wavelet: The wavelet of WNO and MAWNO, by its PyWavelets name.
        dt: The model's time step, a multiple of the data's; by default the data's.
        prediction: "residual" predicts the increment of a frame, and "direct" the next frame.
        history: The number of past frames that the model reads.
        mixing: How it combines them. "mono" has an expert per frame and a gate; "stack" uses the frames as channels.
        experts: Whether MoNO's experts share all layers but the last.
        expert_input: Whether each of MoNO's experts reads one "frame" or a "pair" of consecutive ones. "auto" is
            "pair" if the data has a hidden state that a sum of one term per frame cannot recover.
        expert_devices: The devices over which MoNO's separate experts are distributed, such as "cuda:0,cuda:1".
        scheme: "pushforward" also trains on the model's own predictions. "refiner" is PDE-Refiner, which denoises
            each step three times.
        optimizer: "auto" is Gauss-Newton for "tied-fno", Adam for the paper's size, and otherwise SOAP.
        learning_rate: The peak learning rate; by default chosen for the optimizer and the size.
        batch_size: The number of predictions per training step; by default 16, or 15 for four shared experts, or for
            Gauss-Newton growing from 32.
        loss: "spectral" is an error norm that favors long waves, "l2" the unweighted norm, and "mse" the mean squared
            error, without input noise. "auto" is "spectral" for stationary data, and otherwise "l2".
        sampling: "balanced" draws fast transients more often, and consecutive frames for MoNO's shared experts.
        safeguards: Whether to clip gradient outliers, roll back after a loss spike, and keep the weights that did
            best on validation data.
        unroll: The number of consecutive steps over which the loss is computed.
        grow: The fraction of the budget in which a model with history first trains as a single-step model. By
            default it is 0.7 if one frame suffices on validation data, and otherwise 0.
        history_noise: Training noise on the older frames, relative to the standard deviation of the data.
        seconds: The training time budget; 60 unless `steps` is given.
        steps: A step budget instead of `seconds`, with which the run is exactly reproducible.
        seed: The seed of every random number generator.
        device: "auto", "cpu", "cuda" or "cuda:N". "auto" selects a GPU if there is one.
        name: The run's name; by default a numbered one.
        callback: Called about four times per second with the newest log entry: "steps", "seconds", "loss" and any
            validation metrics. If it returns True, the run stops, and can be resumed.
        tensorboard: A directory for TensorBoard logs, which go to a subdirectory with the run's name.
        progress: Whether to print progress to standard error.

    Returns:
        The run, whose `metrics` are measured on the test trajectories. Pass it to `rollout`.

    Raises:
        InputError: If an argument or the data are invalid.

    Example:
        >>> run = core.train("ks", model="unet", history=4, mixing="mono", seconds=20)
        >>> high_correlation_time = run.metrics["hct_0.9"]
    """
    data_setting, array = split_data_argument(data)
    factory = model if callable(model) else None
    model_name = model if factory is None else _make_custom_model_name(factory)

    settings = build_settings(TrainSettings, locals(), data=data_setting, model=model_name)
    monitoring = Monitoring(callback=callback, tensorboard=tensorboard)
    return train_new_run(
        settings, name=name, show_progress=progress, array=array, factory=factory, monitoring=monitoring
    )


def _make_custom_model_name(factory: ModelFactory) -> str:
    """Return the `model` setting that stands for `factory`, such as "custom:build_network"."""
    is_module_instance = hasattr(factory, "state_dict") and not isinstance(factory, type)
    if is_module_instance:
        raise SettingError(
            "$model must be a name, or a function of (in_channels, out_channels) that returns a network; "
            "got an instance of {class_name}.",
            class_name=type(factory).__name__,
        )

    function = getattr(factory, "func", factory)  # Unwraps a `functools.partial`.
    function_name = getattr(function, "__name__", "")
    if not function_name.isidentifier():
        function_name = "network"
    return registry.CUSTOM_MODEL_PREFIX + function_name[:MAX_FACTORY_NAME_LENGTH]


def rollout(
    run: Run | PathLike,
    *,
    start: PathLike | np.ndarray,
    steps: int,
    parameters: Mapping[str, float | Sequence[float] | np.ndarray] | None = None,
    dt: float | None = None,
    dx: float | None = None,
    device: str = "auto",
    out: PathLike | None = None,
    model: ModelFactory | None = None,
) -> np.ndarray:
    """Apply a trained time stepper repeatedly to its own output, starting from given frames.

    Args:
        run: A run of `train`, or its name or directory.
        start: An array or a .npy file of shape (trajectories, frames, points) or (trajectories, frames, fields,
            points), oldest frame first. The model reads the last `history` frames.
        steps: The number of frames to predict.
        parameters: For each parameter on which the model is conditioned, one number, or one per trajectory.
        dt: The time step, for a model whose training data varied in it; by default the typical one.
        dx: The grid spacing, for a model whose training data varied in it; by default the typical one.
        device: "auto", "cpu", "cuda" or "cuda:N". "auto" selects a GPU if there is one.
        out: A .npy file to write the result to.
        model: The factory that was passed to `train`, if the model is not registered.

    Returns:
        The predicted frames, in the layout of `start` with `steps` frames. A trajectory that diverges is NaN from
        that frame on. A start far outside the range of the training data logs a warning.

    Raises:
        InputError: If the run is not a time stepper, or `start` does not match its model.

    Example:
        >>> u = core.generate("ks", trajectories=2, t_end=2)
        >>> frames = core.rollout("ks-mono", start=u, steps=50)
    """
    parameter_lists = {name: np.asarray(value).tolist() for name, value in (parameters or {}).items()}
    settings = build_settings(RolloutSettings, locals(), parameters=parameter_lists)
    run = find_run(run, model)
    output_path = resolve_output_path(out, (".npy",), inputs=[run, start])
    run.task_spec.check_inference_command(run, "rollout")
    step_count = _validate_step_count(steps)

    start_frames = _load_start_frames(start)
    shape = (len(start_frames), step_count, *start_frames.shape[2:])
    check_array_size(shape, memory_bytes=FLOAT64_BYTES * math.prod(shape), output_path=output_path)

    # These import torch, so only once the input is known to be valid.
    from core.tasks.pde_stepper.prediction import predict_frames

    if start_frames.ndim == 3:
        start_frames = start_frames[:, :, np.newaxis]
    frames = predict_frames(
        run,
        start_frames,
        step_count,
        device=settings.device,
        parameters=settings.parameters,
        dt=settings.dt,
        dx=settings.dx,
    )
    frames = frames.reshape(shape)

    if output_path is not None:
        with write_atomically(output_path) as temporary_path:
            np.save(temporary_path, frames)
    return frames


def export(run: Run | PathLike, *, out: PathLike, model: ModelFactory | None = None) -> Path:
    """Write a trained time stepper as a `torch.export` program, which loads without this package.

    The program maps float32 frames of shape (batch, history, fields, points), for any batch size, to the next frame,
    of shape (batch, fields, points). A conditioned model has a second input of shape (batch, columns): dt and dx, if
    its training data varied in either, and then its parameters. A refiner draws its own noise.

    Args:
        run: A run of `train`, or its name or directory.
        out: The .pt2 file to write.
        model: The factory that was passed to `train`, if the model is not registered.

    Returns:
        The path of the file, which `torch.export.load(path).module()` reads.

    Raises:
        InputError: If the run is not a time stepper, or has no weights yet.

    Example:
        >>> path = core.export("ks-mono", out="ks-mono.pt2")
    """
    run = find_run(run, model)
    output_path = resolve_output_path(out, (".pt2",), inputs=[run])
    if output_path is None:
        raise SettingError("$out must be the path of a .pt2 file; got {out!r}.", out=out)
    run.task_spec.check_inference_command(run, "rollout", requested_command="export")

    # These import torch, so only once the input is known to be valid.
    from core.tasks.pde_stepper.export import export_stepper
    from core.tasks.pde_stepper.task import StepperTask

    export_stepper(StepperTask.load_model(run), output_path)
    return output_path


def _validate_step_count(steps: object) -> int:
    if isinstance(steps, numbers.Integral) and 1 <= int(steps) <= MAX_FRAME_COUNT:
        return int(steps)
    raise SettingError(
        "$steps must be an integer from 1 to {maximum:,}; got {steps!r}.", maximum=MAX_FRAME_COUNT, steps=steps
    )


def _load_start_frames(start: PathLike | np.ndarray) -> np.ndarray:
    """Return `start` as an array, after checking that it has 3 or 4 axes and finite real values."""
    frames = open_npy(Path(start)) if isinstance(start, str | os.PathLike) else np.asarray(start)

    if frames.ndim not in (3, 4) or frames.size == 0 or frames.dtype.kind not in REAL_DTYPE_KINDS:
        raise SettingError(
            "$start must be real numbers of shape (trajectories, frames, points) or (trajectories, frames, fields, "
            "points); got {dtype} of shape {shape}.",
            dtype=frames.dtype,
            shape=frames.shape,
        )

    nonfinite_indices = np.argwhere(~np.isfinite(frames))
    if len(nonfinite_indices) > 0:
        trajectory_index, frame_index = nonfinite_indices[0][:2]
        raise SettingError(
            "$start is not finite in trajectory {trajectory_index}, frame {frame_index}; remove that trajectory.",
            trajectory_index=trajectory_index,
            frame_index=frame_index,
        )
    return frames
