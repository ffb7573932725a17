"""The `TaskSpec` of time steppers. It imports neither torch nor h5py."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from core.data.datasets.simulated import SimulatedDataset
from core.data.io.cache import get_cache_directory
from core.metrics import to_finite_or_none
from core.settings import split_names
from core.tasks.base import ResolvedSettings, TaskSpec, TimeCosts
from core.tasks.pde_stepper import formatting, resource_estimates, validation
from core.tasks.pde_stepper.data import is_simulated, list_data_files, open_dataset
from core.tasks.pde_stepper.presets import PAPER_SIZE
from core.tasks.pde_stepper.recipe import uses_gauss_newton
from core.tasks.pde_stepper.settings import TrainSettings
from core.tracking.run import Run
from core.tracking.run_format import ARRAY_FILE
from core.utils import files

# The grid of a file's model is unknown until the file is read, and the task then checks the memory again.
ASSUMED_FILE_POINT_COUNT = 32


class StepperSpec(TaskSpec[TrainSettings]):
    """A time stepper, trained on simulated or stored trajectories."""

    settings_class = TrainSettings
    task_path = "core.tasks.pde_stepper.task:StepperTask"
    plots_path = "core.tasks.pde_stepper.plots:PLOTS"
    description = "a time stepper"
    primary_metric = formatting.PRIMARY_METRIC
    secondary_metric = "one_step_error"
    live_metric = "valid_hct_0.9"
    live_metric_formats = {live_metric: "validation HCT {:g}"}
    memory_remedy = "use a smaller $size, $history, $batch_size, $unroll or $grid"
    inference_command = "rollout"
    supports_evaluation_file = True
    axis_labels = {
        "hct_0.9": "High-correlation time (0.9)",
        "hct_0.8": "High-correlation time (0.8)",
        "one_step_error": "One-step error",
        "rollout_error": "Rollout error",
        "history_contribution": "Contribution of the older frames",
        "depth": "Depth (blocks)",
        "dt": "Step size",
        "history": "History (frames)",
    }
    value_labels = {"mono": "MoNO", "stack": "Stacked", PAPER_SIZE: "the paper's recipe"}
    logarithmic_metrics = ("one_step_error", "rollout_error")

    def resolve_settings(
        self, settings: TrainSettings, array: np.ndarray | None = None
    ) -> ResolvedSettings[TrainSettings]:
        if array is not None:
            settings = settings.replace(data=ARRAY_FILE)
        settings = validation.resolve_settings(settings, open_dataset(settings, array=array))

        if array is not None:
            return ResolvedSettings(settings, {ARRAY_FILE: array})
        if not is_simulated(settings):
            settings = settings.replace(data=Path(settings.data).absolute())
        return ResolvedSettings(settings, {})

    def benefits_from_gpu(self, settings: TrainSettings) -> bool:
        # Gauss-Newton works on small matrices, and reads a result on the host after each.
        return not uses_gauss_newton(settings)

    def list_devices(self, settings: TrainSettings) -> list[str]:
        return [settings.device, *split_names(settings.expert_devices)]

    def supports_data_parallel(self, settings: TrainSettings) -> bool:
        return not uses_gauss_newton(settings) and not settings.expert_devices

    def get_external_path(self, run: Run) -> Path | None:
        # Any other value is an equation's name or a file in the run directory.
        path = Path(run.settings["data"])
        return path if path.is_absolute() else None

    def get_repeat_subject(self, run: Run) -> str:
        if run.settings["data"] == ARRAY_FILE:
            return str(run.folder / ARRAY_FILE)
        return super().get_repeat_subject(run)

    def list_external_files(self, run: Run) -> list[Path]:
        if self.get_external_path(run) is None:
            return []
        return list_data_files(run.get_settings(TrainSettings))

    def estimate_time_costs(self, settings: TrainSettings) -> TimeCosts:
        return resource_estimates.estimate_time_costs(settings)

    def estimate_memory_bytes(self, run: Run) -> float:
        settings = run.get_settings(TrainSettings)
        if is_simulated(settings):
            point_count = settings.grid or SimulatedDataset(settings.data, settings.parameters).point_count
        else:
            point_count = ASSUMED_FILE_POINT_COUNT
        return resource_estimates.estimate_memory_bytes(settings, point_count)

    def check_disk_space(self, run: Run) -> None:
        settings = run.get_settings(TrainSettings)
        if not is_simulated(settings):
            return

        dataset = SimulatedDataset(settings.data, settings.parameters)
        required_bytes = dataset.count_uncached_bytes("train", settings.trajectories)
        subject = f"Solving {settings.trajectories:,} trajectories"
        files.check_disk_space(get_cache_directory(), required_bytes, subject, "use fewer $trajectories")

    def format_primary_metric(self, metrics: Mapping[str, Any]) -> str:
        if "horizon" not in metrics:
            return ""
        return "HCT " + formatting.format_correlation_time(metrics[self.primary_metric], metrics["horizon"])

    def format_model_title(self, settings: Mapping[str, Any]) -> str:
        return formatting.format_model_title(settings)

    def format_short_model_title(self, settings: Mapping[str, Any]) -> str:
        return formatting.format_short_model_title(settings)

    def format_missing_metric(self, name: str, metrics: Mapping[str, Any]) -> str:
        if self.get_censored_value(name, metrics) is not None:
            return "over the horizon"
        return super().format_missing_metric(name, metrics)

    def get_censored_value(self, name: str, metrics: Mapping[str, Any]) -> float | None:
        return metrics.get("horizon") if name.startswith("hct") else None

    def summarize_arrays(self, arrays: Mapping[str, Any]) -> dict[str, Any]:
        true_energies, rollout_energies = arrays["spectrum"]
        spectrum = {
            "truth": [to_finite_or_none(energy) for energy in true_energies],
            "rollout": [to_finite_or_none(energy) for energy in rollout_energies],
        }
        return {"spectrum": spectrum}


SPEC = StepperSpec()
