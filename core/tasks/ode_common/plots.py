"""The plots that fits and families share. Each compares one predicted trajectory with the solver's."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from core import plots, registry
from core.errors import SettingError
from core.plots import Plot
from core.plots.arrays import compute_peak_magnitudes
from core.plots.colors import REFERENCE_LABEL
from core.plots.odes import Curves
from core.plots.training import plot_run_convergence
from core.solvers.ode import solve_ode
from core.tasks.ode_common.prediction import Prediction
from core.tasks.ode_common.validation import get_varied_values
from core.tracking.run import Run


class LabeledPrediction(NamedTuple):
    """The trajectory that represents a run, its label in a legend, and a suffix for titles, such as " at B = 3"."""

    prediction: Prediction
    label: str
    title_suffix: str = ""


class TrajectoryPlots:
    """Builds the plots of a run's trajectory. The keywords of each method go to the function of `core.plots`.

    Args:
        load_prediction: Returns the trajectory that represents a run.
    """

    def __init__(self, load_prediction: Callable[[Run], LabeledPrediction]) -> None:
        self._load_prediction = load_prediction

    def get_builders(self) -> dict[str, Callable[..., Plot]]:
        """Return the `builders` of a `RunPlots`."""
        return {
            "trajectories": self.plot_trajectories,
            "phase_portrait": self.plot_phase_portrait,
            "error_over_time": self.plot_error,
            "wavelet_heatmap": self.plot_wavelets,
            "block_coefficients": self.plot_block_coefficients,
            "attention": self.plot_attention,
            "convergence": plot_run_convergence,
        }

    def build_overview(self, run: Run) -> dict[str, Plot]:
        """Return the trajectories, their error and, if there are several states, the phase portrait."""
        comparison = self._compare(run)
        overview = {"trajectories": _plot_trajectories(comparison)}
        if len(comparison.names) > 1:
            overview["phase"] = _plot_phase_portrait(comparison)
        overview["error"] = _plot_error(comparison)
        return overview

    def plot_trajectories(self, run: Run, **keywords: Any) -> Plot:
        return _plot_trajectories(self._compare(run), **keywords)

    def plot_phase_portrait(self, run: Run, **keywords: Any) -> Plot:
        return _plot_phase_portrait(self._compare(run), **keywords)

    def plot_error(self, run: Run, **keywords: Any) -> Plot:
        return _plot_error(self._compare(run), **keywords)

    def plot_wavelets(self, run: Run, *, state: int = 0, **keywords: Any) -> Plot:
        system, t, y = self._load_prediction(run).prediction
        if not 0 <= state < system.state_count:
            raise SettingError(
                "$state must be an index below {count}; got {state}.", count=system.state_count, state=state
            )

        defaults = {
            "wavelet": run.settings["wavelet"],
            "levels": run.settings["levels"],
            "title": f"Wavelet coefficients of {system.states[state]}",
            "t_start": t[0],
            "time_name": system.time_name,
        }
        return plots.wavelet_heatmap(y[:, state], t[-1], **(defaults | keywords))

    def plot_block_coefficients(self, run: Run, *, block: int = 1, **keywords: Any) -> Plot:
        coefficients, _ = self._capture_activations(run, block)
        return plots.block_coefficients(coefficients, **keywords)

    def plot_attention(self, run: Run, *, block: int = 1, **keywords: Any) -> Plot:
        _, weights = self._capture_activations(run, block)
        if weights is None or run.settings.get("recipe") == "fast":
            raise SettingError(
                "Run {run!r} has no trained attention; that requires $model 'mawno', and a $recipe other than 'fast'.",
                run=run.name,
            )
        return plots.attention(weights, **keywords)

    def _compare(self, run: Run) -> "_Comparison":
        (system, t, y), label, title_suffix = self._load_prediction(run)
        curves = {REFERENCE_LABEL: (t, solve_ode(system, t)), label: (t, y)}
        return _Comparison(curves, system.states, system.time_name, label, title_suffix)

    def _capture_activations(self, run: Run, block: int) -> tuple[np.ndarray, np.ndarray | None]:
        from core.operators.probe import capture_activations  # Imports torch.

        if run.settings["model"] not in registry.WAVELET_MODELS:
            raise SettingError(
                "Run {run!r} has no wavelet blocks; its $model is {model!r}.", run=run.name, model=run.settings["model"]
            )
        if not 1 <= block <= run.settings["blocks"]:
            raise SettingError(
                "$block must be from 1 to {count}; got {block}.", count=run.settings["blocks"], block=block
            )

        model = run.load_cached_model()
        system = self._load_prediction(run).prediction.system
        varied_values = get_varied_values(run, system)
        return capture_activations(model, block - 1, varied_values=varied_values, t_start=system.t_start)


class _Comparison(NamedTuple):
    """The `curves` of the reference and of the model `label`, and the `names` of the states."""

    curves: Curves
    names: list[str]
    time_name: str
    label: str
    title_suffix: str


def _plot_trajectories(comparison: _Comparison, *, title: str | None = None) -> Plot:
    title = title or f"Trajectories{comparison.title_suffix}"
    return plots.trajectories(comparison.curves, comparison.names, title=title, time_name=comparison.time_name)


def _plot_phase_portrait(comparison: _Comparison, *, state: int = 0, title: str | None = None) -> Plot:
    title = title or f"Phase portrait{comparison.title_suffix}"
    return plots.phase_portrait(comparison.curves, comparison.names, state, title=title)


def _plot_error(comparison: _Comparison, *, title: str | None = None) -> Plot:
    t, reference = comparison.curves[REFERENCE_LABEL]
    _, y = comparison.curves[comparison.label]
    errors = {comparison.label: (t, y - reference)}
    title = title or f"Pointwise error{comparison.title_suffix}"
    peaks = compute_peak_magnitudes(reference)
    return plots.error_over_time(errors, peaks, t[-1], title=title, t_start=t[0], time_name=comparison.time_name)
