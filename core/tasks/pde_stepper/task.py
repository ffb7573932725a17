"""The `Task` of time steppers. Previews use validation trajectories; only the final score uses test ones."""

from dataclasses import replace
from typing import Any

import torch

from core.data.datasets.base import Dataset
from core.operators.mono import MoNO
from core.operators.stepper import Stepper
from core.settings import split_names
from core.tasks.base import EvaluationFile, EvaluationResult
from core.tasks.pde_stepper import scoring
from core.tasks.pde_stepper.architecture import load_backbone, make_architecture
from core.tasks.pde_stepper.data import open_dataset
from core.tasks.pde_stepper.data_signature import DataSignature
from core.tasks.pde_stepper.evaluation import compare_rollouts
from core.tasks.pde_stepper.evaluation_file import open_evaluation_file
from core.tasks.pde_stepper.history_probe import probe_history
from core.tasks.pde_stepper.model_config import ModelConfig, choose_backbone_reflection_sign, infer_stepper_config
from core.tasks.pde_stepper.presets import resolve_preset
from core.tasks.pde_stepper.resource_estimates import estimate_memory_bytes
from core.tasks.pde_stepper.safeguards import GuardedTrainer
from core.tasks.pde_stepper.settings import TrainSettings
from core.tasks.pde_stepper.snapshots import build_curve_arrays, build_example_arrays
from core.tasks.pde_stepper.spec import SPEC
from core.tasks.pde_stepper.spectral_analysis import Trajectories, has_stationary_spectrum
from core.tasks.pde_stepper.trainer_setup import build_trainer
from core.tasks.pde_stepper.validation import check_trajectory_length, compute_stride
from core.tasks.task import Task
from core.tracking.checkpoint import load_model_config
from core.tracking.fingerprints import has_usable_data
from core.tracking.run import Run
from core.utils.devices import resolve_device
from core.utils.resources import is_main_process

VALIDATION_TRAJECTORY_COUNT = 2
# The training trajectories from which the model's scales and grid are derived.
MAX_SAMPLE_TRAJECTORY_COUNT = 64
MAX_SAMPLE_VALUE_COUNT = 2**23

PREVIEW_TIMEOUT_SECONDS = 1.0
MAX_SCORING_SECONDS = 600.0
UNSCORED_METRIC_NAMES = ("one_step_error", "rollout_error", "persistence_error", "hct_0.9", "hct_0.8", "diverged")


