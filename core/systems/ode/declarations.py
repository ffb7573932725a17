"""Parse the statements of an equations file into formulas, without resolving the names that they use."""

from dataclasses import dataclass, field, replace

from core.errors import InputError
from core.systems.language.advice import make_unknown_variable_error
from core.systems.language.derivatives import WORD_PATTERN
from core.systems.language.expressions import BUILTIN_CONSTANTS, Formula, parse_formula
from core.systems.language.statements import INITIAL_SUFFIX, LineError, attribute_errors_to_line
from core.systems.language.syntax import Vocabulary
from core.systems.language.tokenizer import PRIME, tokenize
from core.systems.ode.classification import ClassifiedStatements, get_argument_names, list_derivative_names
from core.systems.ode.event_syntax import EventStatement, parse_event
from core.systems.ode.source import Source, SourceStatement, read_source
from core.systems.ode.start_time import StartTime, find_start_time, get_time_tokens

OPTION_NAMES = ("t_end", "nmse_offset")  # Definitions that configure the system. Expressions cannot use them.
TIME_SUFFIX = "(t)"  # x(t) is the same as x, whatever the name of the independent variable.


@dataclass(frozen=True)
class Statement:
    """A statement `name(argument_names) = formula in [low, high]  # comment`, in which only `formula` is required.

    An equation that is not solved for a derivative has the formula `left` instead of a name.
    """

    name: str
    formula: Formula
    line_number: int
    left: Formula | None = None
    argument_names: tuple[str, ...] = ()
    bounds: tuple[Formula, ...] = ()
    comment: str = ""

    def list_formulas(self) -> list[Formula]:
        """Return the formulas of both sides."""
        return [self.formula] if self.left is None else [self.left, self.formula]


@dataclass(kw_only=True)
class Declarations:
    """The parsed statements of an equations file, each group in the order of the file.

    Attributes:
        time_name: The name of the independent variable.
        start: The time of the initial values.
        orders: The order of the highest derivative of each differentiated name.
        discrete_names: The definitions that events assign. Each is a state whose derivative is 0.
        equations: The statements that determine the highest derivatives.
        initial_conditions: The statements `x(0) = ...`, by state name.
        definitions: The statements `name = ...` and `name(t) = ...`, by name.
        functions: The statements `name(arguments) = ...`, by name. They include `name(t) = ...`.
        options: The statements that define one of `OPTION_NAMES`, by that name.
        events: The statements `at ...` and `when ...`.
        constraints: The statements `require ...`. The name of each is the text of its condition.
        output_line_numbers: For each name in a `show` statement, the number of that line.
    """

    time_name: str
    start: StartTime
    orders: dict[str, int]
    output_line_numbers: dict[str, int]
    discrete_names: list[str] = field(default_factory=list)
    equations: list[Statement] = field(default_factory=list)
    initial_conditions: dict[str, Statement] = field(default_factory=dict)
    definitions: dict[str, Statement] = field(default_factory=dict)
    functions: dict[str, Statement] = field(default_factory=dict)
    options: dict[str, Statement] = field(default_factory=dict)
    events: list[EventStatement] = field(default_factory=list)
    constraints: list[Statement] = field(default_factory=list)

    def list_states(self) -> list[str]:
        """Return the names of the states: each differentiated name and its lower derivatives, then the discrete."""
        return [*list_derivative_names(self.orders, include_highest=False), *self.discrete_names]

    def list_highest_derivatives(self) -> list[str]:
        """Return the names of the derivatives that the equations determine, such as `x''`."""
        return [name + PRIME * order for name, order in self.orders.items()]

    def list_statements(self) -> list[Statement | EventStatement]:
        """Return every statement."""
        named_groups = (self.initial_conditions, self.functions | self.definitions, self.options)
        named_statements = [statement for group in named_groups for statement in group.values()]
        return [*self.equations, *named_statements, *self.events, *self.constraints]


def parse_declarations(text: str, *, is_stored: bool = False) -> Declarations:
    """Parse every statement of the equations file `text`.

    Args:
        text: The content of the file.
        is_stored: Whether a run stored the file. A `t_start` that contradicts its initial values is then a parameter,
            as it was for the runs of format 1.

    Raises:
        InputError: If `text` is invalid. When one line is the cause, it is a `LineError`.
    """
    source = read_source(text)
    classified = ClassifiedStatements(source)

    start_name = _find_start_setting(source, classified)
    try:
        start = find_start_time(classified.initial_values, classified.definitions, start_name)
    except LineError:
        if not is_stored:
            raise
        start = find_start_time(classified.initial_values, classified.definitions, setting_name=None)

    declarations = Declarations(
        time_name=source.time_name,
        start=start,
        orders=classified.orders,
        output_line_numbers=source.output_line_numbers,
    )
    vocabulary = _build_vocabulary(classified, start)
    _add_equations(declarations, classified, vocabulary)
    _add_definitions(declarations, classified, vocabulary)
    _add_events(declarations, source, vocabulary)
    return declarations


def _list_option_names(time_name: str) -> dict[str, str]:
    """Map each name of an option to its entry of `OPTION_NAMES`. For dy/dx, `x_end` is `t_end`."""
    return {f"{time_name}_end": "t_end"} | {name: name for name in OPTION_NAMES}


