"""Interval arithmetic, which bounds an expression of the time over whole intervals instead of at sample points."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import sympy

from core.systems.language.opaque import IMPLEMENTATIONS, Array, evaluate_expression

EVEN_FUNCTION_NAMES = ("abs", "cosh", "factorial")  # They increase with the magnitude of their argument.


class Interval(NamedTuple):
    """Elementwise bounds. They are infinite where the expression is partly undefined, and NaN where it is wholly."""

    low: Array
    high: Array


@np.errstate(all="ignore")
def bound_expression(expression: sympy.Expr, times: Interval, constants: Mapping[str, float]) -> Interval:
    """Return bounds on the values that `expression` takes on each interval of `times`.

    Args:
        expression: An expression of the time and of constants.
        times: The intervals, as two arrays of equal shape.
        constants: The value of every symbol but the time, by name.
    """
    if expression.is_Symbol and expression.name not in constants:
        return times
    if expression.is_Atom:
        value = evaluate_expression(expression, constants)
        return Interval(value, value)

    arguments = [bound_expression(argument, times, constants) for argument in expression.args]
    if expression.is_Add:
        return functools.reduce(_bound_sum, arguments)
    if expression.is_Mul:
        return functools.reduce(_bound_product, arguments)
    if expression.is_Pow:
        return _bound_power(*arguments)

    name = type(expression).__name__
    if name in SPECIAL_BOUNDS:
        return SPECIAL_BOUNDS[name](*arguments)
    if name in EVEN_FUNCTION_NAMES:
        arguments = [_bound_magnitude(*arguments)]
    return _bound_monotonic(functools.partial(IMPLEMENTATIONS[name], np), *arguments)


def _bound_sum(a: Interval, b: Interval) -> Interval:
    return Interval(a.low + b.low, a.high + b.high)


def _bound_product(a: Interval, b: Interval) -> Interval:
    corners = [a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high]  # fmin and fmax skip 0 · inf.
    return Interval(functools.reduce(np.fmin, corners), functools.reduce(np.fmax, corners))


def _bound_monotonic(function: Callable, *arguments: Interval) -> Interval:
    """Bound a function that increases in every argument, or decreases in every argument."""
    at_low = function(*[argument.low for argument in arguments])
    at_high = function(*[argument.high for argument in arguments])
    bounds = Interval(np.minimum(at_low, at_high), np.maximum(at_low, at_high))
    return _widen(bounds, np.isnan(at_low) != np.isnan(at_high))


def _bound_by_corners(function: Callable, a: Interval, b: Interval) -> Interval:
    """Bound a function that is monotonic in each argument for any value of the other."""
    first = _bound_monotonic(function, a, b)
    second = _bound_monotonic(function, a, Interval(b.high, b.low))
    return _join(first, second)


def _join(a: Interval, b: Interval) -> Interval:
    return Interval(np.fmin(a.low, b.low), np.fmax(a.high, b.high))


def _bound_magnitude(x: Interval) -> Interval:
    return Interval(np.maximum(np.maximum(x.low, -x.high), 0), np.maximum(-x.low, x.high))


def _bound_power(base: Interval, exponent: Interval) -> Interval:
    if np.ndim(exponent.low) == 0 and exponent.low % 2 == 0:
        return _bound_by_corners(np.power, _bound_magnitude(base), exponent)

    bounds = _bound_by_corners(np.power, base, exponent)
    has_pole = (base.low < 0) & (base.high >= 0) & (exponent.low < 0)
    return _widen(bounds, has_pole)


def _widen(bounds: Interval, is_unbounded: Array) -> Interval:
    return Interval(np.where(is_unbounded, -math.inf, bounds.low), np.where(is_unbounded, math.inf, bounds.high))


def _contains_phase(x: Interval, phase: float, period: float) -> Array:
    return np.ceil((x.low - phase) / period) <= np.floor((x.high - phase) / period)


def _bound_sinusoid(function: Callable, peak_phase: float, x: Interval) -> Interval:
    bounds = _bound_monotonic(function, x)
    low = np.where(_contains_phase(x, peak_phase + math.pi, math.tau), -1, bounds.low)
    high = np.where(_contains_phase(x, peak_phase, math.tau), 1, bounds.high)
    return Interval(low, high)


def _bound_tangent(x: Interval) -> Interval:
    return _widen(_bound_monotonic(np.tan, x), _contains_phase(x, math.pi / 2, math.pi))


def _bound_ordering(compare: Callable, a: Interval, b: Interval) -> Interval:
    return Interval(1.0 * compare(a.high, b.low), 1.0 * compare(a.low, b.high))


def _bound_equality(a: Interval, b: Interval) -> Interval:
    is_always_equal = (a.low == b.high) & (a.high == b.low)
    may_be_equal = (a.low <= b.high) & (b.low <= a.high)
    return Interval(1.0 * is_always_equal, 1.0 * may_be_equal)


def _bound_inequality(a: Interval, b: Interval) -> Interval:
    equality = _bound_equality(a, b)
    return Interval(1 - equality.high, 1 - equality.low)


def _bound_conditional(condition: Interval, if_true: Interval, if_false: Interval | None = None) -> Interval:
    if if_false is None:
        return if_true

    truth = _bound_inequality(condition, Interval(0, 0))
    first = Interval(*[np.where(truth.low, true, false) for true, false in zip(if_true, if_false)])
    second = Interval(*[np.where(truth.high, true, false) for true, false in zip(if_true, if_false)])
    return _join(first, second)


# The functions that are neither monotonic nor even, by their names in `IMPLEMENTATIONS`.
SPECIAL_BOUNDS: dict[str, Callable[..., Interval]] = {
    "sin": functools.partial(_bound_sinusoid, np.sin, math.pi / 2),
    "cos": functools.partial(_bound_sinusoid, np.cos, 0),
    "tan": _bound_tangent,
    "lt": functools.partial(_bound_ordering, np.less),
    "le": functools.partial(_bound_ordering, np.less_equal),
    "eq": _bound_equality,
    "ne": _bound_inequality,
    "where": _bound_conditional,
    "only": _bound_conditional,
}
