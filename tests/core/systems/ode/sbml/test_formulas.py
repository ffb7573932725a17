"""The functions of SBML Level 1, and names that resemble built-in ones, against closed forms."""

import math

import pytest

import core
from tests.helpers.sbml import build_sbml, write_model

LEVEL_1_MODEL = """<sbml xmlns="http://www.sbml.org/sbml/level1" level="1" version="2"><model name="m">
<listOfCompartments><compartment name="c"/></listOfCompartments>
<listOfSpecies><species name="S" compartment="c" initialAmount="0"/></listOfSpecies>
<listOfParameters><parameter name="k" value="0.3"/><parameter name="pi" value="7"/></listOfParameters>
<listOfReactions><reaction name="J">
<listOfProducts><speciesReference species="S"/></listOfProducts><kineticLaw formula="{formula}"/>
</reaction></listOfReactions>
</model></sbml>"""

LEVEL_1_VALUES = {
    "log(k)": math.log(0.3),
    "log10(k)": math.log10(0.3),
    "pow(k, 3)": 0.3**3,
    "k^3": 0.3**3,
    "sqr(k)": 0.3**2,
    "sqrt(k)": math.sqrt(0.3),
    "abs(-k)": 0.3,
    "exp(k)": math.exp(0.3),
    "ceil(k) + floor(k - 3)": -2,
    "sin(k) + 2*cos(k) + 3*tan(k)": math.sin(0.3) + 2 * math.cos(0.3) + 3 * math.tan(0.3),
    "asin(k) + 2*acos(k) + 3*atan(k)": math.asin(0.3) + 2 * math.acos(0.3) + 3 * math.atan(0.3),
    "pi": 7,
}


def solve_final_value(sbml):
    return core.solve(write_model(sbml), t_end=1, points=5).y[-1, 0]


@pytest.mark.parametrize(("formula", "expected"), LEVEL_1_VALUES.items())
def test_formula_translator_level_1_function(formula, expected):
    assert solve_final_value(LEVEL_1_MODEL.format(formula=formula)) == pytest.approx(expected)


def test_formula_translator_rejects_predefined_rate_law():
    with pytest.raises(core.InputError, match=r"predefined rate law.*uui"):
        solve_final_value(LEVEL_1_MODEL.format(formula="uui(S, k, k)"))


@pytest.mark.parametrize("function_id", ["log", "power", "delay"])
def test_formula_translator_inlines_function_with_builtin_name(function_id):
    sbml = build_sbml("function own(z)\n 3*z\nend\nx' = own(2); x = 0").replace("own", function_id)

    assert solve_final_value(sbml) == pytest.approx(6)


def test_formula_translator_identifies_time_symbol_by_type():
    sbml = build_sbml("x' = time*k; x = 0; k = 4").replace("> time <", "> k <")

    assert solve_final_value(sbml) == pytest.approx(2)
