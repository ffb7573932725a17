"""Translate an SBML model to an equations file, so that one parser and one solver serve both formats.

The generated text is stored with runs and compared, so a change to its format makes equal runs differ.
"""

import html
import re

from core.errors import InputError
from core.systems.ode.sbml.documents import read_sbml
from core.systems.ode.sbml.events import translate_event
from core.systems.ode.sbml.hierarchy import flatten_document
from core.systems.ode.sbml.library import libsbml
from core.systems.ode.sbml.model_index import ModelIndex
from core.systems.ode.sbml.quantities import QuantityTranslator

DEFAULT_TITLE = "An SBML model"
XML_TAG_PATTERN = re.compile(r"<[^>]*>")


def translate_sbml(sbml: str) -> str:
    """Return the equations file of the SBML document `sbml`, or raise an `InputError` if it cannot be translated."""
    document = read_sbml(sbml)  # This reference keeps the model's memory alive.
    flatten_document(document)
    try:
        return _translate_model(document.getModel())
    except RecursionError:
        raise InputError("The model has a circular definition, in its functions, rules or uses of rateOf.") from None


def _translate_model(model: libsbml.Model) -> str:
    index = ModelIndex(model)
    output_ids = index.output_ids or list(index.parameters)
    if not output_ids:
        raise InputError("The model has no species, rules or parameters, so there is nothing to solve.")

    quantities = QuantityTranslator(index)
    output_names = [quantities.reference_id(sbml_id).text for sbml_id in output_ids]

    event_lines = []
    for event in model.getListOfEvents():
        event_lines.extend(translate_event(event, quantities))

    constraints = [constraint for constraint in model.getListOfConstraints() if constraint.isSetMath()]
    constraint_lines = [_translate_constraint(constraint, quantities) for constraint in constraints]

    quantities.define_referenced_ids()

    title_line = _format_comment(model.getName() or model.getId() or DEFAULT_TITLE)
    sections = [
        [title_line, *quantities.derivative_lines],
        quantities.definition_lines,
        event_lines,
        constraint_lines,
        quantities.parameter_lines,
        quantities.initial_condition_lines,
        ["show " + ", ".join(output_names)],
    ]
    paragraphs = ["\n".join(lines) for lines in sections if lines]
    return "\n\n".join(paragraphs) + "\n"


def _translate_constraint(constraint: libsbml.Constraint, quantities: QuantityTranslator) -> str:
    statement = f"require {quantities.translate_math(constraint.getMath()).text}"
    message = html.unescape(XML_TAG_PATTERN.sub(" ", constraint.getMessageString())).strip()
    return f"{statement}  {_format_comment(message)}" if message else statement


def _format_comment(text: str) -> str:
    return "# " + " ".join(text.split())
