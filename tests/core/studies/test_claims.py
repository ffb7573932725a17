"""The rule that gives a claim its verdict."""

import pytest

from core.studies.claims import evaluate_claims
from core.studies.config import load_study
from core.studies.trials import plan_trials
from tests.helpers.studies import write_study_file

CLAIM = """
vary = {blocks = [1, 2]}
[[claims]]
text = "One block has a larger error than two."
metric = "nmse"
larger = {blocks = 1}
smaller = {blocks = 2}
clip = [0, 10]
"""


@pytest.mark.parametrize(
    ("larger_values", "smaller_values", "expected_verdict"),
    [
        pytest.param([5, 6, 7], [1, 2, 4], "supported", id="all larger"),
        pytest.param([1, 2, 4], [5, 6, 7], "contradicted", id="all smaller"),
        pytest.param([3, 6, 7], [1, 2, 4], "undecided at this scale", id="overlapping"),
        pytest.param([5, 6], [1, 2], "undecided at this scale", id="too few runs"),
        pytest.param([15, 16, 17], [11, 12, 14], "undecided at this scale", id="equal after clipping"),
    ],
)
def test_evaluate_claims_verdict(larger_values, smaller_values, expected_verdict):
    rows = [{"status": "finished", "blocks": 1, "nmse": value} for value in larger_values]
    rows += [{"status": "finished", "blocks": 2, "nmse": value} for value in smaller_values]

    (result,) = evaluate_claims(load_study(write_study_file(CLAIM)), rows)

    assert result.verdict == expected_verdict


def evaluate_one_claim(claim_lines, grid):
    """Return the result of a claim on planned trials whose NMSE is 1 + seed / 10, plus 1 for WNO."""
    header = 'base = {system = "decay.ode", points = 64}'
    text = "\n".join([header, f"vary = {grid}", "[[claims]]", 'text = "A claim."', 'metric = "nmse"', *claim_lines])
    study = load_study(write_study_file(text))

    rows = []
    for trial in plan_trials(study):
        nmse = 1 + trial.values["seed"] / 10 + (trial.settings.model == "wno")
        rows.append(trial.values | {"run": f"run-{len(rows)}", "status": "finished", "nmse": nmse})
    (result,) = evaluate_claims(study, rows)
    return result


@pytest.mark.parametrize(
    ("smaller", "expected"),
    [
        ('{model = "pinn"}', "WNO, blocks = 2: 2.1 (2 to 2.2) against PINN: 1.1 (1 to 1.2)"),
        ("1e-3", "WNO, blocks = 2: 2.1 (2 to 2.2) against the threshold 1.0e-3"),
    ],
)
def test_evaluate_claims_labels_both_sides(smaller, expected):
    lines = ['larger = {model = "wno", blocks = 2}', f"smaller = {smaller}"]

    result = evaluate_one_claim(lines, '{model = ["pinn", "wno"], blocks = 2}')

    assert result.ours == expected


@pytest.mark.parametrize(
    ("grid", "expected_verdict"),
    [
        ('{model = ["pinn"], recipe = "paper"}', "supported"),
        ('{model = ["pinn"], recipe = "fast"}', "not comparable"),
        pytest.param('{model = ["pinn"]}', "not comparable", id="default recipe"),
    ],
)
def test_evaluate_claims_applies_requirements(grid, expected_verdict):
    lines = ['larger = {model = "pinn"}', "smaller = 1e-3", 'requires = {recipe = ["paper"]}']

    assert evaluate_one_claim(lines, grid).verdict == expected_verdict


def test_evaluate_claims_does_not_compare_setting_without_effect():
    lines = ['larger = {wavelet = "haar"}', 'smaller = {wavelet = "db2"}']

    result = evaluate_one_claim(lines, '{model = "pinn", wavelet = ["haar", "db2"]}')

    assert result.verdict == "not comparable"
