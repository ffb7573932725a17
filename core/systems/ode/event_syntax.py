"""Parse the statements `at t = ...: assignments` and `when condition: assignments`."""

import re
from dataclasses import dataclass

from core.errors import InputError, make_unknown_name_error
from core.systems.language.expressions import Formula, parse_formula
from core.systems.language.statements import Line, split_outside_brackets, split_sides, split_statements
from core.systems.language.syntax import Vocabulary
from core.systems.language.tokenizer import NAME_REGEX, tokenize

HEADER_PATTERN = re.compile(r"(at|when) ?(.*)")
OPTIONS_START_PATTERN = re.compile(r" with (?=\w+ ?=(?!=))")
TARGET_PATTERN = re.compile(rf"({NAME_REGEX}'*)(?: ?\( ?({NAME_REGEX})\+? ?\))?")  # x, x(t) and x(t+)
INEQUALITY_PATTERN = re.compile("[<>]")

FORMULA_OPTIONS = ("delay", "priority")
# The values of each other option, of which the first is the default.
CHOICES_BY_OPTION = {
    "at_start": ("false", "true"),
    "persistent": ("true", "false"),
    "values_from": ("trigger", "execution"),
}
TIMED_EVENT_OPTIONS = ("priority",)


@dataclass(frozen=True, kw_only=True)
class EventStatement:
    """An event whose names are not yet resolved.

    Attributes:
        label: The text before the options and the assignments, such as `when v > 30`.
        line_number: The number of its line.
        times: The times of an `at` event. A `when` event has none.
        formulas: Those of "condition", "every", "until", "delay" and "priority" that are given.
        choices: The value of every option in `CHOICES_BY_OPTION`.
        assignments: The new value of each target, by name.
    """

    label: str
    line_number: int
    times: list[Formula]
    formulas: dict[str, Formula]
    choices: dict[str, str]
    assignments: dict[str, Formula]

    def list_formulas(self) -> list[Formula]:
        """Return every formula of the event."""
        return [*self.times, *self.formulas.values(), *self.assignments.values()]


def parse_event(line: Line, vocabulary: Vocabulary) -> EventStatement:
    """Parse the event of `line`, or raise an `InputError` if its syntax is invalid."""
    header, _, body = line.code.partition(":")
    label, *option_texts = OPTIONS_START_PATTERN.split(header.strip(), maxsplit=1)
    header_match = HEADER_PATTERN.fullmatch(label)
    assert header_match is not None
    keyword, trigger = header_match.groups()

    times: list[Formula] = []
    schedule = _find_schedule(keyword, trigger, vocabulary.time_name)
    if schedule is None:
        formulas = {"condition": parse_formula(tokenize(trigger), vocabulary, is_condition=True)}
        option_names = (*FORMULA_OPTIONS, *CHOICES_BY_OPTION)
    else:
        times, formulas = _parse_schedule(schedule, vocabulary)
        option_names = TIMED_EVENT_OPTIONS

    choices = {name: values[0] for name, values in CHOICES_BY_OPTION.items()}
    for name, text in _split_assignments("".join(option_texts), vocabulary.time_name).items():
        if name not in option_names:
            raise make_unknown_name_error(f"option of `{keyword}`:", name, option_names)
        if name in FORMULA_OPTIONS:
            formulas[name] = parse_formula(tokenize(text), vocabulary)
        elif text in CHOICES_BY_OPTION[name]:
            choices[name] = text
        else:
            raise InputError(f"{name} must be {' or '.join(CHOICES_BY_OPTION[name])}; got {text!r}.")

    assignment_texts = _split_assignments(body, vocabulary.time_name)
    if times and not assignment_texts:
        raise InputError("the event assigns nothing; write its assignments after the colon, as in `at t = 5: x = 0`.")
    assignments = {name: parse_formula(tokenize(text), vocabulary) for name, text in assignment_texts.items()}
    return EventStatement(
        label=label, line_number=line.number, times=times, formulas=formulas, choices=choices, assignments=assignments
    )


def _find_schedule(keyword: str, trigger: str, time_name: str) -> str | None:
    """Return the text of the times of an event, or None if `trigger` is a condition."""
    name, *values = split_sides(trigger)
    if name == time_name and len(values) == 1 and (keyword == "at" or "==" not in trigger):
        return values[0]
    if keyword == "at" and not values and not INEQUALITY_PATTERN.search(trigger):
        return trigger
    if values and (keyword == "at" or "==" not in trigger):
        raise InputError(
            f"an event occurs at a time, as in `at {time_name} = 5:`, or when an inequality turns true, as in "
            "`when x < 0:`, whose direction tells on which crossing."
        )
    return None


def _parse_schedule(schedule: str, vocabulary: Vocabulary) -> tuple[list[Formula], dict[str, Formula]]:
    """Parse `times every period until end` into the times, and the formulas "every" and "until"."""
    formulas = {}
    for keyword in ("until", "every"):
        schedule, separator, text = schedule.partition(f" {keyword} ")
        if separator:
            text = re.sub(rf"^{vocabulary.time_name} ?= ?", "", text)
            formulas[keyword] = parse_formula(tokenize(text.rstrip(",")), vocabulary)
    if "until" in formulas and "every" not in formulas:
        raise InputError("`until` ends a repetition, as in `at t = 0 every 12 until 120:`.")
    if re.search(r"\d,\d+$", schedule) and schedule.count(",") == 1:
        raise InputError(
            f"write decimals with a point, or a list of times with a space after the comma; got {schedule}."
        )

    time_texts = split_outside_brackets(schedule.rstrip(","), ",")
    return [parse_formula(tokenize(text), vocabulary) for text in time_texts], formulas


def _split_assignments(text: str, time_name: str) -> dict[str, str]:
    """Return the right-hand side of each statement `name = ...` or `name += ...` in `text`, by name."""
    assignments = {}
    for statement in split_statements(text):
        left, *right_sides = split_sides(statement)
        target_text = left.rstrip("+-*/ ")
        operator = left.removeprefix(target_text).strip()
        target_match = TARGET_PATTERN.fullmatch(target_text)
        if target_match is None or target_match[2] not in (None, time_name) or len(right_sides) != 1:
            raise InputError(f"expected assignments separated by commas, as in x = 0, y = y + 1; got {statement!r}.")

        name = target_match[1]
        if name in assignments:
            raise InputError(f"the event assigns {name} twice.")
        assignments[name] = f"{name} {operator} ({right_sides[0]})" if operator else right_sides[0]
    return assignments
