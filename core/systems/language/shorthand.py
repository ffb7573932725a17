"""Expand the shorthand of handwritten formulas: `|x|`, `sin x`, `sin^2(x)` and `x^2(t)`."""

from collections.abc import Callable

from core.errors import InputError
from core.systems.language.tokenizer import CLOSING_BRACKETS, OPENING_BRACKETS, OPERATORS, is_name, match_brackets

# After `sin x`, any of these would leave it unclear where the argument ends.
AMBIGUOUS_FOLLOWERS = ("^", "/", "*", *OPENING_BRACKETS)


def expand_absolute_values(tokens: list[str]) -> list[str]:
    """Replace `|x|` with `abs(x)`. A bar closes if it follows an operand while another is open."""
    expanded_tokens = ["("]
    open_count = 0
    for token in tokens:
        follows_operand = expanded_tokens[-1] not in OPERATORS or expanded_tokens[-1] in CLOSING_BRACKETS
        is_logical_or = token == "||" and follows_operand and not open_count
        if token not in ("|", "||") or is_logical_or:
            expanded_tokens.append(token)
            continue

        for _ in token:
            follows_operand = expanded_tokens[-1] not in OPERATORS or expanded_tokens[-1] in CLOSING_BRACKETS
            if open_count and follows_operand:
                expanded_tokens.append(")")
                open_count -= 1
            else:
                expanded_tokens.extend(["abs", "("])
                open_count += 1

    if open_count:
        raise InputError("a '|' is not closed; write an absolute value as abs(x), and join conditions with or.")
    return expanded_tokens[1:]


def expand_function_shorthand(tokens: list[str], is_function: Callable[[str], bool]) -> list[str]:
    """Replace `sin x` with `sin(x)`, and `sin^2(x)` with `sin(x)^2`.

    Args:
        tokens: The tokens of an expression.
        is_function: Whether a token is the name of a function and of nothing else.

    Raises:
        InputError: If the extent of an argument is unclear, as in `sin 2x`.
    """
    match_brackets(tokens)  # It bounds the depth, and so the time to find each argument's end.
    tokens = list(tokens)
    for index in reversed(range(len(tokens))):  # Each replacement leaves the earlier indices valid.
        name = tokens[index]
        next_token = tokens[index + 1] if index + 1 < len(tokens) else ")"
        if (next_token in OPERATORS and next_token != "^") or not is_function(name):
            continue

        power_tokens, start_index = _read_power(tokens, index + 1)
        end_index = _find_argument_end(tokens, start_index, is_function)
        if end_index is None:
            raise InputError(f"{name} is a function; put its argument in parentheses, as in {name}(x) or {name}(x)^2.")
        tokens[index:end_index] = [name, "(", *_strip_brackets(tokens[start_index:end_index]), ")", *power_tokens]
    return tokens


def move_powers(tokens: list[str], time_name: str, is_varying: Callable[[str], bool]) -> list[str]:
    """Replace `x^2(t)` with `x(t)^2`, for each x that `is_varying`."""
    tokens = list(tokens)
    for index, name in enumerate(tokens):
        power_tokens, argument_index = _read_power(tokens, index + 1)
        argument_tokens = tokens[argument_index : argument_index + 3]
        if power_tokens and argument_tokens == ["(", time_name, ")"] and name != time_name and is_varying(name):
            tokens[index + 1 : argument_index + 3] = [*argument_tokens, *power_tokens]
    return tokens


def _read_power(tokens: list[str], index: int) -> tuple[list[str], int]:
    """Read `^2` or `^(2)` at `index`, and return its tokens and the index after it. `^-1` could mean an inverse."""
    match tokens[index : index + 4]:
        case ["^", "(" | "{", exponent, ")" | "}"] if exponent.isdecimal():
            return ["^", exponent], index + 4
        case ["^", exponent, *_] if exponent.isdecimal():
            return ["^", exponent], index + 2
    return [], index


def _find_argument_end(tokens: list[str], start_index: int, is_function: Callable[[str], bool]) -> int | None:
    """Return the index after the argument that starts at `start_index`, or None if it is missing or ambiguous."""
    first_token, next_token = [*tokens[start_index : start_index + 2], "+", "+"][:2]
    if first_token in OPENING_BRACKETS:
        depth = 0
        for index in range(start_index, len(tokens)):
            depth += (tokens[index] in OPENING_BRACKETS) - (tokens[index] in CLOSING_BRACKETS)
            if depth == 0:
                return index + 1
    if first_token in OPERATORS or next_token in AMBIGUOUS_FOLLOWERS:
        return None
    if next_token in OPERATORS or (is_name(next_token) and is_function(next_token)):
        return start_index + 1
    return None


def _strip_brackets(argument_tokens: list[str]) -> list[str]:
    return argument_tokens[1:-1] if argument_tokens[0] in OPENING_BRACKETS else argument_tokens
