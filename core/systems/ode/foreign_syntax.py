"""Name the notation of a text that failed to parse, if it belongs to another program or another kind of problem."""

import re

from core.errors import InputError
from core.systems.language.advice import DERIVATIVE_REASON
from core.systems.language.statements import LINE_BREAK_PATTERN, MAX_CHARACTERS, LineError

MAX_SEARCHED_LINE_LENGTH = 500
UNIT_REGEX = r"(?:seconds?|sec|min|hours?|days?|years?|[kcmµμn]?(?:mol|Hz|Pa|[smghMLVAFNKJΩ]))\b(?:\^-?\d|[²³])?"

# Each regex is matched at the start of a line. One of these in any line explains every error in the file.
FILE_REASONS_BY_REGEX = {
    r"(?:INIT|METHOD) +\w": (
        "this is Berkeley Madonna's syntax, which is not supported; write `x(0) = 1` for `INIT x = 1` and "
        "`t_end = 10` for `STOPTIME = 10`, and remove METHOD and DT."
    ),
    r"(?:init|par|params?|p|number|aux) +\w+ *=[^'/]*$|global +-?[01] |@ *\w+ *=|done$": (
        "this is XPPAUT's syntax, which is not supported; write `x(0) = 1` for `init x=1`, `a = 1` for `par a=1` "
        "and `t_end = 500` for `@ total=500`, and remove `done`."
    ),
    r"(?:function|def|import|from|syms|return) +[\w\[]"
    r"|.*(?:\b(?:ode(?:15s|23s?|45|113)|N?DSolve\w*|dsolve|solve_ivp|odeint) *[(\[]|@\()": (
        "this is program code, which is never run; keep only the equations, with one name for each state, as in "
        "x' = -k*x, x(0) = 1, k = 2, t_end = 10."
    ),
}

# These explain only an error in the line that they match, or one that has no line.
LINE_REASONS_BY_REGEX = {
    rf"\w+(?:\(0\))? *= *[-+\d.eE]+(?: *[ /·] *{UNIT_REGEX})++$": (
        "a unit cannot follow a number; put it in a comment, after #. If it is a factor, define it."
    ),
    r"[^=]*[-=]>": "reactions are Antimony's syntax; save the model as a .ant file, and open that.",
    r"d\w+(?:\(t\))? *=.*\bd[WB](?:_?t|\d)?\b": "this is a stochastic differential equation, which is not supported.",
    r"(\w+)_tt? *=.*\b\1_[xy]+\b": "this is a PDE; only ordinary differential equations are read here.",
    r"\w+[(\[{] *[a-z] *\+ *1 *[)\]}] *=": "this is a difference equation, which is not supported.",
    r"[^=]*\w\^\(\d\)[^=]*=|D\d?[a-z] *=": "write a derivative with primes, as in y''', or as d^3y/dt^3.",
    r".*(?:\bd *\([^()]*[-+*/ ][^()]*\) */ *d|\bd */ *d\w+ *\([^()]*[-+*/ ])": f"{DERIVATIVE_REASON}.",
    r".*(?:\bt *(?:in|∈) *[\[(]|(?:,|\bfor) *(?:[-\d.]+ *(?:<=?|≤) *)?t *[<>≤≥][^,()]*$)"
    r"|[-\d.]+ *(?:<=?|≤) *t *[<≤]|t_?span *= *[\[(]|t *= *[-\d.]+ *(?:\.\.|:)": (
        "write the end of the time span as t_end = 10; it starts at the time of the initial values, as in x(0) = 1. "
        "For a rate that holds during a part of it, write if(t < 5, a, b)."
    ),
    r"if\b[^:=]*[<>].*(?::|\bthen\b)|.*\bif\b.*\bthen\b": (
        "write a conditional value as if(condition, a, b), and an event as `when x > 1: x = 0`."
    ),
    r"(?:at|when) +[^:=]*[<>][^:]*$|at +\w+ *=[^:]*$": "an event needs a colon, as in `when x > 1: x = 0`.",
}


def explain_error(error: InputError, text: str) -> InputError:
    """Return an error that names the notation of the equations file `text`, or else `error`, which parsing raised."""
    codes_by_line_number = {}
    for line_number, line in enumerate(LINE_BREAK_PATTERN.split(text[:MAX_CHARACTERS]), start=1):
        code = re.split("[#%]", line, maxsplit=1)[0]
        codes_by_line_number[line_number] = code.strip()[:MAX_SEARCHED_LINE_LENGTH]

    file_error = _find_match(FILE_REASONS_BY_REGEX, codes_by_line_number)
    if isinstance(error, LineError):
        codes_by_line_number = {error.line_number: codes_by_line_number[error.line_number]}
    return file_error or _find_match(LINE_REASONS_BY_REGEX, codes_by_line_number) or error


def _find_match(reasons_by_regex: dict[str, str], codes_by_line_number: dict[int, str]) -> LineError | None:
    for regex, reason in reasons_by_regex.items():
        pattern = re.compile(regex)
        for line_number, code in codes_by_line_number.items():
            if pattern.match(code):
                return LineError(line_number, reason)
    return None
