"""Parsing whole equations files, and resolving their names."""

import re
from random import Random

import pytest

from core.errors import InputError
from core.systems.ode.mathml import render_equations
from core.systems.ode.parser import parse_system
from tests.helpers.systems import evaluate_rhs

FUZZ_SEED_TEXT = r"""m x'' + \frac{dx}{dt}|x| = f(y, 2) - u(t - 1)  # comment
dy/dt = k y (1 - y½) + sin²x
f(a, b) = a^b; u(t) = if(t > 1 and t < 2, 1, 0)
x(1) = y(1) = 1, x'(1) = 0, m = 2 in [1, 3], k = 1
when x < 0 with delay = 1: x' = -x', k += 1
at t = 2 every 3 until 9: y = 1
require y >= 0
show x, y"""


@pytest.mark.parametrize(
    "text",
    [
        "dx/dt = -2*x^2 + gamma*t\nx(0) = 1\ngamma = 3",
        "gamma=3 # in any order\r\n\r\n\tx(0)=1\r\nx' = -2x**2 + gamma*t",
        "x′ = −2·x² + λ*t\nx(0) = 1\nλ = 3",
        "x' = -flux + lambda*t\nflux = 2*x*x\nx(0) = 1\nlambda = 3 in [1, 5]",
    ],
)
def test_parse_system_accepts_equivalent_notations(text):
    system = parse_system(text)

    assert evaluate_rhs(system, 0.5, [0.3]) == pytest.approx([-2 * 0.3**2 + 3 * 0.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("x' = -gama*x\nx(0) = 1\ngamma = 1", "Line 1.*gamma", id="misspelled name"),
        pytest.param("x' = a\na = b + x\nb = a\nx(0) = 1", "circular", id="circular definition"),
        pytest.param("x' = 1", "no initial value", id="missing initial value"),
        pytest.param("x' = 1\nx(0) = a^a^a^a\na = 9", "Line 2.*finite", id="infinite initial value"),
        pytest.param("x' = e*x\nx(0) = 1", "Unknown name 'e'", id="e outside a power"),
        pytest.param("x' = k(t)\nk = 2\nx(0) = 1", r"k\*t", id="parameter called with t"),
    ],
)
def test_parse_system_error_names_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_system(text)


def test_parse_system_of_mutated_file_succeeds_or_raises_input_error():
    random = Random(0)
    tokens = re.findall(r"\\?\w+|\s|.", FUZZ_SEED_TEXT)

    parsed_count = 0
    for _ in range(400):
        mutated_tokens = list(tokens)
        index = random.randrange(len(tokens))
        mutated_tokens[index : index + random.randrange(3)] = random.choices(tokens, k=random.randrange(3))
        try:
            system = parse_system("".join(mutated_tokens))
        except InputError:
            continue

        parsed_count += 1
        symbol_names = {symbol.name for expression in system.rhs.values() for symbol in expression.free_symbols}
        assert symbol_names <= set(system.argument_names)
        assert render_equations(system)

    assert parsed_count > 20
