"""Replace the alternative names of a state and of its derivatives: `[A]`, and `ẋ`, `xdot` and `dxdt`."""

import re
import unicodedata

from core.systems.language.statements import Line
from core.systems.language.tokenizer import NAME_REGEX, NUMBER_REGEX, PRIME

# A name in brackets is a concentration if a statement starts with it, or if it is differentiated.
CONCENTRATION_PATTERN = re.compile(rf"(?:^|[,;] ?|\bd ?)\[ ?({NAME_REGEX}) ?\](?! ?[,;]|$)")
BRACKETED_NAME_PATTERN = re.compile(rf"\[ ?({NAME_REGEX}) ?\](_?0(?![\d.]))?")

INITIAL_VALUE_PATTERN = re.compile(rf"({NAME_REGEX}) ?[(\[] ?(?:-?{NUMBER_REGEX}|t_?0|t_start) ?[)\]] ?=")
NUMBER_OR_NAME_PATTERN = re.compile(rf"{NUMBER_REGEX}|{NAME_REGEX}")

# The names of the derivatives of a state, with their orders. `{0}` is its first letter, and `{1}` the remainder.
DERIVATIVE_NAME_TEMPLATES = {
    "{0}\u0307{1}": 1,
    "{0}\u0308{1}": 2,
    "d{0}{1}dt": 1,
    "d{0}{1}_dt": 1,
    "d2{0}{1}dt2": 2,
    "{0}{1}dot": 1,
    "{0}{1}_dot": 1,
    "{0}{1}ddot": 2,
    "{0}{1}_ddot": 2,
}


def replace_concentrations(lines: list[Line]) -> list[Line]:
    """Replace each concentration `[A]` with `A`, and `[A]_0` with `A(0)`."""
    species_names = {name for line in lines if "[" in line.code for name in CONCENTRATION_PATTERN.findall(line.code)}
    if not species_names:
        return lines

    def replace_name(match: re.Match[str]) -> str:
        if match[1] not in species_names:
            return match[0]
        return f" {match[1]}(0) " if match[2] else f" {match[1]} "

    codes = [BRACKETED_NAME_PATTERN.sub(replace_name, line.code) for line in lines]
    return [line._replace(code=" ".join(code.split())) for line, code in zip(lines, codes)]


def replace_derivative_names(lines: list[Line]) -> list[Line]:
    """Replace `ẋ`, `xdot` and `dxdt` with `x'`, for each x that has an initial value and no other derivative."""
    state_matches = [INITIAL_VALUE_PATTERN.match(line.code) for line in lines]
    differentiated_names = {name for line in lines if PRIME in line.code for name in _find_primed_names(line.code)}
    states = {match[1] for match in state_matches if match} - differentiated_names
    if not states:
        return lines

    replacements = {}
    for state in sorted(states):
        for template, order in DERIVATIVE_NAME_TEMPLATES.items():
            alias = unicodedata.normalize("NFC", template.format(state[0], state[1:]))
            replacements[alias] = state + PRIME * order

    def replace_name(match: re.Match[str]) -> str:
        return replacements.get(match[0], match[0])

    return [line._replace(code=NUMBER_OR_NAME_PATTERN.sub(replace_name, line.code)) for line in lines]


def _find_primed_names(code: str) -> list[str]:
    """Return the names that `code` differentiates, unless it is an initial value such as `x'(0) = 1`."""
    if INITIAL_VALUE_PATTERN.match(code.replace(PRIME, "")):
        return []
    return [match[0] for match in NUMBER_OR_NAME_PATTERN.finditer(code) if code.startswith(PRIME, match.end())]
