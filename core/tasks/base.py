"""`TaskSpec`: everything that code outside `core.tasks` knows about a kind of run. Nothing here imports torch."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from core import registry
from core.errors import InputError, SettingError
from core.settings import RunSettings
from core.tracking.run import Run
from core.tracking.run_format import Metrics, RunStatus
from core.utils import resources

if TYPE_CHECKING:
    from core.plots.runs import RunPlots
    from core.tasks.task import Task

LIBRARY_BYTES = 350e6  # The memory of a process that has imported torch and the other libraries.
LOSS_FORMATS = {"loss": "loss {:.1e}"}

SettingsT = TypeVar("SettingsT", bound=RunSettings)
InputFiles = dict[str, str | np.ndarray]  # Content by file name: text, or an array for a .npy file.


class ResolvedSettings(NamedTuple, Generic[SettingsT]):
    """Validated settings with every default filled in, and the input files to store in the run directory."""

    settings: SettingsT
    input_files: InputFiles


class TimeCosts(NamedTuple):
    """The nominal seconds, on one CPU core, of a training step and of the work before and after training."""

    step_seconds: float
    evaluation_seconds: float


@dataclass
class EvaluationResult:
    """Metrics, and arrays for plots. A final evaluation also sets the run's status and message."""

    metrics: Metrics
    arrays: dict[str, Any] = field(default_factory=dict)
    status: RunStatus = RunStatus.FINISHED
    message: str = ""


@dataclass(frozen=True)
class EvaluationFile:
    """A data file on which to evaluate a run, and the settings of the same names with which to read it."""

    path: Path
    data_dt: float | None = None
    axes: str | None = None
    fields: str | None = None  # None selects the fields that the run was trained on.


