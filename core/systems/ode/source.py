"""Read an equations file as tokenized statements in one notation, in which every derivative has primes."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from core.errors import InputError
from core.systems.language.derivatives import CALL_PATTERN, Derivative, match_derivative, replace_derivatives
from core.systems.language.expressions import BUILTIN_CONSTANTS
from core.systems.language.statements import (
    TIME_NAME,
    Line,
    attribute_errors_to_line,
    split_lines,
    split_outside_brackets,
    split_range,
    split_sides,
    split_statements,
)
from core.systems.language.tokenizer import NAME_REGEX, NUMBER_REGEX, PRIME, tokenize
from core.systems.ode.aliases import replace_concentrations, replace_derivative_names

SHOW_PATTERN = re.compile(r"show\s+([^=]*)")
EVENT_PATTERN = re.compile(r"(?:at|when)\b[^:]*:(?!=)")
CONSTRAINT_PATTERN = re.compile(r"require[ (][^<>=]*(?:$|[<>]|[=!]=)")

TARGET_PATTERN = re.compile(rf"({NAME_REGEX}) ?'* ?(?:[(\[].*[)\]])?")  # x, x', x(0) and f(a, b)
NAMED_TIME_PATTERN = re.compile(r"(?<=[\w'])\( ?[a-z] ?=(?!=)([^()=,]+)\)(?= ?=)")  # x(t = 0) = 1
UNSPACED_OPERATOR_PATTERN = re.compile(r"^d ?/ ?dt ?\(?(?=\w+$)")  # d/dtx
PRIME_SPACE_PATTERN = re.compile(r"(?<=[\w']) (?=')")
PRIME_ARGUMENT_PATTERN = re.compile(rf"' ?[(\[] ?({NAME_REGEX}) ?[)\]](?! ?==? ?-?{NUMBER_REGEX}$)")  # The x of y'(x).

STATEMENT_ADVICE = "expected a derivative (dx/dt = ...), an initial value (x(0) = ...) or name = ..."


class SourceStatement(NamedTuple):
    """The tokens of `left = right in [low, high]  # comment`. Without a range, `bounds` is empty."""

    left: list[str]
    right: list[str]
    bounds: list[list[str]]
    comment: str
    line_number: int


@dataclass
class Source:
    """The contents of an equations file, each group in the order of the file.

    Attributes:
        time_name: The name of the independent variable.
        statements: The equations, initial values and definitions.
        event_lines: The events.
        constraint_lines: The conditions of the `require` statements.
        output_line_numbers: For each name in a `show` statement, the number of that line.
    """

    time_name: str = TIME_NAME
    statements: list[SourceStatement] = field(default_factory=list)
    event_lines: list[Line] = field(default_factory=list)
    constraint_lines: list[Line] = field(default_factory=list)
    output_line_numbers: dict[str, int] = field(default_factory=dict)


def read_source(text: str) -> Source:
    """Split the equations file `text` into statements, and find its independent variable.

    Raises:
        InputError: If `text` is too long. For an invalid line, it is a `LineError`.
    """
    lines = [part for line in replace_concentrations(split_lines(text)) for part in _split_line(line)]
    notation = _PrimeNotation(_find_defined_names(lines))

    converted_lines = []
    for line in lines:
        with attribute_errors_to_line(line.number):
            converted_lines.append(line._replace(code=notation.convert_statement(line.code)))

    source = Source(time_name=notation.time_name or notation.find_prime_argument(converted_lines))
    for line in replace_derivative_names(converted_lines):
        with attribute_errors_to_line(line.number):
            _add_line(source, line)
    return source


def _split_line(line: Line) -> list[Line]:
    """Return the statements of `line`, of which the last has its comment. An event extends to the end of the line."""
    code = NAMED_TIME_PATTERN.sub(r"(\1)", line.code)
    if code.startswith("{") and code.endswith("}") and "==" in code:  # A list of equations in Mathematica.
        code = code[1:-1]

    codes = []
    segments = split_outside_brackets(code, ";")
    for index, segment in enumerate(segments):
        if EVENT_PATTERN.match(segment):
            codes.append("; ".join(segments[index:]))
            break
        codes.extend(split_statements(segment))

    lines = [Line(code, "", line.number) for code in codes[:-1]]
    return lines + [Line(code, line.comment, line.number) for code in codes[-1:]]


def _find_defined_names(lines: list[Line]) -> set[str]:
    """Return the names that have a definition, an initial value or an equation of their own."""
    names = set(BUILTIN_CONSTANTS)
    for line in lines:
        for side in split_sides(line.code)[:-1]:
            with attribute_errors_to_line(line.number):
                derivative = match_derivative(side)
            target_match = TARGET_PATTERN.fullmatch(side)
            if derivative:
                names.add(derivative.name)
            elif target_match and not CALL_PATTERN.fullmatch(side):
                names.add(target_match[1])
    return names


class _PrimeNotation:
    """Rewrites derivatives with primes, and records the variable with respect to which they are taken."""

    def __init__(self, defined_names: Collection[str]) -> None:
        self.defined_names = defined_names
        self.time_name = ""

    def convert_statement(self, code: str) -> str:
        """Return `code` with primes. A left-hand side `dx/dt` is a derivative even if `dx` and `dt` are defined."""
        left, equals_sign, right = code.partition("=")
        derivative = match_derivative(UNSPACED_OPERATOR_PATTERN.sub("d/dt ", left.strip())) if equals_sign else None
        if derivative:
            code = f"{self._format_derivative(derivative)} ={right}"

        code = replace_derivatives(code, self._format_derivative, defined_names=self.defined_names)
        if PRIME in code:
            code = PRIME_SPACE_PATTERN.sub("", code)
        return code.strip()

    def find_prime_argument(self, lines: list[Line]) -> str:
        """Return the undefined name that a derivative has as its argument, as in `y'(x)`, or else `TIME_NAME`."""
        arguments = [argument for line in lines for argument in PRIME_ARGUMENT_PATTERN.findall(line.code)]
        undefined_arguments = [argument for argument in arguments if argument not in self.defined_names]
        if not undefined_arguments or TIME_NAME in arguments:
            return TIME_NAME
        return undefined_arguments[0]

    def _format_derivative(self, derivative: Derivative) -> str:
        self.time_name = self.time_name or derivative.variable
        if derivative.variable not in ("", self.time_name):
            raise InputError(
                f"there are derivatives with respect to both {self.time_name} and {derivative.variable}; a system of "
                "ordinary differential equations has one independent variable, so this is a PDE or a typo."
            )
        return derivative.name + PRIME * derivative.order


def _add_line(source: Source, line: Line) -> None:
    show_match = SHOW_PATTERN.fullmatch(line.code)
    if show_match:
        for name in show_match[1].replace(",", " ").split():
            source.output_line_numbers[name] = line.number
    elif EVENT_PATTERN.match(line.code):
        source.event_lines.append(line)
    elif CONSTRAINT_PATTERN.match(line.code):
        source.constraint_lines.append(line._replace(code=line.code.removeprefix("require").strip()))
    else:
        source.statements.extend(_tokenize_statement(line))


def _tokenize_statement(line: Line) -> list[SourceStatement]:
    """Return the statement of `line`, or one for each target of a chain such as `x(0) = y(0) = 1`."""
    *targets, right_hand_side = _drop_label(split_sides(line.code))
    if not targets or not all(targets):
        raise InputError(STATEMENT_ADVICE)
    if len(targets) > 1 and not all(TARGET_PATTERN.fullmatch(target) for target in targets):
        raise InputError("there are several equals signs; separate statements with commas, as in a = 1, b = 2.")

    formula_text, bound_texts = split_range(right_hand_side)
    right = tokenize(formula_text)
    bounds = [tokenize(bound_text) for bound_text in bound_texts]
    return [SourceStatement(tokenize(target), right, bounds, line.comment, line.number) for target in targets]


def _drop_label(sides: list[str]) -> list[str]:
    """Drop the name of a labeled equation, as in MATLAB's `ode = diff(y, t) == t*y` and `cond = y(0) == 1`."""
    if len(sides) != 2 or "==" not in sides[1]:
        return sides

    inner_sides = split_outside_brackets(sides[1], "==")
    is_equation = PRIME in inner_sides[0] or re.fullmatch(rf"{NAME_REGEX}\(-?{NUMBER_REGEX}\)", inner_sides[0])
    if len(inner_sides) == 2 and is_equation and sides[0].isidentifier():
        return inner_sides
    return sides
