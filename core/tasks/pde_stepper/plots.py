"""The plots of a time stepper, from the example rollout and the statistics in its snapshot."""

from typing import Literal, NamedTuple

import holoviews as hv
import numpy as np

from core import plots
from core.errors import InputError, SettingError, make_invalid_choice_error
from core.plots import Plot
from core.plots.arrays import Interval, compute_axis_range
from core.plots.rollouts import animate_profile
from core.plots.runs import RunPlots
from core.plots.training import build_log_plots, get_run_label, plot_run_convergence
from core.tasks.pde_stepper.data import open_dataset
from core.tasks.pde_stepper.examples import Example, read_example
from core.tasks.pde_stepper.settings import TrainSettings
from core.tracking.fingerprints import check_data_files
from core.tracking.run import Run

TRUTH_LABEL = "Truth"
SPLIT_TITLES = {"valid": "validation", "test": "test"}

Source = Literal["truth", "rollout", "error"]


class _Field(NamedTuple):
    """One field of a run's `example`. `truth` and `error` have shape (frames, points)."""

    example: Example
    name: str
    label: str
    truth: np.ndarray
    error: np.ndarray

    @property
    def rollouts(self) -> dict[str, np.ndarray]:
        return {TRUTH_LABEL: self.truth, self.label: self.truth + self.error}


def _load_example(run: Run, label: str) -> tuple[Example, list[str]]:
    """Return the example rollout of `run`, and the names of its fields."""
    snapshot = run.snapshot()
    settings = run.get_settings(TrainSettings)
    try:
        check_data_files(run)
        dataset = open_dataset(settings, base_directory=run.folder)
        return read_example(dataset, dt=settings.dt, snapshots={label: snapshot}), dataset.field_names
    except InputError:
        # The data file, which had the origin of the coordinates and the names of the fields, is gone or has changed.
        truth = snapshot["truth"]
        error = np.full_like(truth, np.nan)
        error[: len(snapshot["error"])] = snapshot["error"]
        example = Example(
            truth=truth,
            errors={label: error},
            gates={label: snapshot["gate"]} if "gate" in snapshot else {},
            t_start=0,
            dt=settings.dt * int(snapshot.get("every", 1)),
            x_start=0,
            length=float(snapshot["length"]),
        )
        return example, [f"Field {index}" for index in range(truth.shape[1])]


def _load_field(run: Run, field: int) -> _Field:
    label = get_run_label(run)
    example, field_names = _load_example(run, label)
    if not 0 <= field < len(field_names):
        raise SettingError("$field must be an index below {count}; got {field}.", count=len(field_names), field=field)
    return _Field(example, field_names[field], label, example.truth[:, field], example.errors[label][:, field])


def _compute_color_range(truth: np.ndarray, source: Source) -> Interval:
    """Return the range of the truth, or for an error a range of that width around 0."""
    low = float(np.nanmin(truth))
    high = float(np.nanmax(truth))
    half_width = (high - low) / 2 or 1.0
    center = 0 if source == "error" else (low + high) / 2
    return center - half_width, center + half_width


def _make_space_time(field: _Field, source: Source, title: str | None = None) -> Plot:
    arrays = {"truth": field.truth, "rollout": field.rollouts[field.label], "error": field.error}
    titles = {"truth": TRUTH_LABEL, "rollout": f"Rollout of {field.label}", "error": f"Error of {field.label}"}
    if source not in arrays:
        raise make_invalid_choice_error("source", source, arrays)

    example = field.example
    return plots.space_time(
        arrays[source],
        example.dt,
        example.length,
        _compute_color_range(field.truth, source),
        title or titles[source],
        f"Error in {field.name}" if source == "error" else field.name,
        t_start=example.t_start,
        x_start=example.x_start,
    )


def _plot_space_time(run: Run, *, source: Source = "rollout", field: int = 0, title: str | None = None) -> Plot:
    return _make_space_time(_load_field(run, field), source, title)


def _plot_profile(run: Run, *, frame: int | None = None, field: int = 0, title: str | None = None) -> Plot:
    """Plot one `frame` of the example; by default the last one that the rollout reached."""
    data = _load_field(run, field)
    frame_count = len(data.truth)
    if frame is None:
        frame = int(np.flatnonzero(np.isfinite(data.error).all(axis=1)).max(initial=0))
    if not -frame_count <= frame < frame_count:
        raise SettingError("$frame must be an index below {count}; got {frame}.", count=frame_count, frame=frame)

    example = data.example
    time = example.t_start + example.dt * (frame % frame_count)
    frames = {label: u[frame] for label, u in data.rollouts.items()}
    title = title or f"Spatial profile at t = {time:.9g}"
    return plots.profile(frames, example.length, label=data.name, x_start=example.x_start, title=title)


def _plot_correlation(run: Run, *, horizon: float = 0, title: str | None = None) -> Plot:
    snapshot = run.snapshot()
    label = get_run_label(run)
    title = title or f"Correlation with the {SPLIT_TITLES[str(snapshot['split'])]} trajectories"
    curves = {label: snapshot["correlation"]}
    return plots.correlation(curves, run.settings["dt"], {label: snapshot["quartiles"]}, horizon, title=title)


def _plot_spectra(run: Run, **keywords: str) -> Plot:
    true_spectrum, model_spectrum = run.snapshot()["spectrum"]
    return plots.spectra({TRUTH_LABEL: true_spectrum, get_run_label(run): model_spectrum}, **keywords)


def _plot_rollout_error(run: Run, **keywords: str) -> Plot:
    snapshot = run.snapshot()
    if "rollout_errors" not in snapshot:
        raise InputError(f"Run {run.name!r} stores no rollout errors; they are measured when its training ends.")
    return plots.rollout_error({get_run_label(run): snapshot["rollout_errors"]}, run.settings["dt"], **keywords)


def _plot_gate(run: Run, *, title: str = "MoNO gate weights") -> Plot:
    example, _ = _load_example(run, get_run_label(run))
    if not example.gates:
        raise SettingError("Run {run!r} has no gate; that requires $mixing 'mono'.", run=run.name)
    return plots.gate(example.gates, example.dt, t_start=example.t_start, title=title)


def _build_overview(run: Run) -> dict[str, Plot]:
    field = _load_field(run, 0)
    overview = {
        "truth": _make_space_time(field, "truth"),
        "rollout": _make_space_time(field, "rollout"),
        "error": _make_space_time(field, "error"),
        "correlation": _plot_correlation(run),
        "spectra": _plot_spectra(run),
    }
    if "rollout_errors" in run.snapshot():
        overview["rollout_error"] = _plot_rollout_error(run)
    if field.example.gates:
        overview["gate"] = _plot_gate(run)
    return overview | build_log_plots(run)


def _build_animation(run: Run) -> hv.HoloMap:
    field = _load_field(run, 0)
    example = field.example
    scale = compute_axis_range([field.truth.ravel()])
    return animate_profile(
        field.rollouts, example.dt, example.length, scale, field.name, t_start=example.t_start, x_start=example.x_start
    )


PLOTS = RunPlots(
    _build_overview,
    {
        "space_time": _plot_space_time,
        "profile": _plot_profile,
        "correlation": _plot_correlation,
        "rollout_error": _plot_rollout_error,
        "spectra": _plot_spectra,
        "gate": _plot_gate,
        "convergence": plot_run_convergence,
    },
    _build_animation,
)
