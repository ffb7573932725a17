"""The plots of a network's inner state: a block's coefficients and its attention map."""

import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from core import plots, registry
from core.tracking.run import Run
from core.tracking.run_format import ACTIVE_STATUSES
from dashboard.pages.steep.plots import (
    NO_MODEL_MESSAGE,
    PlotContent,
    collect_snapshots,
    format_possessive,
    get_shown_label,
)
from dashboard.pages.steep.scene import Scene, find_model_error
from dashboard.pages.steep.view_controls import ViewOptions
from dashboard.services import background
from dashboard.services.run_cache import Snapshot

if TYPE_CHECKING:
    from torch import nn

MAX_CACHED_ACTIVATIONS = 16


class _Activations(NamedTuple):
    """One block's coarsest detail coefficients and attention weights, or a `message` on why there are none."""

    coefficients: np.ndarray | None = None
    attention_weights: np.ndarray | None = None
    message: str = ""


def build_activation_plots(scene: Scene, fit_runs: dict[str, Run], options: ViewOptions) -> dict[str, PlotContent]:
    """Build the plots "block" and "attention", with the arguments of `build_scene_plots`."""
    snapshots = collect_snapshots(scene, fit_runs)
    model_label = get_shown_label(snapshots, options)
    run = scene.list_shown_runs(fit_runs).get(model_label)

    block_number = options.block_number
    activations = _Activations(message=NO_MODEL_MESSAGE)
    if run is not None:
        block_number = min(block_number, run.settings["blocks"])
        activations = _load_activations(scene, run, snapshots.get(model_label, {}), block_number - 1)

    attention_weights = activations.attention_weights
    attention_message = activations.message or f"{model_label} has no attention."
    if run is not None and run.settings["model"] == "mawno" and run.settings.get("recipe") == "fast":
        attention_weights = None
        attention_message = "The fast recipe leaves attention untrained."

    block_title = f"Inside block {block_number} of {format_possessive(model_label)} network"
    block_plot = plots.block_coefficients(activations.coefficients, block_title)
    attention_plot = plots.attention(attention_weights, f"Attention in block {block_number}")
    return {
        "block": PlotContent(block_plot, activations.message),
        "attention": PlotContent(attention_plot, attention_message),
    }


def _load_activations(scene: Scene, run: Run, snapshot: Snapshot, block_index: int) -> _Activations:
    """Return the activations in `snapshot`, which follow training, or else compute them with the stored model."""
    model_name = run.settings["model"]
    if model_name not in registry.WAVELET_MODELS:
        return _Activations(message=f"{registry.get_title(model_name)} has no wavelet blocks.")

    if "block_coefficients" in snapshot:
        attention_weights = snapshot["attention"][block_index] if "attention" in snapshot else None
        return _Activations(snapshot["block_coefficients"][block_index], attention_weights)

    if run.status in ACTIVE_STATUSES or not run.state_path.exists() or not background.is_torch_ready():
        return _Activations(message="Shown once the fit has ended.")

    model_error = find_model_error(run)
    if model_error:
        return _Activations(message=model_error)

    varied_values = tuple(scene.get_varied_values(run))
    return _capture_activations(run.load_cached_model(), block_index, varied_values, scene.system.t_start)


@functools.lru_cache(maxsize=MAX_CACHED_ACTIVATIONS)
def _capture_activations(
    model: "nn.Module", block_index: int, varied_values: tuple[float, ...], t_start: float
) -> _Activations:
    """Run `model` once. Only a family has `varied_values`."""
    from core.operators.probe import capture_activations

    return _Activations(*capture_activations(model, block_index, varied_values=varied_values, t_start=t_start))
