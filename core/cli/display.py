"""The output of each command: a JSON summary for `--json`, and text otherwise."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Console
from rich.table import Table

from core.api.outputs import Trajectory
from core.execution.formatting import format_data_description
from core.execution.repetition import format_run_command
from core.tracking.run import Run
from core.tracking.run_format import UNSUCCESSFUL_STATUSES, RunStatus

if TYPE_CHECKING:
    from core.api.studies import StudyResult

PIPED_OUTPUT_WIDTH = 200  # Characters. Rich would otherwise wrap piped output at 80.
LABEL_WIDTH = 19
RUN_SUMMARY_KEYS = ("run", "status", "seconds", "steps", "parameters")


class CommandOutput(ABC):
    """The result of a command, in printable form.

    Attributes:
        summary: The JSON value that `--json` prints.
    """

    summary: Any

    @property
    def is_unsuccessful(self) -> bool:
        """Whether the command's work failed, diverged or did not converge."""
        return self.summary["status"] in UNSUCCESSFUL_STATUSES

    def print_json(self) -> None:
        """Print `summary` to standard output, on one line."""
        print(json.dumps(self.summary, allow_nan=False))

    def print_text(self) -> None:
        """Print the result to standard output, for people to read."""
        console = Console(markup=False, highlight=False, emoji=False)
        if not console.is_terminal:
            console.width = PIPED_OUTPUT_WIDTH
        self._write_text(console)

    @abstractmethod
    def _write_text(self, console: Console) -> None: ...

    def _write_message(self, console: Console) -> None:
        if self.summary["message"]:
            console.out(self.summary["message"])


class TrainedRunOutput(CommandOutput):
    """A run that the command trained."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.summary = run.summary()

    def _write_text(self, console: Console) -> None:
        values = {key: self.summary[key] for key in RUN_SUMMARY_KEYS}
        values |= self.summary["metrics"]
        values["folder"] = self.summary["folder"]
        values["repeat with"] = format_run_command(self._run)

        for label, value in values.items():
            console.out(f"{label:<{LABEL_WIDTH}} {self._format_value(label, value)}")
        self._write_message(console)

    def _format_value(self, name: str, value: object) -> str:
        if isinstance(value, list):
            interval_ends = [self._format_value(name, end) for end in value]
            return " to ".join(dict.fromkeys(interval_ends))
        if value is None:
            return self._run.task_spec.format_missing_metric(name, self.summary["metrics"])
        if isinstance(value, float):
            return f"{value:.4g}"
        return str(value)


class StoredRunOutput(TrainedRunOutput):
    """A run that the command did not train, so that its status does not affect the exit code."""

    @property
    def is_unsuccessful(self) -> bool:
        return False


class RunListOutput(CommandOutput):
    """A table of runs."""

    def __init__(self, runs: list[Run]) -> None:
        self._runs = runs
        self.summary = [run.summary() for run in runs]

    @property
    def is_unsuccessful(self) -> bool:
        return False

    def _write_text(self, console: Console) -> None:
        table = Table("Run", "Kind", "Status", "Seconds", "Result", box=None, pad_edge=False)
        for run, summary in zip(self._runs, self.summary):
            primary_metric = run.task_spec.format_primary_metric(summary["metrics"])
            table.add_row(run.name, run.kind, str(summary["status"]), f"{summary['seconds']:.1f}", primary_metric)
        console.print(table)


class DataDescriptionOutput(CommandOutput):
    """What was inferred about a trajectory file."""

    def __init__(self, properties: dict[str, Any]) -> None:
        description = {name: value for name, value in properties.items() if isinstance(value, str)}
        values = {name: value for name, value in properties.items() if name not in description}
        self.summary = {"status": RunStatus.FINISHED, "message": "", "data": description, **values}

    def _write_text(self, console: Console) -> None:
        console.out(format_data_description(self.summary["data"]))


class StudyOutput(CommandOutput):
    """A study's verdicts, and the paths of its files."""

    def __init__(self, result: "StudyResult") -> None:
        self._verdicts = result.verdicts
        self.summary = result.summary()

    def _write_text(self, console: Console) -> None:
        for result in self._verdicts:
            console.out(f"{result.verdict.capitalize()}: {result.claim} Ours: {result.ours}.")
        console.out(f"Wrote {self.summary['results']} and {self.summary['report']}")
        self._write_message(console)


class FileOutput(CommandOutput):
    """A file that the command wrote to `path`."""

    def __init__(self, path: str) -> None:
        self.summary = {"out": path, "status": RunStatus.FINISHED, "message": ""}

    def _write_text(self, console: Console) -> None:
        console.out(f"Wrote {self.summary['out']}")


class ArrayFileOutput(CommandOutput):
    """An array that the command wrote to `path`. `divergence_message` is empty unless its values diverged."""

    def __init__(self, path: str, shape: tuple[int, ...], divergence_message: str) -> None:
        status = RunStatus.DIVERGED if divergence_message else RunStatus.FINISHED
        self.summary = {"out": path, "status": status, "message": divergence_message, "shape": shape}

    def _write_text(self, console: Console) -> None:
        shape_text = " × ".join(str(length) for length in self.summary["shape"])
        console.out(f"Wrote {self.summary['out']}: {shape_text}")
        self._write_message(console)


class TrajectoryOutput(ArrayFileOutput):
    """An ODE trajectory."""

    def __init__(self, trajectory: Trajectory, path: str) -> None:
        undefined_indices = np.flatnonzero(~np.isfinite(trajectory.y[-1]))
        message = ""
        if trajectory.message:
            message = f"{trajectory.message} Later values are NaN."
        elif len(undefined_indices):
            message = f"{trajectory.names[undefined_indices[0]]} is not finite at the end time; check its definition."

        super().__init__(path, trajectory.y.shape, message)
        self.summary["names"] = trajectory.names


class FramesOutput(ArrayFileOutput):
    """Trajectories of a field, of shape (trajectories, frames, ...)."""

    def __init__(self, frames: np.ndarray, path: str) -> None:
        last_frames = frames[:, -1].reshape(len(frames), -1)
        diverged_count = int(np.isnan(last_frames).any(axis=1).sum())

        message = ""
        if diverged_count:
            message = f"{diverged_count} of {len(frames)} trajectories diverged, and are NaN from that frame on."

        super().__init__(path, frames.shape, message)
        self.summary["diverged"] = diverged_count


class GeneratedFileOutput(FramesOutput):
    """Trajectories that were solved from random initial conditions."""

    def __init__(self, frames: np.ndarray, path: str) -> None:
        from core.data.io.lpsda import read_seed  # Imports h5py.

        super().__init__(frames, path)
        self.summary["seed"] = read_seed(Path(path).expanduser())


def build_output(command: str, result: Any, keywords: dict[str, Any]) -> CommandOutput:
    """Wrap the `result` of calling the function `command` of `core` with `keywords`."""
    match command:
        case "solve" | "predict":
            return TrajectoryOutput(result, keywords["out"])
        case "generate":
            return GeneratedFileOutput(result, keywords["out"])
        case "rollout":
            return FramesOutput(result, keywords["out"])
        case "plot" | "export":
            return FileOutput(keywords["out"])
        case "inspect":
            return DataDescriptionOutput(result)
        case "study":
            return StudyOutput(result)
        case "runs":
            return RunListOutput(result)
        case "evaluate" | "show" | "stop":
            return StoredRunOutput(result)
        case _:  # Every other command trains a run.
            return TrainedRunOutput(result)