class TaskSpec(ABC, Generic[SettingsT]):
    """The description of one kind of run.

    A kind's package has one instance, `spec.SPEC`. Opening any run of that kind imports it, so `spec.py` imports
    torch, SymPy, SciPy and h5py only inside methods.

    Attributes:
        settings_class: The kind's settings.
        task_path: The import path of its `Task`, as "module:name".
        plots_path: The import path of its `RunPlots`. By default only the training log is plotted.
        description: A noun phrase for error messages, such as "a time stepper".
        primary_metric: The final metric by which runs are compared.
        secondary_metric: The other column that a study plots by default.
        live_metric: The logged metric that is plotted beside the loss.
        live_metric_formats: Format strings for the logged metrics that a progress line shows, by metric name.
        axis_labels: Axis labels for a study's figures, by metric or setting name.
        value_labels: Display text for a study's figures, by setting value.
        logarithmic_metrics: The metrics that are plotted on a logarithmic axis.
        memory_remedy: How to reduce the memory of a run, as a `SettingError` template without fields.
        inference_command: The command that applies a trained model, such as "predict".
        supports_evaluation_file: Whether the task implements `Task.evaluate_file`.
        run_name_suffix: Follows the subject and the model in generated run names.
        subject_file_name: The stored text file, if any, whose content replaces the subject when runs are compared.
    """

    settings_class: type[SettingsT]
    task_path: str
    plots_path = "core.plots.training:LOG_PLOTS"
    description: str
    primary_metric: str
    secondary_metric: str
    live_metric: str
    live_metric_formats: Mapping[str, str] = {}
    axis_labels: Mapping[str, str] = {}
    value_labels: Mapping[str, str] = {}
    logarithmic_metrics: Collection[str] = ()
    memory_remedy: str
    inference_command: str | None = None
    supports_evaluation_file = False
    run_name_suffix = ""
    subject_file_name: str | None = None

    @property
    def kind(self) -> str:
        """The key of this spec in `core.registry.TASKS`."""
        return self.settings_class.kind

    def load_task_class(self) -> "type[Task[SettingsT, Any]]":
        """Import and return the kind's `Task`. This imports torch."""
        return pkgutil.resolve_name(self.task_path)

    def load_plots(self) -> "RunPlots":
        """Import and return the kind's `RunPlots`. This imports HoloViews."""
        return pkgutil.resolve_name(self.plots_path)

    # Settings and inputs

    @abstractmethod
    def resolve_settings(self, settings: SettingsT, array: np.ndarray | None = None) -> ResolvedSettings[SettingsT]:
        """Validate `settings` against their subject, and fill in the budget and every other default.

        Args:
            settings: The settings as the user gave them.
            array: Training data that the user passed in memory, if the kind accepts any.

        Raises:
            InputError: If a run cannot be created from `settings`.
        """

    def explain_incomparable(self, first: SettingsT, second: SettingsT) -> str:
        """Return why runs with these unresolved settings cannot test a claim about their difference, or ""."""
        return ""

    def benefits_from_gpu(self, settings: SettingsT) -> bool:
        """Return whether a GPU trains and evaluates a run faster than the CPU does."""
        return False

    def get_device_name(self, settings: SettingsT) -> str:
        """Return the `device` setting, with "auto" replaced by "cpu" for a run that a GPU does not speed up."""
        if settings.device == "auto" and not self.benefits_from_gpu(settings):
            return "cpu"
        return settings.device

    def list_devices(self, settings: SettingsT) -> list[str]:
        """Return the name of every device that a run uses."""
        return [settings.device]

    def supports_data_parallel(self, settings: SettingsT) -> bool:
        """Return whether several processes can train the run together, under torchrun."""
        return False

    def get_external_path(self, run: Run) -> Path | None:
        """Return the path of the run's subject, if it is a file that the run reads but does not store."""
        return None

    def check_subject_file(self, run: Run) -> None:
        """Raise an `InputError` if the run's file `subject_file_name` is missing or cannot be parsed."""
        return

    def get_repeat_subject(self, run: Run) -> str:
        """Return the value of the subject setting that gives a new run the input of `run`, in any working directory."""
        return run.settings[self.settings_class.subject_name]

    def list_external_files(self, run: Run) -> list[Path]:
        """Return every file outside the run directory that training reads. All are in or below one directory."""
        path = self.get_external_path(run)
        return [] if path is None else [path]

    # Resources

    @abstractmethod
    def estimate_time_costs(self, settings: SettingsT) -> TimeCosts:
        """Estimate the times of a run with resolved `settings`. A study scales them by the speed that it measures."""

    @abstractmethod
    def estimate_memory_bytes(self, run: Run) -> float:
        """Estimate the peak memory of `run`, including `LIBRARY_BYTES`."""

    def check_disk_space(self, run: Run) -> None:
        """Raise an `InputError` if the data that `run` generates does not fit on the disk."""
        return

    def check_memory(self, run: Run, required_bytes: float) -> None:
        """Raise an `InputError` if `required_bytes` exceeds the memory that is available to `run`."""
        device_name = self.get_device_name(run.get_settings(self.settings_class))
        gpu_bytes = None
        if required_bytes > resources.get_memory_limit() and device_name != "cpu":
            from core.utils.devices import get_gpu_memory  # Imports torch, so only when the answer depends on it.

            gpu_bytes = get_gpu_memory(device_name)

        resources.check_memory(required_bytes, "This run", self.memory_remedy, gpu_bytes=gpu_bytes)

    def check_resources(self, run: Run) -> None:
        """Raise an `InputError` if `run` needs more disk space or memory than there is, before it allocates any."""
        self.check_disk_space(run)
        self.check_memory(run, self.estimate_memory_bytes(run))

    # Supported commands

    def check_inference_command(self, run: Run, command: str, *, requested_command: str | None = None) -> None:
        """Raise an `InputError` unless `command`, such as "predict", applies to `run`.

        The message names `requested_command` instead, if that is another command that applies to the same runs.
        """
        if command == self.inference_command:
            return

        alternative = self.inference_command or "evaluate"
        unsupported = requested_command or command
        raise InputError(
            f"Run {run.name!r} is {self.description}, which does not support {unsupported}; use `oplab {alternative}`."
        )

    def check_evaluation_file(self, run: Run) -> None:
        """Raise a `SettingError` unless `run` can be evaluated on a data file."""
        if not self.supports_evaluation_file:
            raise SettingError(
                "Run {name!r} is {description}, which is not evaluated on a data file; omit $data.",
                name=run.name,
                description=self.description,
            )

    # Presentation

    @abstractmethod
    def format_primary_metric(self, metrics: Mapping[str, Any]) -> str:
        """Return the primary metric with its label, such as "HCT 70", or "" if `metrics` lacks it."""

    def format_live_metrics(self, latest: Mapping[str, Any]) -> list[str]:
        """Format the logged metrics for a progress line. The loss is shown until the first live metric is logged."""
        has_live_metric = any(name in latest for name in self.live_metric_formats)
        formats = self.live_metric_formats if has_live_metric else LOSS_FORMATS

        texts = []
        for name, format_string in formats.items():
            if latest.get(name) is not None:
                texts.append(format_string.format(latest[name]))
        return texts

    def format_model_title(self, settings: Mapping[str, Any]) -> str:
        """Return the display title of the model that `settings` describe, such as "MAWNO"."""
        return registry.get_title(settings["model"])

    def format_short_model_title(self, settings: Mapping[str, Any]) -> str:
        """Return the model's title for a plot legend, without any details that `format_model_title` adds."""
        return self.format_model_title(settings)

    def format_missing_metric(self, name: str, metrics: Mapping[str, Any]) -> str:
        """Return the text to show for the metric `name`, whose value in `metrics` is None."""
        return "undefined"

    def get_censored_value(self, name: str, metrics: Mapping[str, Any]) -> float | None:
        """Return the bound that replaces the metric `name` in statistics if it is None for exceeding that bound."""
        return None

    def summarize_arrays(self, arrays: Mapping[str, Any]) -> dict[str, Any]:
        """Return the entries that an evaluation's `arrays` add to its JSON summary."""
        return {}
