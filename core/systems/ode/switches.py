"""Find the subexpressions of an ODE system at whose changes an integrator must stop.

A switch is a call of a step function, such as a comparison or `floor`, on a continuously varying argument.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import sympy

from core.systems.language import functions
from core.systems.language.opaque import OpaqueFunction
from core.systems.ode.events import Event, depends_on
from core.systems.ode.system import ODESystem

STEP_FUNCTIONS = (*functions.DISCONTINUOUS_FUNCTIONS, functions.equal, functions.not_equal)


@dataclass(frozen=True)
class Switches:
    """The switches of a system. In each list, a call comes before the calls that contain it.

    Attributes:
        of_time: The switches that depend on the time and on no state.
        of_states: The switches that depend on a state.
        in_rhs: The switches of either kind that occur in the right-hand side.
        time_markers: Comparisons of the time that change at a kink, or at the center of a possible pulse.
        state_markers: Such comparisons that depend on a state.
        waveforms: The nonlinear functions of the time alone in the right-hand side, which may be narrow pulses.
        equalities: Each state switch `a == b` in an event's condition, with its state marker `a < b` and the event.
    """

    of_time: list[sympy.Expr]
    of_states: list[sympy.Expr]
    in_rhs: set[sympy.Expr]
    time_markers: list[sympy.Expr]
    state_markers: list[sympy.Expr]
    waveforms: list[sympy.Expr]
    equalities: list[tuple[sympy.Expr, sympy.Expr, Event]]


def find_switches(system: ODESystem) -> Switches:
    """Return the switches in the right-hand side, the events and the constraints of `system`. The result is cached."""
    return system.get_cached("switches", lambda: _find_switches(system))


def _find_switches(system: ODESystem) -> Switches:
    conditions = [event.condition for event in system.events if event.condition is not None]
    constraints = [constraint.condition for constraint in system.constraints]
    variables = {system.time_name, *system.rhs}

    def is_of_time(expression: sympy.Expr) -> bool:
        return expression.has(system.time_symbol) and not depends_on(expression, system.rhs)

    calls = _list_calls([*system.rhs.values(), *conditions])
    switches = [call for call in calls if _is_switch(call, variables)]
    state_switches = [switch for switch in switches if not is_of_time(switch)]
    switches.extend(call for call in _list_calls(constraints) if _is_switch(call, variables))

    equalities = []
    for event in system.events:
        for call in _list_calls([] if event.condition is None else [event.condition]):
            if isinstance(call, functions.equal) and call in state_switches:
                equalities.append((call, functions.less(*call.args), event))
    markers = _list_markers(system, calls, state_switches) + [marker for _, marker, _ in equalities]

    rhs_calls = _list_calls(system.rhs.values())
    waveforms = []
    for call in rhs_calls:
        is_sinusoid = isinstance(call, functions.sin | functions.cos)
        if not is_sinusoid and _varies_continuously(call, [system.time_name]) and is_of_time(call):
            waveforms.append(call)

    return Switches(
        of_time=[switch for switch in dict.fromkeys(switches) if is_of_time(switch)],
        of_states=state_switches,
        in_rhs=set(rhs_calls).intersection(switches),
        time_markers=[marker for marker in markers if is_of_time(marker)],
        state_markers=[marker for marker in markers if not is_of_time(marker)],
        waveforms=waveforms,
        equalities=equalities,
    )


def _list_calls(expressions: Iterable[sympy.Expr]) -> list[sympy.Expr]:
    """Return each distinct function call and power in `expressions`, after those in its arguments."""
    visited = set()
    calls = []

    def visit(node: sympy.Expr) -> None:
        if node.is_Atom or node in visited:
            return
        visited.add(node)
        for argument in node.args:
            visit(argument)
        if not (node.is_Add or node.is_Mul):
            calls.append(node)

    for expression in expressions:
        visit(expression)
    return calls


def _is_switch(call: sympy.Expr, variables: Collection[str]) -> bool:
    return isinstance(call, STEP_FUNCTIONS) and any(_varies_continuously(part, variables) for part in call.args)


def _varies_continuously(expression: sympy.Expr, variables: Collection[str]) -> bool:
    """Return whether one of `variables` occurs in `expression` outside of every step function."""
    if expression.is_Symbol:
        return expression.name in variables
    if isinstance(expression, STEP_FUNCTIONS):
        return False
    return any(_varies_continuously(argument, variables) for argument in expression.args)


def _list_markers(system: ODESystem, calls: list[sympy.Expr], state_switches: list[sympy.Expr]) -> list[sympy.Expr]:
    """Return the markers of `calls` whose argument no error control resolves, because it is linear in the time."""
    variables = {system.time_name, *system.rhs}
    clocks = {state for state, rate in system.rhs.items() if not depends_on(rate, variables)}
    other_states = system.rhs.keys() - clocks
    moving_clocks = {system.time_name, *[state for state in clocks if system.rhs[state] != 0]}

    markers = []
    for call in calls:
        argument = _get_centered_argument(call)
        if argument is not None and depends_on(argument, moving_clocks) and not depends_on(argument, other_states):
            markers.append(functions.less(argument, 0))

    # A narrow window such as abs(x - 1) < 1e-6 would otherwise open and close within one step.
    for call in _list_calls(state_switches):
        if isinstance(call, functions.absolute) and depends_on(call, system.rhs):
            markers.append(functions.less(call.args[0], 0))
    return list(dict.fromkeys(markers))


def _get_centered_argument(call: sympy.Expr) -> sympy.Expr | None:
    """Return the expression at whose zero `call` has a kink, an extremum or its steepest slope, if there is one."""
    if isinstance(call, functions.minimum | functions.maximum):
        return call.args[0] - call.args[1]
    if isinstance(call, functions.absolute | functions.tanh | functions.cosh):
        return call.args[0]
    if call.is_Pow and call.exp.is_Integer and call.exp.p % 2 == 0 and not call.base.has(OpaqueFunction):
        return call.base
    return None
