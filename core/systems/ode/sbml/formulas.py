"""Translate the math of an SBML model, a libSBML syntax tree, to the text of an equations file."""

import itertools
import math
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace
from typing import NoReturn

from core.errors import InputError
from core.systems.language.statements import validate_text_length
from core.systems.ode.sbml.fragments import Fragment, Precedence, join_operands, make_call, make_literal
from core.systems.ode.sbml.library import libsbml, make_unsupported_feature_error

COMPARISON_OPERATORS = {
    libsbml.AST_RELATIONAL_LT: "<",
    libsbml.AST_RELATIONAL_LEQ: "<=",
    libsbml.AST_RELATIONAL_GT: ">",
    libsbml.AST_RELATIONAL_GEQ: ">=",
    libsbml.AST_RELATIONAL_EQ: "==",
    libsbml.AST_RELATIONAL_NEQ: "!=",
}

# The functions whose arguments may be comparisons.
LOGICAL_FUNCTION_NAMES = {
    libsbml.AST_LOGICAL_AND: "and",
    libsbml.AST_LOGICAL_OR: "or",
    libsbml.AST_LOGICAL_NOT: "not",
    libsbml.AST_FUNCTION_PIECEWISE: "piecewise",
}

FUNCTION_NAMES = {
    libsbml.AST_FUNCTION_ABS: "abs",
    libsbml.AST_FUNCTION_FLOOR: "floor",
    libsbml.AST_FUNCTION_FACTORIAL: "factorial",
    libsbml.AST_FUNCTION_EXP: "exp",
    libsbml.AST_FUNCTION_LN: "ln",
    libsbml.AST_FUNCTION_MIN: "min",
    libsbml.AST_FUNCTION_MAX: "max",
    libsbml.AST_FUNCTION_SIN: "sin",
    libsbml.AST_FUNCTION_COS: "cos",
    libsbml.AST_FUNCTION_TAN: "tan",
    libsbml.AST_FUNCTION_SINH: "sinh",
    libsbml.AST_FUNCTION_COSH: "cosh",
    libsbml.AST_FUNCTION_TANH: "tanh",
    libsbml.AST_FUNCTION_ARCSIN: "arcsin",
    libsbml.AST_FUNCTION_ARCCOS: "arccos",
    libsbml.AST_FUNCTION_ARCTAN: "arctan",
    libsbml.AST_FUNCTION_ARCSINH: "arcsinh",
    libsbml.AST_FUNCTION_ARCCOSH: "arccosh",
    libsbml.AST_FUNCTION_ARCTANH: "arctanh",
}

# The MathML functions that the equations language spells differently or lacks.
FUNCTION_TEMPLATES = {
    libsbml.AST_FUNCTION_SEC: "(1/cos({0}))",
    libsbml.AST_FUNCTION_CSC: "(1/sin({0}))",
    libsbml.AST_FUNCTION_COT: "(1/tan({0}))",
    libsbml.AST_FUNCTION_SECH: "(1/cosh({0}))",
    libsbml.AST_FUNCTION_CSCH: "(1/sinh({0}))",
    libsbml.AST_FUNCTION_COTH: "(1/tanh({0}))",
    libsbml.AST_FUNCTION_ARCSEC: "acos(1/{0})",
    libsbml.AST_FUNCTION_ARCCSC: "asin(1/{0})",
    libsbml.AST_FUNCTION_ARCCOT: "atan(1/{0})",
    libsbml.AST_FUNCTION_ARCSECH: "acosh(1/{0})",
    libsbml.AST_FUNCTION_ARCCSCH: "asinh(1/{0})",
    libsbml.AST_FUNCTION_ARCCOTH: "atanh(1/{0})",
    libsbml.AST_FUNCTION_CEILING: "ceil({0})",
    libsbml.AST_FUNCTION_QUOTIENT: "trunc({0}/{1})",
    libsbml.AST_FUNCTION_REM: "({0} - {1}*trunc({0}/{1}))",
    libsbml.AST_FUNCTION_LOG: "log({1}, {0})",
    libsbml.AST_FUNCTION_ROOT: "({1}^(1/{0}))",
    libsbml.AST_LOGICAL_IMPLIES: "or(not({0}), {1})",
}

