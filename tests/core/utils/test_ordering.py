"""The order of names and setting values."""

import pytest

from core.utils.ordering import make_natural_key, sort_setting_values


def test_natural_key_compares_digits_as_numbers():
    assert sorted(["b-10", "B-9", "a"], key=make_natural_key) == ["a", "B-9", "b-10"]


@pytest.mark.parametrize(
    ("values", "expected_values"),
    [
        ([8000, "paper", 500, 0.5], [0.5, 500, 8000, "paper"]),
        (["sym9", "sym11", "db4", "sym3"], ["db4", "sym3", "sym9", "sym11"]),
        (["pinn", "fno", "wno"], ["pinn", "fno", "wno"]),
    ],
)
def test_sort_setting_values(values, expected_values):
    assert sort_setting_values(values) == expected_values
