"""Build the sampler, the objective and the trainer that a stepper's settings describe."""

from core.data.datasets.base import Dataset
from core.operators.mono import MoNO
from core.operators.stepper import Stepper
from core.tasks.pde_stepper import scoring
from core.tasks.pde_stepper.architecture import Architecture
from core.tasks.pde_stepper.gauss_newton import GaussNewtonTrainer
from core.tasks.pde_stepper.gradient_trainer import GradientConfig, GradientTrainer
from core.tasks.pde_stepper.history_schedule import HistorySchedule
from core.tasks.pde_stepper.model_config import ModelConfig
from core.tasks.pde_stepper.objective import Objective, ObjectiveConfig
from core.tasks.pde_stepper.presets import resolve_preset
from core.tasks.pde_stepper.recipe import AUTO, GAUSS_NEWTON
from core.tasks.pde_stepper.safeguards import VALIDATION_WINDOW_COUNT, GuardedTrainer, Validator
from core.tasks.pde_stepper.sampling import WindowSampler
from core.tasks.pde_stepper.schemes import OBJECTIVES_BY_SCHEME
from core.tasks.pde_stepper.settings import DEFAULT_BATCH_SIZE, TrainSettings
from core.tasks.pde_stepper.spectral_analysis import Trajectories
from core.tasks.pde_stepper.validation import compute_stride
from core.tracking.run import Run
from core.training.loop import Trainer

# Where short waves are not damped, noise of the size of the error hides them, and so keeps the error large.
INPUT_NOISE_BY_LOSS = {"spectral": 1.0, "l2": 0.1, "mse": 0.0}
# By the number of shared experts. For 4, three runs of 5 samples take 24 passes, 1.5 times those of a single-step
# model; four runs of 4 would take 28.
CONSECUTIVE_BATCH_SIZES = {4: 15}


def build_trainer(
    run: Run, model: Stepper, model_config: ModelConfig, dataset: Dataset, sample: Trajectories
) -> Trainer:
    """Return the trainer of `model`.

    Args:
        run: The run, whose settings apply.
        model: The stepper, on its device.
        model_config: That of `model`.
        dataset: The data. The test split is not read.
        sample: Training trajectories of shape (trajectories, frames, fields, points), which give the loss's scales.
    """
    settings = run.get_settings(TrainSettings)
    if settings.loss == AUTO:
        # On an attractor, errors in the short waves are damped. In a transient, they are part of the result.
        settings = settings.replace(loss="spectral" if model_config.is_stationary else "l2")

    architecture = model_config.make_architecture(settings, run.factory)
    if architecture.optimizer == GAUSS_NEWTON and model_config.is_stationary:
        # An attractor has no transient to favor, and Gauss-Newton then does better on uniform samples.
        settings = settings.replace(sampling="uniform")

    objective = _build_objective(model, architecture, dataset, sample, settings)
    learning_rate = resolve_preset(settings).learning_rate

    trajectories, conditioning = scoring.load_validation_data(dataset, VALIDATION_WINDOW_COUNT, settings.dt)
    validator = Validator(model, trajectories, conditioning)
    grow = 0.0 if settings.grow is None and model_config.has_hidden_state else settings.grow
    schedule = HistorySchedule(model.network, grow, validator.compute_increment_error)

    trainer: GaussNewtonTrainer | GradientTrainer
    if architecture.optimizer == GAUSS_NEWTON:
        trainer = GaussNewtonTrainer(
            objective,
            schedule,
            learning_rate=learning_rate,
            batch_size=settings.batch_size,
            budget_seconds=settings.seconds,
        )
    else:
        batch_size = settings.batch_size or _choose_batch_size(objective, settings)
        config = GradientConfig(
            optimizer=architecture.optimizer,
            learning_rate=learning_rate,
            batch_size=batch_size,
            run_length=_choose_run_length(objective, settings, batch_size),
            use_squared_loss=settings.loss == "mse",
            use_clipping=settings.safeguards,
            # A network from a factory may draw random numbers or synchronize with the GPU, which a graph cannot replay.
            allow_cuda_graph=architecture.backbone.size is not None,
        )
        trainer = GradientTrainer(objective, schedule, config)

    return GuardedTrainer(trainer, validator) if settings.safeguards else trainer


def _build_objective(
    model: Stepper, architecture: Architecture, dataset: Dataset, sample: Trajectories, settings: TrainSettings
) -> Objective:
    sampler = WindowSampler(
        dataset,
        model.config,
        trajectory_count=settings.trajectories,
        sample=sample,
        stride=compute_stride(settings.dt, dataset.dt),
        favors_transients=settings.sampling == "balanced",
        device=model.mean.device,
    )
    config = ObjectiveConfig(
        loss_weighting=architecture.backbone.loss_weighting if settings.loss == "spectral" else None,
        input_noise=INPUT_NOISE_BY_LOSS[settings.loss],
        history_noise=settings.history_noise,
        unroll=settings.unroll,
    )
    return OBJECTIVES_BY_SCHEME[settings.scheme](model, sampler, config)


def _count_consecutive_experts(objective: Objective, settings: TrainSettings) -> int:
    """Return the number of MoNO's shared experts if they train on consecutive samples, and otherwise 0."""
    network = objective.model.network
    has_plain_samples = settings.scheme == "one-step" and settings.unroll == 1 and not settings.history_noise
    if isinstance(network, MoNO) and network.is_shared and has_plain_samples and settings.sampling == "balanced":
        return network.expert_count
    return 0


def _choose_batch_size(objective: Objective, settings: TrainSettings) -> int:
    return CONSECUTIVE_BATCH_SIZES.get(_count_consecutive_experts(objective, settings), DEFAULT_BATCH_SIZE)


def _choose_run_length(objective: Objective, settings: TrainSettings, batch_size: int) -> int:
    """Return how many consecutive samples share the passes of MoNO's shared experts.

    With at least `history` of them, a sample costs under two passes. More would only make the batch less diverse.
    """
    if not _count_consecutive_experts(objective, settings):
        return 1

    max_run_length = min(objective.sampler.max_window_frame_count - settings.history, 2 * settings.history)
    divisors = [length for length in range(1, max_run_length + 1) if batch_size % length == 0]
    return next((length for length in divisors if length >= settings.history), divisors[-1])
