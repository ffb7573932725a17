"""Flattening hierarchical models, and which other files they may read."""

import socket
from pathlib import Path

import libsbml
import numpy as np
import pytest

import core
from core.systems.ode.catalog import read_system
from tests.helpers.sbml import assert_solution_matches_roadrunner, build_hierarchical_sbml, build_sbml, write_model

DECAY_MODULE = "model decay(S, k)\n J: S -> ; k*S\n S = 1; k = 0.5\nend\n"
PAIR_MODULE = "model pair\n first: decay()\n second: decay()\n k2 = 2\n second.k is k2\nend\n"


def write_external_user(path, source, model_id=""):
    """Write a model whose only content is the submodel `part`, which is `model_id` of the file `source`."""
    document = libsbml.SBMLDocument(libsbml.SBMLNamespaces(3, 2, "comp", 1))
    document.setPackageRequired("comp", True)

    reference = document.getPlugin("comp").createExternalModelDefinition()
    reference.setId("external")
    reference.setSource(source)
    reference.setModelRef(model_id)

    submodel = document.createModel("main").getPlugin("comp").createSubmodel()
    submodel.setId("part")
    submodel.setModelRef("external")

    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return write_model(libsbml.writeSBMLToString(document), path)


def assert_decays(file_name, rates_by_name):
    t, y, names = core.solve(file_name, t_end=2, points=5)

    assert names == list(rates_by_name)
    np.testing.assert_allclose(y, np.exp(-np.outer(t, list(rates_by_name.values()))), rtol=1e-7)


def test_flatten_document_nested_submodels_and_replacements():
    sbml = build_hierarchical_sbml(DECAY_MODULE + PAIR_MODULE + "model *main\n both: pair()\nend")

    assert_decays(write_model(sbml), {"both__first__S": 0.5, "both__second__S": 2})


def test_flatten_document_shared_species_deletion_and_time_conversion():
    main = "model *main\n species X = 3\n a: decay(X), timeconv = 4\n b: decay(X)\n c: decay(X)\n delete c.J\nend"

    assert_solution_matches_roadrunner(build_hierarchical_sbml(DECAY_MODULE + main))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('modelRef="decay"', 'modelRef="pair"', "pair is a submodel of itself"),
        ('modelRef="decay"', 'modelRef="absent"', "'absent', which the file does not define"),
        ('portRef="k"', 'portRef="absent"', "cannot be flattened.*absent"),
    ],
)
def test_flatten_document_error_names_cause(old, new, message):
    sbml = build_hierarchical_sbml(DECAY_MODULE + PAIR_MODULE).replace(old, new)

    with pytest.raises(core.InputError, match=message):
        core.solve(write_model(sbml), t_end=1)


def test_flatten_document_rejects_exponential_growth():
    document = libsbml.readSBMLFromString(build_hierarchical_sbml(DECAY_MODULE + PAIR_MODULE))
    child_id = "decay"
    for level in range(40):
        definition = document.getPlugin("comp").createModelDefinition()
        definition.setId(f"level{level}")
        for name in ("left", "right"):
            submodel = definition.getPlugin("comp").createSubmodel()
            submodel.setId(name)
            submodel.setModelRef(child_id)
        child_id = definition.getId()
    document.getModel().getPlugin("comp").getSubmodel("first").setModelRef(child_id)

    with pytest.raises(core.InputError, match="over 200,000 elements"):
        core.solve(write_model(libsbml.writeSBMLToString(document)), t_end=1)


@pytest.mark.parametrize(("level", "version"), [(3, 2), (3, 1), (2, 4)])
def test_embed_external_models_reads_main_model(level, version):
    document = libsbml.readSBMLFromString(build_sbml(DECAY_MODULE))
    assert document.setLevelAndVersion(level, version, False)
    write_model(libsbml.writeSBMLToString(document), "my part.xml")

    assert_decays(write_external_user("main.xml", "my%20part.xml"), {"part__S": 0.5})


def test_embed_external_models_follows_chain_of_files():
    write_external_user("models/parts/middle.xml", "pair.xml", "pair")
    sbml = build_hierarchical_sbml(DECAY_MODULE + PAIR_MODULE + "model *other\n x = 1\n p: pair()\nend")
    write_model(sbml, "models/parts/pair.xml")
    file_name = write_external_user("models/main.xml", "parts/middle.xml")

    assert_decays(file_name, {"part__part__first__S": 0.5, "part__part__second__S": 2})


def test_embed_external_models_sees_changed_file():
    file_name = write_external_user("main.xml", "part.xml")
    write_model(build_sbml(DECAY_MODULE), "part.xml")
    core.solve(file_name, t_end=1, points=5)
    write_model(build_sbml(DECAY_MODULE.replace("0.5", "3")), "part.xml")

    assert_decays(file_name, {"part__S": 3})


@pytest.mark.parametrize("source", ["../part.xml", "{path}", "{uri}", "urn:example:part", "absent.xml"])
def test_embed_external_models_rejects_source_outside_directory(source):
    path = Path(write_model(build_sbml(DECAY_MODULE), "part.xml")).resolve()
    file_name = write_external_user("models/main.xml", source.format(path=path.as_posix(), uri=path.as_uri()))

    with pytest.raises(core.InputError, match="is not a file in the model's directory"):
        core.solve(file_name, t_end=1)


def test_embed_external_models_fetches_no_url():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        file_name = write_external_user("main.xml", f"http://127.0.0.1:{server.getsockname()[1]}/part.xml")

        with pytest.raises(core.InputError, match="is not a file in the model's directory"):
            core.solve(file_name, t_end=1)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_embed_external_models_rejects_circular_files():
    with pytest.raises(core.InputError, match="circular"):
        core.solve(write_external_user("main.xml", "main.xml"), t_end=1)


def test_read_system_opens_no_file_for_uploaded_model():
    write_model(build_sbml(DECAY_MODULE), "part.xml")
    content = Path(write_external_user("main.xml", "part.xml")).read_bytes()

    with pytest.raises(core.InputError, match=r"another file, 'part\.xml'"):
        read_system(content, "main.xml")
