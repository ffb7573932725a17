"""Pieces of equations-file text that carry their operator precedence, so that they combine with few parentheses."""

import math
from enum import IntEnum, auto
from typing import NamedTuple

from core.systems.ode.sbml.library import make_unsupported_feature_error


class Precedence(IntEnum):
    """The precedence of an expression's outermost operator, from the lowest to the highest."""

    COMPARISON = auto()
    SUM = auto()
    PRODUCT = auto()
    POWER = auto()
    ATOM = auto()


OPERATOR_PRECEDENCES = {
    " + ": Precedence.SUM,
    " - ": Precedence.SUM,
    "*": Precedence.PRODUCT,
    "/": Precedence.PRODUCT,
}


class Fragment(NamedTuple):
    """The `text` of an expression, and the `precedence` of its outermost operator."""

    text: str
    precedence: Precedence = Precedence.ATOM

    def format_operand(self, min_precedence: Precedence = Precedence.SUM) -> str:
        """Return the text as a numeric operand, in parentheses if its precedence is below `min_precedence`."""
        if self.precedence == Precedence.COMPARISON:
            return f"if({self.text}, 1, 0)"
        if self.precedence < min_precedence:
            return f"({self.text})"
        return self.text


def make_literal(value: float) -> Fragment:
    """Return the fragment of a number, or raise an `InputError` if it is not finite."""
    if not math.isfinite(value):
        raise make_unsupported_feature_error("an infinite or undefined number")

    text = repr(float(value)).removesuffix(".0")
    return Fragment(text, Precedence.SUM if value < 0 else Precedence.ATOM)


def make_call(function_name: str, arguments: list[str]) -> Fragment:
    """Return the fragment `function_name(arguments)`."""
    return Fragment(f"{function_name}({', '.join(arguments)})")


def join_operands(operator: str, operands: list[Fragment]) -> Fragment:
    """Join one or more `operands` with a left-associative `operator`, which is a key of `OPERATOR_PRECEDENCES`."""
    first_operand, *other_operands = operands
    if not other_operands:
        return first_operand

    precedence = OPERATOR_PRECEDENCES[operator]
    texts = [first_operand.format_operand(precedence)]
    for operand in other_operands:
        texts.append(operand.format_operand(Precedence(precedence + 1)))
    return Fragment(operator.join(texts), precedence)
