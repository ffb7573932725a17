"""Split the text of an expression into tokens. A token is a string: a number, a name or an operator."""

import re

from core.errors import InputError
from core.systems.language.limits import DEPTH_LIMIT_MESSAGE, MAX_DEPTH, validate_finite

MAX_TOKEN_COUNT = 10_000

NAME_REGEX = r"[^\W\d]\w*"
NUMBER_REGEX = r"(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d++)?+"
PRIME = "'"  # The primes of a derivative are part of its name.

OPENING_BRACKETS = ("(", "[", "{")
CLOSING_BRACKETS = (")", "]", "}")
BRACKET_PAIRS = dict(zip(OPENING_BRACKETS, CLOSING_BRACKETS))
OPERATORS = frozenset(
    [*"+-*/^,<>|", *OPENING_BRACKETS, *CLOSING_BRACKETS, "<=", ">=", "==", "!=", "&&", "||"],
)
# The spellings of Python, MATLAB, C and Fortran.
TOKEN_SYNONYMS = {"**": "^", ".^": "^", ".*": "*", "./": "/", "~=": "!=", "<>": "!=", "&": "&&"}

TOKEN_PATTERN = re.compile(rf"{NUMBER_REGEX}|{NAME_REGEX}'*|\*\*|\.[*/^]|[<>=!~]=|<>|&&|\|\||\S")
OPERAND_PATTERN = re.compile(r"\w|\.\d")
MODULE_PREFIX_PATTERN = re.compile(r"\b(?:np|numpy|math|Math|sp|sympy|torch|jnp)\.(?=[A-Za-z])")

DEFAULT_ADVICE = "use numbers, names, + - * / ^ and functions"
ADVICE_BY_CHARACTER = {
    "%": "start a comment with #, and write a remainder as mod(a, b) and 5% as 0.05",
    "!": "write factorial(n), or not(condition)",
    "?": "write a conditional as if(condition, a, b)",
    "°": "give angles in radians, as in 30*pi/180, and put units in a comment, after #",
    "∫": "integro-differential equations are not supported, but the integral of f is a state I with I' = f",
    "∑": "write out the terms of the sum",
    "∂": "write a derivative as dx/dt or x'",
    "'": "a prime must follow the name of a state, as in x', so expand the derivative of an expression",
}


def tokenize(text: str) -> list[str]:
    """Return the tokens of `text`.

    Raises:
        InputError: If `text` has an invalid character, or more than `MAX_TOKEN_COUNT` tokens.
    """
    if "." in text:
        text = MODULE_PREFIX_PATTERN.sub("", text)

    tokens = [TOKEN_SYNONYMS.get(token, token) for token in TOKEN_PATTERN.findall(text)]
    if len(tokens) > MAX_TOKEN_COUNT:
        match_brackets(tokens)  # Deep nesting is the more specific error.
        raise InputError(f"the expression has over {MAX_TOKEN_COUNT:,} tokens; split it into named subexpressions.")

    for token in tokens:
        if token not in OPERATORS and not OPERAND_PATTERN.match(token):
            raise InputError(f"{token!r} is not arithmetic; {ADVICE_BY_CHARACTER.get(token, DEFAULT_ADVICE)}.")
    return tokens


def match_brackets(tokens: list[str]) -> dict[int, int]:
    """Map the index of each opening bracket in `tokens` to the index of its closing bracket.

    Raises:
        InputError: If the brackets are unbalanced, or nested more than `MAX_DEPTH` deep.
    """
    closing_indices = {}
    open_indices = []
    for index, token in enumerate(tokens):
        if token in BRACKET_PAIRS:
            open_indices.append(index)
            if len(open_indices) > MAX_DEPTH:
                raise InputError(DEPTH_LIMIT_MESSAGE)
        elif token in CLOSING_BRACKETS:
            if not open_indices or BRACKET_PAIRS[tokens[open_indices[-1]]] != token:
                raise InputError(f"a {token!r} has no opening bracket; check the parentheses.")
            closing_indices[open_indices.pop()] = index

    if open_indices:
        raise InputError(f"a {tokens[open_indices[-1]]!r} is not closed; check the parentheses.")
    return closing_indices


def is_number(token: str) -> bool:
    """Return whether `token` is a number."""
    return token[0].isdecimal() or token[0] == "."


def parse_number(token: str) -> float:
    """Return the value of the number `token`, or raise an `InputError` if it overflows."""
    value = float(token)
    validate_finite(value)
    return value


def is_name(token: str) -> bool:
    """Return whether `token` is a name."""
    return token not in OPERATORS and not is_number(token)


def format_tokens(tokens: list[str]) -> str:
    """Join `tokens` for a message, with a space only between two operands and after a comma."""
    pieces = []
    previous_token = "("
    for token in tokens:
        if previous_token == "," or (previous_token not in OPERATORS and token not in OPERATORS):
            pieces.append(" ")
        pieces.append(token)
        previous_token = token
    return "".join(pieces)
