"""The table that compares the solver, the family and the fits."""

from core import registry
from core.metrics import compute_nmse, compute_relative_l2
from core.plots.colors import REFERENCE_LABEL, assign_colors
from core.tasks.ode_fit.settings import FitSettings
from core.tracking.run import Run
from core.tracking.run_format import RunStatus, StatusRecord
from core.utils.html import format_metric, render_table
from dashboard.components.html_view import render_placeholder
from dashboard.components.run_markup import render_legend_entry, render_status
from dashboard.components.training_panel import TrainingPanel
from dashboard.pages.steep.scene import FAMILY_LABEL, Scene

HEADER = ("Model", "Status", "Relative L2", "NMSE", "Seconds", "Parameters")


def render_scoreboard(scene: Scene | None, training: TrainingPanel[FitSettings]) -> str:
    """Return an HTML table with a row for the solver, for the family if there is one, and for each selected model."""
    colors = assign_colors([REFERENCE_LABEL, FAMILY_LABEL, *training.model_settings])

    rows = [_render_solver_row(scene, colors[REFERENCE_LABEL])]
    if scene is not None and scene.family_run is not None:
        rows.append(_render_family_row(scene, scene.family_run, colors[FAMILY_LABEL]))
    for label, settings in training.model_settings.items():
        rows.append(_render_fit_row(label, settings, training.records.get(label), colors[label]))
    return render_table("Scoreboard", HEADER, rows)


def format_fit_message(record: StatusRecord) -> str:
    """Describe an unsuccessful fit. Its stored message names command-line options; this one names the controls."""
    reached_time = record["metrics"].get("reached")
    if reached_time is None:
        return record["message"]

    summary = f"{record['status']}; it reached t = {reached_time:.4g} in {record['seconds']:.1f} s."
    if record["status"] == RunStatus.NOT_CONVERGED:
        return f"{summary} Press Resume to give it more time. If that does not help, reduce End time or change Seed."
    if record["status"] == RunStatus.DIVERGED:
        return f"{summary} If the solution blows up, reduce End time; otherwise change Seed."
    return record["message"]


def _render_solver_row(scene: Scene | None, color: str) -> list[str]:
    name = render_legend_entry("CVODES", color, note="the classical reference")
    if scene is None:
        return [name, render_placeholder("not solved")]

    if scene.solver_error:
        return [name, render_placeholder(scene.solver_error)]
    return [name, "solved", "–", "–", f"{scene.solver_seconds:.3f}", "–"]


def _render_family_row(scene: Scene, family_run: Run, color: str) -> list[str]:
    model_title = registry.get_title(family_run.settings["model"])
    name = render_legend_entry(FAMILY_LABEL, color, note=f"{model_title} + Chebyshev series, supervised")

    prediction = scene.get_prediction()
    if prediction is None:
        return [name, render_placeholder(scene.family_error or "loading")]

    return [
        name,
        "predicted",
        format_metric(compute_relative_l2(prediction.y, scene.reference)),
        format_metric(compute_nmse(prediction.y, scene.reference, scene.system.nmse_offset)),
        f"{prediction.seconds:.3f}",
        format_metric(family_run.read_record()["parameters"], ","),
    ]


def _render_fit_row(label: str, settings: FitSettings, record: StatusRecord | None, color: str) -> list[str]:
    has_untrained_attention = settings.model == "mawno" and settings.recipe == "fast"
    name = render_legend_entry(label, color, note="attention untrained" if has_untrained_attention else "")
    if record is None:
        return [name, render_placeholder("not fitted at these settings: press Train")]

    metrics = record["metrics"] or record.get("latest", {})
    return [
        name,
        render_status(record),
        format_metric(metrics.get("relative_l2")),
        format_metric(metrics.get("nmse")),
        f"{record['seconds']:.1f}",
        format_metric(record["parameters"], ","),
    ]
