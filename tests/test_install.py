"""The wheel, used outside the checkout, and the optional extras."""

import importlib.metadata
import json
import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import grimp
import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.helpers.browser import BrowserTab, start_server
from tests.helpers.studies import reserve_closed_address, write_study_file

REPOSITORY_ROOT = Path(__file__).parents[1]
OPLAB_COMMAND = [sys.executable, "-P", "-m", "core.cli"]


@pytest.fixture
def site_directory(tmp_path, monkeypatch):
    """Unpack the wheel onto the path of subprocesses, and give them a home directory with spaces and accents."""
    (wheel_path,) = WheelBuilder(str(REPOSITORY_ROOT)).build(directory=str(tmp_path), versions=["standard"])
    directory = tmp_path / "site"
    with zipfile.ZipFile(wheel_path) as wheel:
        wheel.extractall(directory)

    monkeypatch.setenv("PYTHONPATH", str(directory), prepend=os.pathsep)
    monkeypatch.setenv("OPLAB_HOME", str(tmp_path / "Chez Zoë à Orléans"))
    return directory


def test_wheel_evaluates_a_shipped_run(site_directory, ks_file):
    stdout = subprocess.check_output([*OPLAB_COMMAND, "evaluate", "ks-mono", "--data", ks_file, "--json"])

    summary = json.loads(stdout)
    assert Path(summary["folder"]).is_relative_to(site_directory)
    assert summary["metrics"]["one_step_error"] < 1e-4


def test_wheel_serves_both_loopback_names_with_login(site_directory, browser):
    Path("users.json").write_text('{"guest": "open sesame"}')

    with start_server(Path("log"), [*OPLAB_COMMAND, "serve", "--basic-auth", "users.json"]) as server:
        for host in ("127.0.0.1", "localhost"):
            url = server.url.replace("127.0.0.1", host)
            tab = BrowserTab(browser, url, "system=mpf", login=("guest", "open sesame"))
            assert "Reference" in tab.get_line_labels("trajectories")
            tab.page.close()


def test_sbml_extra_is_named_when_missing(run_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "antimony", None)
    Path("model.ant").write_text("A -> B; 7*A; A = 1; B = 0")

    exit_code, _, stderr = run_cli("fit model.ant")

    assert exit_code == 2
    assert 'pip install "operator-lab[sbml]"' in stderr


def test_cluster_extra_is_named_when_missing(run_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    path = write_study_file("seeds = 1")

    with reserve_closed_address() as address:
        exit_code, _, stderr = run_cli(f"study {path} --scheduler {address}")

    assert exit_code == 2
    assert 'pip install "operator-lab[cluster]"' in stderr


def test_pyproject_declares_every_imported_package():
    project = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["project"]
    requirements = project["dependencies"]
    for extra, extra_requirements in project["optional-dependencies"].items():
        if extra not in ("test", "peers"):
            requirements += extra_requirements
    declared_names = {canonicalize_name(Requirement(requirement).name) for requirement in requirements}

    graph = grimp.build_graph("core", "dashboard", include_external_packages=True, cache_dir=None)
    imported_modules = {module.partition(".")[0] for module in graph.modules}
    distributions = importlib.metadata.packages_distributions()
    undeclared_modules = []
    for module in imported_modules - sys.stdlib_module_names - {"core", "dashboard"}:
        if declared_names.isdisjoint(map(canonicalize_name, distributions[module])):
            undeclared_modules.append(module)

    assert undeclared_modules == []
