"""Install the last commit into new environments outside the checkout, and use it there.

The environments are created with this Python, or with the one that the environment variable PYTHON names.
"""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

from common import REPOSITORY_ROOT, Row, print_table, run_parts

from tests.helpers.browser import BrowserTab, launch_chromium, start_server

TORCH_REQUIREMENT = os.environ.get("TORCH", "torch==2.13.0")
GIT_URL = f"git+{REPOSITORY_ROOT.as_uri()}"


def create_environment(*pip_arguments: str) -> Path:
    """Create a virtual environment, install `pip_arguments` into it, and return its directory of executables."""
    python = os.environ.get("PYTHON", sys.executable)
    subprocess.run([python, "-m", "venv", "environment"], check=True)

    bin_directory = Path("environment", "Scripts" if os.name == "nt" else "bin").absolute()
    subprocess.run([bin_directory / "python", "-m", "pip", "install", "--quiet", *pip_arguments], check=True)
    return bin_directory


def switch_to_new_user() -> Path:
    """Set HOME to a new directory with spaces and accents in its name, unset OPLAB_HOME, and return the directory."""
    home_directory = Path("Chez Zoë à Orléans").absolute()
    home_directory.mkdir()
    os.environ["HOME"] = str(home_directory)
    for name in ("OPLAB_HOME", "XDG_DATA_HOME", "PYTHONPATH"):
        os.environ.pop(name, None)
    return home_directory


def run_installed_oplab(executable: Path, *arguments: str) -> dict[str, Any]:
    process = subprocess.run([executable, *arguments, "--json"], capture_output=True, check=True)
    return json.loads(process.stdout)


def check_installation(requirement: str) -> None:
    """Install `requirement` without extras, and fit, evaluate and serve with it as a new user."""
    bin_directory = create_environment(TORCH_REQUIREMENT, requirement)
    executable = bin_directory / "oplab"
    home_directory = switch_to_new_user()

    fit = run_installed_oplab(executable, "fit", "brusselator")
    assert Path(fit["folder"]).is_relative_to(home_directory)

    evaluation = run_installed_oplab(executable, "evaluate", "ks-mono")
    assert Path(evaluation["folder"]).is_relative_to(bin_directory.parent)

    Path("model.ant").write_text("A -> B; A; A = 1; B = 0")
    sbml_process = subprocess.run([executable, "fit", "model.ant"], capture_output=True, text=True)

    with start_server(Path("log"), [executable, "serve"]) as server, launch_chromium() as browser:
        tab = BrowserTab(browser, server.url, "page=rollouts")
        line_labels = tab.get_line_labels("correlation")

    rows: list[Row] = [
        ["fit: NMSE", fit["metrics"]["nmse"]],
        ["evaluate: HCT", evaluation["metrics"]["hct_0.9"]],
        ["serve: curves, errors", (line_labels, tab.errors)],
        ["A missing extra", sbml_process.stderr.strip()],
    ]
    print_table([f"From {requirement}", "Result"], rows)


def check_wheel() -> None:
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", GIT_URL], check=True)
    wheel_path = next(Path().glob("*.whl"))
    check_installation(str(wheel_path))


def check_git_url() -> None:
    check_installation(GIT_URL)


def check_lower_bounds() -> None:
    """Run the tests with the oldest release of each dependency that pyproject.toml allows."""
    subprocess.run(["git", "clone", "--quiet", REPOSITORY_ROOT, "clone"], check=True)
    project = tomllib.loads(Path("clone/pyproject.toml").read_text(encoding="utf-8"))["project"]

    extras = project["optional-dependencies"]
    requirements = project["dependencies"] + extras["sbml"] + extras["cluster"]
    pinned_requirements = [requirement.replace(">=", "==") for requirement in requirements]

    bin_directory = create_environment(*pinned_requirements, "--editable", "clone[sbml,cluster,test]")
    subprocess.run([bin_directory / "python", "-m", "pytest", "--numprocesses", "2", "--dist", "loadfile"], cwd="clone")


PARTS = {"wheel": check_wheel, "git_url": check_git_url, "lower_bounds": check_lower_bounds}

if __name__ == "__main__":
    run_parts(__doc__, PARTS)
