"""Parse an equations file into an `ODESystem`."""

import math

import sympy

from core.errors import InputError
from core.systems.language.expressions import Formula, substitute_symbols
from core.systems.language.functions import less_equal, where
from core.systems.language.opaque import evaluate_expression
from core.systems.language.statements import LineError, attribute_errors_to_line, format_initial_name
from core.systems.language.tokenizer import PRIME
from core.systems.ode.declarations import Declarations, parse_declarations
from core.systems.ode.event_syntax import EventStatement
from core.systems.ode.events import Constraint, Event
from core.systems.ode.foreign_syntax import explain_error
from core.systems.ode.implicit import Equation, solve_for_derivatives
from core.systems.ode.scope import Scope
from core.systems.ode.system import ODESystem, Quantity, resolve_constants
from core.systems.ode.validation import find_derivative_line, validate_declarations

MAX_END_TIME = 1e15
UNTIL_TOLERANCE = 1e-6  # As a fraction of the period, so that rounding does not drop the last repetition.


def parse_system(
    text: str, name: str = "equations", *, t_start: float | None = None, is_stored: bool = False
) -> ODESystem:
    """Parse an equations file.

    Args:
        text: The content of the file. docs/equations.md describes its syntax.
        name: The name to give the system.
        t_start: The time at which the initial values hold. Defaults to the file's.
        is_stored: Whether a run stored the file, as for `parse_declarations`.

    Raises:
        InputError: If `text` is invalid. When one line is the cause, it is a `LineError`.

    Example:
        >>> parse_system("x' = -k*x\\nx(0) = 1\\nk = 2").constants
        {'k': 2.0, 'x(0)': 1.0}
    """
    try:
        declarations = parse_declarations(text, is_stored=is_stored)
        validate_declarations(declarations)
    except InputError as error:
        raise explain_error(error, text) from None

    builder = _SystemBuilder(declarations, declarations.start.value if t_start is None else t_start)
    return builder.build_system(name, text)


