"""Multiply SymPy expressions, without SymPy's search for simplifications where it would find none.

That search queries the assumptions of every factor, which takes most of the time to parse a reaction network.
"""

import functools

import sympy

CANONICAL_ORDER = functools.cmp_to_key(sympy.Basic.compare)


def multiply_powers(factors: list[tuple[sympy.Expr, int]]) -> sympy.Expr:
    """Return the expression that SymPy gives for the product of (factor, power) pairs. Each power is 1 or -1."""
    powers = [factor if power > 0 else _invert(factor) for factor, power in factors]
    arguments = [argument for power in powers for argument in sympy.Mul.make_args(power)]
    numbers = [argument for argument in arguments if argument.is_Number]
    others = [argument for argument in arguments if not argument.is_Number]

    bases = {argument.base if argument.is_Pow else argument for argument in others}
    are_bases_independent = len(bases) == len(others) > 1 and not any(base.is_Number or base.is_Mul for base in bases)
    is_coefficient_final = not numbers or (len(numbers) == 1 and float(numbers[0]) not in (0, 1))
    if not (are_bases_independent and is_coefficient_final):
        return sympy.Mul(*powers)
    return sympy.Mul(*numbers, *sorted(others, key=CANONICAL_ORDER), evaluate=False)


def _invert(factor: sympy.Expr) -> sympy.Expr:
    # SymPy rescales a sum that has a float as a coefficient.
    if factor.is_Symbol or (factor.is_Add and not factor.has(sympy.Float)):
        return sympy.Pow(factor, sympy.S.NegativeOne, evaluate=False)
    return factor**-1