CONSTANTS_BY_NODE_TYPE = {
    libsbml.AST_CONSTANT_E: math.e,
    libsbml.AST_CONSTANT_PI: math.pi,
    libsbml.AST_CONSTANT_TRUE: 1,
    libsbml.AST_CONSTANT_FALSE: 0,
    libsbml.AST_NAME_AVOGADRO: 6.02214179e23,  # The value in the SBML specification.
}
NUMBER_NODE_TYPES = (libsbml.AST_INTEGER, libsbml.AST_REAL, libsbml.AST_REAL_E, libsbml.AST_RATIONAL)
RANDOM_DRAW_NODE_TYPES = {value for name, value in vars(libsbml).items() if name.startswith("AST_DISTRIB_FUNCTION_")}


@dataclass(frozen=True, kw_only=True)
class FormulaTranslator:
    """Translates syntax trees, inlining the calls of the model's function definitions.

    Attributes:
        function_definitions: The model's function definitions, by id.
        resolve_id: Returns the value of an id.
        resolve_rate_of: Returns the time derivative of an id, for `rateOf`.
        time: The value of the time symbol.
        level_1_ids: The ids of a Level 1 model. That level has no constants, but libSBML parses an id `pi` as one.
    """

    function_definitions: Mapping[str, libsbml.FunctionDefinition]
    resolve_id: Callable[[str], Fragment]
    resolve_rate_of: Callable[[str], Fragment]
    time: Fragment
    level_1_ids: Container[str]

    def translate_node(self, node: libsbml.ASTNode) -> Fragment:
        """Translate the tree rooted at `node`, or raise an `InputError` if it is invalid or unsupported."""
        node_type = node.getType()
        if node_type == libsbml.AST_NAME:
            return self.resolve_id(node.getName())
        if node_type in NUMBER_NODE_TYPES:
            return make_literal(_read_number(node))
        if node_type in CONSTANTS_BY_NODE_TYPE:
            if node.getName() in self.level_1_ids:
                return self.resolve_id(node.getName())
            return make_literal(CONSTANTS_BY_NODE_TYPE[node_type])
        if node_type == libsbml.AST_NAME_TIME:
            return self.time

        children = _list_children(node)
        if node_type == libsbml.AST_FUNCTION_RATE_OF:
            if [child.getType() for child in children] != [libsbml.AST_NAME]:
                raise InputError(f"The argument of {libsbml.formulaToL3String(node)} must be one id.")
            return self.resolve_rate_of(children[0].getName())

        arguments = [self.translate_node(child) for child in children]
        if node_type == libsbml.AST_FUNCTION:
            return self._inline_call(node.getName(), arguments)

        try:
            fragment = _apply_operator(node_type, arguments)
        except (IndexError, ValueError):
            raise InputError(f"The formula {libsbml.formulaToL3String(node)} lacks an argument.") from None
        if fragment is None:
            raise make_unsupported_feature_error(_describe_unsupported_node(node))

        validate_text_length(fragment.text)  # Inlining can grow the text exponentially.
        return fragment

    def _inline_call(self, function_id: str, arguments: list[Fragment]) -> Fragment:
        definition = self.function_definitions.get(function_id)
        if definition is None and self.level_1_ids:
            raise make_unsupported_feature_error(f"a predefined rate law or unknown function ({function_id})")
        if definition is None or definition.getBody() is None or definition.getNumArguments() != len(arguments):
            raise InputError(f"The model defines no function {function_id} with {len(arguments)} arguments.")

        arguments_by_name = {definition.getArgument(index).getName(): value for index, value in enumerate(arguments)}

        def resolve_id(sbml_id: str) -> Fragment:
            if sbml_id in arguments_by_name:
                return arguments_by_name[sbml_id]
            return self.resolve_id(sbml_id)

        body_translator = replace(self, resolve_id=resolve_id, resolve_rate_of=_reject_rate_of)
        return body_translator.translate_node(definition.getBody())


