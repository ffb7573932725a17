"""Parse the tokens of an expression with `ast`, and convert the allowed node types to SymPy. No text is executed."""

import ast
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import sympy

from core.errors import InputError
from core.systems.language.functions import (
    FUNCTIONS,
    LOGICAL_FUNCTIONS,
    POWER_FUNCTION_NAME,
    SHADOWABLE_FUNCTIONS,
    equal,
    less,
    less_equal,
    not_equal,
)
from core.systems.language.limits import validate_exponent, validate_finite, validate_size
from core.systems.language.opaque import evaluate_expression, make_number
from core.systems.language.products import multiply_powers
from core.systems.language.syntax import EULER_NAME, Vocabulary, convert_to_python, quote_tokens
from core.systems.language.tokenizer import is_number, parse_number

BUILTIN_CONSTANTS = {"pi": math.pi, "π": math.pi, "Pi": math.pi, EULER_NAME: math.e}

COMPARISONS: dict[type[ast.cmpop], Callable[[sympy.Expr, sympy.Expr], sympy.Expr]] = {
    ast.Lt: less,
    ast.LtE: less_equal,
    ast.Gt: lambda left, right: less(right, left),
    ast.GtE: lambda left, right: less_equal(right, left),
    ast.Eq: equal,
    ast.NotEq: not_equal,
}

NameResolver = Callable[[str], sympy.Expr]
# Takes the name of a function that the file defines, and the arguments.
CallResolver = Callable[[str, list[sympy.Expr]], sympy.Expr]


@dataclass(frozen=True)
class Formula:
    """An expression that is parsed but not yet converted to SymPy, which is slower and needs its names resolved.

    Attributes:
        tree: The syntax tree, in which the identifier `_i` stands for `names[i]`.
        names: Every occurrence of a variable or function name, in the order of the text.
        variable_names: The distinct names that are used as variables.
        function_names: The distinct functions of the file that are called.
        is_condition: Whether the whole formula may be a comparison.
    """

    tree: ast.expr
    names: list[str]
    variable_names: list[str]
    function_names: list[str]
    is_condition: bool = False

    def get_name(self, node: ast.Name) -> str:
        """Return the name that the placeholder `node` stands for."""
        return self.names[int(node.id[1:])]

    def build_expression(self, resolve_name: NameResolver, resolve_call: CallResolver) -> sympy.Expr:
        """Convert the formula to SymPy.

        Args:
            resolve_name: Returns the expression of one of `variable_names`.
            resolve_call: Returns the expression of a call of one of `function_names`.

        Raises:
            InputError: If the formula is not valid arithmetic, or the result exceeds a limit.
        """
        builder = _ExpressionBuilder(self, resolve_name, resolve_call)
        return builder.build_node(self.tree, allow_comparison=self.is_condition)


def parse_formula(tokens: list[str], vocabulary: Vocabulary, *, is_condition: bool = False) -> Formula:
    """Parse the `tokens` of one expression, or raise an `InputError` if its syntax is invalid."""
    if not tokens:
        raise InputError("an expression is missing.")
    if len(tokens) == 1 and is_number(tokens[0]):  # Most formulas are the values of parameters.
        return Formula(ast.Constant(parse_number(tokens[0])), [], [], [], is_condition)

    source = convert_to_python(tokens, vocabulary)
    try:
        tree = ast.parse(source.code, mode="eval")
    except SyntaxError:
        raise InputError(f"cannot parse {quote_tokens(tokens)!r}; check its parentheses and operators.") from None
    except (RecursionError, MemoryError):
        raise InputError(
            "the expression is too long or nested too deeply; split it into named subexpressions."
        ) from None
    return Formula(tree.body, source.names, source.variable_names, source.function_names, is_condition)


def substitute_symbols(expression: sympy.Expr, replacements: Mapping[sympy.Symbol, sympy.Expr]) -> sympy.Expr:
    """Replace symbols in `expression`. Unlike SymPy's `xreplace`, this checks the limits after every operation."""
    results: dict[sympy.Expr, sympy.Expr] = {}

    def substitute(node: sympy.Expr) -> sympy.Expr:
        if node.is_Atom:
            return replacements.get(node, node)
        if node not in results:
            arguments = tuple(substitute(argument) for argument in node.args)
            if arguments == node.args:
                results[node] = node
            elif node.is_Pow:
                results[node] = _build_power(*arguments)
            else:
                results[node] = _finalize_expression(node.func(*arguments))
        return results[node]

    return substitute(expression)


