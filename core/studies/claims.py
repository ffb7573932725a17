"""The rule that decides whether the results of a study support a claim."""

import itertools
import math
import statistics
from enum import StrEnum
from typing import NamedTuple

from core.settings import RunSettings
from core.studies.labels import format_group_label
from core.studies.results import Row, find_row_settings, get_metric
from core.studies.selection import select_trial_rows
from core.studies.study import Claim, ClaimSide, Study

MIN_RUN_COUNT = 3  # Per side of a claim.
SCIENTIFIC_NOTATION_THRESHOLD = 0.01

VERDICT_RULE = (
    "A claim says that one side's metric is larger than the other's. It is supported if every run of that side is "
    "above every run of the other, contradicted if every one is below, and otherwise undecided at this scale. Each "
    f"side needs {MIN_RUN_COUNT} runs, with which chance alone gives such an order once in 20 times. Where a claim "
    "names limits, values beyond one count as equal: two fits that both converged, or both failed, are a tie. The "
    "verdict is not comparable if the runs cannot test the claim, as when it is about attention and their recipe "
    "leaves attention untrained."
)


class Verdict(StrEnum):
    """The outcome of testing a claim."""

    SUPPORTED = "supported"
    CONTRADICTED = "contradicted"
    UNDECIDED = "undecided at this scale"
    NOT_COMPARABLE = "not comparable"


class ClaimResult(NamedTuple):
    """A claim and its verdict. The field names are the JSON keys of `oplab study --json`.

    Attributes:
        claim: The text of the claim.
        paper: What the paper reports.
        ours: The label, the median and the range of each side, and why they are not comparable if so, as text.
        verdict: The outcome under `VERDICT_RULE`.
    """

    claim: str
    paper: str
    ours: str
    verdict: Verdict


class _Sample(NamedTuple):
    """One side of a claim: its rows, the metric of those that have one, and its display text."""

    rows: list[Row]
    values: list[float]
    text: str


def evaluate_claims(study: Study, rows: list[Row]) -> list[ClaimResult]:
    """Apply `VERDICT_RULE` to each claim of `study`.

    Args:
        study: The study whose claims are tested.
        rows: Its results table. Runs that have not ended are ignored.

    Returns:
        One result per claim, in the order of the study file.
    """
    return [_evaluate_claim(study, claim, rows) for claim in study.claims]


def _evaluate_claim(study: Study, claim: Claim, rows: list[Row]) -> ClaimResult:
    matching_rows = select_trial_rows(study, rows, claim.where)
    larger = _collect_sample(study, claim.larger, claim.metric, matching_rows)
    smaller = _collect_sample(study, claim.smaller, claim.metric, matching_rows)
    comparison = f"{larger.text} against {smaller.text}"

    reason = _explain_incomparable(study, claim, larger.rows, smaller.rows)
    if reason:
        return ClaimResult(claim.text, claim.paper, f"{comparison}; {reason}", Verdict.NOT_COMPARABLE)

    verdict = _decide_verdict(_clip_values(larger.values, claim.clip), _clip_values(smaller.values, claim.clip))
    return ClaimResult(claim.text, claim.paper, comparison, verdict)


def _collect_sample(study: Study, side: ClaimSide, metric: str, rows: list[Row]) -> _Sample:
    """Return the metric of each ended run that `side` selects. A constant counts as `MIN_RUN_COUNT` runs."""
    if not isinstance(side, dict):
        return _Sample([], [side] * MIN_RUN_COUNT, f"the threshold {_format_number(side)}")

    side_rows = select_trial_rows(study, rows, side)
    metrics = [get_metric(study, row, metric) for row in side_rows]
    values = [value for value in metrics if value is not None]

    label = format_group_label(study, side) or "all runs"
    summary = _format_sample(values) if values else f"no run with a value of {metric}"
    return _Sample(side_rows, values, f"{label}: {summary}")


def _explain_incomparable(study: Study, claim: Claim, larger_rows: list[Row], smaller_rows: list[Row]) -> str:
    """Return why the runs of the two sides cannot test `claim`, or "" if they can."""
    rows = larger_rows + smaller_rows
    for key, value in claim.requires.items():
        if len(select_trial_rows(study, rows, {key: value})) < len(rows):
            alternatives = value if isinstance(value, list) else [value]
            return f"the claim requires {key} = {' or '.join(map(str, alternatives))}"

    if larger_rows and larger_rows == smaller_rows:
        return "both sides are the same runs"

    settings_pairs = itertools.product(_list_settings(study, larger_rows), _list_settings(study, smaller_rows))
    reasons = (study.task_spec.explain_incomparable(first, second) for first, second in settings_pairs)
    return next(filter(None, reasons), "")


def _list_settings(study: Study, rows: list[Row]) -> list[RunSettings]:
    """Return the settings of the `rows` that have the first seed, and so of each grid point once."""
    return [find_row_settings(study, row) for row in rows if row.get("seed") == study.seeds[0]]


def _clip_values(values: list[float], bounds: tuple[float, float]) -> list[float]:
    lower_bound, upper_bound = bounds
    return [min(max(value, lower_bound), upper_bound) for value in values]


def _decide_verdict(larger_values: list[float], smaller_values: list[float]) -> Verdict:
    if min(len(larger_values), len(smaller_values)) < MIN_RUN_COUNT:
        return Verdict.UNDECIDED
    if min(larger_values) > max(smaller_values):
        return Verdict.SUPPORTED
    if max(larger_values) < min(smaller_values):
        return Verdict.CONTRADICTED
    return Verdict.UNDECIDED


def _format_sample(values: list[float]) -> str:
    """Format the median of `values`, followed by their range unless it is a single value."""
    median = _format_number(statistics.median(values))
    minimum = _format_number(min(values))
    maximum = _format_number(max(values))
    if minimum == maximum:
        return median
    return f"{median} ({minimum} to {maximum})"


def _format_number(value: float) -> str:
    if value == math.inf:
        return "failed"
    if 0 < value < SCIENTIFIC_NOTATION_THRESHOLD:
        return f"{value:.1e}".replace("e-0", "e-")
    return f"{value:.3g}"
