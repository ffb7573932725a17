"""Errors about unknown names, with the advice that fits the likely cause."""

from collections.abc import Collection

from core.errors import InputError, make_unknown_name_error
from core.systems.language.functions import FUNCTIONS

MAX_FACTORED_NAME_LENGTH = 12

DELAY_REASON = "delay equations are not supported"
NOISE_REASON = "stochastic equations are not supported"
INTEGRAL_REASON = "integro-differential equations are not supported, but the integral of f is a state I with I' = f"
DERIVATIVE_REASON = "only a state can be differentiated, as in x' or dx/dt, so expand the derivative of an expression"
IMPULSE_REASON = "write an impulse as an event, as in `at t = 5: v = v + 1`"

# The functions of other programs that have no equivalent, by lowercase name.
UNSUPPORTED_FUNCTION_REASONS = {
    **dict.fromkeys(["delay", "lag"], DELAY_REASON),
    **dict.fromkeys(["rand", "randn", "random", "normal", "wiener"], NOISE_REASON),
    **dict.fromkeys(["int", "integral", "integrate"], INTEGRAL_REASON),
    **dict.fromkeys(["d", "dt", "diff", "der", "derivative"], DERIVATIVE_REASON),
    **dict.fromkeys(["dirac", "diracdelta", "delta", "δ"], IMPULSE_REASON),
}


def make_unknown_function_error(
    name: str, variable_names: Collection[str], function_names: Collection[str]
) -> InputError:
    """Build the error for a call of `name`, which is neither built in nor one of the file's `function_names`."""
    reason = UNSUPPORTED_FUNCTION_REASONS.get(name.lower())
    if reason:
        return InputError(f"Unknown function {name!r}: {reason}.")

    factors = _factor_name(name, [*variable_names, *FUNCTIONS])
    if factors:
        return InputError(f"Unknown function {name!r}. For a product, write {'*'.join(factors)}(...).")

    error = make_unknown_name_error("function", name, [*function_names, *FUNCTIONS])
    return InputError(f"{error} Or define it, as in {name}(a) = 2*a.")


def make_unknown_variable_error(name: str, variable_names: Collection[str]) -> InputError:
    """Build the error for a `name` that is not one of `variable_names`."""
    error = make_unknown_name_error("name", name, variable_names)
    factors = _factor_name(name, variable_names)
    if factors:
        return InputError(f"Unknown name {name!r}. For a product, write {'*'.join(factors)} or {' '.join(factors)}.")
    return error


def _factor_name(name: str, known_names: Collection[str]) -> list[str]:
    """Return known names whose concatenation is `name`, preferring long ones, or an empty list if there are none."""
    if len(name) > MAX_FACTORED_NAME_LENGTH:
        return []

    factors_by_prefix_length: dict[int, list[str]] = {0: []}
    for end_index in range(1, len(name) + 1):
        for start_index in list(factors_by_prefix_length):
            factor = name[start_index:end_index]
            if factor in known_names:
                factors_by_prefix_length[end_index] = [*factors_by_prefix_length[start_index], factor]
                break
    return factors_by_prefix_length.get(len(name), [])
