"""Lines and statements: separators, comments, continuations and limits."""

import pytest

from core.errors import InputError
from core.systems.language.statements import LineError, split_lines
from core.systems.ode.parser import parse_system


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("x' = a - b*x, x(0) = 2, a = 2, b = 3.", id="commas"),
        pytest.param("x' = a - b*x; x(0) = a = 2; b := 3;", id="semicolons and a chain"),
        pytest.param("x' = a -\n b*x\nx(0) = 2\na = 2\nb = 3", id="trailing operator"),
        pytest.param("x' = a\n  - b*x\nx(0) = 2\na = 2\nb = 3", id="leading operator"),
        pytest.param("% MATLAB\nx' = a - b ...\n x; % rate\nx(0) = 2\na = 2\nb = 3", id="MATLAB"),
        pytest.param("{x'[t] == a - b x[t], x[0] == 2} (* rate *)\na = 2; b = 3", id="Mathematica"),
    ],
)
def test_statement_separators_are_equivalent(text):
    expected = parse_system("x' = a - b*x\nx(0) = 2\na = 2\nb = 3")

    assert parse_system(text).is_equivalent_to(expected)


def test_split_lines_keeps_number_of_first_physical_line():
    lines = split_lines("# title\na = 1 +\n2\n\nshow a,\nshow b  # outputs")

    assert lines == [("a = 1 + 2", "", 2), ("show a,", "", 5), ("show b", "outputs", 6)]


@pytest.mark.parametrize(
    "line", ["(2) y' = -y", "2. y' = -y", "y' = y*(1 - y)    (2)", "y' = -y, (2.1)", r"y' = 1 \qquad (2)"]
)
def test_split_lines_rejects_equation_number(line):
    with pytest.raises(LineError, match="equation number"):
        split_lines(line)


def test_split_lines_limits_text_length():
    with pytest.raises(InputError, match="characters"):
        split_lines("#" * 600_000)
