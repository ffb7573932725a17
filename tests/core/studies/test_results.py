"""A study's results table."""

import math
from pathlib import Path

import pytest

from core.execution.launch import resolve_run_settings
from core.studies.config import list_builtin_studies, load_study
from core.studies.results import find_row_settings, get_metric, read_results, write_results
from core.studies.storage import SHIPPED, get_study_directory, load_stored_study, save_study
from core.studies.trials import plan_trials
from core.tracking.comparison import make_settings_key
from tests.helpers.studies import write_study_file


def test_write_results_escapes_spreadsheet_formulas_reversibly():
    path = Path("results.csv")
    rows = [{"run": "007", "system": "=cmd()", "message": "'-x", "nmse": -1.5}]

    write_results(path, rows)

    assert "'=cmd()" in path.read_text()
    assert read_results(path) == rows


@pytest.mark.parametrize(
    ("row", "metric", "expected_value"),
    [
        pytest.param({"status": "finished", "hct_0.9": 5.0, "horizon": 80}, "hct_0.9", 5.0, id="measured"),
        pytest.param({"status": "finished", "hct_0.9": None, "horizon": 80}, "hct_0.9", 80, id="censored"),
        pytest.param({"status": "diverged", "horizon": 80}, "one_step_error", math.inf, id="diverged"),
        pytest.param({"status": "finished", "horizon": 80}, "one_step_error", None, id="undefined"),
        pytest.param({"status": "stopped", "hct_0.9": 5.0}, "hct_0.9", None, id="incomplete"),
    ],
)
def test_get_metric(row, metric, expected_value):
    assert get_metric(load_study("history"), row, metric) == expected_value


def test_find_row_settings_matches_varied_settings_and_seed():
    study = load_study(write_study_file())

    settings = find_row_settings(study, {"run": "small-wno-2", "model": "wno", "levels": 9, "seed": 1})

    assert settings.model == "wno"
    assert settings.levels == 9
    assert settings.seed == 1


@pytest.mark.parametrize("name", list_builtin_studies())
def test_find_row_settings_reproduces_every_shipped_row(name):
    study, results_path = load_stored_study(name, SHIPPED)
    rows = read_results(results_path)
    trials = plan_trials(study)
    assert len(rows) == len(trials)

    for row, trial in zip(rows, trials):
        settings = resolve_run_settings(find_row_settings(study, row)).settings
        assert make_settings_key(settings) == make_settings_key(trial.settings), row["run"]


def test_find_row_settings_resolves_paths_against_original_study_file():
    directory = get_study_directory("small", "default")
    directory.mkdir(parents=True)
    save_study(directory, load_study(write_study_file()), [])
    study, _ = load_stored_study("small", "default")

    settings = find_row_settings(study, {"run": "small-wno-1", "model": "wno", "levels": 1, "seed": 0})

    assert settings.system == str(Path("decay.ode").absolute())
