"""Check that the declarations of an equations file are complete, and use only known names."""

from collections.abc import Collection

from core.errors import InputError
from core.systems.language.advice import make_unknown_variable_error
from core.systems.language.expressions import BUILTIN_CONSTANTS
from core.systems.language.statements import TIME_NAME, LineError
from core.systems.language.tokenizer import PRIME
from core.systems.ode.declarations import TIME_SUFFIX, Declarations, Statement

INITIAL_NAME_SUFFIXES = ("0", "_0", "_init", "_initial")
INDEPENDENT_VARIABLE_NAMES = ("x", "r", "s", "z")
TIME_SPELLINGS = ("time", "Time", "TIME", TIME_NAME)


def validate_declarations(declarations: Declarations) -> None:
    """Raise an `InputError` if a state lacks an equation or an initial value, or a name is unknown."""
    if not (declarations.equations or declarations.output_line_numbers or declarations.events):
        raise InputError("The equations define no derivative; add a line such as dx/dt = -x.")

    _validate_states(declarations)
    _validate_initial_conditions(declarations)
    _validate_names(declarations)


def _list_name_uses(declarations: Declarations) -> list[tuple[int, str]]:
    """Return (line number, name) for every use of a variable, sorted so that the first error is reported."""
    uses = [(line_number, name) for name, line_number in declarations.output_line_numbers.items()]
    for statement in declarations.list_statements():
        argument_names = statement.argument_names if isinstance(statement, Statement) else ()
        for formula in statement.list_formulas():
            names = [name for name in formula.variable_names if name.removesuffix(TIME_SUFFIX) not in argument_names]
            uses.extend((statement.line_number, name) for name in names)
    return sorted(uses)


def find_derivative_line(declarations: Declarations, name: str) -> int:
    """Return the number of the first line that has a derivative of `name`."""
    uses = [(equation.line_number, equation.name) for equation in declarations.equations]
    return min(number for number, used in uses + _list_name_uses(declarations) if used.startswith(name + PRIME))


def _validate_states(declarations: Declarations) -> None:
    start_text = f"{declarations.start.value:.15g}"
    for state in declarations.list_states():
        name = state.rstrip(PRIME)
        if state in declarations.definitions:
            line_number = declarations.definitions[state].line_number
            if any(equation.name.rstrip(PRIME) in (name, "") for equation in declarations.equations):
                raise LineError(line_number, f"{state} is a state; for its initial value write {state}({start_text}).")
            reason = f"{name} is a definition, and only a state has a derivative; write out the derivative of {name}."
            raise LineError(find_derivative_line(declarations, name), reason)

        if state not in declarations.initial_conditions:
            candidates = [state + suffix for suffix in INITIAL_NAME_SUFFIXES]
            value = next((candidate for candidate in candidates if candidate in declarations.definitions), "1")
            reason = f"{state} has no initial value; add a line such as {state}({start_text}) = {value}."
            raise LineError(find_derivative_line(declarations, name), reason)


def _validate_initial_conditions(declarations: Declarations) -> None:
    states = set(declarations.list_states())
    for state, statement in declarations.initial_conditions.items():
        name = state.rstrip(PRIME)
        if state in states:
            continue

        if name in declarations.orders:
            order = declarations.orders[name]
            reason = (
                f"{state} takes no initial value, because the equation of {name} has the order {order}; write a "
                f"higher derivative with primes, as in {state}{PRIME}."
            )
        else:
            reason = f"{name} has no derivative; add a line d{name}/d{declarations.time_name} = ..."
        raise LineError(statement.line_number, reason)


def _validate_names(declarations: Declarations) -> None:
    states = declarations.list_states()
    definitions = declarations.definitions
    known_names = dict.fromkeys([*states, *definitions, declarations.time_name])
    highest_derivatives = set(declarations.list_highest_derivatives())

    for line_number, name in _list_name_uses(declarations):
        base_name = name.partition("(")[0]
        if base_name not in known_names and base_name not in highest_derivatives and name not in BUILTIN_CONSTANTS:
            raise LineError(line_number, _describe_unknown_name(base_name, known_names, declarations))
        if name == base_name:
            continue

        is_parameter = base_name in definitions and not definitions[base_name].formula.names
        is_function = base_name in declarations.functions or not (is_parameter or base_name == declarations.time_name)
        if name.endswith(TIME_SUFFIX) and not is_function:
            time_name = declarations.time_name
            reason = f"{base_name} is not a function of {time_name}; for a product, write {base_name}*{time_name}."
            raise LineError(line_number, reason)
        if name in declarations.output_line_numbers:
            raise LineError(line_number, f"show takes plain names, such as {base_name}; got {name}.")


def _describe_unknown_name(name: str, known_names: Collection[str], declarations: Declarations) -> str:
    time_name = declarations.time_name
    option_names = [statement.name for statement in declarations.options.values()]
    if name in option_names:
        return f"{name} is a setting, which expressions cannot use; define a parameter T, and write {name} = T."
    if name in declarations.functions:
        return f"{name} is a function; give it arguments, or define a name for its value."
    if name in TIME_SPELLINGS:
        return f"Unknown name {name!r}. The independent variable is {time_name}."
    if name in BUILTIN_CONSTANTS:
        return f"{name} is not a function; for a product, write {name}*(...)."
    if name == "e":
        return "Unknown name 'e'. Define it, or write a power of Euler's number as exp(2)."

    message = str(make_unknown_variable_error(name, known_names))
    if name in INDEPENDENT_VARIABLE_NAMES and time_name == TIME_NAME and declarations.orders:
        state = next(iter(declarations.orders))
        return f"{message} If {name} is the independent variable, write d{state}/d{name} or {state}'({name})."
    return message
