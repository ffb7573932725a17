"""The events and constraints of SBML and Antimony models, against libRoadRunner and closed forms."""

import libsbml
import numpy as np
import pytest

import core
from tests.helpers.sbml import DECAY_MODEL, assert_solution_matches_roadrunner, build_document, build_sbml, write_model

RAMP = "x' = 1; x = 0; y = 0; "

# No event is executed at an output time, where a rounding error would decide which side is reported.
MODELS = {
    "dose": DECAY_MODEL + "c = 2; at time > 1.1: A = A + 10",
    "threshold": DECAY_MODEL + "c = 2; at A < 0.6: A = 1.5, B = B/2",
    "amount": DECAY_MODEL + "c = 2; substanceOnly species A; at time > 1.1: A = 3",
    "parameter": DECAY_MODEL + "c = 2; q = 2*k; r := q + k; at time > 1.1: k = 2*k",
    "boundary species": DECAY_MODEL + "c = 2; K: $S -> A; S; species S in c; S = 0.4; at time > 1.1: S = 2",
    "stoichiometry": "J: A -> n B; A; n = 1; A = 1; B = 0; at time > 1.1: n = 3",
    "compartment": DECAY_MODEL + "c = 2; species $S in c; S = 3; at time > 1.1: c = 5",
    "assigned compartment": DECAY_MODEL + "c := 2*p; p = 1; at time > 1.1: p = 3",
    "growing compartment": DECAY_MODEL + "c = 2; c' = 1; at time > 1.1: A = 3; at time > 2.1: A = A + 1",
    "swap": RAMP + "at x > 1.1: x = y - 9, y = x",
    "delay": RAMP + "at 0.5 + x after x > 1.1: y = x",
    "values from execution": RAMP + "at 1.5 after x > 1.1, fromTrigger = false: y = x",
    "overlapping delays": "y = 0; at 2.03 after sin(7*time) > 0.5: y = time",
    "persistent": RAMP + "at 1.5 after x > 1.1 && x < 2.1: y = 1",
    "not persistent": RAMP + "at 1.5 after x > 1.1 && x < 2.1, persistent = false: y = 1",
    "true before the start": RAMP + "at x < 1.1: y = 1",
    "false before the start": RAMP + "at x < 1.1, t0 = false: y = 1",
    "priorities": RAMP + "at x > 1.1, priority = 1: y = 1; at x > 1.1, priority = x: y = 2",
    "cascade": RAMP + "z = 0; at y == 1: z = z + 5; at x > 1.1: y = 1",
    "function in a trigger": "function above(a, b)\n a > b\nend\n" + RAMP + "at above(x, 1.1): y = 1",
    "keywords as ids": "when' = with; when = 0; with = 1; require = 0; at when > 1.1: with = 2, require = with",
}

# In each, A is a concentration of 2 in the compartment c, and `expected` is its value at t = 4.
COMPARTMENT_MODELS = {
    "delayed assignment uses the size at execution": ("c = 1; c' = 1; at 2 after time > 1: A = 5*A", 5 * 4 / 5),
    "assignment uses the size before the event": ("c = 1; at time > 1: c = 4, A = 6", 6 / 4),
    "assignment follows an earlier resize": (
        "c = 1; at time > 1, priority = 1: A = 3*A; at time > 1, priority = 2: c = 4",
        6,
    ),
    "resize dilutes a rate rule": ("c = 1; A' = 1; at time > 1: c = 6", 3 / 6 + 3),
    "resize through a rule dilutes a rate rule": ("c := 2*p; p = 1; A' = 1; at time > 1: p = 6", 3 / 6 + 3),
    "delayed resize dilutes the current value": ("c = 1; A' = 1; at 2 after time > 1: c = 10", 5 / 10 + 1),
}


def solve_sbml(sbml):
    """Return each output at t = 0, 1, ..., 4, by name."""
    _, y, names = core.solve(write_model(sbml), t_end=4, points=5)
    return dict(zip(names, y.T))


@pytest.mark.parametrize("name", MODELS)
def test_translate_event_matches_roadrunner(name):
    assert_solution_matches_roadrunner(build_sbml(MODELS[name]))


@pytest.mark.parametrize("name", COMPARTMENT_MODELS)
def test_translate_event_conserves_amounts(name):
    statements, expected = COMPARTMENT_MODELS[name]

    outputs = solve_sbml(build_sbml(f"compartment c; species A in c; A = 2; {statements}"))

    assert outputs["A"][-1] == pytest.approx(expected)


def test_translate_event_level_2_defaults():
    document = build_document(RAMP + "at 1.5 after x > 1.1 && x < 2.1: y = x; at x < 1: y = 7")
    assert document.setLevelAndVersion(2, 1, False)

    np.testing.assert_allclose(solve_sbml(libsbml.writeSBMLToString(document))["y"], [0, 0, 0, 1.1, 1.1])


def test_translate_event_ignores_elements_without_math():
    document = build_document(RAMP + "at x > 0.5: y = 1; at x > 1.5: y = 2, x = 0")
    first_event, second_event = document.getModel().getListOfEvents()
    first_event.getTrigger().setMath(None)
    second_event.getEventAssignment("x").setMath(None)
    second_event.createDelay()
    second_event.createPriority()

    outputs = solve_sbml(libsbml.writeSBMLToString(document))

    np.testing.assert_allclose(outputs["y"], [0, 0, 2, 2, 2])
    np.testing.assert_allclose(outputs["x"], [0, 1, 2, 3, 4])


def test_translate_event_rejects_target_with_assignment_rule():
    document = build_document(RAMP + "z := 2*x; at x > 1: y = 1")
    document.getModel().getEvent(0).getEventAssignment(0).setVariable("z")

    with pytest.raises(core.InputError, match="assigns to z"):
        solve_sbml(libsbml.writeSBMLToString(document))


def test_antimony_dose_jumps_at_its_time():
    file_name = write_model("A -> ; k*A\nk = 0.1; A = 10\nat (time > 12): A = A + dose\ndose = 10", "dose.ant")

    t, y, _ = core.solve(file_name, t_end=24, points=100, parameters={"dose": 5})

    expected = 10 * np.exp(-t / 10) + np.where(t > 12, 5 * np.exp(-(t - 12) / 10), 0)
    np.testing.assert_allclose(y[:, 0], expected, rtol=1e-7)


def test_event_target_starts_at_overridden_value():
    file_name = write_model("x' = k; x = 0; k = 1; at time > 2: k = 2*k", "model.ant")

    _, y, names = core.solve(file_name, t_end=4, points=5, parameters={"k(0)": 3})

    np.testing.assert_allclose(y[:, names.index("x")], [0, 3, 6, 12, 18])


def test_constraint_violation_is_reported_with_time_and_message():
    document = build_document(RAMP + "constraint limit: x < 2.5")
    message = '<message><p xmlns="http://www.w3.org/1999/xhtml">Tank &amp; pipe\n are <b>full</b></p></message>'
    document.getModel().getConstraint(0).setMessage(message)

    with pytest.raises(core.InputError, match=r"at t = 2\.5.*Tank & pipe are full"):
        solve_sbml(libsbml.writeSBMLToString(document))


def test_constraint_that_holds_changes_nothing():
    assert_solution_matches_roadrunner(build_sbml(DECAY_MODEL.replace("0.7", "70") + "c = 1; constraint s: A >= 0"))