def _find_start_setting(source: Source, classified: ClassifiedStatements) -> str | None:
    """Return the name of the definition `t_start`, unless there is none or the system uses it as a parameter."""
    names = [name for name in (f"{source.time_name}_start", "t_start") if name in classified.definitions]
    if not names or names[0] in source.output_line_numbers or names[0] in classified.varying_names:
        return None

    name = names[0]
    option_names = _list_option_names(source.time_name)
    is_used = (
        any(name in item.right for item in source.statements if item.left[0] not in option_names)
        or any(name in item.left for item in classified.equations)
        or any(name in WORD_PATTERN.findall(line.code) for line in (*source.event_lines, *source.constraint_lines))
    )
    return None if is_used else name


def _build_vocabulary(classified: ClassifiedStatements, start: StartTime) -> Vocabulary:
    time_name = classified.time_name
    suffixes = dict.fromkeys(map(get_time_tokens, classified.initial_values), INITIAL_SUFFIX)
    suffixes[(time_name,)] = TIME_SUFFIX
    if start.value == 0:
        suffixes[("0",)] = INITIAL_SUFFIX

    derivative_names = list_derivative_names(classified.orders, include_highest=True)
    initialized_names = [statement.left[0] for statement in classified.initial_values]
    return Vocabulary(
        variable_names={time_name, *derivative_names, *initialized_names, *classified.definitions, *BUILTIN_CONSTANTS},
        function_names=classified.functions,
        time_name=time_name,
        suffixes=suffixes,
        is_varying=lambda name: name in classified.varying_names,
    )


def _parse_statement(source: SourceStatement, vocabulary: Vocabulary) -> Statement:
    with attribute_errors_to_line(source.line_number):
        return Statement(
            name=source.left[0],
            formula=parse_formula(source.right, vocabulary),
            line_number=source.line_number,
            bounds=tuple(parse_formula(tokens, vocabulary) for tokens in source.bounds),
            comment=source.comment,
        )


def _add_unique(group: dict[str, Statement], key: str, statement: Statement, description: str) -> None:
    if key in group:
        raise LineError(
            statement.line_number, f"{description} is defined twice; see also line {group[key].line_number}."
        )
    group[key] = statement


def _add_equations(declarations: Declarations, classified: ClassifiedStatements, vocabulary: Vocabulary) -> None:
    highest_derivatives = set(declarations.list_highest_derivatives())
    explicit_equations: dict[str, Statement] = {}
    for source in classified.equations:
        statement = _parse_statement(source, vocabulary)
        is_plain = len(source.left) == 1 or get_argument_names(source) == [classified.time_name]
        if is_plain and statement.name in highest_derivatives and PRIME not in "".join(source.right):
            _add_unique(explicit_equations, statement.name, statement, statement.name)
        elif not is_plain or statement.name not in highest_derivatives:
            with attribute_errors_to_line(source.line_number):
                statement = replace(statement, name="", left=parse_formula(source.left, vocabulary))
        declarations.equations.append(statement)

    for source in classified.initial_values:
        statement = _parse_statement(source, vocabulary)
        _add_unique(
            declarations.initial_conditions, statement.name, statement, f"the initial value of {statement.name}"
        )


def _add_definitions(declarations: Declarations, classified: ClassifiedStatements, vocabulary: Vocabulary) -> None:
    option_names = _list_option_names(classified.time_name)
    for name, source in classified.definitions.items():
        statement = _parse_statement(source, vocabulary)
        if name in option_names:
            _add_unique(declarations.options, option_names[name], statement, option_names[name])
        else:
            declarations.definitions[name] = statement

    for name, source in classified.functions.items():
        argument_names = tuple(get_argument_names(source))
        if name in declarations.definitions:
            declarations.functions[name] = replace(declarations.definitions[name], argument_names=argument_names)
        elif name not in classified.definitions:
            statement = _parse_statement(source, _add_arguments(vocabulary, argument_names, source.right))
            declarations.functions[name] = replace(statement, argument_names=argument_names)


def _add_arguments(vocabulary: Vocabulary, argument_names: tuple[str, ...], body_tokens: list[str]) -> Vocabulary:
    """Return the vocabulary of the body of a function, whose arguments shadow the names of the file."""
    global_names = set(body_tokens) - set(argument_names)
    return replace(
        vocabulary,
        variable_names={name for name in global_names if name in vocabulary.variable_names} | set(argument_names),
        function_names={name for name in global_names if name in vocabulary.function_names},
        is_varying=lambda name: name in argument_names or vocabulary.is_varying(name),
    )


def _add_events(declarations: Declarations, source: Source, vocabulary: Vocabulary) -> None:
    states = set(declarations.list_states())
    for line in source.event_lines:
        with attribute_errors_to_line(line.number):
            event = parse_event(line, vocabulary)
            for name in event.assignments:
                if name not in states:
                    _make_discrete(declarations, name)
                    states.add(name)
        declarations.events.append(event)

    for line in source.constraint_lines:
        with attribute_errors_to_line(line.number):
            condition = parse_formula(tokenize(line.code), vocabulary, is_condition=True)
        declarations.constraints.append(Statement(line.code, condition, line.number, comment=line.comment))


def _make_discrete(declarations: Declarations, name: str) -> None:
    """Turn the definition of `name`, which an event assigns, into the initial value of a state."""
    if name in declarations.list_highest_derivatives() or name == declarations.time_name:
        raise InputError(f"an event cannot assign {name}; assign a state or a parameter.")
    if name not in declarations.definitions:
        raise make_unknown_variable_error(name, [*declarations.list_states(), *declarations.definitions])
    if name in declarations.initial_conditions:
        raise InputError(f"{name} has both a definition and an initial value; keep only {name} = ...")

    declarations.initial_conditions[name] = declarations.definitions.pop(name)
    declarations.discrete_names.append(name)
