"""Read an SBML or Antimony document, and reject it if it is invalid."""

import re
import threading

from core.errors import InputError, require_extra
from core.systems.ode.sbml.library import MAX_NESTING_DEPTH, libsbml
from core.systems.ode.sbml.xml_filter import HIERARCHY_PACKAGE, filter_xml

# The core has either of two names. `filter_xml` has ruled out that any other package affects the equations.
READ_PACKAGES = ("", "core", HIERARCHY_PACKAGE)
IGNORED_ERROR_IDS = (libsbml.EmptyListElement, libsbml.RequiredPackagePresent)

IMPORT_KEYWORD_PATTERN = re.compile(r"\bimport\b", re.ASCII)
IMPORT_STATEMENT_PATTERN = re.compile(r"(^|;|\*/)[ \t]*import\b", re.MULTILINE)

_ANTIMONY_LOCK = threading.Lock()  # The library keeps the loaded model in a global.


def read_sbml(text: str) -> libsbml.SBMLDocument:
    """Parse and validate the SBML `text`. No other file is opened.

    Returns:
        A document that has a model. It owns the model's memory, so it must outlive every use of the model.

    Raises:
        InputError: If `text` is not valid SBML, or uses an unsupported package.
    """
    document = libsbml.readSBMLFromString(filter_xml(text))
    errors = list_errors(document)
    if errors:
        reason = errors[0].getShortMessage().rstrip(".")
        raise InputError(f"Line {errors[0].getLine()} is not valid SBML: {reason}.")

    if document.getModel() is None:
        raise InputError("The file contains no SBML model.")
    return document


def list_errors(document: libsbml.SBMLDocument) -> list[libsbml.SBMLError]:
    """Return the entries of the error log of `document` that can affect its equations."""
    errors = []
    for index in range(document.getNumErrors()):
        error = document.getError(index)
        is_relevant = error.getPackage() in READ_PACKAGES and error.getErrorId() not in IGNORED_ERROR_IDS
        if is_relevant and error.getSeverity() >= libsbml.LIBSBML_SEV_ERROR:
            errors.append(error)
    return errors


def convert_antimony_to_sbml(text: str) -> str:
    """Return the SBML of the main module of the Antimony `text`, or raise an `InputError` if it is invalid."""
    with require_extra("sbml", "An Antimony model"):
        import antimony

    _validate_parenthesis_depth(text)

    # The keyword is case-sensitive, so the library opens no file: an import statement becomes a syntax error, while
    # the word remains valid in comments and display names.
    text_without_imports = IMPORT_KEYWORD_PATTERN.sub("Import", text)

    with _ANTIMONY_LOCK:
        antimony.clearPreviousLoads()
        if antimony.loadAntimonyString(text_without_imports) >= 0:
            return antimony.getSBMLString(antimony.getMainModuleName())
        reason = antimony.getLastError()

    if IMPORT_STATEMENT_PATTERN.search(text):
        raise InputError("The model imports another file; replace the import with that file's text.")
    raise InputError(f"This is not valid Antimony. {reason}")


def _validate_parenthesis_depth(text: str) -> None:
    depth = 0
    for character in text:
        if character == "(":
            depth += 1
        elif character == ")":
            depth -= 1

        if depth > MAX_NESTING_DEPTH:
            raise InputError(f"The model's parentheses are nested over {MAX_NESTING_DEPTH} levels deep.")