def list_ids(node: libsbml.ASTNode) -> list[str]:
    """Return every occurrence of an id in the tree rooted at `node`, other than as the name of a function."""
    if node.getType() == libsbml.AST_NAME:
        return [node.getName()]

    ids = []
    for child in _list_children(node):
        ids.extend(list_ids(child))
    return ids


def _list_children(node: libsbml.ASTNode) -> list[libsbml.ASTNode]:
    return [node.getChild(index) for index in range(node.getNumChildren())]


def _reject_rate_of(_sbml_id: str) -> NoReturn:
    raise make_unsupported_feature_error("a rateOf inside a function definition")


def _read_number(node: libsbml.ASTNode) -> float:
    if node.getType() == libsbml.AST_REAL_E:
        # getValue() multiplies the mantissa by a power of 10, which can be wrong in the last digit.
        return float(f"{node.getMantissa():.17f}e{node.getExponent()}")
    return node.getValue()


def _describe_unsupported_node(node: libsbml.ASTNode) -> str:
    if node.getType() == libsbml.AST_FUNCTION_DELAY:
        return "delays (the function delay)"
    if node.getType() in RANDOM_DRAW_NODE_TYPES:
        return f"random draws ({node.getName()}) from an SBML package (distrib)"
    return f"the function {node.getOperatorName() or node.getName()} with {node.getNumChildren()} arguments"


def _apply_operator(node_type: int, arguments: list[Fragment]) -> Fragment | None:
    """Apply a MathML operator or built-in function to `arguments`, or return None if it is unsupported.

    A node's name does not identify it: in Level 1, `log` is the natural logarithm and `sqr` is a power.
    """
    match node_type, arguments:
        case libsbml.AST_PLUS, _:
            return join_operands(" + ", arguments or [make_literal(0)])
        case libsbml.AST_TIMES, _:
            return join_operands("*", arguments or [make_literal(1)])
        case libsbml.AST_MINUS, [operand]:
            return Fragment(f"-{operand.format_operand(Precedence.PRODUCT)}", Precedence.SUM)
        case libsbml.AST_MINUS, [_, _]:
            return join_operands(" - ", arguments)
        case libsbml.AST_DIVIDE, [_, _]:
            return join_operands("/", arguments)
        case libsbml.AST_POWER | libsbml.AST_FUNCTION_POWER, [_, _]:
            return Fragment("^".join(_format_atoms(arguments)), Precedence.POWER)
        case libsbml.AST_FUNCTION_ROOT, [operand] | [Fragment(text="2"), operand]:
            return make_call("sqrt", [operand.format_operand()])
        case libsbml.AST_FUNCTION_LOG, [operand] | [Fragment(text="10"), operand]:
            return make_call("log10", [operand.format_operand()])
        case libsbml.AST_LOGICAL_XOR, _:
            truth_values = [f"and({argument.text})" for argument in arguments]
            return make_call("mod", [" + ".join(["0", *truth_values]), "2"])

    if node_type in COMPARISON_OPERATORS:
        return _apply_comparison(COMPARISON_OPERATORS[node_type], arguments)
    if node_type in LOGICAL_FUNCTION_NAMES:
        return make_call(LOGICAL_FUNCTION_NAMES[node_type], [argument.text for argument in arguments])
    if node_type in FUNCTION_NAMES:
        return make_call(FUNCTION_NAMES[node_type], [argument.format_operand() for argument in arguments])
    if node_type in FUNCTION_TEMPLATES:
        return Fragment(FUNCTION_TEMPLATES[node_type].format(*_format_atoms(arguments)))
    return None


def _apply_comparison(operator: str, arguments: list[Fragment]) -> Fragment:
    """Compare each argument with the next, as MathML's n-ary relations do."""
    comparisons = []
    for left, right in itertools.pairwise(arguments):
        comparisons.append(f"{left.format_operand()} {operator} {right.format_operand()}")

    if len(comparisons) == 1:
        return Fragment(comparisons[0], Precedence.COMPARISON)
    return make_call("and", comparisons)


def _format_atoms(fragments: list[Fragment]) -> list[str]:
    return [fragment.format_operand(Precedence.ATOM) for fragment in fragments]
