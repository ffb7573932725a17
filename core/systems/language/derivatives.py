"""Recognize the notations of a derivative that name it without primes: Leibniz's, and those of other programs."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from core.errors import InputError
from core.systems.language.tokenizer import NAME_REGEX, NUMBER_REGEX

MAX_ORDER = 20

NAME = rf"(?>{NAME_REGEX})"
ORDER = r"(?:\^\s*[({]?\s*\d+\s*[)}]?|\d+)"
ARGUMENT = rf"(?:\s*[(\[]\s*{NAME}\s*[)\]])?"  # The (t) of x(t).
FUNCTION = rf"(?:\(\s*(?P<enclosed_name>{NAME}){ARGUMENT}\s*\)|(?P<name>{NAME}){ARGUMENT})"
START = rf"(?<![\w.])(?P<coefficient>{NUMBER_REGEX})?"
NUMERATOR = rf"[d∂]\s*(?P<order>{ORDER})?\s*"
# With an order, `dt2` is dt². Without one, the variable's name may end in a digit.
DENOMINATOR = rf"[d∂]\s*(?(order)(?P<base>[^\W\d]+)\s*(?P<power>{ORDER})|(?P<variable>{NAME})(?!\s*\^))"

QUOTIENT_PATTERN = re.compile(rf"{START}{NUMERATOR}{FUNCTION}\s*/\s*{DENOMINATOR}")  # d²x/dt²
OPERATOR_PATTERN = re.compile(  # d/dt x and (d/dt)(x)
    rf"{START}(?P<open>\(\s*)?{NUMERATOR}/\s*{DENOMINATOR}(?(open)\s*\))\s*{FUNCTION}"
)
CALL_PATTERN = re.compile(  # diff(x, t, 2), D[x[t], {t, 2}] and der(x)
    rf"{START}(?P<function>diff|Derivative|der|D(?=\[))\s*[(\[]\s*(?!t\s*[)\]])(?P<name>{NAME}){ARGUMENT}\s*"
    rf"(?P<arguments>(?:,[\w\s{{}}]+)*)[)\]]"
)
QUOTIENT_HINT_PATTERN = re.compile(r"/\s*[d∂]")
CALL_HINT_PATTERN = re.compile(r"(?:diff|Derivative|der|D)\s*[(\[]")
WORD_PATTERN = re.compile(r"\w+")


class Derivative(NamedTuple):
    """The derivative of `name` of an `order`, with respect to `variable`, which is "" if the notation omits it."""

    name: str
    variable: str
    order: int


def replace_derivatives(
    code: str, format_derivative: Callable[[Derivative], str], *, defined_names: Collection[str]
) -> str:
    """Replace every derivative in `code` with `format_derivative(derivative)`.

    Args:
        code: A statement, or one of its sides.
        format_derivative: Returns the text of a derivative.
        defined_names: The names that the file defines. `da/db` is a quotient if both `da` and `db` are among them,
            and `der(x)` is no derivative if `der` is.

    Raises:
        InputError: If the orders in a numerator and its denominator differ, or an order exceeds `MAX_ORDER`.
    """

    def replace_quotient(match: re.Match[str]) -> str:
        if _is_ordinary_quotient(match, defined_names):
            return match[0]
        return _format_match(match, format_derivative(_read_quotient(match)))

    def replace_call(match: re.Match[str]) -> str:
        if match["function"] in defined_names:
            return match[0]
        return _format_match(match, format_derivative(_read_call(match)))

    if QUOTIENT_HINT_PATTERN.search(code):
        code = OPERATOR_PATTERN.sub(replace_quotient, code)
        code = QUOTIENT_PATTERN.sub(replace_quotient, code)
    if CALL_HINT_PATTERN.search(code):
        code = CALL_PATTERN.sub(replace_call, code)
    return code


def match_derivative(code: str) -> Derivative | None:
    """Return the derivative that the whole of `code` denotes in Leibniz's notation, or else None."""
    if "/" not in code:
        return None
    match = QUOTIENT_PATTERN.fullmatch(code) or OPERATOR_PATTERN.fullmatch(code)
    if match is None or match["coefficient"]:
        return None
    return _read_quotient(match)


def _format_match(match: re.Match[str], derivative_text: str) -> str:
    return f"{match['coefficient'] or ''} {derivative_text}"


def _is_ordinary_quotient(match: re.Match[str], defined_names: Collection[str]) -> bool:
    """Return whether the match divides two names that start with d, such as `drag/density`."""
    code = match[0].removeprefix(match["coefficient"] or "")
    if "∂" in code:
        return False

    numerator, denominator = code.split("/")
    is_numerator_defined = WORD_PATTERN.findall(numerator)[0] in defined_names
    is_denominator_defined = WORD_PATTERN.findall(denominator)[0] in defined_names
    if is_numerator_defined and is_denominator_defined:
        return True
    return (match["name"] or match["enclosed_name"]) not in defined_names and (
        is_numerator_defined or is_denominator_defined
    )


def _read_quotient(match: re.Match[str]) -> Derivative:
    name = match["name"] or match["enclosed_name"]
    if not match["order"]:
        return Derivative(name, match["variable"], order=1)

    order = _read_order(match["order"])
    if order != _read_order(match["power"]):
        raise InputError(f"the orders in {match[0].strip()} differ; write a second derivative as d^2x/dt^2 or x''.")
    return Derivative(name, match["base"], order)


def _read_call(match: re.Match[str]) -> Derivative:
    """Read the arguments after the function, which are one of: none, `2`, `t`, `t, 2` and `t, t`."""
    arguments = WORD_PATTERN.findall(match["arguments"])
    variables = [argument for argument in arguments if not argument.isdecimal()]
    orders = [argument for argument in arguments if argument.isdecimal()]
    if len(set(variables)) > 1 or (orders and len(orders) + len(variables) > 2) or len(orders) > 1:
        raise InputError(f"cannot read {match[0].strip()}; write a second derivative as diff(x, t, 2) or x''.")

    order = _read_order(orders[0] if orders else str(max(len(variables), 1)))
    return Derivative(match["name"], variables[0] if variables else "", order)


def _read_order(text: str) -> int:
    order = float(WORD_PATTERN.findall(text)[0])
    if not 1 <= order <= MAX_ORDER:
        raise InputError(f"the order of a derivative must be between 1 and {MAX_ORDER}; got {order:g}.")
    return int(order)
