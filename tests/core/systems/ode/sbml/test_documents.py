"""Reading SBML and Antimony files, and rejecting malformed files and unsupported features."""

import libsbml
import numpy as np
import pytest

import core
from core.systems.ode.sbml.documents import convert_antimony_to_sbml
from tests.helpers.sbml import DECAY_MODEL, build_document, write_model


def assert_document_is_rejected(document, message):
    file_name = write_model(libsbml.writeSBMLToString(document))
    with pytest.raises(core.InputError, match=f"model.xml.*{message}"):
        core.solve(file_name, t_end=1)


@pytest.mark.parametrize("file_name", ["model.ant", "model.txt"])
def test_antimony_file_is_detected_and_solved(file_name):
    write_model("model decay\n  S -> ; k*S\n  S = 2; k = 0.5\nend", file_name)

    t, y, names = core.solve(file_name, t_end=3, points=7)

    assert names == ["S"]
    np.testing.assert_allclose(y[:, 0], 2 * np.exp(-t / 2), rtol=1e-9)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("y := delay(A, 1)", "delays"),
        ("y := normal(0, 1)", r"package \(distrib"),
    ],
)
def test_read_sbml_rejects_unsupported_feature(statement, message):
    assert_document_is_rejected(build_document(DECAY_MODEL + "c = 1; " + statement), message)


def test_read_sbml_rejects_algebraic_rule():
    document = build_document(DECAY_MODEL + "c = 1; z = 1")
    document.getModel().createAlgebraicRule().setMath(libsbml.parseL3Formula("z - A"))

    assert_document_is_rejected(document, "algebraic")


def test_read_sbml_rejects_fast_reaction():
    document = build_document(DECAY_MODEL + "c = 1")
    document.setLevelAndVersion(2, 4, False)
    document.getModel().getReaction("J").setFast(True)

    assert_document_is_rejected(document, "fast reactions")


@pytest.mark.parametrize(
    ("file_name", "text", "message"),
    [
        pytest.param("a.xml", "<sbml><model>", "not well-formed XML", id="truncated XML"),
        pytest.param("a.xml", "<html></html>", "SBML", id="other XML"),
        pytest.param("a.xml", "<a>" * 10**5, "nested", id="deep nesting"),
        pytest.param("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities", id="entity declaration"),
        pytest.param("a.ant", 'import "other.ant"', "imports", id="Antimony import"),
        pytest.param("a.ant", 'import /* modules */ "other.ant"', "imports", id="Antimony import with a comment"),
        pytest.param("a.ant", "A -> -> B", "not valid Antimony", id="Antimony syntax"),
    ],
)
def test_model_file_error_names_cause(file_name, text, message):
    with pytest.raises(core.InputError, match=message):
        core.solve(write_model(text, file_name), t_end=1)


@pytest.mark.parametrize("statement", ['import /* modules */ "other.ant"', 'model empty\nend import "other.ant"'])
def test_convert_antimony_opens_no_other_file(statement):
    write_model("x = 2\n", "other.ant")

    with pytest.raises(core.InputError):
        convert_antimony_to_sbml(f"{statement}\nx' = -x")


def test_convert_antimony_accepts_word_import_in_names_and_comments():
    write_model('J: S -> ; S  # import "rate"\nS = 2; J is "Nuclear import"', "model.ant")

    t, y, _ = core.solve("model.ant", t_end=1, points=5)

    np.testing.assert_allclose(y[:, 0], 2 * np.exp(-t), rtol=1e-8)
