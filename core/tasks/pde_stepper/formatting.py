"""Display text for time steppers and their metrics."""

import math
from collections.abc import Mapping
from typing import Any

from core import registry
from core.tasks.pde_stepper.recipe import BUILT_IN_RECIPES

PRIMARY_METRIC = "hct_0.9"
PRIMARY_INTERVAL = f"{PRIMARY_METRIC}_interval"
# A bootstrap over fewer trajectories underestimates the width of the interval; over one, the width is zero.
MIN_INTERVAL_TRAJECTORY_COUNT = 10


def format_short_model_title(settings: Mapping[str, Any]) -> str:
    """Return "MoNO", or a title such as "U-Net" or "Stacked U-Net", from `model`, `history` and `mixing`."""
    backbone_title = registry.get_title(settings["model"])
    if settings["history"] == 1:
        return backbone_title
    if settings["mixing"] == "mono":
        return "MoNO"
    return f"Stacked {backbone_title}"


def format_model_title(settings: Mapping[str, Any]) -> str:
    """Return the short title with any history, depth and scheme but the default, as in "MoNO (4 × U-Net, depth 1)"."""
    details = []
    history = settings["history"]
    if history > 1 and settings["mixing"] == "mono":
        details.append(f"{history} × {registry.get_title(settings['model'])}")
    elif history > 1:
        details.append(f"{history} frames")

    recipe = BUILT_IN_RECIPES.get(settings["model"])
    default_depth = None if recipe is None else recipe.depth
    if settings.get("depth") not in (None, default_depth):
        details.append(f"depth {settings['depth']}")
    if settings.get("scheme") not in (None, "one-step"):
        details.append(settings["scheme"])

    short_title = format_short_model_title(settings)
    if not details:
        return short_title
    return f"{short_title} ({', '.join(details)})"


def format_history_use(label: str, metrics: Mapping[str, Any]) -> str:
    """State how much the older frames contribute to the model `label`, or return "" if `metrics` do not say."""
    contribution = metrics.get("history_contribution")
    if contribution is None:
        return ""

    text = f"{label}: replacing the older frames by the newest changes the predicted increment by {contribution:.1%}"
    gate_weight = metrics.get("older_gate_weight")
    if gate_weight is None:
        return f"{text}."
    return f"{text}, and the gate gives them {gate_weight:.1%} of its weight."


def format_correlation_time(value: float | None, horizon: float) -> str:
    """Format a high-correlation time, which is None if it exceeds the `horizon` of the rollouts."""
    if value is None:
        return f"over {horizon:g}"
    return f"{value:g}"


def format_comparison(metrics_by_label: Mapping[str, Mapping[str, Any]]) -> str:
    """State which of two models has the longer high-correlation time, and whether their 95% intervals are disjoint.

    The intervals are used only if each comes from at least `MIN_INTERVAL_TRAJECTORY_COUNT` test trajectories.

    Args:
        metrics_by_label: The final metrics of exactly two runs, by the label to show for each.
    """
    times = {label: _to_comparable_time(metrics[PRIMARY_METRIC]) for label, metrics in metrics_by_label.items()}
    worse_label, better_label = sorted(times, key=lambda label: times[label])
    worse_metrics = metrics_by_label[worse_label]
    better_metrics = metrics_by_label[better_label]

    # On short trajectories, a model with a longer history starts later and so has a shorter horizon.
    common_horizon = min(worse_metrics["horizon"], better_metrics["horizon"])
    if times[worse_label] >= common_horizon:
        return f"Neither lasted longer: both kept a high correlation up to their common horizon of {common_horizon:g}."

    better_text = format_correlation_time(better_metrics[PRIMARY_METRIC], better_metrics["horizon"])
    if times[worse_label] == times[better_label]:
        return f"Neither lasted longer: both have a high-correlation time of {better_text}."

    worse_text = format_correlation_time(worse_metrics[PRIMARY_METRIC], worse_metrics["horizon"])
    return (
        f"{better_label} lasted longer than {worse_label}, with a high-correlation time of {better_text} against "
        f"{worse_text}, {_format_significance(better_metrics, worse_metrics)}."
    )


def _format_significance(better_metrics: Mapping[str, Any], worse_metrics: Mapping[str, Any]) -> str:
    trajectory_count = min(better_metrics["trajectories"], worse_metrics["trajectories"])
    if trajectory_count < MIN_INTERVAL_TRAJECTORY_COUNT:
        return (
            f"but judging the gap takes at least {MIN_INTERVAL_TRAJECTORY_COUNT} test trajectories, and this data "
            f"has {trajectory_count}"
        )

    better_lower_bound, _ = better_metrics[PRIMARY_INTERVAL]
    _, worse_upper_bound = worse_metrics[PRIMARY_INTERVAL]
    if min(_to_comparable_time(better_lower_bound), better_metrics["horizon"]) > _to_comparable_time(worse_upper_bound):
        return "and the gap exceeds the uncertainty"
    return "and the gap is within the uncertainty"


def _to_comparable_time(value: float | None) -> float:
    return math.inf if value is None else value
