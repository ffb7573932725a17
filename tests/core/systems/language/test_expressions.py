"""The syntax of expressions: equivalent spellings, invalid input and size limits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import InputError
from core.systems.ode.parser import parse_system
from tests.helpers.systems import QUICK_HYPOTHESIS_SETTINGS, evaluate_rhs

VARIABLE_VALUES = {"x": 0.3, "p": 1.7, "t": 0.9}
BINARY_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
OPERATOR_SPELLINGS = {
    "+": ["+", "\t+ "],
    "-": ["-", "−", " – "],
    "*": ["*", "·", " × ", ""],
    "/": ["/", "\t/ "],
}
SQUARE_SPELLINGS = ["^2", "**2", "²", " ^ 2"]

# Names that mean something else to Python, to SymPy or to the equations language.
AMBIGUOUS_NAMES = st.sampled_from(["lambda", "gamma", "E", "I", "S", "N", "α", "k_1", "e", "in", "if", "exp", "show"])


def extend_trees(subtrees):
    binary_nodes = st.tuples(st.sampled_from("+-*/"), subtrees, subtrees)
    unary_nodes = st.tuples(st.sampled_from(["sin", "atan", "square"]), subtrees)
    return binary_nodes | unary_nodes


EXPRESSION_TREES = st.recursive(st.sampled_from(["x", "p", "t", 0.5, 2.0, 3.0]), extend_trees, max_leaves=10)


def evaluate_tree(tree):
    if not isinstance(tree, tuple):
        return np.float64(VARIABLE_VALUES.get(tree, tree))

    operator, *subtrees = tree
    operation = BINARY_OPERATIONS.get(operator) or getattr(np, operator)
    return operation(*(evaluate_tree(subtree) for subtree in subtrees))


def format_tree(tree, names, random):
    """Return the text of `tree`, with its variables renamed by `names` and each operator spelled at random."""
    if not isinstance(tree, tuple):
        return names.get(tree, str(tree))

    operator, *subtrees = tree
    operands = [f"({format_tree(subtree, names, random)})" for subtree in subtrees]
    if operator in OPERATOR_SPELLINGS:
        return random.choice(OPERATOR_SPELLINGS[operator]).join(operands)
    if operator == "square":
        return operands[0] + random.choice(SQUARE_SPELLINGS)
    return operator + operands[0]


@QUICK_HYPOTHESIS_SETTINGS
@given(
    EXPRESSION_TREES,
    st.lists(AMBIGUOUS_NAMES, min_size=2, max_size=2, unique=True),
    st.randoms(use_true_random=False),
)
def test_expression_value_is_independent_of_spelling(tree, names, random):
    try:
        with np.errstate(all="raise"):
            expected = evaluate_tree(tree)
    except FloatingPointError:
        return

    state, parameter = names
    left_hand_side = random.choice([f"d{state}/dt", f"{state}'", f"d {state} / dt", f"{state}′"])
    right_hand_side = format_tree(tree, {"x": state, "p": parameter}, random)
    lines = [
        f"{left_hand_side} = {right_hand_side}  # é, 0,5",
        f"\t{state}(0)={VARIABLE_VALUES['x']}",
        f"{parameter} = {VARIABLE_VALUES['p']};",
        "",
        "# x' = 1",
    ]
    random.shuffle(lines)
    line_break = random.choice(["\n", "\r\n", "\r"])

    system = parse_system(line_break.join(lines))

    assert evaluate_rhs(system, VARIABLE_VALUES["t"], system.initial_state) == pytest.approx([expected], abs=1e-12)


@QUICK_HYPOTHESIS_SETTINGS
@given(st.text("xt12.e+-*/^(), sinmax", max_size=16))
def test_expression_of_arbitrary_text_parses_or_raises_input_error(text):
    try:
        system = parse_system(f"x' = {text}\nx(0) = 1")
    except InputError as error:
        assert str(error).startswith("Line 1")
    else:
        assert system.states == ["x"]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        pytest.param("0,5*x", "comma", id="decimal comma"),
        pytest.param("(0,5)*x", "comma", id="decimal comma in parentheses"),
        pytest.param("__import__('os')", "not arithmetic", id="Python code"),
        pytest.param("x < 1", "not arithmetic", id="comparison outside a condition"),
        pytest.param("9^9^9^9", "too large", id="overflow"),
        pytest.param("(" * 5000 + "x" + ")" * 5000, "nested", id="nested parentheses"),
        pytest.param("-" * 9000 + "x", "nested", id="nested signs"),
        pytest.param("x^" * 500 + "x", "nested", id="nested powers"),
        pytest.param("x+" * 20000 + "x", "tokens", id="token count"),
    ],
)
def test_expression_error_names_line_and_cause(expression, message):
    with pytest.raises(InputError, match=f"Line 1.*{message}"):
        parse_system(f"x' = {expression}\nx(0) = 1")


@pytest.mark.parametrize(
    ("template", "chain_length", "last_definition", "message"),
    [
        pytest.param("sin({0}) + cos({0})", 60, "x", "nodes", id="node count"),
        pytest.param("sin({0})", 5000, "x", "nested", id="depth"),
        pytest.param("{0}^99", 9, "2*x", "too large", id="exponent"),
    ],
)
def test_expression_limits_include_chained_definitions(template, chain_length, last_definition, message):
    lines = ["x' = a0", "x(0) = 1"]
    for index in range(chain_length):
        next_name = f"a{index + 1}"
        lines.append(f"a{index} = {template.format(next_name)}")
    lines.append(f"a{chain_length} = {last_definition}")

    with pytest.raises(InputError, match=message):
        parse_system("\n".join(lines))
