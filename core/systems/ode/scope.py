"""Resolve the names in an equations file, whose statements may come in any order."""

import graphlib
from collections.abc import Mapping

import sympy

from core.errors import InputError
from core.systems.language.expressions import BUILTIN_CONSTANTS, Formula, substitute_symbols
from core.systems.language.limits import measure_expression
from core.systems.language.opaque import evaluate_expression, make_number
from core.systems.language.statements import INITIAL_SUFFIX, LineError, attribute_errors_to_line, format_initial_name
from core.systems.ode.declarations import TIME_SUFFIX, Declarations, Statement
from core.systems.ode.event_syntax import EventStatement
from core.systems.ode.events import depends_on

MAX_TOTAL_NODE_COUNT = 500_000
MAX_LISTED_CYCLE_LENGTH = 11
ABBREVIATED_CYCLE_LENGTH = 5


class Scope:
    """The expression of every name, in terms of the states, their initial values, the parameters and the time.

    A name that is defined as a number is a parameter, and stays a symbol. Any other definition is substituted where
    it is used. `name(0)` is the value of any name at the start time, and is resolved as a name of its own. The
    expression of a function is its body, with a symbol for each argument.

    Args:
        declarations: The parsed and validated file.
        t_start: The start time.

    Attributes:
        expressions: The expression of each name. A highest derivative, such as `x'`, is a symbol.
        parameters: The value of each parameter, in the order of the file.
        initial_conditions: The expression of each state's initial value, keyed as `X(0)`, in dependency order.
        varying_names: The names of the time, the states and the highest derivatives.

    Raises:
        LineError: If a definition is circular or an expression is invalid.
    """

    def __init__(self, declarations: Declarations, t_start: float) -> None:
        self._declarations = declarations
        self._definitions = declarations.functions | declarations.definitions
        self._total_node_count = 0

        time_name = declarations.time_name
        symbol_names = [time_name, *declarations.list_states(), *declarations.list_highest_derivatives()]
        self.varying_names = set(symbol_names)
        self._constants = {
            name: make_number(value)
            for name, value in BUILTIN_CONSTANTS.items()
            if name not in self._definitions and name not in self.varying_names
        }

        self.expressions = self._constants | {name: sympy.Symbol(name) for name in symbol_names}
        self.expressions[format_initial_name(time_name)] = make_number(t_start)
        self.parameters: dict[str, float] = {}
        self.initial_conditions: dict[str, sympy.Expr] = {}

        for name in self._sort_by_dependency():
            statement = self._find_statement(name)
            if statement is not None:
                self.expressions[name] = self._resolve_name(name, statement)

        # Reorder the parameters from dependency order to the order of the file.
        self.parameters = {name: self.parameters[name] for name in declarations.definitions if name in self.parameters}

    def build_expression(
        self,
        formula: Formula,
        line_number: int,
        *,
        at_start: bool = False,
        arguments: Mapping[str, sympy.Expr] | None = None,
    ) -> sympy.Expr:
        """Return `formula` with its names resolved.

        Args:
            formula: A formula of the file.
            line_number: The line that an error is attributed to.
            at_start: Whether to take every name's value at the start time.
            arguments: The symbols of the arguments, by name, if `formula` is the body of a function.
        """

        def resolve_name(name: str) -> sympy.Expr:
            if arguments and name.removesuffix(TIME_SUFFIX) in arguments:
                return arguments[name.removesuffix(TIME_SUFFIX)]
            key = self._canonicalize_name(name, at_start=at_start)
            if key not in self.expressions:
                raise InputError(f"{key} follows from the equations, so a starting value cannot depend on it.")
            return self.expressions[key]

        def resolve_call(name: str, values: list[sympy.Expr]) -> sympy.Expr:
            return self._call_function(name, values, at_start=at_start)

        with attribute_errors_to_line(line_number):
            expression = formula.build_expression(resolve_name, resolve_call)
            self.count_nodes(expression)
        return expression

    def count_nodes(self, expression: sympy.Expr) -> None:
        """Add `expression` to the size of the system, or raise an `InputError` if that exceeds the limit."""
        self._total_node_count += measure_expression(expression).node_count
        if self._total_node_count > MAX_TOTAL_NODE_COUNT:
            raise InputError(
                f"with their names expanded, the equations have over {MAX_TOTAL_NODE_COUNT:,} nodes; simplify them."
            )

    def build_constant(self, formula: Formula, line_number: int, description: str) -> sympy.Expr:
        """Return the expression of `formula`, or raise a `LineError` about `description` if it changes with time."""
        expression = self.build_expression(formula, line_number)
        if depends_on(expression, self.varying_names):
            raise LineError(line_number, f"{description} may depend only on numbers and parameters.")
        return expression

    def evaluate_constant(self, statement: Statement, constants: Mapping[str, float]) -> float:
        """Return the value of `statement`, or raise a `LineError` if it depends on a name outside `constants`."""
        expression = self.build_constant(statement.formula, statement.line_number, statement.name)
        return float(evaluate_expression(expression, constants))

    def evaluate_bounds(self, statement: Statement) -> tuple[float, float] | None:
        """Return the range `in [low, high]` of `statement`, or None if it has none."""
        if not statement.bounds:
            return None

        def resolve_name(name: str, _arguments: object = None) -> sympy.Expr:
            return self._constants.get(name, sympy.Symbol(name))  # A symbol is rejected below.

        with attribute_errors_to_line(statement.line_number):
            low, high = (formula.build_expression(resolve_name, resolve_name) for formula in statement.bounds)
            if not (low.is_Number and high.is_Number and low < high):
                raise InputError("a range must be two numbers in increasing order, as in [0.1, 1.2].")
        return float(low), float(high)

    def _make_argument_symbols(self, statement: Statement) -> dict[str, sympy.Expr]:
        """Return the symbol of each argument of a function. An argument that is named as the time is the time."""
        time_name = self._declarations.time_name
        return {
            name: sympy.Symbol(name if name == time_name else f"{statement.name}.{name}")
            for name in statement.argument_names
        }

    def _get_function_key(self, name: str, *, at_start: bool) -> str:
        """Return the key of the body of the function `name`. A function of time is given its time by the caller."""
        takes_time = self._declarations.time_name in self._declarations.functions[name].argument_names
        return self._canonicalize_name(name, at_start=at_start and not takes_time)

    def _call_function(self, name: str, values: list[sympy.Expr], *, at_start: bool) -> sympy.Expr:
        symbols = list(self._make_argument_symbols(self._declarations.functions[name]).values())
        if len(values) != len(symbols):
            raise InputError(f"{name} takes {len(symbols)} arguments; got {len(values)}.")

        body = self.expressions[self._get_function_key(name, at_start=at_start)]
        self.count_nodes(body)
        replacements = dict(zip(symbols, values))

        time_symbol = self.expressions[self._declarations.time_name]
        is_shifted = replacements.get(time_symbol, time_symbol) != time_symbol
        if is_shifted and depends_on(body, self.varying_names - {time_symbol.name}):
            raise InputError(
                f"{name} depends on a state, so taking it at another time is a delay, and delay equations are not "
                "supported."
            )
        return substitute_symbols(body, replacements)

    def _find_dependencies(
        self, formula: Formula, *, at_start: bool, argument_names: tuple[str, ...] = ()
    ) -> list[str]:
        names = [name for name in formula.variable_names if name.removesuffix(TIME_SUFFIX) not in argument_names]
        keys = [self._canonicalize_name(name, at_start=at_start) for name in names]
        return keys + [self._get_function_key(name, at_start=at_start) for name in formula.function_names]

    def _canonicalize_name(self, name: str, *, at_start: bool) -> str:
        """Return the key of `name` in `expressions`: `x(t)` is `x`, and at the start time `x` is `x(0)`."""
        name = name.removesuffix(TIME_SUFFIX)
        if at_start and not name.endswith(INITIAL_SUFFIX) and name not in self._constants:
            return format_initial_name(name)
        return name

    def _find_statement(self, name: str) -> Statement | None:
        """Return the statement that gives the value of `name`. States, the time and constants have none."""
        base_name = name.removesuffix(INITIAL_SUFFIX)
        if base_name in self._definitions:
            return self._definitions[base_name]
        if name.endswith(INITIAL_SUFFIX):
            return self._declarations.initial_conditions.get(base_name)
        return None

    def _build_dependency_graph(self) -> dict[str, list[str]]:
        """Map every name that must be resolved to the names that it depends on."""
        declarations = self._declarations
        discrete_statements = [declarations.initial_conditions[name] for name in declarations.discrete_names]
        root_statements: list[Statement | EventStatement] = [*declarations.equations, *declarations.events]
        root_statements += [*declarations.constraints, *discrete_statements, *declarations.options.values()]

        pending_names = []
        for root_statement in root_statements:
            for formula in root_statement.list_formulas():
                pending_names.extend(self._find_dependencies(formula, at_start=False))
        pending_names.extend(self._definitions)
        pending_names.extend(format_initial_name(state) for state in declarations.list_states())

        graph: dict[str, list[str]] = {}
        while pending_names:
            name = pending_names.pop()
            statement = self._find_statement(name)
            if name in graph or statement is None:
                continue

            base_name = name.removesuffix(INITIAL_SUFFIX)
            at_start = name != base_name
            graph[name] = self._find_dependencies(
                statement.formula, at_start=at_start, argument_names=statement.argument_names
            )
            if at_start and base_name in self._definitions:
                graph[name].append(base_name)  # Resolving `k` first tells whether `k(0)` is the parameter `k`.
            pending_names.extend(graph[name])
        return graph

    def _sort_by_dependency(self) -> list[str]:
        """Return every name that must be resolved, each after the names that it depends on."""
        sorter = graphlib.TopologicalSorter(self._build_dependency_graph())
        try:
            return list(sorter.static_order())
        except graphlib.CycleError as error:
            cycle = error.args[1]
            statement = self._find_statement(cycle[0])
            assert statement is not None
            raise LineError(statement.line_number, f"circular definition: {_format_cycle(cycle)}.") from None

    def _resolve_name(self, name: str, statement: Statement) -> sympy.Expr:
        """Return the expression of `name`, and record it if it is a parameter or a state's initial value."""
        base_name = name.removesuffix(INITIAL_SUFFIX)
        if base_name in self.parameters:
            return self.expressions[base_name]

        declarations = self._declarations
        at_start = name != base_name
        arguments = self._make_argument_symbols(statement)
        expression = self.build_expression(
            statement.formula, statement.line_number, at_start=at_start, arguments=arguments
        )

        if base_name in declarations.initial_conditions:
            self.initial_conditions[name] = expression
            return sympy.Symbol(name)
        if expression.is_Number and name in declarations.definitions and name not in declarations.start.fixed_names:
            self.parameters[name] = float(expression)
            return sympy.Symbol(name)
        return expression


def _format_cycle(cycle: list[str]) -> str:
    """Format a cycle from `graphlib` so that each name points to the one that it uses."""
    names = cycle[::-1]
    if len(names) > MAX_LISTED_CYCLE_LENGTH:
        names = [*names[:ABBREVIATED_CYCLE_LENGTH], "…", names[-1]]
    return " → ".join(names)
