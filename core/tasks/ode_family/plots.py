"""The plots of a family."""

from core import plots
from core.errors import make_unknown_name_error
from core.plots import Plot
from core.plots.runs import RunPlots
from core.plots.training import plot_run_convergence
from core.tasks.ode_common.plots import LabeledPrediction, TrajectoryPlots
from core.tasks.ode_common.prediction import predict_trajectory
from core.tasks.ode_common.system import load_run_system
from core.tasks.ode_family.settings import FamilySettings
from core.tracking.run import Run


def _load_prediction(run: Run) -> LabeledPrediction:
    """Predict the member that is nearest to the values in the run's equations."""
    constants = load_run_system(run).constants
    values = {}
    for name, (low, high) in run.get_settings(FamilySettings).get_varied_ranges().items():
        values[name] = min(max(constants[name], low), high)

    assignments = ", ".join(f"{name} = {value:g}" for name, value in values.items())
    return LabeledPrediction(predict_trajectory(run, values), "Family", f" at {assignments}")


def _plot_held_out_errors(run: Run, name: str | None = None, *, title: str = "Held-out error") -> Plot:
    names = list(run.get_settings(FamilySettings).vary)
    name = name or names[0]
    if name not in names:
        raise make_unknown_name_error("varied parameter", name, names)

    snapshot = run.snapshot()
    return plots.held_out_errors(snapshot["values"][:, names.index(name)], snapshot["relative_l2"], name, title=title)


def _build_overview(run: Run) -> dict[str, Plot]:
    # A family that has just started has a snapshot, but no checkpoint to predict with.
    overview = TRAJECTORY_PLOTS.build_overview(run) if run.state_path.exists() else {}
    return overview | {"held-out": _plot_held_out_errors(run), "convergence": plot_run_convergence(run)}


TRAJECTORY_PLOTS = TrajectoryPlots(_load_prediction)
PLOTS = RunPlots(_build_overview, TRAJECTORY_PLOTS.get_builders() | {"held_out_errors": _plot_held_out_errors})
