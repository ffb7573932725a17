"""Rewrite LaTeX math as plain text. Braces remain, and group as parentheses do."""

import re

from core.errors import InputError
from core.systems.language.limits import DEPTH_LIMIT_MESSAGE, MAX_DEPTH

# Commands that only affect the layout.
LAYOUT_PATTERN = re.compile(
    r"\\(?:begin|end)\{(?:equation|align|aligned|gather|eqnarray|split|cases)\*?\}"
    r"|\\(?:label|tag)\{[^{}]*\}"
    r"|\\(?:left|right)\."
    r"|\\(?:left|right|[bB]igg?[lr]?|displaystyle|nonumber|notag)(?![a-zA-Z])"
    r"|\\[,;:! \[\]()]|\$|&(?= ?=)|(?<==) ?&|(?:^|(?<=;)) ?&|~(?![=(])"
)
CASES_PATTERN = re.compile(r"= ?(?:\\begin\{cases|\\left\\\{ ?\\begin)")
SEPARATOR_PATTERN = re.compile(r"\\\\|(?<=[,;]) *\\q?quad")
FONT_PATTERN = re.compile(r"\\(?:mathrm|mathit|text|textrm|operatorname)\s*\{([^{}]*)\}")
SUBSCRIPT_PATTERN = re.compile(r"_\{\s*([-+]?)\\?([\w,]+)\s*\}|_\\([a-zA-Z]+)")
SUBSCRIPT_SIGN_LETTERS = {"-": "m", "+": "p", "": ""}
COMMAND_PATTERN = re.compile(r"\\([a-zA-Z]+|[{}])")

ACCENT_PATTERN = re.compile(r"\\(d+)ot\s*(?:\{\s*(\w+)\s*\}|([^\W\d]+))(_\w+)?")
PRIME_PATTERN = re.compile(r"\^\{((?:\s*')+)\s*\}|\^\s*(')")
DERIVATIVE_ORDER_PATTERN = re.compile(r"\^\{\(([1-9])\)\}")
MIXED_NUMBER_PATTERN = re.compile(r"(?<![\w.^])(\d+)\s*\\frac\{(\d+)\}\{(\d+)\}")
ROOT_PATTERN = re.compile(r"\\sqrt\s*\[([^\[\]]*)\]")
FRACTION_PATTERN = re.compile(r"\\frac\s*")
DIFFERENTIAL_PATTERN = re.compile(r"\s*[d∂]\s*(?:\^\{?\d\}?)?\s*(?:\w*|\[\w+\])\s*(?:\(\w+\))?\s*(?:\^\{?\d\}?)?\s*")

SYMBOLS = {
    "cdot": "*",
    "times": "*",
    "div": "/",
    "le": "<=",
    "leq": "<=",
    "ge": ">=",
    "geq": ">=",
    "ne": "!=",
    "neq": "!=",
    "lvert": "|",
    "rvert": "|",
    "prime": "'",
    "partial": "∂",
    "int": "∫",
    "sum": "∑",
    "quad": " ",
    "qquad": " ",
    "dfrac": r"\frac",
    "tfrac": r"\frac",
    "{": "{",
    "}": "}",
}
COMMANDS_WITH_ARGUMENTS = ("frac", "sqrt", "dot", "ddot", "dddot")
UNSUPPORTED_COMMANDS = ("bar", "hat", "tilde", "vec", "overline", "mathbf", "boldsymbol", "begin", "end", "over", "pm")


