"""Split an equations file into logical lines and statements, without interpreting them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from core.errors import InputError
from core.systems.language.latex import convert_latex
from core.systems.language.limits import DEPTH_LIMIT_MESSAGE
from core.systems.language.tokenizer import CLOSING_BRACKETS, OPENING_BRACKETS
from core.systems.language.typography import normalize_typography

MAX_CHARACTERS = 500_000

TIME_NAME = "t"
INITIAL_SUFFIX = "(0)"  # x(0) is the value of x at the start time.

LINE_BREAK_PATTERN = re.compile(r"\r\n?|\n")
# After an operand, % and // could be operators, so they start a comment only where a statement could start.
COMMENT_START_PATTERN = re.compile(r"#|^\s*(?:%|//)|;\s*(?:%|//)")
MATHEMATICA_COMMENT_PATTERN = re.compile(r"\(\*(?:[^*]|\*(?!\)))*+\*\)")
CONTINUATION_MARK_PATTERN = re.compile(r"(?:\.\.\.|(?<!\\)\\)$")
FULL_STOP_PATTERN = re.compile(r"(?<![\d.])\.$")
CONTINUING_OPERATORS = tuple("+-*/^")
KEYWORD_STATEMENT_PATTERN = re.compile(r"(?:show|require|when|at) [\w(]")
# Such as (2) or (3.1a): before an equation, or after it and set off by punctuation or wide spacing.
EQUATION_NUMBER_PATTERN = re.compile(
    r"^\s*+(?:\(\d++(?:\.\d++)?[a-z]?\)|\d++[.)])\s++[^-+*/^\s].*="
    r"|(?:[\d)](?:\s{2,}+|\t)|(?:,|\D\.)\s++|\\q?quad\s*+)\([1-9]\d*+(?:\.\d++)?[a-z]?\)[\s$\\]*+$"
)

EQUALS_SIGN_PATTERN = re.compile(r":=|(?<![<>=!~])=(?!=)")
RANGE_START_PATTERN = re.compile(r"\sin\s*\[")


class LineError(InputError):
    """An error in one line of an equations file.

    Attributes:
        line_number: The number of the line, starting at 1.
        reason: The message without the line number.
    """

    def __init__(self, line_number: int, reason: str) -> None:
        super().__init__(f"Line {line_number}: {reason}")
        self.line_number = line_number
        self.reason = reason


@contextmanager
def attribute_errors_to_line(line_number: int) -> Iterator[None]:
    """Convert an `InputError` or a `RecursionError` in the block to a `LineError`, unless it is one already."""
    try:
        yield
    except LineError:
        raise
    except InputError as error:
        raise LineError(line_number, str(error)) from None
    except RecursionError:
        raise LineError(line_number, DEPTH_LIMIT_MESSAGE) from None


class Line(NamedTuple):
    """A logical line or a part of one: its normalized `code`, its `comment`, and the `number` of its first line."""

    code: str
    comment: str
    number: int


def format_initial_name(name: str) -> str:
    """Return the name of the initial value of `name`: `x(0)` for `x`."""
    return f"{name}{INITIAL_SUFFIX}"


def validate_text_length(text: str) -> None:
    """Raise an `InputError` if `text` is longer than `MAX_CHARACTERS`."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The equations have over {MAX_CHARACTERS:,} characters; shorten them.")


def split_lines(text: str) -> list[Line]:
    """Return the logical lines of `text` that have code, with their typography and whitespace normalized.

    A line continues the previous one if an operator, a bracket or `...` connects them, or if it is indented below a
    line that ends with a colon.

    Raises:
        InputError: If `text` is too long. For an invalid line, it is a `LineError`.
    """
    validate_text_length(text)

    groups: list[list[Line]] = []
    header_indentation = None  # Of the line that ends with a colon, while the lines below it are indented further.
    is_marked = False
    for line_number, raw_line in enumerate(LINE_BREAK_PATTERN.split(text), start=1):
        line = _normalize_line(raw_line, line_number)
        code, mark_count = CONTINUATION_MARK_PATTERN.subn("", line.code)
        if not code:
            continue

        indentation = len(raw_line) - len(raw_line.lstrip())
        line = Line(code.rstrip(), line.comment, line_number)
        if groups and (is_marked or _is_continuation(groups[-1][-1].code, code)):
            groups[-1].append(line)
        elif header_indentation is not None and indentation > header_indentation:
            groups[-1].append(Line(f"; {line.code}", line.comment, line_number))
        else:
            groups.append([line])
            header_indentation = indentation if code.endswith(":") else None
        is_marked = mark_count > 0

    return [_join_lines(group) for group in groups]


