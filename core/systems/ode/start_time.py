"""Find the start time of an equations file from its initial values, such as `x(1) = 2`, and from `t_start`."""

import math
from collections.abc import Mapping
from typing import NamedTuple, NoReturn

import sympy

from core.errors import InputError
from core.systems.language.expressions import BUILTIN_CONSTANTS, parse_formula
from core.systems.language.opaque import make_number
from core.systems.language.statements import LineError, attribute_errors_to_line
from core.systems.language.syntax import Vocabulary
from core.systems.language.tokenizer import format_tokens
from core.systems.ode.source import SourceStatement


class StartTime(NamedTuple):
    """The start time's `value`, and the names that it depends on. These are numbers and not parameters."""

    value: float
    fixed_names: frozenset[str]


def get_time_tokens(initial_value: SourceStatement) -> tuple[str, ...]:
    """Return the tokens of the time at which `initial_value` holds: the `1` of `x(1) = 2`."""
    return tuple(initial_value.left[2:-1])


def find_start_time(
    initial_values: list[SourceStatement], definitions: Mapping[str, SourceStatement], setting_name: str | None
) -> StartTime:
    """Return the time at which every initial value holds.

    Args:
        initial_values: The statements `x(time) = ...`.
        definitions: The statements `name = ...`, by name.
        setting_name: The definition that sets the start time, if there is one.

    Raises:
        LineError: If a time is not a number, or the times differ.
    """
    evaluator = _NumberEvaluator(definitions)
    statements_by_time_tokens: dict[tuple[str, ...], SourceStatement] = {}
    for statement in initial_values:
        statements_by_time_tokens.setdefault(get_time_tokens(statement), statement)
    statements = list(statements_by_time_tokens.values())
    times = [evaluator.evaluate(list(get_time_tokens(statement)), statement.line_number) for statement in statements]

    for statement, time in zip(statements, times):
        if not math.isclose(time, times[0]):
            raise LineError(
                statement.line_number,
                f"{format_tokens(statements[0].left)} and {format_tokens(statement.left)} are at different times, "
                "which makes a boundary value problem; only initial value problems are supported, so give every "
                "value at one time.",
            )

    if setting_name is not None:
        line_number = definitions[setting_name].line_number
        setting_time = evaluator.evaluate([setting_name], line_number)
        if times and not math.isclose(setting_time, times[0]):
            state = statements[0].left[0]
            raise LineError(
                line_number,
                f"{setting_name} is {setting_time:g}, but {format_tokens(statements[0].left)} is at {times[0]:g}; "
                f"write the initial values as {state}({setting_name}) = ..., or remove {setting_name}.",
            )
        times.append(setting_time)

    return StartTime(times[0] if times else 0.0, frozenset(evaluator.numbers))


class _NumberEvaluator:
    """Evaluates formulas of numbers and of the names that are defined as such."""

    def __init__(self, definitions: Mapping[str, SourceStatement]) -> None:
        self.definitions = definitions
        self.vocabulary = Vocabulary(variable_names={*definitions, *BUILTIN_CONSTANTS})
        self.numbers: dict[str, sympy.Expr] = {}

    def evaluate(self, tokens: list[str], line_number: int) -> float:
        with attribute_errors_to_line(line_number):
            return float(self._build_number(tokens))

    def _build_number(self, tokens: list[str]) -> sympy.Expr:
        return parse_formula(tokens, self.vocabulary).build_expression(self._resolve_name, self._reject_name)

    def _resolve_name(self, name: str) -> sympy.Expr:
        if name in self.definitions:
            if name not in self.numbers:
                self.numbers[name] = self._build_number(self.definitions[name].right)
            return self.numbers[name]
        if name not in BUILTIN_CONSTANTS:
            self._reject_name(name)
        return make_number(BUILTIN_CONSTANTS[name])

    def _reject_name(self, name: str, _arguments: object = None) -> NoReturn:
        raise InputError(f"the start time depends on {name}, which is not defined as a number.")
