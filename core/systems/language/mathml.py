"""Render a formula as presentation MathML, in the order of its text and with the grouping that the parser found."""

import ast
import functools
import html
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, auto

import sympy

from core.systems.language.expressions import Formula
from core.systems.language.functions import POWER_FUNCTION_NAME

MAX_RENDERED_NODE_COUNT = 300
SIGNIFICANT_DIGITS = 8

OMITTED_EXPRESSION = "<mo>…</mo>"
COMMA = "<mo>,</mo>"
# Without a space between its factors, a product such as rate·z reads as one name.
INVISIBLE_TIMES = '<mo rspace="0.17em">&InvisibleTimes;</mo>'
COMPARISON_SYMBOLS = {ast.Lt: "&lt;", ast.LtE: "≤", ast.Gt: "&gt;", ast.GtE: "≥", ast.Eq: "=", ast.NotEq: "≠"}


class Precedence(IntEnum):
    """The precedence of a node's outermost operator, from the lowest to the highest."""

    CONDITIONAL = auto()
    LOGICAL = auto()
    COMPARISON = auto()
    SUM = auto()
    PRODUCT = auto()
    ATOM = auto()


def render_formula(formula: Formula, render_variable: Callable[[str], str]) -> str:
    """Return the markup of `formula`, or an ellipsis if it has more than `MAX_RENDERED_NODE_COUNT` nodes."""
    node_count = sum(isinstance(node, ast.expr) for node in ast.walk(formula.tree))
    if node_count > MAX_RENDERED_NODE_COUNT:
        return OMITTED_EXPRESSION
    return _FormulaRenderer(formula, render_variable).render_node(formula.tree)


@functools.lru_cache(maxsize=1024)
def render_name(name: str) -> str:
    """Return the markup of `name`, in which `alpha` is α and `k_1` and `k1` have a subscript."""
    return sympy.mathml(sympy.Symbol(name), printer="presentation")


def render_word(word: str) -> str:
    """Return the markup of `word` as upright text between spaces."""
    return f"<mtext>\xa0{html.escape(word)}\xa0</mtext>"


def render_call(function_markup: str, argument_markups: list[str]) -> str:
    """Return the markup of a call."""
    return f"<mrow>{function_markup}{_parenthesize(COMMA.join(argument_markups))}</mrow>"


