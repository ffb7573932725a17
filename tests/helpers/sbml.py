"""Helpers that build SBML models for tests, and compare their solutions with libRoadRunner's."""

from pathlib import Path

import antimony
import libsbml
import numpy as np
import roadrunner

import core

END_TIME = 5
POINT_COUNT = 21

# An Antimony model that lacks only the size of the compartment c.
DECAY_MODEL = "J: A -> 2 B; k*A*c; species A in c, B in c; compartment c; k = 0.7; A = 1.5; B = 0.2; "


def build_sbml(antimony_text):
    """Return the SBML text of an Antimony model."""
    antimony.clearPreviousLoads()
    assert antimony.loadAntimonyString(antimony_text) >= 0, antimony.getLastError()
    return antimony.getSBMLString(antimony.getMainModuleName())


def build_document(antimony_text):
    """Return the libSBML document of an Antimony model, for a test to edit."""
    return libsbml.readSBMLFromString(build_sbml(antimony_text))


def write_model(text, file_name="model.xml"):
    """Write `text` to a file in the working directory, and return the file's name."""
    Path(file_name).write_text(text, encoding="utf-8")
    return file_name


def build_hierarchical_sbml(antimony_text):
    """Return the SBML text of an Antimony model, with its modules as submodels of the package comp."""
    build_sbml(antimony_text)
    return antimony.getCompSBMLString(antimony.getMainModuleName())


def assert_solution_matches_roadrunner(sbml):
    """Check the names and values of every output of the SBML text `sbml`."""
    _, y, names = core.solve(write_model(sbml), t_end=END_TIME, points=POINT_COUNT)

    document = libsbml.readSBMLFromString(sbml)
    model = document.getModel()
    species_ids = {species.getId() for species in model.getListOfSpecies()}
    rule_ids = {rule.getVariable() for rule in model.getListOfRules()}
    target_ids = {assignment.getVariable() for event in model.events for assignment in event.event_assignments}
    assert set(names) == species_ids | rule_ids | target_ids

    selections = []
    for name in names:
        is_concentration = name in species_ids and not model.getSpecies(name).getHasOnlySubstanceUnits()
        selections.append(f"[{name}]" if is_concentration else name)

    runner = roadrunner.RoadRunner(sbml)
    runner.integrator.relative_tolerance = 1e-10
    runner.integrator.absolute_tolerance = 1e-13
    runner.integrator.maximum_time_step = 0.01
    expected_y = np.array(runner.simulate(0, END_TIME, POINT_COUNT, selections))

    for name, actual, expected in zip(names, y.T, expected_y.T):
        np.testing.assert_allclose(actual, expected, atol=1e-6 * np.abs(expected).max(), err_msg=name)
