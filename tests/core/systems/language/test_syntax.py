"""Notations of formulas as they are written by hand or pasted: each is read as meant, or refused."""

import math

import numpy as np
import pytest

from core.errors import InputError
from core.systems.ode.parser import parse_system
from tests.helpers.systems import evaluate_rhs

X = 0.3
T = 0.9
K = 4.0


def parse_rate(expression):
    return parse_system(f"x' = {expression}\nx(0) = {X}\nk = {K}\nα = 2\nalpha = 2\nk₋₁ = 5")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1/k x(t)", X / K),
        ("k x (1 - x/α)", K * X * (1 - X / 2)),
        ("1/k(x + 1)^2", (X + 1) ** 2 / K),
        ("k(t - 1)", K * (T - 1)),
        ("x(t)(1 - x(t))", X * (1 - X)),
        ("x^2(t) + x²(t)", 2 * X**2),
        ("k[x + 1]{x - 1}", K * (X**2 - 1)),
        ("1½ + x^½ + 1¹⁄₄", 2.75 + math.sqrt(X)),
        ("1.5 × 10⁻³ k₋₁", 7.5e-3),
        ("-x|x - 1| + √k", -X * abs(X - 1) + 2),
        ("sin x cos x + sin²x + tan^2(x)", math.sin(X) * math.cos(X) + math.sin(X) ** 2 + math.tan(X) ** 2),
        ("(t > 0.5)*k + (x if t < 0.5 else 1)", K + 1),
        ("if(x < 1 and (t > 1), 1, 2) + if(t > 1 || not x > 1, 10, 20)", 12),
        ("np.exp(-x)**2 + pow(k, x) + x.^2./k", math.exp(-2 * X) + K**X + X**2 / K),
        ("Sin[Pi x[t]] E^-t + Sech[x]", math.sin(math.pi * X) * math.exp(-T) + 1 / math.cosh(X)),
        (r"\frac{\alpha x}{1 + \frac{x}{k}} - k_{-1} e^{-k t}", 2 * X / (1 + X / K) - 5 * math.exp(-K * T)),
        (r"x\frac{1}{k} \cdot \sqrt{k} \left(1 - x\right)^{2} + 1\frac{1}{2}", X / 2 * (1 - X) ** 2 + 1.5),
    ],
)
def test_notation_has_value_of_its_mathematical_meaning(expression, expected):
    assert evaluate_rhs(parse_rate(expression), T, [X]) == pytest.approx([expected])


@pytest.mark.parametrize("y", [-2.0, 0.0, 0.5])
@pytest.mark.parametrize("x", [-1.0, 0.0, 1.0])
def test_atan2_matches_standard_library_in_every_quadrant(x, y):
    with np.errstate(all="ignore"):
        rhs = evaluate_rhs(parse_rate("atan2(t, x)"), np.float64(y), np.array([x]))

    assert rhs == pytest.approx([math.atan2(y, x)])


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("-x(t - k)", "delay"),
        ("x(t/2)", "delay"),
        ("delay(x, 1)", "delay"),
        ("x[0]", "element of a vector"),
        ("k(x)", r"k\*\(x\)"),
        ("kx", r"write k\*x"),
        ("sin 2x", "parentheses"),
        ("sin^-1(x)", "parentheses"),
        ("e^-2t", "exponent"),
        ("Log[2, x]", "2 arguments"),
        ("1 000", "operator is missing"),
        ("2 [k]", "units"),
        ("5 % k", r"mod\(a, b\)"),
        ("x*time", "independent variable is t"),
        ("randn(1)", "stochastic"),
        (r"\bar{x}", "LaTeX"),
    ],
)
def test_ambiguous_notation_is_refused_with_advice(expression, message):
    with pytest.raises(InputError, match=f"Line 1.*{message}"):
        parse_rate(expression)
