import math

import pytest

from core.errors import InputError
from core.systems.ode.catalog import load_system
from core.tasks.ode_family.settings import FamilySettings
from core.tasks.ode_family.validation import resolve_family_settings


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "1 to 6 values, but vary has 0"),
        ({"vary": dict.fromkeys("abcdefg", (1, 2))}, "1 to 6 values, but vary has 7"),
        ({"vary": {"B": (3, 2)}}, r"the lower first; got \[3, 2\]"),
        ({"vary": {"B": (2, math.inf)}}, "two finite numbers"),
        ({"vary": {"B": 2}}, "two finite numbers"),
        ({"vary": {"C": (1, 2)}}, "'C'"),
        ({"vary": {"B": (2, 3)}, "parameters": {"B": 2}}, "B is in both parameters and vary"),
    ],
)
def test_resolve_family_settings_rejects_invalid_ranges(settings, message):
    with pytest.raises(InputError, match=message):
        resolve_family_settings(FamilySettings(**settings), load_system("brusselator"))


@pytest.mark.parametrize(
    ("names", "model", "expected_model"),
    [(["A", "B"], "auto", "mawno"), (["A", "B", "X(0)"], "auto", "pinn"), (["A", "B", "X(0)"], "wno", "wno")],
)
def test_resolve_family_settings_chooses_model_by_number_of_ranges(names, model, expected_model):
    settings = FamilySettings(vary=dict.fromkeys(names, (1, 2)), model=model)

    assert resolve_family_settings(settings, load_system("brusselator")).model == expected_model