@dataclass(frozen=True)
class _FormulaRenderer:
    """Renders each node of one formula as a single element."""

    formula: Formula
    render_variable: Callable[[str], str]

    def render_node(self, node: ast.expr, min_precedence: Precedence = Precedence.CONDITIONAL) -> str:
        markup = f"<mrow>{self._render_content(node)}</mrow>"
        return _parenthesize(markup) if _get_precedence(node) < min_precedence else markup

    def _render_content(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(value=float(value)):
                return _render_number(value)
            case ast.Name():
                return self.render_variable(self.formula.get_name(node))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return render_word("not") + self.render_node(operand, Precedence.COMPARISON)
            case ast.UnaryOp(op=operator, operand=operand):
                sign = "−" if isinstance(operator, ast.USub) else "+"
                return f'<mo form="prefix">{sign}</mo>' + self.render_node(operand, Precedence.PRODUCT)
            case ast.BinOp():
                return self._render_operation(node)
            case ast.Compare(left=left, ops=operators, comparators=operands):
                markup = self.render_node(left, Precedence.SUM)
                for comparison, operand in zip(operators, operands):
                    markup += f"<mo>{COMPARISON_SYMBOLS[type(comparison)]}</mo>"
                    markup += self.render_node(operand, Precedence.SUM)
                return markup
            case ast.BoolOp(op=connective, values=operands):
                word = render_word("and" if isinstance(connective, ast.And) else "or")
                return word.join(self.render_node(operand, Precedence.COMPARISON) for operand in operands)
            case ast.IfExp(test=condition, body=if_true, orelse=if_false):
                return self._render_conditional(condition, if_true, if_false)
            case ast.Call(func=ast.Name() as function, args=arguments):
                return self._render_call(self.formula.get_name(function), arguments)
        return OMITTED_EXPRESSION

    def _render_operation(self, node: ast.BinOp) -> str:
        match node.op:
            case ast.Pow():
                return self._render_power(node.left, node.right)
            case ast.Div():
                return f"<mfrac>{self.render_node(node.left)}{self.render_node(node.right)}</mfrac>"
            case ast.Mult():
                is_signed = _starts_with_sign(node.left)  # The -k of -k*x needs no parentheses.
                left = self.render_node(node.left, Precedence.SUM if is_signed else Precedence.PRODUCT)
                times = "<mo>·</mo>" if _needs_dot(node) else INVISIBLE_TIMES
                return left + times + self.render_node(node.right, Precedence.PRODUCT)

        sign = "+" if isinstance(node.op, ast.Add) else "−"
        left = self.render_node(node.left, Precedence.SUM)
        return f"{left}<mo>{sign}</mo>{self.render_node(node.right, Precedence.PRODUCT)}"

    def _render_power(self, base: ast.expr, exponent: ast.expr) -> str:
        base_markup = self.render_node(base, Precedence.ATOM)
        if isinstance(base, ast.Name | ast.Constant) and ("<mfrac>" in base_markup or "<msup>" in base_markup):
            base_markup = _parenthesize(base_markup)  # A derivative, or a number in scientific notation.
        return f"<msup>{base_markup}{self.render_node(exponent)}</msup>"

    def _render_conditional(self, condition: ast.expr, if_true: ast.expr, if_false: ast.expr) -> str:
        true_markup = self.render_node(if_true, Precedence.SUM)
        condition_markup = self.render_node(condition, Precedence.LOGICAL)
        false_markup = self.render_node(if_false, Precedence.SUM)
        return true_markup + render_word("if") + condition_markup + render_word("else") + false_markup

    def _render_call(self, name: str, arguments: list[ast.expr]) -> str:
        argument_markups = [self.render_node(argument) for argument in arguments]
        if name in self.formula.function_names:
            return render_call(render_name(name), argument_markups)

        match name, arguments:
            case "sqrt", [_]:
                return f"<msqrt>{argument_markups[0]}</msqrt>"
            case "abs", [_]:
                return f"<mo>|</mo>{argument_markups[0]}<mo>|</mo>"
            case "if", [condition, if_true, if_false]:
                return _parenthesize(self._render_conditional(condition, if_true, if_false))
            case _, [base, exponent] if name == POWER_FUNCTION_NAME:
                return self._render_power(base, exponent)
        return render_call(f"<mtext>{name}</mtext>", argument_markups)


def _get_precedence(node: ast.expr) -> Precedence:
    match node:
        case ast.IfExp():
            return Precedence.CONDITIONAL
        case ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
            return Precedence.LOGICAL
        case ast.Compare():
            return Precedence.COMPARISON
        case ast.UnaryOp() | ast.BinOp(op=ast.Add() | ast.Sub()):
            return Precedence.SUM
        case ast.BinOp(op=ast.Mult(), left=left) if _starts_with_sign(left):
            return Precedence.SUM
        case ast.BinOp():
            return Precedence.PRODUCT
    return Precedence.ATOM


def _starts_with_sign(node: ast.expr) -> bool:
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        node = node.left
    return isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.Not)


def _needs_dot(product: ast.BinOp) -> bool:
    """Return whether adjacent factors could be misread: after a fraction, or before a fraction or a number."""
    left = product.left
    if isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mult):
        left = left.right
    right = product.right
    while isinstance(right, ast.BinOp) and isinstance(right.op, ast.Pow | ast.Mult):
        right = right.left

    has_fraction = any(isinstance(side, ast.BinOp) and isinstance(side.op, ast.Div) for side in (left, right))
    return has_fraction or isinstance(right, ast.Constant)


def _render_number(value: float) -> str:
    mantissa, _, exponent = f"{value:.{SIGNIFICANT_DIGITS}g}".partition("e")
    if not exponent:
        return f"<mn>{mantissa}</mn>"
    exponent_text = str(int(exponent)).replace("-", "−")
    return f"<mn>{mantissa}</mn><mo>·</mo><msup><mn>10</mn><mn>{exponent_text}</mn></msup>"


def _parenthesize(markup: str) -> str:
    return f"<mrow><mo>(</mo>{markup}<mo>)</mo></mrow>"
