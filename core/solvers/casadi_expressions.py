"""Convert SymPy expressions to CasADi's scalar expression graphs, which its virtual machine evaluates."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import casadi
import sympy
from casadi import SX

STIRLING_SHIFT = 20
STIRLING_COEFFICIENTS = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)


def _get_unary(operation: int) -> Callable[[SX], SX]:
    return functools.partial(SX.unary, operation)


def _get_binary(operation: int) -> Callable[[SX, SX], SX]:
    # Python's operators resolve an overload on every call, which takes eight times as long.
    return functools.partial(SX.binary, operation)


add = _get_binary(casadi.OP_ADD)
multiply = _get_binary(casadi.OP_MUL)
divide = _get_binary(casadi.OP_DIV)


def _build_where(condition: SX, if_true: SX, if_false: SX | float = math.nan) -> SX:
    return casadi.if_else(condition, if_true, if_false)


def _build_factorial(n: SX) -> SX:
    """Build round(Γ(|n| + 1)) from Stirling's series at a shifted argument, because CasADi has no gamma function."""
    x = casadi.fabs(n) + 1 + STIRLING_SHIFT
    log_gamma = (x - 0.5) * casadi.log(x) - x + math.log(math.tau) / 2
    for index, coefficient in enumerate(STIRLING_COEFFICIENTS):
        log_gamma += coefficient / x ** (2 * index + 1)
    for shift in range(1, STIRLING_SHIFT + 1):
        log_gamma -= casadi.log(x - shift)
    return casadi.floor(casadi.exp(log_gamma) + 0.5)


# The counterpart of each function in `IMPLEMENTATIONS`, by name.
BUILDERS: dict[str, Callable[..., SX]] = {
    "where": _build_where,
    "only": _build_where,
    "lt": _get_binary(casadi.OP_LT),
    "le": _get_binary(casadi.OP_LE),
    "eq": _get_binary(casadi.OP_EQ),
    "ne": _get_binary(casadi.OP_NE),
    "min": _get_binary(casadi.OP_FMIN),
    "max": _get_binary(casadi.OP_FMAX),
    "abs": _get_unary(casadi.OP_FABS),
    "sign": _get_unary(casadi.OP_SIGN),
    "floor": _get_unary(casadi.OP_FLOOR),
    "ceil": _get_unary(casadi.OP_CEIL),
    "trunc": lambda x: casadi.sign(x) * casadi.floor(casadi.fabs(x)),
    "factorial": _build_factorial,
    "exp": _get_unary(casadi.OP_EXP),
    "log": _get_unary(casadi.OP_LOG),
    "log2": lambda x: casadi.log(x) / math.log(2),
    "log10": casadi.log10,
    "sin": _get_unary(casadi.OP_SIN),
    "cos": _get_unary(casadi.OP_COS),
    "tan": _get_unary(casadi.OP_TAN),
    "sinh": _get_unary(casadi.OP_SINH),
    "cosh": _get_unary(casadi.OP_COSH),
    "tanh": _get_unary(casadi.OP_TANH),
    "asin": _get_unary(casadi.OP_ASIN),
    "acos": _get_unary(casadi.OP_ACOS),
    "atan": _get_unary(casadi.OP_ATAN),
    "asinh": _get_unary(casadi.OP_ASINH),
    "acosh": _get_unary(casadi.OP_ACOSH),
    "atanh": _get_unary(casadi.OP_ATANH),
}


def stack(elements: Iterable[SX]) -> SX:
    """Return the dense column vector of `elements`, which may be empty."""
    return casadi.vcat([SX(0, 1), *elements])


class SplitTime(NamedTuple):
    """The time as `origin + offset`. Within a narrow pulse, their rounded sum would make t - t0 a staircase."""

    symbol: sympy.Symbol
    origin: SX
    offset: SX


