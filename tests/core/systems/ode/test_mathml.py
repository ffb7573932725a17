"""The typeset preview shows how a file was read."""

import re

import pytest

from core.systems.ode.mathml import MAX_RENDERED_EQUATIONS, render_equations
from core.systems.ode.parser import parse_system


def render_as_text(text):
    """Return each row of the preview without markup or spaces, but with its fractions in angle brackets."""
    rows = []
    for markup in render_equations(parse_system(text)):
        row = markup.replace("<mfrac>", "⟨").replace("</mfrac>", "⟩")
        rows.append(re.sub(r"<[^>]*>|&InvisibleTimes;|\s", "", row))
    return rows


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y' = 1/k y\nk = 2", ["⟨dydt⟩=⟨1k⟩·y"]),
        ("y' = 1/(k y)\nk = 2", ["⟨dydt⟩=⟨1ky⟩"]),
        ("y' = y - (1 - y)(-y)^2", ["⟨dydt⟩=y−(1−y)(−y)2"]),
        ("x y'' + dy/dx = 0\ny'(0) = 1", ["x⟨d2ydx2⟩+⟨dydx⟩=0"]),
        ("y' = f(y)\nf(a) = e^-a", ["⟨dydt⟩=f(y)", "f(a)=e−a"]),
        ("y' = 1\nat t = 1 every 2: y = 0", ["⟨dydt⟩=1", "att=1every2:y←0"]),
        ("y' = 1\nwhen y > 2 with delay = 3: y = 0", ["⟨dydt⟩=1", "wheny&gt;2after3:y←0"]),
    ],
)
def test_render_equations_shows_structure(text, expected):
    assert render_as_text(f"{text}\ny(0) = 1") == expected


def test_render_equations_abbreviates_large_system():
    rows = render_as_text("".join(f"x{index}' = 1\nx{index}(0) = 0\n" for index in range(40)))

    assert rows[MAX_RENDERED_EQUATIONS:] == ["⋮"]