def convert_latex(text: str) -> str:
    r"""Rewrite the LaTeX in one line: `\ddot{x} &= -\frac{k}{m} x_{1}` becomes `x'' = -{{k}/{m}} x_1`.

    Raises:
        InputError: If a command has no equivalent, or lacks an argument.
    """
    if "\\" not in text and "{" not in text and "&=" not in text and "$" not in text:
        return text

    if CASES_PATTERN.search(text):
        raise InputError("write cases as if(condition, a, b), or as piecewise(a, condition, b, condition, otherwise).")

    text = SEPARATOR_PATTERN.sub(";", text)
    text = LAYOUT_PATTERN.sub(" ", text)
    text = re.sub(r"(\\[a-zA-Z]+)(?=\\(?:mathrm|mathit|text|operatorname))", r"\1 ", text)
    text = FONT_PATTERN.sub(_format_font_argument, text)
    text = SUBSCRIPT_PATTERN.sub(_format_subscript, text)
    text = COMMAND_PATTERN.sub(_format_command, text)

    text = re.sub(r"(\\d+ot\s*\{?)\s+", r"\1 ", text)
    text = ACCENT_PATTERN.sub(_format_accent, text)
    text = PRIME_PATTERN.sub(lambda match: "'" * match[0].count("'"), text)
    text = DERIVATIVE_ORDER_PATTERN.sub(lambda match: "'" * int(match[1]), text)
    text = re.sub(r"(?<=\w) +(?=')", "", text)
    text = MIXED_NUMBER_PATTERN.sub(r"{\1+\2/\3}", text)

    if ROOT_PATTERN.search(text):
        raise InputError(r"write the root \sqrt[n]{x} as a power, x^(1/n).")
    return _convert_fractions(text.replace(r"\sqrt", " sqrt"), depth=0)


def _format_font_argument(match: re.Match[str]) -> str:
    """Return the argument of a font command, which is a name of its own unless it is part of a subscript."""
    if match.string.endswith(("_", "_{"), 0, match.start()):
        return match[1]
    is_followed_by_subscript = match.string.startswith("_", match.end())
    return f" {match[1]}" if is_followed_by_subscript else f" {match[1]} "


def _format_subscript(match: re.Match[str]) -> str:
    sign_letter = SUBSCRIPT_SIGN_LETTERS[match[1] or ""]
    subscript = (match[2] or match[3]).replace(",", "_")
    return f"_{sign_letter}{subscript} "


def _format_command(match: re.Match[str]) -> str:
    r"""Return the text of a command. Any other than the listed ones, such as `\alpha` or `\sin`, is a name."""
    command = match[1]
    if command in UNSUPPORTED_COMMANDS:
        raise InputError(f"the LaTeX command \\{command} is not supported; use plain names and operators.")
    if command in COMMANDS_WITH_ARGUMENTS:
        return match[0]
    if command in SYMBOLS:
        return SYMBOLS[command]

    is_followed_by_digit = match.string[match.end() : match.end() + 1].isdigit()
    return f" {command} " if is_followed_by_digit else f" {command}"


def _format_accent(match: re.Match[str]) -> str:
    dots, braced_name, bare_name, subscript = match.groups()
    return f" {braced_name or bare_name}{subscript or ''}" + "'" * len(dots)


def _convert_fractions(text: str, *, depth: int) -> str:
    if depth > MAX_DEPTH:
        raise InputError(DEPTH_LIMIT_MESSAGE)

    pieces = []
    position = 0
    for match in FRACTION_PATTERN.finditer(text):
        if match.start() < position:  # It is inside an argument of the previous fraction.
            continue
        pieces.append(text[position : match.start()])
        numerator, position = _read_argument(text, match.end())
        denominator, position = _read_argument(text, position)

        if DIFFERENTIAL_PATTERN.fullmatch(numerator) and DIFFERENTIAL_PATTERN.fullmatch(denominator):
            pieces.append(f" {numerator}/{denominator} ")
        else:
            pieces.append(_convert_fractions("{{" + numerator + "}/{" + denominator + "}}", depth=depth + 1))
    return "".join(pieces) + text[position:]


def _read_argument(text: str, start_index: int) -> tuple[str, int]:
    """Return the content of the braces at `start_index`, and the index after them."""
    while text.startswith(" ", start_index):
        start_index += 1

    depth = 0
    for index in range(start_index, len(text)):
        depth += (text[index] == "{") - (text[index] == "}")
        if depth <= 0:
            if index == start_index:
                break
            return text[start_index + 1 : index], index + 1
    raise InputError(r"\frac takes two arguments in braces, as in \frac{1}{2}.")