@dataclass(frozen=True)
class _ExpressionBuilder:
    """Converts the nodes of one formula to SymPy, and checks the limits after every operation."""

    formula: Formula
    resolve_name: NameResolver
    resolve_call: CallResolver

    def build_node(self, node: ast.expr, *, allow_comparison: bool = False) -> sympy.Expr:
        match node:
            case ast.Constant(value=float(value)):
                return make_number(value)
            case ast.Name():
                return self.resolve_name(self.formula.get_name(node))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -self._build_operand(operand)
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self._build_operand(operand)
            case ast.BinOp(left=base, op=ast.Pow(), right=exponent):
                return _build_power(self._build_operand(base), self._build_operand(exponent))
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                terms = _flatten_operands(node, ast.Add, ast.Sub)
                return _build_sum([(self._build_operand(term), sign) for term, sign in terms])
            case ast.BinOp(op=ast.Mult() | ast.Div()):
                factors = _flatten_operands(node, ast.Mult, ast.Div)
                return _build_product([(self._build_operand(factor), power) for factor, power in factors])
            case ast.Call(func=ast.Name() as function, args=argument_nodes, keywords=[]):
                return self._build_call(self.formula.get_name(function), argument_nodes)
            case ast.IfExp(test=condition, body=if_true, orelse=if_false):
                return self._build_call("if", [condition, if_true, if_false])
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp() if not allow_comparison:
                raise InputError("a comparison is not arithmetic; use it as a condition, as in if(t < 5, 1, 0).")
            case ast.Compare():
                return self._build_comparison(node)
            case ast.BoolOp(op=operator, values=operands):
                return self._build_call("and" if isinstance(operator, ast.And) else "or", operands)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self._build_call("not", [operand])
        raise InputError("cannot parse the expression; check its parentheses and operators.")

    def _build_operand(self, node: ast.expr) -> sympy.Expr:
        """Build an operand of arithmetic. It is a comparison only if it is in parentheses, as in `(t > 5)*dose`."""
        return self.build_node(node, allow_comparison=True)

    def _build_call(self, name: str, argument_nodes: list[ast.expr]) -> sympy.Expr:
        is_logical = name in LOGICAL_FUNCTIONS
        arguments = [self.build_node(argument, allow_comparison=is_logical) for argument in argument_nodes]
        if name in self.formula.function_names:
            return self.resolve_call(name, arguments)

        function = _build_power if name == POWER_FUNCTION_NAME else FUNCTIONS.get(name) or SHADOWABLE_FUNCTIONS[name]
        try:
            return _finalize_expression(function(*arguments))
        except TypeError:
            hint = "; write decimals with a point, not a comma" if len(arguments) > 1 else ""
            raise InputError(f"{name} does not take {len(arguments)} arguments{hint}.") from None

    def _build_comparison(self, node: ast.Compare) -> sympy.Expr:
        """Build a chain such as a < b <= c as the product of its pairwise truth values."""
        operands = [self.build_node(operand) for operand in (node.left, *node.comparators)]

        truth_values = []
        for operator, (left, right) in zip(node.ops, itertools.pairwise(operands)):
            truth_values.append(COMPARISONS[type(operator)](left, right))
        return sympy.Mul(*truth_values)


def _flatten_operands(
    node: ast.expr, operator: type[ast.operator], inverse_operator: type[ast.operator]
) -> list[tuple[ast.expr, int]]:
    """Flatten a - b + c to [(a, 1), (b, -1), (c, 1)], iteratively, because a long sum would overflow the stack."""
    operands = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, (operator, inverse_operator)):
        sign = 1 if isinstance(node.op, operator) else -1
        operands.append((node.right, sign))
        node = node.left

    operands.append((node, 1))
    return operands[::-1]


def _build_sum(terms: list[tuple[sympy.Expr, int]]) -> sympy.Expr:
    """Add (term, sign) pairs, in which each sign is 1 or -1."""
    signed_terms = [term if sign > 0 else -term for term, sign in terms]
    return _finalize_expression(sympy.Add(*signed_terms))


def _build_product(factors: list[tuple[sympy.Expr, int]]) -> sympy.Expr:
    """Multiply (factor, power) pairs, in which each power is 1 or -1."""
    for factor, power in factors:
        if power < 0 and factor.is_Number and factor.is_zero:
            raise InputError("the expression divides by zero.")

    if not all(factor.is_Number for factor, _ in factors):
        return _finalize_expression(multiply_powers(factors))

    # Constants are folded left to right in float64, so that floor(0.3 / 0.1) rounds as it does in other programs.
    value = 1.0
    for factor, power in factors:
        if power > 0:
            value *= float(factor)
        else:
            value /= float(factor)
    validate_finite(value)
    return make_number(value)


def _build_power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    if base.is_Number and exponent.is_Number:
        value = evaluate_expression(sympy.Pow(base, exponent, evaluate=False), {})
        validate_finite(value)
        return make_number(value)

    if exponent.is_Number:
        validate_exponent(base, float(exponent))
    return _finalize_expression(base**exponent)


def _finalize_expression(expression: sympy.Expr) -> sympy.Expr:
    """Check the size limits, and round a numeric result to float64."""
    validate_size(expression)
    if expression.is_Number:
        return make_number(expression)
    return expression
