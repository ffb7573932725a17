"""The verdict and the table that compare the two time steppers."""

from collections.abc import Collection
from html import escape

from core.plots.colors import assign_colors
from core.tasks.pde_stepper.formatting import format_comparison, format_correlation_time, format_history_use
from core.tasks.pde_stepper.settings import TrainSettings
from core.tracking.run_format import ACTIVE_STATUSES, Metrics, StatusRecord
from core.utils.html import format_metric, render_table
from dashboard.components.html_view import render_placeholder
from dashboard.components.run_markup import render_legend_entry, render_status
from dashboard.components.training_panel import TrainingPanel

HEADER = (
    "Model",
    "Status",
    "HCT 0.9",
    "HCT 0.8",
    "Rollout error",
    "One-step error",
    "Diverged",
    "Seconds",
    "Parameters",
)
# Two runs are compared fairly if the ratio of their training times, and of their parameter counts, is at most this.
MAX_FAIR_RATIO = 1.1


def render_scoreboard(training: TrainingPanel[TrainSettings]) -> str:
    """Return the verdict, followed by an HTML table with a row for each model."""
    colors = assign_colors(training.model_settings)
    rows = [_render_row(label, training.records.get(label), color) for label, color in colors.items()]
    verdict = f'<p class="verdict">{escape(_format_verdict(training))}</p>'
    history_notes = [format_history_use(label, record["metrics"]) for label, record in training.records.items()]
    footnote = f"<p><small>{escape(' '.join(history_notes).strip())}</small></p>"
    return verdict + render_table("Scoreboard", HEADER, rows) + footnote


def _has_test_metrics(record: StatusRecord) -> bool:
    return "horizon" in record["metrics"]


def _render_row(label: str, record: StatusRecord | None, color: str) -> list[str]:
    name = render_legend_entry(label, color)
    if record is None:
        return [name, render_placeholder("not trained at these settings: press Train")]

    if _has_test_metrics(record):
        metric_cells = _render_test_cells(record["metrics"])
    else:
        metric_cells = _render_validation_cells(record)

    cost_cells = [f"{record['seconds']:.0f}", format_metric(record["parameters"], ",")]
    return [name, render_status(record), *metric_cells, *cost_cells]


def _render_validation_cells(record: StatusRecord) -> list[str]:
    correlation_time = record.get("latest", {}).get("valid_hct_0.9")
    time_cell = "–" if correlation_time is None else f"{correlation_time:g}<br><small>on validation</small>"
    return [time_cell, "–", "–", "–", "–"]


def _render_test_cells(metrics: Metrics) -> list[str]:
    return [
        _render_correlation_time(metrics, "hct_0.9"),
        _render_correlation_time(metrics, "hct_0.8"),
        _render_rollout_error(metrics),
        format_metric(metrics["one_step_error"]),
        f"{metrics['diverged']}&nbsp;of&nbsp;{metrics['trajectories']}",
    ]


def _render_rollout_error(metrics: Metrics) -> str:
    if "rollout_error" not in metrics:  # A run of format 1.
        return "–"
    persistence_text = f"persistence {metrics['persistence_error']:.2g}"
    return f"{format_metric(metrics['rollout_error'])}<br><small>{persistence_text}</small>"


def _render_correlation_time(metrics: Metrics, metric_name: str) -> str:
    horizon = metrics["horizon"]
    estimate = format_correlation_time(metrics[metric_name], horizon)
    limits = [format_correlation_time(limit, horizon) for limit in metrics[f"{metric_name}_interval"]]
    return f"{estimate}<br><small>{' to '.join(limits)}</small>"


def _format_verdict(training: TrainingPanel[TrainSettings]) -> str:
    if not training.model_settings:
        return "Correct the invalid setting to compare the models."
    if training.filter_runs(ACTIVE_STATUSES):
        return "Training: the verdict follows once both models are scored on the test trajectories."
    if len(training.model_settings) == 1:
        return "Both sides are the same model; change one to compare them."

    scored_records = {label: record for label, record in training.records.items() if _has_test_metrics(record)}
    if len(scored_records) < 2:
        return "Press Train to see which of the two lasts longer."

    metrics_by_label = {label: record["metrics"] for label, record in scored_records.items()}
    return " ".join([format_comparison(metrics_by_label), *_list_caveats(scored_records.values())])


def _list_caveats(records: Collection[StatusRecord]) -> list[str]:
    caveats = ["This is one seed per model; another seed can change the result."]

    training_seconds = [record["seconds"] for record in records]
    if max(training_seconds) > MAX_FAIR_RATIO * min(training_seconds):
        caveats.append("They trained for different times; press Train for a fair comparison.")

    parameter_counts = [record["parameters"] or 0 for record in records]
    if max(parameter_counts) > MAX_FAIR_RATIO * min(parameter_counts):
        sizes = " and ".join(f"{count:,}" for count in parameter_counts)
        caveats.append(f"They differ in size, with {sizes} parameters; set Size under Advanced for a fair comparison.")
    return caveats
