"""The fast path of multiplication gives SymPy's own result."""

import sympy
from hypothesis import given
from hypothesis import strategies as st

from core.systems.language.functions import exp
from core.systems.language.opaque import make_number
from core.systems.language.products import multiply_powers
from tests.helpers.systems import QUICK_HYPOTHESIS_SETTINGS

X, Y, K = sympy.symbols("x y k")
NUMBERS = [make_number(value) for value in (1, -1, 2, 0.5)]
FACTORS = [*NUMBERS, X, Y, K, -X, X * Y, X + 1, 2.5 * Y + 1, X**2, Y**K, 2**X, sympy.sqrt(X * Y), exp(X)]


@QUICK_HYPOTHESIS_SETTINGS
@given(st.lists(st.tuples(st.sampled_from(FACTORS), st.sampled_from([1, -1])), min_size=1, max_size=4))
def test_multiply_powers_is_structurally_equal_to_sympy_product(factors):
    expected = sympy.Mul(*(factor**power for factor, power in factors))

    assert multiply_powers(factors) == expected
