"""The lazy exports of `core`."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import core


def find_static_imports():
    """Return the module of each name that core/__init__.py imports for type checkers."""
    tree = ast.parse(Path(core.__file__).read_text(encoding="utf-8"))
    (type_checking_block,) = [node for node in tree.body if isinstance(node, ast.If)]

    modules_by_name = {}
    for statement in type_checking_block.body:
        for alias in statement.names:
            modules_by_name[alias.name] = statement.module
    return modules_by_name


def test_exports_are_all_visible_to_type_checkers():
    assert sorted(find_static_imports()) == sorted(core.__all__)


@pytest.mark.parametrize(("name", "module_name"), find_static_imports().items())
def test_export_is_the_object_that_type_checkers_see(name, module_name):
    exported_object = getattr(core, name)

    assert exported_object is getattr(importlib.import_module(module_name), name)


def test_exports_raise_attribute_error_for_unknown_name():
    with pytest.raises(AttributeError, match="'fitt'"):
        core.fitt  # noqa: B018


def test_runs_and_solve_do_not_import_torch():
    code = "import core, sys; core.runs(); core.solve('mpf', points=9); print('torch' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
