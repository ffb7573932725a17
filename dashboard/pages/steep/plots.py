"""The plots of trajectories, errors and their wavelet coefficients."""

import functools
from typing import NamedTuple

import numpy as np

from core import plots
from core.plots.arrays import compute_peak_magnitudes
from core.plots.colors import REFERENCE_LABEL
from core.tracking.run import Run
from core.tracking.run_format import LOG_FILE
from core.utils.files import get_modification_time_ns
from dashboard.pages.steep.scene import FAMILY_LABEL, MAX_CACHED_SCENES, Scene
from dashboard.pages.steep.view_controls import ViewOptions
from dashboard.services import run_cache
from dashboard.services.run_cache import Snapshot

NO_MODEL_MESSAGE = "Press Train to fit a model."


class PlotContent(NamedTuple):
    """A plot, and the text to show in it if it has no data."""

    plot: plots.Plot
    empty_message: str = ""


class _FitVersion(NamedTuple):
    """A fit's run under its label, with the modification times of the files that are plotted."""

    label: str
    run: Run
    snapshot_version: int
    log_version: int


def build_scene_plots(scene: Scene, fit_runs: dict[str, Run], options: ViewOptions) -> dict[str, PlotContent]:
    """Build the plots that need no activations, or return them from a cache that all sessions share.

    Args:
        scene: The reference and the family's prediction.
        fit_runs: The fits that match the controls, by label.
        options: The values of the view controls.

    Returns:
        The plots by name. The caller must not modify the dictionary.
    """
    fit_versions = []
    for label, run in fit_runs.items():
        log_version = get_modification_time_ns(run.folder / LOG_FILE)
        fit_versions.append(_FitVersion(label, run, run_cache.get_snapshot_version(run), log_version))

    has_prediction = scene.get_prediction() is not None
    return _build_scene_plots(scene, tuple(fit_versions), options, has_prediction)


@functools.cache
def build_empty_plots() -> dict[str, plots.Plot]:
    """Return every plot without data, by name, for a page that opens with invalid controls."""
    t_end = 1.0
    heatmap = plots.wavelet_heatmap(None, t_end)
    return {
        "trajectories": plots.trajectories({}, []),
        "phase": plots.phase_portrait({}, []),
        "error": plots.error_over_time({}, np.ones(1), t_end),
        "convergence": plots.convergence({}),
        "reference-wavelets": heatmap,
        "model-wavelets": heatmap,
        "block": plots.block_coefficients(None, "Inside a block"),
        "attention": plots.attention(None, "Attention"),
    }


@functools.lru_cache(maxsize=MAX_CACHED_SCENES)
def _build_scene_plots(
    scene: Scene, fit_versions: tuple[_FitVersion, ...], options: ViewOptions, has_prediction: bool
) -> dict[str, PlotContent]:
    """Build the result of `build_scene_plots`. `has_prediction` is only part of the cache key."""
    fit_runs = {version.label: version.run for version in fit_versions}
    snapshots = collect_snapshots(scene, fit_runs)
    curves = {REFERENCE_LABEL: (scene.t, scene.reference)}
    errors = {}
    for label, snapshot in snapshots.items():
        curves[label] = (snapshot["t"], snapshot["y"])
        errors[label] = (snapshot["t"], snapshot["error"])

    state_names = scene.system.states
    peaks = compute_peak_magnitudes(scene.reference)
    time_name = scene.system.time_name
    error_plot = plots.error_over_time(errors, peaks, scene.t[-1], t_start=scene.t[0], time_name=time_name)
    contents = {
        "trajectories": PlotContent(plots.trajectories(curves, state_names, time_name=time_name)),
        "phase": PlotContent(plots.phase_portrait(curves, state_names, options.state_index)),
        "error": PlotContent(error_plot, NO_MODEL_MESSAGE),
        "convergence": PlotContent(plots.convergence(run_cache.load_logs(fit_runs)), NO_MODEL_MESSAGE),
    }

    model_label = get_shown_label(snapshots, options)
    return contents | _build_wavelet_plots(scene, snapshots.get(model_label), model_label, options, peaks)


def get_shown_label(snapshots: dict[str, Snapshot], options: ViewOptions) -> str:
    """Return the label of the selected model, or else of the first fit or the family in `snapshots`, or ""."""
    fits_first = sorted(snapshots, key=lambda label: label == FAMILY_LABEL)
    return options.model_label or next(iter(fits_first), "")


def collect_snapshots(scene: Scene, fit_runs: dict[str, Run]) -> dict[str, Snapshot]:
    """Return the arrays `t`, `y` and `error` of the family and of each fit, by label."""
    snapshots = {}
    prediction = scene.get_prediction()
    if prediction is not None:
        snapshots[FAMILY_LABEL] = {"t": scene.t, "y": prediction.y, "error": prediction.y - scene.reference}
    return snapshots | run_cache.load_snapshots(fit_runs)


def format_possessive(model_label: str) -> str:
    """Return `model_label` as a possessive, for a plot's title."""
    if not model_label:
        return "the model's"
    if model_label == FAMILY_LABEL:
        return "the family's"
    return f"{model_label}'s"


def _build_wavelet_plots(
    scene: Scene, snapshot: Snapshot | None, model_label: str, options: ViewOptions, peaks: np.ndarray
) -> dict[str, PlotContent]:
    state_index = options.state_index
    state_name = scene.system.states[state_index]

    def build_heatmap(signal: np.ndarray | None, subject: str) -> PlotContent:
        plot = plots.wavelet_heatmap(
            signal,
            scene.request.t_end,
            options.wavelet,
            options.level_count,
            title=f"Wavelets of {subject}",
            peak=peaks[state_index],
            points=scene.request.point_count,
            t_start=scene.t[0],
            time_name=scene.system.time_name,
        )
        return PlotContent(plot, NO_MODEL_MESSAGE)

    model_signal = None
    if snapshot is not None:
        array_name = "y" if options.show_output else "error"
        model_signal = snapshot[array_name][:, state_index]

    signal_name = "output" if options.show_output else "error"
    model_subject = f"{format_possessive(model_label)} {signal_name} in {state_name}"
    return {
        "reference-wavelets": build_heatmap(scene.reference[:, state_index], f"the reference's {state_name}"),
        "model-wavelets": build_heatmap(model_signal, model_subject),
    }
