"""The paths of the arrays within a file, and the names under which files store coordinates.

A path is like "train/u". An attribute's path is like "train/u@dt", or "@dt" for one of the whole file.
"""

import re

from core.data.io.lazy_array import UNKNOWN_AXIS

DEFAULT_FIELD_NAME = "u"
ATTRIBUTE_SEPARATOR = "@"
PATH_SEPARATOR = re.compile(r"[/@]")
SPATIAL_AXES = "xyz"

_SUFFIX = r"(?:[-_ ]?(?:coord(?:inate)?s?|grid|mesh|axis|eval|vals|values|array|vec|points|steps|stamps|out|save|s))?"
COORDINATE_NAME_PATTERNS = {
    "dt": re.compile(r"dt|delta_?t|time_?step"),
    "dx": re.compile(r"dx|delta_?x"),
    "dy": re.compile(r"dy|delta_?y"),
    "dz": re.compile(r"dz|delta_?z"),
    "t": re.compile(rf"tt|tspan|(?:t|time){_SUFFIX}"),
    "x": re.compile(rf"xx|grid|mesh|nodes|space|positions?|lon|longitude|(?:grid_?)?x{_SUFFIX}"),
    "y": re.compile(rf"yy|lat|latitude|(?:grid_?)?y{_SUFFIX}"),
    "z": re.compile(rf"zz|(?:grid_?)?z{_SUFFIX}"),
}
DIMENSION_NAME_PATTERNS = {
    "n": re.compile(r"n|traj|trajector(?:y|ies)|(?:sample|member|ensemble|reali[sz]ation|run|case|simulation)s?|batch"),
    "t": re.compile(rf"frames?|steps?|\w+_time|{COORDINATE_NAME_PATTERNS['t'].pattern}"),
    "c": re.compile(r"c|(?:field|channel|component|variable)s?|species"),
    **{letter: COORDINATE_NAME_PATTERNS[letter] for letter in SPATIAL_AXES},
}


def get_leaf_name(path: str) -> str:
    """Return the last component of `path`."""
    return PATH_SEPARATOR.split(path)[-1]


def is_attribute(path: str) -> bool:
    """Return whether `path` is that of an attribute."""
    return ATTRIBUTE_SEPARATOR in path


def match_coordinate_name(path: str) -> str | None:
    """Return the key of `COORDINATE_NAME_PATTERNS` that the last component of `path` matches, in any case."""
    return _match_name(get_leaf_name(path), COORDINATE_NAME_PATTERNS)


def match_dimension_name(name: str) -> str:
    """Return the axis letter for a named dimension, or `UNKNOWN_AXIS`."""
    return _match_name(name, DIMENSION_NAME_PATTERNS) or UNKNOWN_AXIS


def _match_name(name: str, patterns: dict[str, re.Pattern[str]]) -> str | None:
    for key, pattern in patterns.items():
        if pattern.fullmatch(name.lower()):
            return key
    return None
