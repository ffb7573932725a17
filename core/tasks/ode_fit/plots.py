"""The plots of a fit."""

from core.plots import Plot
from core.plots.runs import RunPlots
from core.plots.training import get_run_label, plot_run_convergence
from core.tasks.ode_common.plots import LabeledPrediction, TrajectoryPlots
from core.tasks.ode_common.prediction import Prediction
from core.tasks.ode_common.system import load_run_system
from core.tracking.run import Run


def _load_prediction(run: Run) -> LabeledPrediction:
    snapshot = run.snapshot()
    prediction = Prediction(load_run_system(run), snapshot["t"], snapshot["y"])
    return LabeledPrediction(prediction, get_run_label(run))


def _build_overview(run: Run) -> dict[str, Plot]:
    return TRAJECTORY_PLOTS.build_overview(run) | {"convergence": plot_run_convergence(run)}


TRAJECTORY_PLOTS = TrajectoryPlots(_load_prediction)
PLOTS = RunPlots(_build_overview, TRAJECTORY_PLOTS.get_builders())