class _SystemBuilder:
    """Resolves the declarations of one file, and solves its equations for their highest derivatives."""

    def __init__(self, declarations: Declarations, t_start: float) -> None:
        self.declarations = declarations
        self.t_start = t_start
        self.scope = Scope(declarations, t_start)
        self.constants = resolve_constants(self.scope.parameters, self.scope.initial_conditions, overrides={})

        self.is_explicit = _is_explicit(declarations)
        self.derivatives = self._solve_equations()

    def build_system(self, name: str, text: str) -> ODESystem:
        declarations = self.declarations
        rhs = {state: self._get_rate(state) for state in declarations.list_states()}

        outputs = {}
        for output_name, line_number in (declarations.output_line_numbers or dict.fromkeys(rhs, 1)).items():
            outputs[output_name] = self._eliminate_derivatives(self.scope.expressions[output_name], line_number)

        quantities = self._build_quantities()
        options = {
            key: self.scope.evaluate_constant(item, self.constants) for key, item in declarations.options.items()
        }
        t_end = options.get("t_end")
        if t_end is not None and not declarations.start.value < t_end < MAX_END_TIME:
            statement = declarations.options["t_end"]
            raise LineError(
                statement.line_number,
                f"{statement.name} must be above {declarations.start.value:g} and below {MAX_END_TIME:g}; "
                f"got {t_end:g}.",
            )

        return ODESystem(
            name=name,
            text=text,
            rhs=rhs,
            initial_conditions=self.scope.initial_conditions,
            outputs=outputs,
            quantities=quantities,
            t_end=t_end,
            nmse_offset=options.get("nmse_offset", 0.0),
            t_start=self.t_start,
            time_name=declarations.time_name,
            events=tuple(event for statement in declarations.events for event in self._build_events(statement)),
            constraints=self._build_constraints(),
        )

    def _solve_equations(self) -> dict[sympy.Symbol, sympy.Expr]:
        """Return the expression of each highest derivative."""
        equations = []
        for statement in self.declarations.equations:
            line_number = statement.line_number
            left = sympy.Symbol(statement.name)
            if statement.left is not None:
                left = self.scope.build_expression(statement.left, line_number)
            equations.append(Equation(left, self.scope.build_expression(statement.formula, line_number), line_number))
        if self.is_explicit:
            return {equation.left: equation.right for equation in equations}

        unknowns = [sympy.Symbol(name) for name in self.declarations.list_highest_derivatives()]
        solutions = solve_for_derivatives(equations, unknowns, count_nodes=self.scope.count_nodes)
        for unknown in unknowns:
            if unknown not in solutions:
                line_number = find_derivative_line(self.declarations, unknown.name.rstrip(PRIME))
                raise LineError(line_number, f"no equation determines {unknown}; add a line {unknown} = ...")
        return solutions

    def _get_rate(self, state: str) -> sympy.Expr:
        if state.rstrip(PRIME) not in self.declarations.orders:
            return sympy.S.Zero
        derivative = sympy.Symbol(state + PRIME)
        return self.derivatives.get(derivative, derivative)

    def _eliminate_derivatives(self, expression: sympy.Expr, line_number: int) -> sympy.Expr:
        """Replace each highest derivative in `expression` with its solution."""
        if self.is_explicit:
            return expression
        with attribute_errors_to_line(line_number):
            expression = substitute_symbols(expression, self.derivatives)
            self.scope.count_nodes(expression)
        return expression

    def _build_expression(self, formula: Formula, line_number: int) -> sympy.Expr:
        return self._eliminate_derivatives(self.scope.build_expression(formula, line_number), line_number)

    def _build_quantities(self) -> dict[str, Quantity]:
        """Return the declarations of the parameters, followed by those of the initial values."""
        statements = {name: self.declarations.definitions[name] for name in self.scope.parameters}
        for state in self.declarations.list_states():
            statements[format_initial_name(state)] = self.declarations.initial_conditions[state]

        for name in self.declarations.discrete_names:
            statement = self.declarations.initial_conditions[name]
            self.scope.build_constant(statement.formula, statement.line_number, f"{name}, which an event assigns,")

        quantities = {}
        for name, statement in statements.items():
            value = self.constants[name]
            if not math.isfinite(value):
                raise LineError(statement.line_number, f"{name} must be a finite real number; got {value}.")
            bounds = self.scope.evaluate_bounds(statement)
            quantities[name] = Quantity(value=value, bounds=bounds, comment=statement.comment)
        return quantities

    def _build_events(self, statement: EventStatement) -> list[Event]:
        """Return the event of a `when` statement, or one for each time of an `at` statement."""
        line_number = statement.line_number
        assignments = {name: self._build_expression(item, line_number) for name, item in statement.assignments.items()}
        if statement.times:
            return self._build_timed_events(statement, assignments)

        expressions = {name: self._build_expression(item, line_number) for name, item in statement.formulas.items()}
        event = Event(
            label=statement.label,
            assignments=assignments,
            condition=expressions["condition"],
            delay=expressions.get("delay"),
            priority=expressions.get("priority"),
            initial_value=statement.choices["at_start"] == "false",
            is_persistent=statement.choices["persistent"] == "true",
            uses_trigger_values=statement.choices["values_from"] == "trigger",
        )
        return [event]

    def _build_timed_events(self, statement: EventStatement, assignments: dict[str, sympy.Expr]) -> list[Event]:
        line_number = statement.line_number
        formulas = statement.formulas
        priority = self._build_expression(formulas["priority"], line_number) if "priority" in formulas else None

        period = None
        if "every" in formulas:
            period = self._build_time(formulas["every"], line_number, "the period of an event", must_be_positive=True)
        if period is not None and "until" in formulas:
            end_time = self._build_time(formulas["until"], line_number, "the end of a repetition")
            is_active = less_equal(sympy.Symbol(self.declarations.time_name), end_time + UNTIL_TOLERANCE * period)
            assignments = {name: where(is_active, value, sympy.Symbol(name)) for name, value in assignments.items()}

        times = [self._build_time(formula, line_number, "the time of an event") for formula in statement.times]
        return [Event(statement.label, assignments, time=time, period=period, priority=priority) for time in times]

    def _build_time(
        self, formula: Formula, line_number: int, description: str, *, must_be_positive: bool = False
    ) -> sympy.Expr:
        expression = self.scope.build_constant(formula, line_number, description)
        value = float(evaluate_expression(expression, self.constants))
        if not math.isfinite(value) or (must_be_positive and value <= 0):
            requirement = "positive and finite" if must_be_positive else "finite"
            raise LineError(line_number, f"{description} must be {requirement}; got {value:g}.")
        return expression

    def _build_constraints(self) -> tuple[Constraint, ...]:
        constraints = []
        for statement in self.declarations.constraints:
            message = f"{statement.name} ({statement.comment})" if statement.comment else statement.name
            constraints.append(Constraint(self._build_expression(statement.formula, statement.line_number), message))
        return tuple(constraints)


def _is_explicit(declarations: Declarations) -> bool:
    """Return whether every equation is solved for its highest derivative, and nothing else uses one."""
    highest_derivatives = set(declarations.list_highest_derivatives())
    if any(equation.left for equation in declarations.equations):
        return False
    if not highest_derivatives.isdisjoint(declarations.output_line_numbers):
        return False

    for statement in declarations.list_statements():
        for formula in statement.list_formulas():
            if any(name.partition("(")[0] in highest_derivatives for name in formula.variable_names):
                return False
    return len({equation.name for equation in declarations.equations}) == len(declarations.equations)
