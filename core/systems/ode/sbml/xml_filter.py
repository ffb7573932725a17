"""Check the XML of an SBML file before libSBML sees it, and remove the content that affects no equation.

Notes, annotations and layouts are most of a published model. They take most of libSBML's time, and often have errors.
"""

import re
from collections.abc import Mapping
from xml.parsers import expat

from core.errors import InputError
from core.systems.ode.sbml.library import MAX_NESTING_DEPTH, make_unsupported_feature_error

HIERARCHY_PACKAGE = "comp"

METADATA_ELEMENTS = ("notes", "annotation")
# These are ignored even if the file marks them as required. The random draws of distrib are MathML, and are rejected.
DESCRIPTIVE_PACKAGES = ("layout", "render", "groups", "distrib")
PACKAGE_NAMESPACE_PATTERN = re.compile(r"http://www\.sbml\.org/sbml/level3/version\d+/(\w+)/version\d+")

NAMESPACE_SEPARATOR = " "
XML_DECLARATION_PATTERN = re.compile(r"\A<\?xml[^>]*>")
UTF8_XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'


def filter_xml(text: str) -> str:
    """Return `text` without its metadata elements and the elements of optional packages. Line numbers are kept.

    Raises:
        InputError: If the XML is malformed, deeply nested or declares entities, or if it uses a required package
            other than comp.
    """
    # The text is already decoded, so the encoding that it declares no longer applies.
    content = XML_DECLARATION_PATTERN.sub(UTF8_XML_DECLARATION, text.lstrip()).encode()

    scanner = _Scanner()
    try:
        scanner.parser.Parse(content, True)
    except expat.ExpatError as error:
        raise InputError(f"The file is not well-formed XML: {error}. Save or download it again.") from None

    if scanner.unsupported_packages:
        package_names = ", ".join(sorted(scanner.unsupported_packages))
        raise make_unsupported_feature_error(f"elements from an SBML package ({package_names})")

    pieces = []
    position = 0
    for start, end in scanner.ignored_ranges:
        pieces.append(content[position:start])
        pieces.append(b"\n" * content.count(b"\n", start, end))
        position = end
    pieces.append(content[position:])
    return b"".join(pieces).decode()


class _Scanner:
    """The handlers of one pass of expat over a document.

    Attributes:
        parser: The parser that calls the handlers.
        ignored_ranges: The (start, end) byte offsets of each ignored element.
        unsupported_packages: The required packages, other than comp, that an element or an attribute belongs to.
    """

    def __init__(self) -> None:
        self.ignored_ranges: list[tuple[int, int]] = []
        self.unsupported_packages: set[str] = set()

        self._optional_namespaces: set[str] = set()
        self._required_packages: dict[str, str] = {}  # By namespace.
        self._depth = 0
        self._ignored_element_depth: int | None = None
        self._ignored_range_start: int | None = None

        self.parser = expat.ParserCreate(namespace_separator=NAMESPACE_SEPARATOR)
        self.parser.StartElementHandler = self._enter_element
        self.parser.EndElementHandler = self._exit_element
        self.parser.StartNamespaceDeclHandler = self._declare_namespace
        self.parser.EntityDeclHandler = _reject_entity

    def _declare_namespace(self, _prefix: str | None, namespace: str | None) -> None:
        match = PACKAGE_NAMESPACE_PATTERN.fullmatch(namespace or "")
        if match is None or match[1] == HIERARCHY_PACKAGE:
            return

        if match[1] in DESCRIPTIVE_PACKAGES:
            self._optional_namespaces.add(match[0])
        else:
            self._required_packages[match[0]] = match[1]

    def _enter_element(self, name: str, attributes: Mapping[str, str]) -> None:
        self._depth += 1
        if self._ignored_element_depth is not None:
            return

        self._close_ignored_range()
        if self._depth > MAX_NESTING_DEPTH:
            raise InputError(f"Line {self.parser.CurrentLineNumber} is nested over {MAX_NESTING_DEPTH} levels deep.")

        namespace, _, local_name = name.rpartition(NAMESPACE_SEPARATOR)
        if self._depth == 1:
            self._find_optional_packages(attributes)
        elif local_name in METADATA_ELEMENTS or namespace in self._optional_namespaces:
            self._ignored_element_depth = self._depth
            self._ignored_range_start = self.parser.CurrentByteIndex
        elif self._required_packages:
            self._record_package_uses([name, *attributes])

    def _exit_element(self, _name: str) -> None:
        if self._ignored_element_depth is None:
            self._close_ignored_range()
        elif self._ignored_element_depth == self._depth:
            self._ignored_element_depth = None
        self._depth -= 1

    def _close_ignored_range(self) -> None:
        """End the range of the preceding ignored element at the current tag; expat reports only where tags start."""
        if self._ignored_range_start is not None:
            self.ignored_ranges.append((self._ignored_range_start, self.parser.CurrentByteIndex))
            self._ignored_range_start = None

    def _find_optional_packages(self, root_attributes: Mapping[str, str]) -> None:
        """Read the `required` attribute of each package, which says whether it can change the mathematics."""
        for name, value in root_attributes.items():
            namespace, _, local_name = name.rpartition(NAMESPACE_SEPARATOR)
            if namespace in self._required_packages and local_name == "required" and value in ("false", "0"):
                del self._required_packages[namespace]
                self._optional_namespaces.add(namespace)

    def _record_package_uses(self, names: list[str]) -> None:
        for name in names:
            namespace, _, _ = name.rpartition(NAMESPACE_SEPARATOR)
            if namespace in self._required_packages:
                self.unsupported_packages.add(self._required_packages[namespace])


def _reject_entity(*_declaration: object) -> None:
    raise InputError("The file declares XML entities, which SBML does not use; remove its DOCTYPE.")
