"""Limits on the size of expressions, which bound the time and memory that any input can take."""

import functools
import math
from typing import NamedTuple

import sympy

from core.errors import InputError

MAX_DEPTH = 64
MAX_NODE_COUNT = 50_000  # Of one expression, with every name that it uses expanded.
MAX_EXPONENT = 10_000  # Of nested exponents multiplied together, because SymPy computes integer powers exactly.

DEPTH_LIMIT_MESSAGE = f"the expression is nested over {MAX_DEPTH} levels deep, including the names that it uses."


class ExpressionSize(NamedTuple):
    """The size of an expression tree.

    Attributes:
        node_count: The number of nodes. A shared subexpression counts once per use.
        depth: The number of edges on the longest path from the root to a leaf.
        exponent: The largest product of numeric exponents along such a path, each taken as max(|exponent|, 1).
    """

    node_count: int
    depth: int
    exponent: float


@functools.lru_cache(maxsize=2**16)
def measure_expression(expression: sympy.Expr) -> ExpressionSize:
    """Return the size of `expression`, or raise an `InputError` if it contains a non-finite or complex number."""
    if expression.is_Atom:
        if expression.is_Number:
            validate_finite(float(expression))
        elif not expression.is_Symbol:  # The imaginary unit, or complex infinity.
            validate_finite(math.nan)
        return ExpressionSize(node_count=1, depth=0, exponent=1)

    exponent = 1.0
    if expression.is_Pow and expression.exp.is_Number:
        exponent = max(abs(float(expression.exp)), 1)

    argument_sizes = [measure_expression(argument) for argument in expression.args]
    return ExpressionSize(
        node_count=1 + sum(size.node_count for size in argument_sizes),
        depth=1 + max(size.depth for size in argument_sizes),
        exponent=exponent * max(size.exponent for size in argument_sizes),
    )


def validate_size(expression: sympy.Expr) -> None:
    """Raise an `InputError` if `expression` exceeds `MAX_NODE_COUNT` or `MAX_DEPTH`."""
    size = measure_expression(expression)
    if size.node_count > MAX_NODE_COUNT:
        raise InputError(f"the expression has over {MAX_NODE_COUNT:,} nodes, including the names that it uses.")
    if size.depth > MAX_DEPTH:
        raise InputError(DEPTH_LIMIT_MESSAGE)


def validate_exponent(base: sympy.Expr, exponent: float) -> None:
    """Raise an `InputError` if `exponent`, multiplied by the exponents within `base`, exceeds `MAX_EXPONENT`."""
    if measure_expression(base).exponent * abs(exponent) > MAX_EXPONENT:
        raise InputError(
            f"the exponent {exponent:g} is too large; nested exponents may multiply to at most {MAX_EXPONENT:,}."
        )


def validate_finite(value: float) -> None:
    """Raise an `InputError` if `value` is infinite or NaN."""
    if not math.isfinite(value):
        raise InputError("a number is too large or not real; numbers must lie within ±1e308.")
