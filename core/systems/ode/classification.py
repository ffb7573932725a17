"""Sort the statements of an equations file into equations, initial values, definitions and functions."""

from collections import defaultdict
from functools import cached_property

from core.errors import InputError
from core.systems.language.derivatives import MAX_ORDER
from core.systems.language.functions import FUNCTIONS
from core.systems.language.statements import TIME_NAME, LineError, attribute_errors_to_line
from core.systems.language.syntax import quote_tokens
from core.systems.language.tokenizer import PRIME, is_name, match_brackets
from core.systems.ode.source import STATEMENT_ADVICE, Source, SourceStatement

MAX_STATE_COUNT = 2000


class ClassifiedStatements:
    """The statements of `source` by their role, each group in the order of the file.

    Attributes:
        orders: The order of the highest derivative of each differentiated name.
        equations: The statements that determine derivatives.
        initial_values: The statements `x(time) = ...`.
        definitions: The statements `name = ...` and `name(t) = ...`, by name.
        functions: The statements `name(arguments) = ...`, by name. They include `name(t) = ...`.

    Raises:
        LineError: If a statement has no role, or defines a name twice.
    """

    def __init__(self, source: Source) -> None:
        self.time_name = source.time_name
        self.orders: dict[str, int] = {}
        self.equations: list[SourceStatement] = []
        self.initial_values: list[SourceStatement] = []
        self.definitions: dict[str, SourceStatement] = {}
        self.functions: dict[str, SourceStatement] = {}

        statements = source.statements
        self._differentiated_names = {name.rstrip(PRIME) for item in statements for name in _find_derivatives(item)}
        self._plainly_defined_names = {
            item.left[0] for item in statements if len(item.left) == 1 and not _find_derivatives(item)
        }
        for statement in statements:
            with attribute_errors_to_line(statement.line_number):
                self._add_statement(statement)
        self._find_orders()

    @cached_property
    def varying_names(self) -> set[str]:
        """The time, the states and their derivatives, and the names that are defined in terms of those."""
        user_names = defaultdict(list)
        for name, statement in (self.definitions | self.functions).items():
            for token in statement.right:
                user_names[token].append(name)

        names = set()
        pending_names = [self.time_name, *list_derivative_names(self.orders, include_highest=True)]
        while pending_names:
            name = pending_names.pop()
            names.add(name)
            pending_names.extend(user_names.pop(name, []))
        return names

    def _add_statement(self, statement: SourceStatement) -> None:
        name = statement.left[0]
        base_name = name.rstrip(PRIME)
        argument_tokens = _get_argument_tokens(statement.left)
        has_derivative = bool(_find_derivatives(statement))
        is_plain = len(statement.left) == 1 or get_argument_names(statement) == [self.time_name]

        if is_name(name) and base_name == self.time_name and (is_plain or argument_tokens) and not has_derivative:
            raise self._make_time_error()

        if is_name(name) and is_plain:
            # `F = m x''` defines F, unless F is a state, the time, or defined by another statement.
            is_defined = name in self._plainly_defined_names or name in self.definitions or name == self.time_name
            if has_derivative and (is_defined or base_name in self._differentiated_names):
                self.equations.append(statement)
            else:
                self._add_definition(statement)
        elif argument_tokens and self._is_initial_value(base_name, argument_tokens):
            self.initial_values.append(statement)
        elif has_derivative:
            self.equations.append(statement)
        elif get_argument_names(statement) and base_name not in self._differentiated_names:
            self._add_function(statement)
        elif any(token in self._differentiated_names for token in statement.left):
            raise InputError(
                f"the equation for {quote_tokens(statement.left)} has no derivative, and algebraic and difference "
                "equations are not supported; solve it for a name that is not a state, as in y = 1 - x."
            )
        else:
            raise InputError(STATEMENT_ADVICE)

    def _make_time_error(self) -> InputError:
        role = "time" if self.time_name == TIME_NAME else "independent variable"
        return InputError(f"{self.time_name} is the {role} and cannot be defined; choose another name.")

    def _is_initial_value(self, name: str, argument_tokens: list[str]) -> bool:
        for token in argument_tokens:
            if token in (self.time_name, ",") or token.rstrip(PRIME) in self._differentiated_names:
                return False
        return name in self._differentiated_names or not any(map(is_name, argument_tokens))

    def _add_definition(self, statement: SourceStatement) -> None:
        name = statement.left[0]
        _validate_unique(name, self.definitions, self.functions)
        self.definitions[name] = statement
        if len(statement.left) > 1 and name not in FUNCTIONS:
            self.functions[name] = statement

    def _add_function(self, statement: SourceStatement) -> None:
        name = statement.left[0]
        argument_names = get_argument_names(statement)
        _validate_unique(name, self.definitions, self.functions)
        if name in FUNCTIONS:
            raise InputError(f"{name} is a built-in function; choose another name.")
        if len(set(argument_names)) < len(argument_names):
            raise InputError(f"the arguments of {name} must have different names.")
        self.functions[name] = statement

    def _find_orders(self) -> None:
        """Fill `orders`, in the order in which the names first appear on a left-hand side."""
        uses = [(token, item) for item in self.equations for token in item.left]
        for item in (*self.equations, *self.definitions.values()):
            uses.extend((token, item) for token in item.right)

        state_count = 0
        for token, statement in uses:
            if not token.endswith(PRIME):
                continue
            name = token.rstrip(PRIME)
            order = max(token.count(PRIME), self.orders.get(name, 0))
            state_count += order - self.orders.get(name, 0)
            self.orders[name] = order

            if name == self.time_name:
                raise LineError(statement.line_number, str(self._make_time_error()))
            if order > MAX_ORDER:
                raise LineError(statement.line_number, f"the order of a derivative may be at most {MAX_ORDER}.")
            if state_count > MAX_STATE_COUNT:
                message = f"the equations have too many states; the limit is {MAX_STATE_COUNT:,}."
                raise LineError(statement.line_number, message)


def list_derivative_names(orders: dict[str, int], *, include_highest: bool) -> list[str]:
    """Return each name followed by its derivatives below its order, which are the states, or up to its order."""
    return [name + PRIME * index for name, order in orders.items() for index in range(order + include_highest)]


def get_argument_names(statement: SourceStatement) -> list[str]:
    """Return the arguments of the left-hand side `f(a, b)`, or an empty list if it has another form."""
    tokens = _get_argument_tokens(statement.left)
    names = tokens[::2]
    if set(tokens[1::2]) - {","} or not all(is_name(name) and PRIME not in name for name in names):
        return []
    if statement.left[1:2] == ["["]:  # Mathematica's f[x_].
        return [name.removesuffix("_") or name for name in names]
    return names


def _get_argument_tokens(tokens: list[str]) -> list[str]:
    """Return the tokens between the brackets of `name(...)`, or an empty list if `tokens` have another form."""
    if len(tokens) < 4 or not is_name(tokens[0]) or match_brackets(tokens).get(1) != len(tokens) - 1:
        return []
    return tokens[2:-1]


def _find_derivatives(statement: SourceStatement) -> list[str]:
    return [token for token in (*statement.left, *statement.right) if token[-1] == PRIME]


def _validate_unique(name: str, *groups: dict[str, SourceStatement]) -> None:
    for group in groups:
        if name in group:
            raise InputError(f"{name} is defined twice; see also line {group[name].line_number}.")