def split_outside_brackets(code: str, separator: str) -> list[str]:
    """Split `code` at each `separator` that no bracket encloses. The parts are stripped, and may be empty."""
    if separator not in code:
        return [code.strip()]

    parts = []
    start_index = 0
    depth = 0
    for match in re.finditer(rf"[()\[\]{{}}]|{separator}", code):
        if match[0] in OPENING_BRACKETS:
            depth += 1
        elif match[0] in CLOSING_BRACKETS:
            depth -= 1
        elif depth == 0:
            parts.append(code[start_index : match.start()].strip())
            start_index = match.end()
    return [*parts, code[start_index:].strip()]


def split_statements(code: str) -> list[str]:
    """Split `code` at its semicolons, and at each comma that is followed by another statement."""
    statements: list[str] = []
    for segment in split_outside_brackets(code, ";"):
        groups: list[list[str]] = []
        for part in filter(None, split_outside_brackets(segment, ",")):
            if groups and "=" not in part:  # A decimal comma, for example, which is reported later.
                groups[-1].append(part)
            else:
                groups.append([part])
        statements.extend(", ".join(group) for group in groups)
    return statements


def split_sides(statement: str) -> list[str]:
    """Split `statement` at its equals signs. If it has no `=` or `:=`, `==` is one, as in MATLAB and Mathematica."""
    sides = EQUALS_SIGN_PATTERN.split(statement)
    if len(sides) == 1:
        return split_outside_brackets(statement, "==")
    return [side.strip() for side in sides]


def split_range(right_hand_side: str) -> tuple[str, list[str]]:
    """Split `formula in [low, high]` into the formula and its two bounds. Without a range, the list is empty."""
    parts = RANGE_START_PATTERN.split(right_hand_side, maxsplit=1)
    if len(parts) == 1:
        return right_hand_side, []

    formula_text, range_text = parts
    bound_texts = range_text.removesuffix("]").split(",")
    if len(bound_texts) != 2 or not range_text.endswith("]"):
        raise InputError("a range must be two numbers separated by one comma, as in [0.1, 1.2].")
    return formula_text, bound_texts


def _normalize_line(raw_line: str, line_number: int) -> Line:
    code, *comments = COMMENT_START_PATTERN.split(raw_line, maxsplit=1)

    # U+FFFD replaces bytes that failed to decode, and NUL is typical of UTF-16.
    if "\ufffd" in code or "\0" in code:
        raise LineError(line_number, "this is not UTF-8 text; save the file as UTF-8.")

    if EQUATION_NUMBER_PATTERN.search(code):
        raise LineError(line_number, "an equation number would be read as a factor; remove it, or put it after #.")

    if "*)" in code:
        code = MATHEMATICA_COMMENT_PATTERN.sub(" ", code)
    code = " ".join(normalize_typography(code).replace('"', "''").split())
    with attribute_errors_to_line(line_number):
        code = " ".join(convert_latex(code).split())
    return Line(FULL_STOP_PATTERN.sub("", code), "".join(comments).strip(), line_number)


def _is_continuation(previous_code: str, code: str) -> bool:
    if code.startswith("=") or previous_code.endswith("="):
        return code.startswith("=") or not EQUALS_SIGN_PATTERN.search(code)
    if KEYWORD_STATEMENT_PATTERN.match(code) or len(split_sides(code)) > 1:
        return False
    is_connected_at_end = previous_code.endswith((*CONTINUING_OPERATORS, *OPENING_BRACKETS, ","))
    return is_connected_at_end or code.startswith((*CONTINUING_OPERATORS, *CLOSING_BRACKETS))


def _join_lines(lines: list[Line]) -> Line:
    if len(lines) == 1:
        return lines[0]
    code = " ".join(line.code for line in lines)
    comment = " ".join(line.comment for line in lines if line.comment)
    return Line(code, comment, lines[0].number)
