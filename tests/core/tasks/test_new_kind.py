"""A new kind of run needs only its own module and one line in the registry."""

import ast
from pathlib import Path

import pytest

import core
from core import registry
from core.execution.launch import create_run
from core.studies.config import load_study
from core.studies.trials import plan_trials
from tests.helpers.toy_task import ToySettings, register_toy_kind
from tests.helpers.waiting import list_user_runs

PROJECT_DIRECTORY = Path(__file__).parents[3]


@pytest.fixture
def toy_run(monkeypatch):
    """A run of the toy kind, trained for 3 steps, which leave 1/8 of the distance to the target."""
    register_toy_kind(monkeypatch)
    return core.resume(create_run(ToySettings(target=8, steps=3)), progress=False)


def test_new_kind_trains(toy_run):
    assert toy_run.status == "finished"
    assert toy_run.metrics == {"distance": 1.0}
    assert toy_run.model.weight.item() == 7


def test_new_kind_is_listed(toy_run, run_cli):
    assert [run.name for run in list_user_runs()] == ["constant-scalar-1"]
    _, stdout, _ = run_cli("runs")
    assert "distance 1" in stdout


def test_new_kind_shows_repeat_command(toy_run, run_cli):
    _, stdout, _ = run_cli(f"show {toy_run.name}")
    assert "oplab toy constant --steps 3 --target 8" in stdout


def test_new_kind_resumes_from_checkpoint(toy_run):
    resumed = core.resume(toy_run, steps=2, progress=False)
    assert resumed.summary()["steps"] == 5
    assert resumed.metrics == {"distance": 0.25}


def test_new_kind_is_evaluated(toy_run):
    assert core.evaluate(toy_run).metrics == toy_run.metrics


def test_new_kind_is_found_by_study(toy_run):
    Path("toy.toml").write_text('seeds = 1\nsteps = 3\nbase = { problem = "constant" }\nvary = { target = [8, 9] }')
    matched_trial, unmatched_trial = plan_trials(load_study("toy.toml"))
    assert matched_trial.run.name == toy_run.name
    assert unmatched_trial.run is None


@pytest.mark.parametrize(
    "command_line",
    ["predict {} --out y.npz", "rollout {} --start u.npy --steps 1 --out v.npy", "evaluate {} --data u.npy"],
)
def test_new_kind_rejects_commands_of_other_kinds(toy_run, run_cli, command_line):
    exit_code, _, stderr = run_cli(command_line.format(toy_run.name))
    assert exit_code == 2
    assert "is a toy model" in stderr


def find_kind_literals(source):
    """Return the lines on which a kind's name is compared or matched, or on which several are listed together."""
    line_numbers = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare | ast.MatchValue):
            is_branch = count_kind_names(list_operands(node)) >= 1
        elif isinstance(node, ast.Dict):
            # A table that is keyed by kind. The tables of commands and exports have other keys too.
            is_branch = 1 < count_kind_names(node.keys) == len(node.keys)
        else:
            continue
        if is_branch:
            line_numbers.append(node.lineno)
    return line_numbers


def list_operands(node):
    """Return the operands of a comparison, with any tuple, list or set replaced by its elements."""
    operands = []
    for child in ast.iter_child_nodes(node):
        is_collection = isinstance(child, ast.Tuple | ast.List | ast.Set)
        operands.extend(child.elts if is_collection else [child])
    return operands


def count_kind_names(nodes):
    return sum(isinstance(node, ast.Constant) and node.value in registry.TASKS for node in nodes)


@pytest.mark.parametrize(
    "source",
    [
        'run.kind == "fit"',
        'kind not in ("family", "other")',
        'match kind:\n case "train": pass',
        '{"fit": 1, "train": 2}',
    ],
)
def test_find_kind_literals_detects_branch(source):
    assert find_kind_literals(source)


def test_code_outside_tasks_does_not_branch_on_kind():
    paths = [*PROJECT_DIRECTORY.glob("core/**/*.py"), *PROJECT_DIRECTORY.glob("dashboard/**/*.py")]
    assert paths

    # In core/data, "train" is the name of a split.
    exempt_prefixes = ("core/tasks/", "core/data/", "core/registry.py", "core/tracking/migrations.py")
    locations = []
    for path in paths:
        relative_path = path.relative_to(PROJECT_DIRECTORY).as_posix()
        if not relative_path.startswith(exempt_prefixes):
            line_numbers = find_kind_literals(path.read_text(encoding="utf-8"))
            locations.extend(f"{relative_path}:{line_number}" for line_number in line_numbers)
    assert locations == []
