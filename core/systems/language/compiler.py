"""Compile SymPy expressions, and their derivatives, to functions of NumPy arrays or torch tensors."""

import functools
import math
from collections.abc import Callable, Sequence
from types import ModuleType

import sympy
from sympy.printing.pycode import PythonCodePrinter

from core.systems.language.functions import log
from core.systems.language.opaque import IMPLEMENTATIONS, Array, OpaqueFunction

MAX_INTEGER_LITERAL = 2**31 - 1  # Larger integers are printed as floats, so that array libraries do not overflow.
NAN_LITERAL = "(1e999 - 1e999)"  # The compiled code has no name `nan` in scope.

CompiledFunction = Callable[..., list[Array]]


def compile_expressions(
    expressions: Sequence[sympy.Expr],
    *,
    argument_names: Sequence[str],
    array_module: ModuleType,
    jacobian_variable_names: Sequence[str] = (),
) -> CompiledFunction:
    """Compile `expressions` to one elementwise function, with common subexpressions evaluated once.

    Args:
        expressions: The expressions to evaluate.
        argument_names: The names of the symbols, in the order of the function's positional arguments.
        array_module: `numpy` or `torch`.
        jacobian_variable_names: The arguments with respect to which every expression is differentiated.

    Returns:
        A function that returns a list: the value of each expression, then their Jacobian in row-major order. A
        constant entry is a Python number, not an array.
    """
    # The symbols are renamed to _0, _1, ..., so that user text never reaches the generated code.
    placeholders = {sympy.Symbol(name): sympy.Symbol(f"_{index}") for index, name in enumerate(argument_names)}
    renamed_expressions = [expression.xreplace(placeholders) for expression in expressions]
    variables = [placeholders[sympy.Symbol(name)] for name in jacobian_variable_names]

    jacobian_entries = []
    for expression in renamed_expressions:
        for variable in variables:
            jacobian_entries.append(_differentiate(expression, variable))

    namespace = {name: functools.partial(function, array_module) for name, function in IMPLEMENTATIONS.items()}
    return sympy.lambdify(
        list(placeholders.values()),
        renamed_expressions + jacobian_entries,
        modules=[namespace],
        printer=_ArrayCodePrinter(),
        cse=True,
        docstring_limit=0,
        use_imps=False,
    )


def _differentiate(expression: sympy.Expr, variable: sympy.Symbol) -> sympy.Expr:
    # Combining powers turns n·x^n/x into n·x^(n-1), which is defined at x = 0.
    derivative = sympy.powsimp(expression.diff(variable))

    # The derivative of a^x introduces SymPy's own logarithm, which is complex or infinite for a ≤ 0.
    derivative = derivative.replace(sympy.log, log)
    return derivative.xreplace({sympy.I: sympy.nan, sympy.zoo: sympy.nan})


class _ArrayCodePrinter(PythonCodePrinter):
    """Prints code that uses only operators, number literals and the names in `IMPLEMENTATIONS`."""

    def _print(self, expression: object, **printer_settings: object) -> str:
        if isinstance(expression, OpaqueFunction):
            arguments = ", ".join(self._print(argument) for argument in expression.args)
            return f"{type(expression).__name__}({arguments})"

        if isinstance(expression, sympy.Number):
            if not math.isfinite(expression):
                return NAN_LITERAL
            if not expression.is_Integer or abs(expression) > MAX_INTEGER_LITERAL:
                return repr(float(expression))

        return super()._print(expression, **printer_settings)

    def _print_Pow(self, expression: sympy.Expr, rational: bool = True) -> str:
        # `rational` prints a square root with `**`; the default, math.sqrt, accepts no arrays.
        return super()._print_Pow(expression, rational=True)
