"""Render the equations of an ODE system as presentation MathML, which browsers typeset natively."""

from collections.abc import Iterator
from itertools import islice

from core.systems.language.expressions import Formula
from core.systems.language.mathml import COMMA, render_call, render_formula, render_name, render_word
from core.systems.language.statements import INITIAL_SUFFIX
from core.systems.language.syntax import EULER_NAME
from core.systems.language.tokenizer import PRIME
from core.systems.ode.declarations import TIME_SUFFIX, Declarations, Statement, parse_declarations
from core.systems.ode.event_syntax import CHOICES_BY_OPTION, EventStatement
from core.systems.ode.system import ODESystem

MAX_RENDERED_EQUATIONS = 30
OMITTED_EQUATIONS = "<math><mo>⋮</mo></math>"
EQUALS_SIGN = "<mo>=</mo>"
# The word before each formula of an event, in reading order.
EVENT_WORDS = {"condition": "when", "every": "every", "until": "until", "delay": "after", "priority": "with priority"}


def render_equations(system: ODESystem) -> list[str]:
    """Return one `<math>` element per equation, event, constraint, function and derived name of `system`.

    They show how the text was read. An ellipsis replaces those after the first `MAX_RENDERED_EQUATIONS`.
    """
    renderer = _StatementRenderer(parse_declarations(system.text, is_stored=True), system)
    rows = list(islice(renderer.render_statements(), MAX_RENDERED_EQUATIONS + 1))

    equations = [f'<math displaystyle="true">{row}</math>' for row in rows[:MAX_RENDERED_EQUATIONS]]
    if len(rows) > MAX_RENDERED_EQUATIONS:
        equations.append(OMITTED_EQUATIONS)
    return equations


class _StatementRenderer:
    """Renders the statements of one file."""

    def __init__(self, declarations: Declarations, system: ODESystem) -> None:
        self.system = system
        self.declarations = declarations

    def render_statements(self) -> Iterator[str]:
        declarations = self.declarations
        for equation in declarations.equations:
            left = self._render_formula(equation.left) if equation.left else self._render_variable(equation.name)
            yield left + EQUALS_SIGN + self._render_formula(equation.formula)

        for event in declarations.events:
            yield self._render_event(event)
        for constraint in declarations.constraints:
            yield render_word("require") + self._render_formula(constraint.formula)
        for name, statement in (declarations.definitions | declarations.functions).items():
            if name not in self.system.parameters and name not in declarations.start.fixed_names:
                yield self._render_definition(statement)

    def _render_formula(self, formula: Formula) -> str:
        return render_formula(formula, self._render_variable)

    def _render_variable(self, name: str) -> str:
        """Render `name` without its `(t)`, with the start time for its `(0)`, and in Leibniz's notation if primed."""
        name = name.removesuffix(TIME_SUFFIX)
        if name.endswith(INITIAL_SUFFIX):
            start_markup = f"<mn>{self.system.t_start:g}</mn>"
            return render_call(self._render_variable(name.removesuffix(INITIAL_SUFFIX)), [start_markup])

        markup = render_name("e" if name == EULER_NAME else name.rstrip(PRIME))
        order = name.count(PRIME)
        if order == 0:
            return markup

        differential = "<mi>d</mi>"
        time_markup = render_name(self.declarations.time_name)
        if order > 1:
            differential = f"<msup><mi>d</mi><mn>{order}</mn></msup>"
            time_markup = f"<msup>{time_markup}<mn>{order}</mn></msup>"
        return f"<mfrac><mrow>{differential}{markup}</mrow><mrow><mi>d</mi>{time_markup}</mrow></mfrac>"

    def _render_definition(self, statement: Statement) -> str:
        left = render_name(statement.name)
        if statement.argument_names:
            left = render_call(left, [render_name(name) for name in statement.argument_names])
        return left + EQUALS_SIGN + self._render_formula(statement.formula)

    def _render_event(self, event: EventStatement) -> str:
        markup = ""
        if event.times:
            times = COMMA.join(self._render_formula(formula) for formula in event.times)
            markup = render_word("at") + render_name(self.declarations.time_name) + EQUALS_SIGN + times

        for key, word in EVENT_WORDS.items():
            if key in event.formulas:
                markup += render_word(word) + self._render_formula(event.formulas[key])
        for name, value in event.choices.items():
            if value != CHOICES_BY_OPTION[name][0]:
                markup += render_word(f"({name} = {value})")

        assignments = []
        for name, formula in event.assignments.items():
            assignments.append(f"{self._render_variable(name)}<mo>←</mo>{self._render_formula(formula)}")
        return f"{markup}<mo>:</mo>{COMMA.join(assignments)}"