class StepperTask(Task[TrainSettings, Stepper]):
    """Trains a time stepper on windows of trajectories, and evaluates it on long rollouts."""

    preview_interval_seconds = 1.0

    def __init__(self, run: Run, device: torch.device) -> None:
        super().__init__(run, device)
        self.preset = resolve_preset(self.settings)
        self.dataset = self._prepare_dataset()
        self.validation_trajectories, self.validation_conditioning = scoring.load_validation_data(
            self.dataset, VALIDATION_TRAJECTORY_COUNT, self.settings.dt
        )

        description = self.dataset.get_description()
        if description and is_main_process():
            run.update_record(data=description)

        sample = self._read_training_sample()
        if run.state_path.exists():
            self.model_config = load_model_config(run.state_path)
        else:
            self.model_config = self._plan_model(sample).to_dict()

        self.model = self.build_model(run, self.model_config).to(device)
        self._place_experts()
        self.trainer = build_trainer(run, self.model, ModelConfig.from_dict(self.model_config), self.dataset, sample)

    @classmethod
    def build_model(cls, run: Run, model_config: dict[str, Any]) -> Stepper:
        config = ModelConfig.from_dict(model_config)
        settings = run.get_settings(TrainSettings)
        architecture = config.make_architecture(settings, run.factory)
        return architecture.build_stepper(config.stepper_config, config.width)

    def _prepare_dataset(self) -> Dataset:
        dataset = open_dataset(self.settings, base_directory=self.run.folder)
        trajectory_counts = {"train": self.settings.trajectories, "valid": VALIDATION_TRAJECTORY_COUNT}
        dataset.prepare_splits(trajectory_counts, device=str(self.device))
        if self.device.type == "cpu":
            scoring.prefetch_test_split(dataset)
        return dataset

    def _read_training_sample(self) -> Trajectories:
        trajectory_count = min(self.settings.trajectories, MAX_SAMPLE_TRAJECTORY_COUNT)
        indices = self.dataset.get_leading_indices("train", trajectory_count, max_value_count=MAX_SAMPLE_VALUE_COUNT)
        return torch.from_numpy(self.dataset.read_trajectories("train", indices))

    def _plan_model(self, sample: Trajectories) -> ModelConfig:
        """Choose the scales, grid and width of a new model, and check that it fits in memory on that grid."""
        backbone = load_backbone(self.settings.model, self.run.factory)
        stepper_config = infer_stepper_config(self.dataset, sample, self.settings, backbone)
        SPEC.check_memory(self.run, estimate_memory_bytes(self.settings, stepper_config.network_point_count))

        reflection_sign = choose_backbone_reflection_sign(self.dataset, self.settings)
        is_stationary = has_stationary_spectrum(sample)
        probe = probe_history(sample, stepper_config, compute_stride(self.settings.dt, self.dataset.dt))
        architecture = make_architecture(
            self.settings,
            self.run.factory,
            reflection_sign=reflection_sign,
            is_stationary=is_stationary,
            requires_pairs=probe.requires_pairs,
        )

        parameter_count = self.preset.parameter_count or backbone.size
        width = architecture.find_width(stepper_config, parameter_count) if parameter_count else 0
        return ModelConfig(
            stepper_config=stepper_config,
            width=width,
            reflection_sign=reflection_sign,
            is_stationary=is_stationary,
            has_hidden_state=probe.has_hidden_state,
            requires_pairs=probe.requires_pairs,
            data_signature=DataSignature.from_dataset(self.dataset, self.settings.trajectories),
        )

    def _place_experts(self) -> None:
        if self.settings.expert_devices and isinstance(self.model.network, MoNO):
            names = split_names(self.settings.expert_devices)
            self.model.network.place([resolve_device(name, setting_name="expert_devices") for name in names])

    def finalize_training(self) -> None:
        if isinstance(self.trainer, GuardedTrainer):
            self.trainer.restore_best_weights()

    def evaluate_preview(self) -> EvaluationResult:
        truth = self.validation_trajectories
        conditioning = self.validation_conditioning

        # The stepper itself stays in training mode, in which it skips the average over the reflected input.
        self.model.network.eval()
        comparison = compare_rollouts(self.model, truth, conditioning, timeout_seconds=PREVIEW_TIMEOUT_SECONDS)
        example_arrays = build_example_arrays(truth[0], self.model, conditioning[:1], rollout=comparison.first_rollout)
        self.model.network.train()

        metrics = {SPEC.live_metric: comparison.compute_metrics(self.settings.dt)[SPEC.primary_metric]}
        arrays = {**build_curve_arrays(comparison), **example_arrays, "split": "valid", "length": self.dataset.length}
        return EvaluationResult(metrics, arrays)

    def evaluate_final(self, *, was_stopped: bool) -> EvaluationResult:
        truth = self.validation_trajectories
        conditioning = self.validation_conditioning
        self.model.eval()

        scoring_seconds = scoring.estimate_scoring_seconds(self.model, self.dataset, truth, conditioning)
        has_explicit_size = self.preset.parameter_count is not None
        is_too_slow = has_explicit_size and self.device.type == "cpu" and scoring_seconds > MAX_SCORING_SECONDS
        if was_stopped or is_too_slow:
            command = self.run.format_command("evaluate")
            message = f"Not scored, because that takes {scoring_seconds / 60:.0f} minutes on this machine: {command}"
            metrics = dict.fromkeys(UNSCORED_METRIC_NAMES)
            return EvaluationResult(metrics, self.evaluate_preview().arrays, message=message)

        result = scoring.score_on_test_split(self.model, self.dataset, self.settings.dt)
        result.arrays.update(build_example_arrays(truth[0], self.model, conditioning[:1]))
        result.arrays["length"] = self.dataset.length
        return result

    @classmethod
    def evaluate_run(cls, run: Run, device: torch.device) -> EvaluationResult:
        settings = run.get_settings(TrainSettings)
        model = cls.load_model(run).to(device)
        dataset = open_dataset(settings, base_directory=run.folder)
        return _score_stored_model(model, dataset, settings)

    @classmethod
    def evaluate_file(cls, run: Run, device: torch.device, file: EvaluationFile) -> EvaluationResult:
        """Score on all trajectories of `file`, or on its test split if the run was trained on it."""
        settings = run.get_settings(TrainSettings)
        is_own_file = file.path.resolve() == (run.folder / settings.data).resolve() and has_usable_data(run)
        if is_own_file:
            result = cls.evaluate_run(run, device)
            note = f"{file.path.name} holds the run's training data, so only its test split is scored."
        else:
            model = cls.load_model(run).to(device)
            dataset, note = open_evaluation_file(run, model.config, file)
            result = _score_stored_model(model, dataset, settings)
        return replace(result, message=f"{note} {result.message}".strip())


def _score_stored_model(model: Stepper, dataset: Dataset, settings: TrainSettings) -> EvaluationResult:
    dt = scoring.choose_scoring_dt(model.config, dataset, settings.dt)
    check_trajectory_length(dataset, "test", dt=dt, history=settings.history)
    return scoring.score_on_test_split(model, dataset, dt)
