import pytest

from core.errors import InputError
from core.systems.ode.catalog import load_system
from core.systems.ode.parser import parse_system
from core.tasks.ode_fit.settings import FitSettings
from core.tasks.ode_fit.validation import resolve_fit_settings


def resolve_paper_settings(system, **settings):
    return resolve_fit_settings(FitSettings(system=system, recipe="paper", **settings), load_system(system))


@pytest.mark.parametrize(
    ("system", "residual_weight", "halving", "steps"),
    [("goodwin", 10, 5000, 50_000), ("mpf", 100, None, 500_000), ("brusselator", 100, None, 200_000)],
)
def test_resolve_fit_settings_applies_paper_defaults(system, residual_weight, halving, steps):
    settings = resolve_paper_settings(system)

    assert settings.residual_weight == residual_weight
    assert settings.halving == halving
    assert settings.steps == steps


def test_resolve_fit_settings_keeps_time_budget_of_paper_recipe():
    settings = resolve_paper_settings("goodwin", seconds=5)

    assert settings.seconds == 5
    assert settings.steps is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("v' = 1\nwhen v > 30: v = 0\nv(0) = 0\nt_end = 50", "`when v > 30` .* is triggered by a state"),
        ("v' = 1\nv(5) = 0\nt_end = 50", "above the start time, 5; got 4"),
    ],
)
def test_resolve_fit_settings_rejects_unsupported_system(text, message):
    with pytest.raises(InputError, match=message):
        resolve_fit_settings(FitSettings(t_end=4), parse_system(text))
