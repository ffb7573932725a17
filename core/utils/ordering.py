"""The order in which tables and axes list names and setting values."""

import re
from collections.abc import Iterable
from typing import Any

from core.utils.wavelet_levels import WAVELETS

PADDED_DIGIT_COUNT = 20


def make_natural_key(text: str) -> str:
    """Return a sort key that ignores case and compares digits as numbers, so that "run-2" precedes "run-10"."""
    return re.sub(r"\d+", lambda match: match.group().zfill(PADDED_DIGIT_COUNT), text.casefold())


def sort_setting_values(values: Iterable[Any]) -> list[Any]:
    """Return `values` in the order of an axis.

    Numbers come first, ascending. Wavelets follow by family and order, so that "sym3" precedes "sym11". Other values
    keep their given order.
    """
    return sorted(values, key=_make_value_key)


def _make_value_key(value: object) -> tuple[int, float | str]:
    if isinstance(value, int | float):
        return 0, value
    if isinstance(value, str) and value in WAVELETS:
        return 1, make_natural_key(value)
    return 2, 0
