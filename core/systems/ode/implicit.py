"""Solve equations that are linear in their highest derivatives, such as `m x'' + c x' + k x = 0`, for those."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection
from typing import NamedTuple

import sympy

from core.errors import InputError
from core.systems.language.expressions import substitute_symbols
from core.systems.language.limits import validate_size
from core.systems.language.statements import LineError, attribute_errors_to_line

MAX_COUPLED_COUNT = 6  # Cramer's rule needs no pivot, which could be 0 on the way, but grows as the factorial.


class Equation(NamedTuple):
    """The equation `left = right` of the line `line_number`."""

    left: sympy.Expr
    right: sympy.Expr
    line_number: int


def solve_for_derivatives(
    equations: list[Equation], derivatives: Collection[sympy.Symbol], *, count_nodes: Callable[[sympy.Expr], None]
) -> dict[sympy.Symbol, sympy.Expr]:
    """Return the expression of each of `derivatives` that `equations` determine.

    Args:
        equations: The equations, in any order.
        derivatives: The symbols of the highest derivatives.
        count_nodes: Called with each solution, and raises an `InputError` if they are too large together.

    Raises:
        LineError: If an equation is not linear in its derivatives, or determines none.
    """
    solver = _LinearSolver(equations, set(derivatives), count_nodes)
    solver.solve_single_equations()
    for block in solver.find_blocks():
        solver.solve_block(block)
    return solver.solutions


class _LinearSolver:
    """Solves equations one at a time where it can, and otherwise in small coupled blocks."""

    def __init__(
        self, equations: list[Equation], derivatives: set[sympy.Symbol], count_nodes: Callable[[sympy.Expr], None]
    ) -> None:
        self.count_nodes = count_nodes
        self.equations = equations
        self.solutions: dict[sympy.Symbol, sympy.Expr] = {}
        self.unknowns_by_index: dict[int, set[sympy.Symbol]] = {}  # Of the equations that are not yet solved.
        self.indices_by_unknown: dict[sympy.Symbol, list[int]] = defaultdict(list)
        self.pending_indices = deque(range(len(equations)))

        for index, equation in enumerate(equations):
            self.unknowns_by_index[index] = (equation.left.free_symbols | equation.right.free_symbols) & derivatives
            for unknown in self.unknowns_by_index[index]:
                self.indices_by_unknown[unknown].append(index)

    def solve_single_equations(self) -> None:
        while self.pending_indices:
            index = self.pending_indices.popleft()
            if index in self.unknowns_by_index and len(self.unknowns_by_index[index]) <= 1:
                self.solve_block([index])

    def find_blocks(self) -> list[list[int]]:
        """Partition the indices of the unsolved equations into blocks that share no unknown."""
        blocks = []
        remaining_indices = set(self.unknowns_by_index)
        while remaining_indices:
            block = [min(remaining_indices)]
            remaining_indices.remove(block[0])
            for index in block:  # The list grows during the loop.
                for unknown in self.unknowns_by_index[index]:
                    neighbors = remaining_indices.intersection(self.indices_by_unknown[unknown])
                    remaining_indices -= neighbors
                    block.extend(neighbors)
            blocks.append(sorted(block))
        return blocks

    def solve_block(self, indices: list[int]) -> None:
        unknowns = sorted(set().union(*(self.unknowns_by_index.pop(index) for index in indices)), key=str)
        line_number = self.equations[indices[-1]].line_number
        _validate_block(unknowns, len(indices), line_number)

        rows = []
        for index in indices:
            equation = self.equations[index]
            with attribute_errors_to_line(equation.line_number):
                left_row = _split_linear(equation.left, unknowns)
                right_row = _split_linear(equation.right, unknowns)
                coefficients = [a - b for a, b in zip(left_row[:-1], right_row[:-1])]
                row = [*coefficients, right_row[-1] - left_row[-1]]
                rows.append([substitute_symbols(entry, self.solutions) for entry in row])

        with attribute_errors_to_line(line_number):
            for unknown, solution in _apply_cramers_rule(rows, unknowns).items():
                self.count_nodes(solution)
                self.solutions[unknown] = solution

        for unknown in unknowns:
            for index in self.indices_by_unknown[unknown]:
                if index in self.unknowns_by_index:
                    self.unknowns_by_index[index].discard(unknown)
                    self.pending_indices.append(index)


def _validate_block(unknowns: list[sympy.Symbol], equation_count: int, line_number: int) -> None:
    names = ", ".join(unknown.name for unknown in unknowns[: MAX_COUPLED_COUNT + 1])
    if not unknowns:
        reason = "the equation determines no further highest derivative, and algebraic constraints are not supported."
    elif len(unknowns) != equation_count:
        reason = f"each of {names} needs one equation, but they appear in {equation_count}."
    elif len(unknowns) > MAX_COUPLED_COUNT:
        reason = f"over {MAX_COUPLED_COUNT} derivatives are coupled, among them {names}; solve the equations for them."
    else:
        return
    raise LineError(line_number, reason)


def _split_linear(expression: sympy.Expr, unknowns: list[sympy.Symbol]) -> list[sympy.Expr]:
    """Return the coefficient of each of `unknowns` in `expression`, followed by the remainder."""
    if not expression.has(*unknowns):
        return [*(sympy.S.Zero for _ in unknowns), expression]
    if expression.is_Symbol:
        return [*(sympy.Integer(expression == unknown) for unknown in unknowns), sympy.S.Zero]
    if expression.is_Add:
        term_rows = [_split_linear(term, unknowns) for term in expression.args]
        return [sympy.Add(*column) for column in zip(*term_rows)]

    dependent_factors = [factor for factor in expression.args if factor.has(*unknowns)]
    if not expression.is_Mul or len(dependent_factors) > 1:
        name = next(unknown.name for unknown in unknowns if expression.has(unknown))
        raise InputError(f"the equation is not linear in {name}; solve it for {name}, as in {name} = ...")

    scale = sympy.Mul(*(factor for factor in expression.args if factor not in dependent_factors))
    return [scale * entry for entry in _split_linear(dependent_factors[0], unknowns)]


def _apply_cramers_rule(rows: list[list[sympy.Expr]], unknowns: list[sympy.Symbol]) -> dict[sympy.Symbol, sympy.Expr]:
    """Solve the linear system whose augmented matrix is `rows`."""
    determinant = _compute_determinant([row[:-1] for row in rows])
    if determinant.is_Number and determinant.is_zero:
        names = ", ".join(unknown.name for unknown in unknowns)
        raise InputError(f"the equations do not determine {names}, because their coefficients are singular.")

    solutions = {}
    for column, unknown in enumerate(unknowns):
        matrix = [[*row[:column], row[-1], *row[column + 1 : -1]] for row in rows]
        solutions[unknown] = _compute_determinant(matrix) / determinant
        validate_size(solutions[unknown])
    return solutions


def _compute_determinant(matrix: list[list[sympy.Expr]]) -> sympy.Expr:
    """Expand along the first row. SymPy's `det` simplifies, which has no time bound."""
    if not matrix:
        return sympy.S.One

    terms = []
    for column, entry in enumerate(matrix[0]):
        if entry != 0:
            minor = [[*row[:column], *row[column + 1 :]] for row in matrix[1:]]
            terms.append((-1) ** column * entry * _compute_determinant(minor))
    return sympy.Add(*terms)
