"""The keys and values by which figures and claims select trials."""

import pytest

from core.errors import InputError
from core.studies.config import load_study
from core.studies.selection import select_trial_rows
from tests.helpers.studies import write_study_file

GRID = """
base = {system = "decay.ode"}
vary = [{model = ["pinn", "wno"], parameters.k = [1, 2]}, {model = "wno", levels = 2}]
paper = {base = {recipe = "paper"}}
"""
CLAIM = {"text": '"A claim."', "metric": '"nmse"', "larger": '{model = "pinn"}', "smaller": '{model = "wno"}'}
FIGURE = {"x": '"model"', "y": '"nmse"'}


def load_study_with(table_name, entries, scale="default"):
    defaults = CLAIM if table_name == "claims" else FIGURE
    lines = [f"{key} = {value}" for key, value in (defaults | entries).items()]
    return load_study(write_study_file("\n".join([GRID, f"[[{table_name}]]", *lines])), scale)


@pytest.mark.parametrize(
    ("table_name", "entries", "message"),
    [
        ("claims", {"where": '{sytem = "decay.ode"}'}, "setting in where: 'sytem'. Did you mean 'system'"),
        ("claims", {"where": "{parameters.K = 1}"}, "Did you mean 'parameters.k'"),
        ("claims", {"where": "{parameters.k = 3}"}, "parameters.k = 3 matches no trial; its values are 1, 2"),
        ("claims", {"where": '{system = "mpf"}'}, "system = 'mpf' matches no trial"),
        ("claims", {"where": "{blocks = 2}"}, "blocks = 2 matches no trial; its values are 4"),
        ("claims", {"where": '{status = "finshed"}'}, "Did you mean 'finished'"),
        ("claims", {"larger": '{model = ["pinn", "fno"]}'}, "In larger, model = 'fno' matches no trial"),
        ("claims", {"smaller": '{modle = "wno"}'}, "setting in smaller: 'modle'"),
        ("claims", {"requires": '{recipe = "papr"}'}, "Did you mean 'paper'"),
        ("figures", {"where": '{modle = "wno"}'}, "setting in where: 'modle'"),
        ("figures", {"x": '"modle"'}, "setting in x: 'modle'"),
        ("figures", {"series": '["levels", "modle"]'}, "setting in series: 'modle'"),
        ("figures", {"each": '"modle"'}, "setting in each: 'modle'"),
    ],
)
def test_load_study_rejects_selection_that_matches_nothing(table_name, entries, message):
    with pytest.raises(InputError, match=message):
        load_study_with(table_name, entries)


@pytest.mark.parametrize(
    ("where", "scale", "expected_count"),
    [
        ('{recipe = "paper"}', "paper", 2),
        ('{recipe = "paper"}', "default", 0),
        ("{blocks = 4}", "default", 2),
        pytest.param("{levels = 8}", "default", 1, id="resolved default"),
        ("{seed = 1}", "quick", 1),
    ],
)
def test_select_trial_rows_compares_fixed_and_varied_settings(where, scale, expected_count):
    study = load_study_with("claims", {"where": where}, scale)
    rows = [{"levels": 2, "seed": 0}, {"levels": 8, "seed": 1}]

    assert len(select_trial_rows(study, rows, study.claims[0].where)) == expected_count
