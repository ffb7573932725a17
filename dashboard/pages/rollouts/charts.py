"""The plots of the long rollouts page."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from core import plots
from core.plots import Plot
from core.plots.arrays import Interval
from core.plots.rollouts import animate_profile
from core.plots.wavelets import build_level_heatmap
from core.tracking.run import Run
from dashboard.pages.rollouts.scene import WAVELET_LEVEL_COUNT, Scene
from dashboard.services import run_cache

if TYPE_CHECKING:
    import holoviews as hv

TRUTH_LABEL = "Truth"
PROFILE_TITLE = "Profile at the cursor"
SPLIT_TITLES = {"valid": "validation", "test": "test"}
# The space above and below the profile, as a fraction of the amplitude.
PROFILE_PADDING = 0.1


def build_time_plots(scene: Scene) -> dict[str, Plot]:
    """Return the plots of the example trajectory against time, by name."""
    time_plots = {"truth": _build_heatmap(scene, scene.truth, TRUTH_LABEL, scene.value_range, scene.field_name)}
    error_range = (-scene.amplitude, scene.amplitude)
    for side, label in scene.model_labels.items():
        title = f"{side.upper()}: {label}"
        rollout = scene.rollouts.get(side)
        error = scene.errors.get(side)
        time_plots[f"rollout-{side}"] = _build_heatmap(scene, rollout, title, scene.value_range, scene.field_name)
        time_plots[f"error-{side}"] = _build_heatmap(scene, error, f"Error of {title}", error_range, "Error")

    time_plots["gate"] = plots.gate(scene.gates, scene.frame_spacing, t_start=scene.t_start, horizon=scene.t_end)
    return time_plots


def build_cursor_plots(scene: Scene, frame_index: int) -> dict[str, Plot]:
    """Return the plots of the frame `frame_index` of the example trajectory, by name."""
    frames = {label: u[frame_index] for label, u in _get_profile_rollouts(scene).items()}
    profile_range = _get_profile_range(scene)
    profile = plots.profile(
        frames, scene.domain_length, profile_range, scene.field_name, x_start=scene.x_start, title=PROFILE_TITLE
    )

    cursor_plots = {"profile": profile}
    for side in scene.model_labels:
        magnitudes = scene.wavelet_magnitudes.get(side)
        cursor_plots[f"wavelets-{side}"] = build_level_heatmap(
            None if magnitudes is None else magnitudes[frame_index],
            x_range=(scene.x_start, scene.x_start + scene.domain_length),
            level_count=WAVELET_LEVEL_COUNT,
            title=f"{side.upper()}'s error at the cursor: {scene.wavelet} detail",
            x_label="Position x",
        )
    return cursor_plots


def build_animation(scene: Scene) -> "hv.HoloMap":
    """Return the profiles of the truth and of the rollouts over time."""
    return animate_profile(
        _get_profile_rollouts(scene),
        scene.frame_spacing,
        scene.domain_length,
        _get_profile_range(scene),
        scene.field_name,
        t_start=scene.t_start,
        x_start=scene.x_start,
    )


def build_statistics_plots(runs: Mapping[str, Run], *, dt: float, horizon: float) -> dict[str, Plot]:
    """Return the plots over all trajectories of each run's latest evaluation, by name."""
    mean_correlations = {}
    quartiles = {}
    spectra: dict[str, np.ndarray] = {}
    rollout_errors = {}
    split_titles = set()
    for label, snapshot in run_cache.load_snapshots(runs).items():
        mean_correlations[label] = snapshot["correlation"]
        quartiles[label] = snapshot["quartiles"]
        true_spectrum, model_spectrum = snapshot["spectrum"]
        spectra.setdefault(TRUTH_LABEL, true_spectrum)
        spectra[label] = model_spectrum
        if "rollout_errors" in snapshot:
            rollout_errors[label] = snapshot["rollout_errors"]
        split_titles.add(SPLIT_TITLES[str(snapshot["split"])])
        horizon = max(horizon, dt * len(snapshot["correlation"]))

    splits = " and ".join(sorted(split_titles)) or "true"
    title = f"Correlation with the {splits} trajectories"
    return {
        "correlation": plots.correlation(mean_correlations, dt, quartiles, horizon, title=title),
        "rollout-error": plots.rollout_error(rollout_errors, dt),
        "spectra": plots.spectra(spectra),
    }


def map_profile_lines(scene: Scene) -> dict[str, str]:
    """Return the name of the heatmap that has the data of each line of the profile, by the line's label."""
    heatmap_names = {TRUTH_LABEL: "truth"}
    for side in scene.rollouts:
        heatmap_names[scene.model_labels[side]] = f"rollout-{side}"
    return heatmap_names


def _build_heatmap(scene: Scene, u: np.ndarray | None, title: str, color_range: Interval, color_label: str) -> Plot:
    return plots.space_time(
        u,
        scene.frame_spacing,
        scene.domain_length,
        color_range,
        title,
        color_label,
        horizon=scene.t_end,
        t_start=scene.t_start,
        x_start=scene.x_start,
    )


def _get_profile_rollouts(scene: Scene) -> dict[str, np.ndarray]:
    rollouts = {}
    if scene.truth is not None:
        rollouts[TRUTH_LABEL] = scene.truth
    for side, rollout in scene.rollouts.items():
        rollouts[scene.model_labels[side]] = rollout
    return rollouts


def _get_profile_range(scene: Scene) -> Interval:
    low, high = scene.value_range
    padding = PROFILE_PADDING * scene.amplitude
    return low - padding, high + padding
