"""The functions that equations may call, each with its derivatives and its implementation for NumPy and torch.

Truth values are numbers: a comparison is 1 or 0, and any nonzero condition is true.
"""

import functools
import math
import operator
from collections.abc import Callable
from types import ModuleType

import numpy as np
import sympy

from core.systems.language.opaque import Array, ConditionalFunction, OpaqueFunction, define_function, make_number

# Builds the expression of a call from its arguments, and raises TypeError for a wrong argument count.
CallBuilder = Callable[..., sympy.Expr]


def _compute_where(array_module: ModuleType, condition: Array, if_true: Array, if_false: Array = math.nan) -> Array:
    zeros = array_module.zeros_like(condition)  # Adding these gives a constant branch the arrays' dtype and device.
    return array_module.where(condition != 0, if_true + zeros, if_false + zeros)


def _compute_minimum(array_module: ModuleType, a: Array, b: Array) -> Array:
    zeros = array_module.zeros_like(a - b)  # torch.minimum accepts no Python numbers.
    return array_module.minimum(a + zeros, b + zeros)


def _compute_maximum(array_module: ModuleType, a: Array, b: Array) -> Array:
    zeros = array_module.zeros_like(a - b)  # torch.maximum accepts no Python numbers.
    return array_module.maximum(a + zeros, b + zeros)


def _compute_factorial(array_module: ModuleType, n: Array) -> Array:
    log_gamma = getattr(array_module, "lgamma", np.vectorize(math.lgamma))  # NumPy has none.
    return array_module.round(array_module.exp(log_gamma(abs(n) + 1)))


def _define_comparison(compare: Callable[[Array, Array], Array]) -> type[OpaqueFunction]:
    def compute_comparison(array_module: ModuleType, a: Array, b: Array) -> Array:
        return compare(a, b) * array_module.ones_like(a - b)

    return define_function(compare.__name__, implementation=compute_comparison, argument_count=2)


# where(condition, if_true, if_false), and only(condition, if_true), which is NaN where the condition is false.
where = define_function("where", implementation=_compute_where, argument_count=3, base_class=ConditionalFunction)
only_if = define_function("only", implementation=_compute_where, argument_count=2, base_class=ConditionalFunction)

less = _define_comparison(operator.lt)
less_equal = _define_comparison(operator.le)
equal = _define_comparison(operator.eq)
not_equal = _define_comparison(operator.ne)

sign = define_function("sign")
floor = define_function("floor")
ceil = define_function("ceil")
trunc = define_function("trunc")
factorial = define_function("factorial", implementation=_compute_factorial)

absolute = define_function("abs", gradient=lambda x: (sign(x),))
minimum = define_function(
    "min", gradient=lambda a, b: (less_equal(a, b), less(b, a)), implementation=_compute_minimum, argument_count=2
)
maximum = define_function(
    "max", gradient=lambda a, b: (less_equal(b, a), less(a, b)), implementation=_compute_maximum, argument_count=2
)

# A function whose gradient refers to itself, or to a later one, is annotated, because mypy cannot infer its type.
exp: type[OpaqueFunction] = define_function("exp", gradient=lambda x: (exp(x),))
log = define_function("log", gradient=lambda x: (1 / x,))
log2 = define_function("log2", gradient=lambda x: (1 / (math.log(2) * x),))
log10 = define_function("log10", gradient=lambda x: (1 / (math.log(10) * x),))

sin: type[OpaqueFunction] = define_function("sin", gradient=lambda x: (cos(x),))
cos: type[OpaqueFunction] = define_function("cos", gradient=lambda x: (-sin(x),))
tan: type[OpaqueFunction] = define_function("tan", gradient=lambda x: (1 + tan(x) ** 2,))
sinh: type[OpaqueFunction] = define_function("sinh", gradient=lambda x: (cosh(x),))
cosh: type[OpaqueFunction] = define_function("cosh", gradient=lambda x: (sinh(x),))
tanh: type[OpaqueFunction] = define_function("tanh", gradient=lambda x: (1 - tanh(x) ** 2,))

asin = define_function("asin", gradient=lambda x: ((1 - x**2) ** -0.5,))
acos = define_function("acos", gradient=lambda x: (-((1 - x**2) ** -0.5),))
atan = define_function("atan", gradient=lambda x: (1 / (1 + x**2),))
asinh = define_function("asinh", gradient=lambda x: ((x**2 + 1) ** -0.5,))
acosh = define_function("acosh", gradient=lambda x: ((x**2 - 1) ** -0.5,))
atanh = define_function("atanh", gradient=lambda x: (1 / (1 - x**2),))

# The step functions whose jumps the ODE solver locates.
DISCONTINUOUS_FUNCTIONS = (less, less_equal, sign, floor, ceil, trunc)


def _build_sqrt(x: sympy.Expr) -> sympy.Expr:
    return sympy.sqrt(x)  # Not exposed directly, because it would accept a second argument, `evaluate`.


def _build_log(x: sympy.Expr, base: sympy.Expr | None = None) -> sympy.Expr:
    if base is None:
        return log(x)
    return log(x) / log(base)


def _build_min(first: sympy.Expr, *others: sympy.Expr) -> sympy.Expr:
    return functools.reduce(minimum, others, first)


