"""How the exported functions convert their arguments to settings, and name them in errors."""

from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest

import core
from core.api.arguments import build_settings
from core.tasks.ode_common.settings import SolveSettings
from core.tasks.pde_stepper.settings import DataSettings


def build_with_defaults(settings_class, **values):
    return build_settings(settings_class, settings_class().to_dict() | values)


def test_build_settings_ignores_arguments_that_are_not_settings():
    settings = build_with_defaults(SolveSettings, points=9, out="solution.csv")

    assert settings.to_dict() == SolveSettings(points=9).to_dict()


def test_build_settings_converts_none_to_an_empty_dictionary():
    assert build_with_defaults(SolveSettings, parameters=None).parameters == {}


def test_build_settings_accepts_any_mapping():
    assert build_with_defaults(SolveSettings, parameters=MappingProxyType({"B": 5})).parameters == {"B": 5}


def test_build_settings_joins_lists_with_commas():
    settings = build_with_defaults(DataSettings, fields=["u", "v"], split=(50, 25, 25))

    assert settings.fields == "u,v"
    assert settings.split == "50,25,25"


def test_solve_accepts_paths_and_numpy_scalars(write_equations):
    path = write_equations("x' = -k*x", "x(0) = 1", "k = 1", "t_end = 1")

    t, y, _ = core.solve(
        path, parameters={"k": np.float32(2)}, t_end=np.float32(3), points=np.int64(7), out=Path("x.npz")
    )

    np.testing.assert_allclose(t, np.linspace(0, 3, 7))
    np.testing.assert_allclose(y[:, 0], np.exp(-2 * t), rtol=1e-8)
    assert Path("x.npz").exists()


def test_fit_raises_type_error_for_unknown_keyword():
    with pytest.raises(TypeError, match="'secnds'"):
        core.fit("brusselator", secnds=3)


@pytest.mark.parametrize(
    ("function_name", "keywords", "expected_message"),
    [
        ("fit", {"system": "mpf", "t_end": 0}, r"^t_end must be .*; got 0\."),
        ("fit", {"system": "mpf", "seconds": 1, "steps": 2}, "^seconds and steps are mutually exclusive"),
        ("generate", {"equation": "ks", "t_end": 0.1}, r"^t_end must be at least dt; got 0\.1 and 0\.2"),
        ("inspect", {"data": "ks"}, "^data must be a trajectory file; got .*'ks'"),
        ("rollout", {"run": "ks-mono", "start": np.ones((1, 4, 256)), "steps": 0}, r"^steps must be .*; got 0\."),
        ("rollout", {"run": "ks-mono", "start": np.ones(3), "steps": 1}, r"^start must be .* of shape \(3,\)"),
        ("solve", {"system": "mpf", "out": "mpf.xlsx"}, "^out must end in .*; got 'mpf.xlsx'"),
        ("study", {"study": "mono", "quick": True, "paper": True}, "^quick and paper are mutually exclusive"),
    ],
)
def test_exported_function_names_the_keyword_in_errors(function_name, keywords, expected_message):
    with pytest.raises(core.InputError, match=expected_message):
        getattr(core, function_name)(**keywords)
