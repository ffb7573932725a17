"""The files in assets/studies, their shipped results, and docs/claims.md."""

from pathlib import Path

import holoviews as hv
import pytest

from core.studies.claims import evaluate_claims
from core.studies.config import SCALES, list_builtin_studies, load_study
from core.studies.figures import build_plots
from core.studies.results import read_results
from core.studies.storage import SHIPPED, load_stored_study
from core.studies.trials import plan_trials

CLAIMS_PAGE = Path(__file__).parents[3] / "docs" / "claims.md"

pytestmark = pytest.mark.parametrize("name", list_builtin_studies())


def load_shipped_results(name):
    study, results_path = load_stored_study(name, SHIPPED)
    return study, read_results(results_path)


@pytest.mark.parametrize("scale", SCALES)
def test_builtin_study_has_only_valid_trials(name, scale):
    trials = plan_trials(load_study(name, scale))

    assert [trial.error_message for trial in trials if trial.error_message] == []


def test_shipped_results_have_one_row_per_trial(name):
    study, rows = load_shipped_results(name)

    assert [row["seed"] for row in rows] == [trial.values["seed"] for trial in plan_trials(study)]


def test_shipped_results_appear_in_every_plot(name):
    study, rows = load_shipped_results(name)

    for plot in build_plots(study, rows):
        run_dots = [element for element in plot if isinstance(element, hv.Scatter) and "run" in element.vdims]
        assert sum(len(dots) for dots in run_dots) > 0


def test_shipped_results_give_the_documented_verdicts(name):
    study, rows = load_shipped_results(name)
    page = CLAIMS_PAGE.read_text(encoding="utf-8")

    for result in evaluate_claims(study, rows):
        assert "no run" not in result.ours
        assert " | ".join(result) in page