def _build_max(first: sympy.Expr, *others: sympy.Expr) -> sympy.Expr:
    return functools.reduce(maximum, others, first)


def _build_mod(dividend: sympy.Expr, divisor: sympy.Expr) -> sympy.Expr:
    return dividend - divisor * floor(dividend / divisor)


def _build_heaviside(x: sympy.Expr) -> sympy.Expr:
    return less_equal(0, x)


def _build_reciprocal(function: type[OpaqueFunction], x: sympy.Expr) -> sympy.Expr:
    return 1 / function(x)


def _build_atan2(y: sympy.Expr, x: sympy.Expr) -> sympy.Expr:
    half_turn = _build_if(less(y, 0), make_number(-math.pi), make_number(math.pi))
    steep_angle = half_turn / 2 - atan(x / y) if y != 0 else sympy.S.Zero
    shallow_angle = atan(y / x) + less(x, 0) * half_turn if x != 0 else sympy.S.Zero
    angle = _build_if(less(absolute(x), absolute(y)), steep_angle, shallow_angle)
    return _build_if(_build_or(x, y), angle, sympy.S.Zero)


def _build_if(condition: sympy.Expr, if_true: sympy.Expr, if_false: sympy.Expr) -> sympy.Expr:
    if condition.is_Number:
        return if_true if condition != 0 else if_false
    return where(condition, if_true, if_false)


def _build_piecewise(value: sympy.Expr, *remaining: sympy.Expr) -> sympy.Expr:
    """Build SBML's piecewise(value, condition, value, condition, ..., otherwise). `otherwise` defaults to NaN."""
    if not remaining:
        return value

    condition, *alternatives = remaining
    if alternatives:
        return _build_if(condition, value, _build_piecewise(*alternatives))
    if condition.is_Number:
        return _build_if(condition, value, sympy.nan)
    return only_if(condition, value)


def _build_and(*conditions: sympy.Expr) -> sympy.Expr:
    truth_values = [not_equal(condition, 0) for condition in conditions]
    return sympy.Mul(*truth_values)


def _build_or(*conditions: sympy.Expr) -> sympy.Expr:
    truth_values = [not_equal(condition, 0) for condition in conditions]
    return not_equal(sympy.Add(*truth_values), 0)


def _build_not(condition: sympy.Expr) -> sympy.Expr:
    return equal(condition, 0)


# The only functions whose arguments may be comparisons.
LOGICAL_FUNCTIONS: dict[str, CallBuilder] = {
    "if": _build_if,
    "piecewise": _build_piecewise,
    "and": _build_and,
    "or": _build_or,
    "not": _build_not,
}

# The functions whose names a file cannot redefine.
FUNCTIONS: dict[str, CallBuilder] = {
    "exp": exp,
    "ln": log,
    "log10": log10,
    "sqrt": _build_sqrt,
    "log": _build_log,
    "sin": sin,
    "cos": cos,
    "tan": tan,
    "sinh": sinh,
    "cosh": cosh,
    "tanh": tanh,
    "sign": sign,
    "floor": floor,
    "ceil": ceil,
    "trunc": trunc,
    "abs": absolute,
    "min": _build_min,
    "max": _build_max,
    "asin": asin,
    "acos": acos,
    "atan": atan,
    "asinh": asinh,
    "acosh": acosh,
    "atanh": atanh,
    "log2": log2,
    "factorial": factorial,
    "mod": _build_mod,
    "heaviside": _build_heaviside,
    **LOGICAL_FUNCTIONS,
    "arcsin": asin,
    "arccos": acos,
    "arctan": atan,
    "arcsinh": asinh,
    "arccosh": acosh,
    "arctanh": atanh,
}

# The functions that a file may shadow with a definition of its own. `pow` is built as the operator ^ is.
POWER_FUNCTION_NAME = "pow"
SHADOWABLE_FUNCTIONS: dict[str, CallBuilder] = {
    "sec": functools.partial(_build_reciprocal, cos),
    "csc": functools.partial(_build_reciprocal, sin),
    "cot": functools.partial(_build_reciprocal, tan),
    "sech": functools.partial(_build_reciprocal, cosh),
    "csch": functools.partial(_build_reciprocal, sinh),
    "coth": functools.partial(_build_reciprocal, tanh),
    "atan2": _build_atan2,
}

# The spellings of other programs, in lowercase.
FUNCTION_SYNONYMS = {
    "arctan2": "atan2",
    "ceiling": "ceil",
    "fabs": "abs",
    "heav": "heaviside",
    "ifelse": "if",
    "log_10": "log10",
    "log_2": "log2",
    "maximum": "max",
    "minimum": "min",
    "pow": POWER_FUNCTION_NAME,
    "power": POWER_FUNCTION_NAME,
    "sgn": "sign",
    "unitstep": "heaviside",
    "where": "if",
}


def find_function_name(spelling: str) -> str | None:
    """Return the name of the built-in function that `spelling` denotes in any letter case, or None."""
    if spelling in FUNCTIONS:
        return spelling

    name = spelling.lower()
    if name == "log":
        return "ln"  # It takes one argument, because Mathematica's Log[b, x] has the base first.
    if name in FUNCTIONS or name in SHADOWABLE_FUNCTIONS:
        return name
    return FUNCTION_SYNONYMS.get(name)