class Converter:
    """Converts expressions, and each distinct subexpression once.

    Args:
        replacements: The CasADi expression of every symbol, and of any call that is to be replaced as a whole.
        noise_levels: For each state's symbol, the magnitude of a negative value that is only the solver's error.
            The base of a fractional power treats such a value as 0, so that a decay to 0 does not end in NaN.
        split_time: The time's symbol and the two parts whose sum replaces it.
    """

    def __init__(
        self, replacements: Mapping[sympy.Expr, SX], *, noise_levels: Mapping[sympy.Expr, SX], split_time: SplitTime
    ) -> None:
        self._time = split_time
        self._replacements = replacements
        self._noise_levels = noise_levels
        self._results = {**replacements, split_time.symbol: add(split_time.origin, split_time.offset)}

    def convert(self, expression: sympy.Expr) -> SX:
        """Return the scalar CasADi expression of `expression`."""
        result = self._results.get(expression)
        if result is None:
            result = self._build(expression)
            self._results[expression] = result
        return result

    def convert_all(self, expressions: Iterable[sympy.Expr]) -> SX:
        """Return the column vector of the converted `expressions`."""
        return stack(self.convert(expression) for expression in expressions)

    def _build(self, expression: sympy.Expr) -> SX:
        if expression.is_Atom:
            return SX(float(expression))
        if expression.is_Add:
            return self._build_sum(expression)
        if expression.is_Mul:
            return self._build_product(expression)
        if expression.is_Pow:
            return self._build_power(expression.base, expression.exp)

        arguments = [self.convert(argument) for argument in expression.args]
        return BUILDERS[type(expression).__name__](*arguments)

    def _build_sum(self, total: sympy.Expr) -> SX:
        """Add the terms of `total`, and the time's offset last."""
        terms = []
        offset_terms = []
        for term in total.args:
            factors = list(term.args) if term.is_Mul else [term]
            if self._time.symbol in factors:
                factors.remove(self._time.symbol)
                coefficient = functools.reduce(multiply, map(self.convert, factors), SX(1.0))
                terms.append(multiply(coefficient, self._time.origin))
                offset_terms.append(multiply(coefficient, self._time.offset))
            else:
                terms.append(self.convert(term))
        return functools.reduce(add, [*terms, *offset_terms])

    def _build_product(self, product: sympy.Expr) -> SX:
        factors = []
        divisors = []
        for factor in product.args:
            if factor.is_Pow and factor.exp is sympy.S.NegativeOne:
                divisors.append(self.convert(factor.base))
            else:
                factors.append(self.convert(factor))

        numerator = functools.reduce(multiply, factors) if factors else SX(1.0)
        return functools.reduce(divide, divisors, numerator)

    def _build_power(self, base: sympy.Expr, exponent: sympy.Expr) -> SX:
        power = self.convert(exponent)
        if exponent.is_Integer:
            return SX.binary(casadi.OP_POW, self.convert(base), power)

        # The branches keep the derivatives finite: that by the exponent has log(base), and that of √x has 1 / √x.
        value = self._convert_without_noise(base)
        zero = SX(0.0)
        is_zero = multiply(BUILDERS["eq"](value, zero), BUILDERS["lt"](zero, power))
        if_not_positive = _build_where(is_zero, zero, SX.binary(casadi.OP_CONSTPOW, value, power))
        return _build_where(BUILDERS["lt"](zero, value), SX.binary(casadi.OP_POW, value, power), if_not_positive)

    def _convert_without_noise(self, expression: sympy.Expr) -> SX:
        value = self.convert(expression)
        states = sorted(expression.free_symbols & self._noise_levels.keys(), key=sympy.default_sort_key)
        for state in states:
            symbol = self._replacements[state]
            is_noise = BUILDERS["le"](BUILDERS["abs"](symbol), self._noise_levels[state])
            is_negative_noise = multiply(is_noise, BUILDERS["lt"](symbol, SX(0.0)))
            value = casadi.substitute(value, symbol, _build_where(is_negative_noise, SX(0.0), symbol))
        return value
