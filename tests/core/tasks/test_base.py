import subprocess
import sys

import pytest

from core import registry
from core.errors import SettingError
from core.tasks.task import Task
from core.tasks.validation import DEFAULT_SECONDS, infer_kind, resolve_budget
from tests.helpers.toy_task import ToySettings

LIST_HEAVY_IMPORTS = """
import sys
from core import registry
for kind in registry.TASKS:
    registry.load_task_spec(kind)
print(*[name for name in ("torch", "sympy", "scipy", "h5py") if name in sys.modules])
"""


@pytest.mark.parametrize("kind", registry.TASKS)
def test_task_spec_matches_registry(kind):
    spec = registry.load_task_spec(kind)
    assert spec.kind == kind
    assert issubclass(spec.load_task_class(), Task)


@pytest.mark.parametrize("kind", registry.TASKS)
def test_task_spec_memory_remedy_names_declared_settings(kind):
    spec = registry.load_task_spec(kind)
    setting_names = SettingError(spec.memory_remedy).setting_names
    assert setting_names
    assert set(setting_names) <= set(spec.settings_class.get_declarations())


def test_task_specs_import_no_heavy_library():
    stdout = subprocess.check_output([sys.executable, "-c", LIST_HEAVY_IMPORTS], text=True)
    assert stdout.split() == []


def test_resolve_budget_defaults_to_seconds():
    assert resolve_budget(ToySettings()).seconds == DEFAULT_SECONDS
    assert resolve_budget(ToySettings(steps=3)).seconds is None


def test_resolve_budget_rejects_two_budgets():
    with pytest.raises(SettingError, match="seconds and steps are mutually exclusive; got 1 and 2"):
        resolve_budget(ToySettings(seconds=1, steps=2))


@pytest.mark.parametrize(("names", "expected"), [(["data", "model"], "train"), (["system"], "fit"), ([], "fit")])
def test_infer_kind_follows_subject(names, expected):
    assert infer_kind(names) == expected
