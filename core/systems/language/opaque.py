"""SymPy functions that have numeric values and derivatives but no simplification rules.

SymPy's own functions simplify as they are constructed, which can take minutes on nested calls.
"""

import functools
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, ClassVar, TypeAlias

import numpy as np
import sympy
from sympy.core.function import FunctionClass

MAX_EXACT_INTEGER = 1e9
FLOAT_DIGITS = 17  # Enough to round-trip a float64.

# A NumPy array, a torch tensor or a Python number. They have no common static type.
Array: TypeAlias = Any
# Takes the array module (`numpy` or `torch`), then the arguments. A constant argument is a Python number.
Implementation = Callable[..., Array]
# Takes the arguments, and returns the partial derivative with respect to each.
Gradient = Callable[..., tuple[sympy.Expr, ...]]

# The implementation of every function that `define_function` created, by name.
IMPLEMENTATIONS: dict[str, Implementation] = {}


class OpaqueFunction(sympy.Function):
    """The base class of the functions that `define_function` creates."""

    gradient: ClassVar[Gradient | None]

    @classmethod
    def eval(cls, *arguments: sympy.Expr) -> sympy.Expr | None:
        """Fold a call on numbers to a number. SymPy leaves the call unevaluated if this returns None."""
        if not all(argument.is_Number for argument in arguments):
            return None

        with np.errstate(all="ignore"):
            values = [np.float64(argument) for argument in arguments]
            return make_number(IMPLEMENTATIONS[cls.__name__](np, *values))

    def _eval_derivative(self, variable: sympy.Symbol) -> sympy.Expr:
        gradient = type(self).gradient
        if gradient is None:
            return sympy.S.Zero

        terms = []
        for partial_derivative, argument in zip(gradient(*self.args), self.args):
            terms.append(partial_derivative * argument.diff(variable))
        return sympy.Add(*terms)


class ConditionalFunction(OpaqueFunction):
    """The base class of functions whose first argument is a condition that selects among the other arguments."""

    def _eval_derivative(self, variable: sympy.Symbol) -> sympy.Expr:
        # The chain rule would multiply the inactive branch by 0, which does not remove a NaN.
        condition, *branches = self.args
        branch_derivatives = [branch.diff(variable) for branch in branches]
        if all(derivative == 0 for derivative in branch_derivatives):
            return sympy.S.Zero
        return type(self)(condition, *branch_derivatives)


def define_function(
    name: str,
    *,
    gradient: Gradient | None = None,
    implementation: Implementation | None = None,
    argument_count: int = 1,
    base_class: type[OpaqueFunction] = OpaqueFunction,
) -> type[OpaqueFunction]:
    """Create an opaque SymPy function and register its implementation.

    Args:
        name: The function's name in compiled code and in typeset equations.
        gradient: The partial derivatives. None means that the function is piecewise constant.
        implementation: The numeric function. Defaults to the array module's unary function called `name`.
        argument_count: The number of arguments.
        base_class: The class that provides the differentiation rule.

    Returns:
        The function, which in SymPy is a class.
    """

    def call_module_function(array_module: ModuleType, x: Array) -> Array:
        return getattr(array_module, name)(x)

    IMPLEMENTATIONS[name] = implementation or call_module_function
    return FunctionClass(name, (base_class,), {"gradient": gradient, "nargs": argument_count})


def make_number(value: float) -> sympy.Expr:
    """Convert `value` to a SymPy `Integer` if it is a small whole number, and otherwise to a `Float`."""
    value = float(value)
    if value.is_integer() and abs(value) < MAX_EXACT_INTEGER:
        return sympy.Integer(int(value))
    return sympy.Float(value, FLOAT_DIGITS)


@np.errstate(all="ignore")
def evaluate_expression(expression: sympy.Expr, values: Mapping[str, Array]) -> Array:
    """Evaluate an expression in float64, in which a tower of powers overflows at once instead of exhausting memory.

    Args:
        expression: Sums, products, powers and opaque functions of numbers and symbols.
        values: The number or NumPy array of each symbol, by name. Arrays are broadcast together.

    Returns:
        A number or an array, which may hold inf or NaN.
    """
    if expression.is_Symbol:
        return values[expression.name]
    if expression.is_Atom:
        return np.float64(expression)

    arguments = [evaluate_expression(argument, values) for argument in expression.args]
    if isinstance(expression, OpaqueFunction):
        return IMPLEMENTATIONS[type(expression).__name__](np, *arguments)
    if expression.is_Add:
        return functools.reduce(np.add, arguments)
    if expression.is_Mul:
        return functools.reduce(np.multiply, arguments)
    return functools.reduce(np.power, arguments)
