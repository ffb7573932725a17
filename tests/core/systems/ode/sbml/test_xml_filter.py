"""Which SBML packages and metadata are ignored, and which are rejected."""

import pytest

import core
from core.systems.ode.sbml.translation import translate_sbml
from tests.helpers.sbml import DECAY_MODEL, build_sbml

PLAIN_SBML = build_sbml(DECAY_MODEL + "c = 2")


def add_package(package, *, required, content=""):
    """Return the decay model with `package` declared under the prefix p, and `content` in its model element."""
    declaration = f'xmlns:p="http://www.sbml.org/sbml/level3/version1/{package}/version1"'
    if required is not None:
        declaration += f' p:required="{required}"'
    return PLAIN_SBML.replace("<sbml ", f"<sbml {declaration} ").replace("</model>", f"{content}</model>")


@pytest.mark.parametrize("package", ["comp", "distrib", "qual", "multi", "spatial", "arrays", "future"])
def test_filter_xml_ignores_unused_required_package(package):
    assert translate_sbml(add_package(package, required="true")) == translate_sbml(PLAIN_SBML)


@pytest.mark.parametrize(
    ("package", "content"),
    [
        ("fbc", '<p:listOfObjectives p:activeObjective="o"><p:objective p:id="o"/></p:listOfObjectives>'),
        ("layout", '<p:listOfLayouts><p:layout p:id="l"/></p:listOfLayouts>'),
        ("groups", '<p:listOfGroups><p:group p:kind="collection"/></p:listOfGroups>'),
        ("future", "<p:listOfThings><p:thing/></p:listOfThings>"),
    ],
)
def test_filter_xml_ignores_optional_package(package, content):
    assert translate_sbml(add_package(package, required="false", content=content)) == translate_sbml(PLAIN_SBML)


@pytest.mark.parametrize("required", ["true", None])
@pytest.mark.parametrize("package", ["qual", "future"])
def test_filter_xml_rejects_used_required_package(package, required):
    with pytest.raises(core.InputError, match=rf"package \({package}\)"):
        translate_sbml(add_package(package, required=required, content="<p:listOfTransitions/>"))


def test_filter_xml_rejects_attribute_of_required_package():
    sbml = add_package("multi", required="true").replace("<species ", '<species p:speciesType="a" ')

    with pytest.raises(core.InputError, match=r"package \(multi\)"):
        translate_sbml(sbml)


def test_translate_sbml_names_flux_balance_model():
    sbml = add_package("fbc", required="false")
    start = sbml.index("<kineticLaw>")
    end = sbml.index("</reaction>")

    with pytest.raises(core.InputError, match="flux balance"):
        translate_sbml(sbml[:start] + sbml[end:])


def test_filter_xml_ignores_content_of_notes():
    notes = "<notes><p>é, www.sbml.org/sbml/symbols/delay</p><notes/><species/></notes><annotation/>"
    sbml = PLAIN_SBML.replace("<listOfCompartments>", f"{notes}<listOfCompartments>")

    assert translate_sbml(sbml) == translate_sbml(PLAIN_SBML)


def test_filter_xml_keeps_line_numbers():
    sbml = PLAIN_SBML.replace("<listOfCompartments>", "<notes><p>\n\n\n</p></notes><listOfCompartments>")
    sbml = sbml.replace('value="0.7"', 'value="fast"')
    line_number = 1 + sbml.count("\n", 0, sbml.index('"fast"'))

    with pytest.raises(core.InputError, match=f"Line {line_number} "):
        translate_sbml(sbml)
