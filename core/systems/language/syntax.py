"""Decide which tokens are products and which are calls, and rewrite them in Python syntax for `ast.parse`."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from core.errors import InputError
from core.systems.language.advice import make_unknown_function_error
from core.systems.language.functions import FUNCTIONS, find_function_name
from core.systems.language.shorthand import expand_absolute_values, expand_function_shorthand, move_powers
from core.systems.language.tokenizer import (
    CLOSING_BRACKETS,
    OPENING_BRACKETS,
    OPERATORS,
    format_tokens,
    is_number,
    match_brackets,
    parse_number,
)

EULER_NAME = "ℯ"  # The e of e^x. No file has this name, because NFKC normalizes it to e.
EULER_SPELLINGS = ("e", "E")
MAX_QUOTED_TEXT_LENGTH = 80

PYTHON_OPERATORS = {
    **dict.fromkeys(OPENING_BRACKETS, "("),
    **dict.fromkeys(CLOSING_BRACKETS, ")"),
    "^": "**",
    "&&": "and",
    "||": "or",
}
KEYWORDS = ("and", "or", "not", "if", "else")


@dataclass(frozen=True, kw_only=True)
class Vocabulary:
    """What a file's names are, as far as that decides how its formulas are read.

    Attributes:
        variable_names: The names that have a value.
        function_names: The functions that the file defines. A function of time alone is also a variable.
        time_name: The name of the independent variable.
        suffixes: The arguments that belong to a variable's name, such as the `0` of `x(0)`, and the suffix of each.
        is_varying: Whether a variable can change with time.
    """

    variable_names: Collection[str]
    function_names: Collection[str] = ()
    time_name: str = ""
    suffixes: Mapping[tuple[str, ...], str] = field(default_factory=dict)
    is_varying: Callable[[str], bool] = lambda _name: False


class PythonSource(NamedTuple):
    """An expression in Python syntax.

    Attributes:
        code: The expression, in which the identifier `_i` stands for `names[i]`.
        names: Every occurrence of a name.
        variable_names: The distinct names that are used as variables.
        function_names: The distinct functions of the file that are called.
    """

    code: str
    names: list[str]
    variable_names: list[str]
    function_names: list[str]


def convert_to_python(tokens: list[str], vocabulary: Vocabulary) -> PythonSource:
    """Rewrite an expression in Python syntax.

    Names become numbered placeholders, so that a Python keyword such as `lambda` is a valid name. `^` becomes `**`,
    every number becomes a float, and a product by juxtaposition, such as `2x` or `r x (1 - x)`, gets its `*`.

    Raises:
        InputError: If the brackets are unbalanced, a comma is misplaced, or the notation is ambiguous.
    """

    def is_function(token: str) -> bool:
        if token in OPERATORS or token in vocabulary.variable_names or token in KEYWORDS:
            return False
        return token in vocabulary.function_names or find_function_name(token) is not None

    if "|" in tokens or "||" in tokens:
        tokens = expand_absolute_values(tokens)
    if any(map(is_function, tokens)):
        tokens = expand_function_shorthand(tokens, is_function)
    if "^" in tokens and vocabulary.time_name in tokens:
        tokens = move_powers(tokens, vocabulary.time_name, vocabulary.is_varying)
    if tokens[1:2] == ["["] and is_number(tokens[0]) and tokens[-1] == "]" and not {"+", "-"} & set(tokens):
        raise InputError("put units in a comment, after #; for a product, write its *.")
    return _Converter(tokens, vocabulary).convert_tokens()


def quote_tokens(tokens: list[str]) -> str:
    """Return the start of the text of `tokens`, for a message."""
    return format_tokens(tokens)[:MAX_QUOTED_TEXT_LENGTH]


class _Converter:
    """Converts the tokens of one expression, from left to right."""

    def __init__(self, tokens: list[str], vocabulary: Vocabulary) -> None:
        self.tokens = tokens
        self.vocabulary = vocabulary
        self.closing_indices = match_brackets(tokens)

        self.code: list[str] = []
        self.names: list[str] = []
        self.variable_names: dict[str, None] = {}
        self.function_names: dict[str, None] = {}
        self.follows_operand = False
        self.open_calls: list[bool] = []  # For each open bracket, whether it starts the arguments of a call.

    def convert_tokens(self) -> PythonSource:
        index = 0
        while index < len(self.tokens):
            token = self.tokens[index]
            if token in OPERATORS:
                self._emit_operator(token)
            elif is_number(token):
                self._emit_number(index)
            elif token in KEYWORDS and self._is_keyword(index):
                self.code.append(token)
                self.follows_operand = False
            else:
                index = self._emit_name(index)
            index += 1
        return PythonSource(" ".join(self.code), self.names, list(self.variable_names), list(self.function_names))

    def _emit_operator(self, token: str) -> None:
        if token in OPENING_BRACKETS:
            self._emit_implicit_product()
            self.open_calls.append(False)
        elif token in CLOSING_BRACKETS:
            self.open_calls.pop()
        elif token == "," and not (self.open_calls and self.open_calls[-1]):
            raise InputError(
                "a comma may only separate function arguments or statements; write decimals with a point, as in 0.5."
            )
        self.code.append(PYTHON_OPERATORS.get(token, token))
        self.follows_operand = token in CLOSING_BRACKETS

    def _emit_implicit_product(self) -> None:
        if self.follows_operand:
            self.code.append("*")

    def _emit_number(self, index: int) -> None:
        token = self.tokens[index]
        if self.follows_operand:
            raise InputError(
                f"an operator is missing before {token} in {quote_tokens(self.tokens)!r}; write a product as "
                f"x*{token}, a power as x^{token}, and a number without spaces."
            )
        self.code.append(repr(parse_number(token)))
        self.follows_operand = True

    def _emit_placeholder(self, name: str) -> None:
        self._emit_implicit_product()
        self.code.append(f"_{len(self.names)}")
        self.names.append(name)

    def _emit_variable(self, name: str) -> None:
        self._emit_placeholder(name)
        self.variable_names[name] = None
        self.follows_operand = True

    def _emit_call(self, function_name: str) -> None:
        self._emit_placeholder(function_name)
        self.code.append("(")
        self.open_calls.append(True)
        self.follows_operand = False

    def _emit_name(self, index: int) -> int:
        """Emit the name at `index` as a variable or as the start of a call. Return the last index that is consumed."""
        vocabulary = self.vocabulary
        name = self.tokens[index]
        closing_index = self.closing_indices.get(index + 1)
        if closing_index is None:
            self._emit_variable(EULER_NAME if self._is_euler_number(index) else name)
            return index

        is_variable = name in vocabulary.variable_names
        if name in FUNCTIONS or not (is_variable or name in vocabulary.function_names):
            self._emit_call(self._find_builtin_function(index))
            return index + 1

        suffix = self._find_suffix(index)
        if suffix is not None:
            self._emit_variable(name + suffix)
            return closing_index

        is_group = self.tokens[index + 1] == "{"
        if name in vocabulary.function_names and not (is_variable and is_group):
            self.function_names[name] = None
            self._emit_call(name)
            return index + 1

        if not is_group:
            self._validate_product(index)
        self._emit_variable(name)
        return index

    def _find_builtin_function(self, index: int) -> str:
        name = self.tokens[index]
        function_name = find_function_name(name)
        if function_name is None:
            raise make_unknown_function_error(name, self.vocabulary.variable_names, self.vocabulary.function_names)
        return function_name

    def _get_argument_tokens(self, index: int) -> list[str]:
        """Return the tokens between the brackets that follow the name at `index`."""
        return self.tokens[index + 2 : self.closing_indices[index + 1]]

    def _find_suffix(self, index: int) -> str | None:
        """Return the suffix that the brackets after the name at `index` stand for, or None if they are no suffix."""
        name = self.tokens[index]
        if index + 1 not in self.closing_indices or self.tokens[index + 1] == "{":
            return None
        if name in FUNCTIONS or name not in self.vocabulary.variable_names:
            return None

        argument_tokens = self._get_argument_tokens(index)
        if argument_tokens != [self.vocabulary.time_name]:
            is_index = self.tokens[index + 1] == "["  # Python's y[0] is no initial value.
            if is_index or not (argument_tokens == ["0"] or self.vocabulary.is_varying(name)):
                return None
        return self.vocabulary.suffixes.get(tuple(argument_tokens))

    def _list_argument_variables(self, index: int) -> list[str]:
        """Return the variables between the brackets after the name at `index`, without the `t` of `x(t)`."""
        variable_names = []
        position = index + 2
        while position < self.closing_indices[index + 1]:
            if self.tokens[position] in self.vocabulary.variable_names:
                variable_names.append(self.tokens[position])
                if self._find_suffix(position) is not None:
                    position = self.closing_indices[position + 1]
            position += 1
        return variable_names

    def _validate_product(self, index: int) -> None:
        """Raise an `InputError` if the variable at `index` and the brackets after it could be meant as a call."""
        time_name = self.vocabulary.time_name
        name = self.tokens[index]
        argument_tokens = self._get_argument_tokens(index)
        argument = quote_tokens(argument_tokens)
        product_advice = f"For a product, write {name}*({argument})."

        if name != time_name and self.vocabulary.is_varying(name):
            variable_names = self._list_argument_variables(index)
            if time_name in variable_names:
                raise InputError(
                    f"{name}({argument}) is {name} at another time, and delay equations are not supported; only a "
                    f"function of time, defined as u({time_name}) = ..., can be shifted. {product_advice}"
                )
            is_sum = "+" in argument_tokens[1:] or "-" in argument_tokens[1:]
            if not is_sum and not any(map(self.vocabulary.is_varying, variable_names)):
                raise InputError(
                    f"{name}({argument}) is {name} at another time than the start, or an element of a vector; neither "
                    f"is supported, so give each state a name of its own. {product_advice}"
                )

        if len(argument_tokens) == 1 or self._has_several_arguments(index):
            raise InputError(
                f"{name} is not a function; write {name} alone, or define it with arguments, as in {name}(a) = 2*a. "
                + product_advice
            )

    def _has_several_arguments(self, index: int) -> bool:
        position = index + 2
        while position < self.closing_indices.get(index + 1, 0):
            if self.tokens[position] == ",":
                return True
            position = self.closing_indices.get(position, position) + 1
        return False

    def _is_keyword(self, index: int) -> bool:
        """Return whether the token at `index` is an operator of `a and not b` or `a if c else b`, and not a call."""
        token = self.tokens[index]
        if token in self.vocabulary.variable_names or self._has_several_arguments(index):
            return False
        if token == "not":
            return index + 1 not in self.closing_indices
        if token == "if" and not self.follows_operand and index + 1 not in self.closing_indices:
            raise InputError("write a conditional as if(condition, a, b).")
        return self.follows_operand

    def _is_euler_number(self, index: int) -> bool:
        """Return whether the name at `index` is the undefined e of `e^x`. In `e^2` it may be a parameter."""
        name = self.tokens[index]
        if name not in EULER_SPELLINGS or name in self.vocabulary.variable_names:
            return False

        match self.tokens[index + 1 : index + 6]:
            case ["^", "-", factor, variable, *_] | ["^", factor, variable, *_] if (
                factor not in OPERATORS and variable == self.vocabulary.time_name
            ):
                raise InputError(f"the extent of the exponent of {name} is unclear; put it in parentheses: e^(-k*t).")
            case ["^", "(", exponent, ")", *following_tokens] | ["^", exponent, *following_tokens]:
                return not is_number(exponent) or following_tokens[:1] == ["^"]
        return False
