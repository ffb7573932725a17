"""The names of a dataset's splits, and the setting that gives their sizes."""

import re

from core.errors import SettingError

SPLITS = ("train", "valid", "test")
DEFAULT_SPLIT_RATIO = "80,10,10"
RATIO_SEPARATOR = re.compile(r"[\s,/:%]+")
DECIMAL_NUMBER = re.compile(r"\d*\.?\d+")


def parse_split_fractions(ratio: str | None) -> dict[str, float]:
    """Parse the setting `split`.

    Args:
        ratio: Three positive numbers in any unit, such as "80,10,10" or "8/1/1". None selects the default.

    Returns:
        The fraction of the data in each of `SPLITS`. The fractions sum to 1.
    """
    terms = RATIO_SEPARATOR.split((ratio or DEFAULT_SPLIT_RATIO).strip(" %"))
    are_positive_numbers = all(DECIMAL_NUMBER.fullmatch(term) and float(term) > 0 for term in terms)
    if len(terms) != len(SPLITS) or not are_positive_numbers:
        raise SettingError(
            "$split must be three positive numbers, for training, validation and test, as in 80,10,10; got {ratio!r}.",
            ratio=ratio,
        )

    weights = [float(term) for term in terms]
    return {split: weight / sum(weights) for split, weight in zip(SPLITS, weights)}
