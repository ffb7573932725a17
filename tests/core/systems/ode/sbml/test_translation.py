"""The solutions of translated SBML and Antimony models, compared with libRoadRunner's."""

import json
from pathlib import Path

import libsbml
import numpy as np
import pytest

import core
from tests.helpers.sbml import DECAY_MODEL, assert_solution_matches_roadrunner, build_document, build_sbml, write_model

BIOMODELS_DIRECTORY = Path(__file__).parents[6] / "shared" / "sbml"

FUNCTION_DEFINITIONS = "function g(z)\n z^2\nend\nfunction f(x, k)\n x*k + g(k)\nend\n"
MODELS = {
    "concentrations": DECAY_MODEL + "c = 2.5",
    "amounts": DECAY_MODEL + "c = 2.5; substanceOnly species A",
    "tiny compartment": DECAY_MODEL + "c = 1e-15",
    "two compartments": "J: A -> B; A*c - B*d; species A in c, B in d; compartment c = 2, d = 0.3; A = 1; B = 0.1",
    "boundary": DECAY_MODEL + "c = 2; K: $S -> A; S; species S in c; S = 0.4",
    "boundary with a rule": DECAY_MODEL + "c = 2; K: $S -> A; S; species S in c; S = 0.4; S' = -S/2",
    "growing compartment": DECAY_MODEL + "c = 2; c' = 0.3*c; species $S in c, Z in c; S = 3; Z = 1",
    "assigned compartment": DECAY_MODEL + "c := 1 + time/2 + p; p' = -p; p = 1",
    "rate rule in a growing compartment": "compartment c = 1; c' = 1; species A in c; A = 2; A' = -A",
    "initial assignments": DECAY_MODEL + "c = 2*k; B = 3*A + r; r := A^2 + time; p = J; q' = p; q = r",
    "assigned species": DECAY_MODEL + "c = 3; species T in c; T := A + B/2",
    "functions": FUNCTION_DEFINITIONS + DECAY_MODEL + "c = 1; y' = f(B, 2) - y; y = 0",
    "changing stoichiometry": "J: A -> n B; A; n := 1 + time; A = 1; B = 0",
    "pulse": "x' = piecewise(100, time > 2 && time < 2.5, 0) - x; x = 0",
    "switch on a state": "x' = piecewise(-2, x > 1, -x); x = 3",
    "rules only": "y := 2*time + p; p = 3",
    "rateOf": DECAY_MODEL + "c = 2; r := rateOf(A) + rateOf(k)",
    "ambiguous names": "lambda' = -E*lambda*pi; lambda = 1; E = 0.3; S := I + lambda; I = 2; N' = S; N = 0",
}

FUNCTIONS_DEFINED_BELOW_ONE = [
    *("sin", "cos", "tan", "sec", "csc", "cot"),
    *("sinh", "cosh", "tanh", "sech", "csch", "coth"),
    *("exp", "ln", "log10"),
    *("arcsin", "arccos", "arctan", "arcsinh", "arctanh", "arcsech", "arccsch", "arccot"),
]
FUNCTIONS_DEFINED_ABOVE_ONE = ["arccosh", "arcsec", "arccsc", "arccoth"]
CONDITIONS = [
    "x > 1.1 || x <= 0.3",
    "xor(x > 1.1, x > 2.1, x > 3.1)",
    "!(x >= 1.1)",
    "0.7 < x < 2.2",
    "implies(x > 1.1, x > 2.1)",
    "floor(x + 0.01) == 2",
    "ceil(x + 0.01) != 2",
    "and()",
    "or()",
]
OTHER_FORMULAS = [
    "log(3, x + 1)",
    "root(3, x)",
    "sqrt(x)",
    "-x^2",
    "(-x)^2",
    "2^-x",
    "x - (1 - x)",
    "x/(2/(x + 1))",
    "2^(x^0.5)",
    "abs(1 - x)",
    "factorial(ceil(x + 0.01))",
    "min(x, 2, 3)",
    "max(x, 2)",
    "quotient(x + 0.01, 2)",
    "rem(x + 0.01, 2)",
    "exponentiale^x * pi",
    "avogadro * x",
    "1.5e-3*x - -2",
    "(x > 1.1) + 2",
    "plus()",
]


@pytest.mark.parametrize("name", MODELS)
def test_translate_sbml_model_features(name):
    assert_solution_matches_roadrunner(build_sbml(MODELS[name]))


def test_translate_sbml_every_function():
    formulas = [f"{name}(0.3 + x/9)" for name in FUNCTIONS_DEFINED_BELOW_ONE]
    formulas += [f"{name}(1.3 + x)" for name in FUNCTIONS_DEFINED_ABOVE_ONE]
    formulas += [f"piecewise(1, {condition}, 2)" for condition in CONDITIONS]
    formulas += OTHER_FORMULAS
    rules = [f"y{index} := {formula}" for index, formula in enumerate(formulas)]

    assert_solution_matches_roadrunner(build_sbml("; ".join(["x' = 0.9; x = 0.05", *rules])))


def test_translate_sbml_local_parameters_conversion_factors_and_initial_amounts():
    document = build_document(DECAY_MODEL + "c = 2.5; f = 3")
    model = document.getModel()

    local_parameter = model.getReaction("J").getKineticLaw().createLocalParameter()
    local_parameter.setId("k")
    local_parameter.setValue(0.1)

    model.setConversionFactor("f")
    model.getSpecies("B").setConversionFactor("k")

    model.getSpecies("A").unsetInitialConcentration()
    model.getSpecies("A").setInitialAmount(4)

    assert_solution_matches_roadrunner(libsbml.writeSBMLToString(document))


@pytest.mark.parametrize(("level", "version"), [(1, 2), (2, 1), (2, 4), (3, 1)])
def test_translate_sbml_earlier_levels(level, version):
    document = build_document(MODELS["boundary with a rule"])
    assert document.setLevelAndVersion(level, version, False)

    assert_solution_matches_roadrunner(libsbml.writeSBMLToString(document))


@pytest.mark.skipif(not BIOMODELS_DIRECTORY.is_dir(), reason="requires the BioModels files")
def test_translate_sbml_published_models():
    solutions = json.loads((BIOMODELS_DIRECTORY / "expected.json").read_text(encoding="utf-8"))

    for model_id, expected in solutions.items():
        _, y, names = core.solve(BIOMODELS_DIRECTORY / f"{model_id}.xml", t_end=expected["t_end"], points=11)
        for state, values in expected["states"].items():
            np.testing.assert_allclose(y[:, names.index(state)], values, atol=1e-5 * max(values))


@pytest.mark.parametrize(
    ("statements", "message"),
    [("y' = unset; y = 0", "unset has no initial value"), ("K: A -> B;", "K has no kinetic law")],
)
def test_translate_sbml_error_names_missing_definition(statements, message):
    file_name = write_model(build_sbml(DECAY_MODEL + "c = 1; " + statements))

    with pytest.raises(core.InputError, match=f"model.xml.*{message}"):
        core.solve(file_name, t_end=1)


def test_sbml_fit_predicts_every_species_after_file_is_deleted():
    file_name = write_model(build_sbml(MODELS["assigned species"]))
    expected = core.solve(file_name, t_end=2, points=256)
    run = core.fit(file_name, t_end=2, points=256, steps=60, progress=False)
    Path(file_name).unlink()

    _, y, names = core.predict(run.name)

    assert expected.names == ["A", "B", "T"]
    assert names == expected.names
    np.testing.assert_allclose(y, expected.y, atol=1e-4)
