"""The command and the Python that repeat a run. Each is executed, and the weights are compared."""

import os
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

import core
from core.execution.repetition import format_run_command, format_run_python
from core.tracking.budgets import TrainingStage, list_training_stages
from core.tracking.run_format import STATUS_FILE
from tests.helpers.stored_runs import copy_stored_run, update_json

STEPPER_OPTIONS = {"model": "resnet", "size": 600, "dt": 0.1, "progress": False}


def execute_command(run_cli, command):
    """Execute a chain of `oplab` commands, and return the newest run."""
    for part in command.split(" && "):
        run_cli(part.removeprefix("oplab"))
    return core.runs()[-1]


def assert_same_weights(repeated_run, run):
    assert repeated_run.name != run.name
    torch.testing.assert_close(repeated_run.model.state_dict(), run.model.state_dict(), rtol=0, atol=0)


def test_run_command_repeats_resumed_fit_after_equations_edit(run_cli, write_equations):
    path = write_equations("x' = -x", "x(0) = 1", "t_end = 4")
    run = core.fit(path, points=64, steps=2, name="my run", progress=False)
    run = core.resume(run, steps=3, progress=False)
    write_equations("x' = -3*x", "x(0) = 1", "t_end = 4")

    _, stdout, _ = run_cli("show 'my run'")
    command = format_run_command(run)

    assert command in stdout
    assert_same_weights(execute_command(run_cli, command), run)


def test_run_command_and_python_repeat_array_stepper_after_two_resumes(run_cli, wave_trajectories):
    run = core.train(wave_trajectories, steps=4, **STEPPER_OPTIONS)
    core.resume(run, steps=3, progress=False)
    run = core.resume(run, steps=2, progress=False)

    assert_same_weights(execute_command(run_cli, format_run_command(run)), run)

    Path("repeat.py").write_text(format_run_python(run))
    namespace = runpy.run_path("repeat.py", {"core": core})
    assert_same_weights(namespace["run"], run)


def test_run_command_names_unchanged_builtin_system():
    assert format_run_command(core.show("mpf-fit")).startswith("oplab fit mpf ")


def test_run_command_warns_of_modified_data_file(wave_trajectories):
    np.save("waves.npy", wave_trajectories)
    run = core.train("waves.npy", steps=1, **STEPPER_OPTIONS)
    os.utime("waves.npy", (run.created + 1, run.created + 1))
    assert "#" not in format_run_command(run)

    np.save("waves.npy", -wave_trajectories)
    assert "# The data file was modified" in format_run_command(run)


@pytest.mark.parametrize(
    "earlier_budgets",
    [
        pytest.param([], id="unrecorded"),
        pytest.param([{"seconds": None, "steps": 9, "after_steps": 0, "completed": False}], id="stopped"),
    ],
)
def test_training_stages_use_steps_taken_for_incomplete_budget(earlier_budgets):
    directory = copy_stored_run("fit", Path("stored"))
    budget = {"seconds": 7.0, "steps": None, "after_steps": 4}
    update_json(directory / STATUS_FILE, budget=budget, earlier_budgets=earlier_budgets)
    run = core.show(directory)

    assert list_training_stages(run) == [TrainingStage(None, 4, is_truncated=True), TrainingStage(7.0, None)]
    assert "# A budget was replaced" in format_run_command(run)
