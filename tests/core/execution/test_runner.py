"""Stopping, killing and resuming runs."""

import math
import random
import shlex
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

import core
from core.execution import runner
from core.execution.launch import create_run
from core.training.loop import run_training_loop
from tests.helpers.toy_task import ToySettings, ToyTrainer, register_toy_kind
from tests.helpers.waiting import list_user_runs, wait_until

STOP_STEP = 11

# The command line, with a checkpoint after every step, so that a kill is likely to interrupt a save.
CLI_WITH_FREQUENT_SAVES = """
import sys
from core.cli.main import main
from core.execution import runner
runner.SAVE_INTERVAL_SECONDS = 0
runner.SAVE_TIME_FRACTION = 1
sys.exit(main())
"""


@pytest.fixture
def input_files(wave_trajectories, write_equations):
    """Write waves.npy and system.ode to the working directory."""
    np.save("waves.npy", wave_trajectories)
    write_equations("x' = -k*x", "k = 1", "x(0) = 1", "t_end = 1")


@pytest.fixture
def long_fit_process():
    """A process that is training the run "long fit", with a budget of 500,000 steps."""
    with start_cli_process("fit mpf --recipe paper --points 512 --name 'long fit'") as process:
        try:
            wait_for_first_step()
            yield process
        finally:
            process.kill()


def start_cli_process(command_line):
    command = [sys.executable, "-c", CLI_WITH_FREQUENT_SAVES, *shlex.split(command_line)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def wait_for_first_step():
    wait_until(lambda: any(run.summary()["steps"] for run in list_user_runs()))


def assert_resumed_run_matches(partial_name, reference_name):
    resumed = core.resume(partial_name, progress=False)
    reference = core.show(reference_name)
    assert resumed.summary()["steps"] == reference.summary()["steps"]
    assert resumed.metrics == reference.metrics
    torch.testing.assert_close(resumed.model.state_dict(), reference.model.state_dict(), atol=0, rtol=0)

    temporary_files = list(resumed.folder.glob(".*"))
    assert temporary_files == []


@pytest.mark.parametrize(
    "command_line",
    [
        "fit brusselator --points 1024 --steps 40",
        "family system.ode --vary k=1:2 --points 64 --blocks 1 --steps 30",
        "train waves.npy --dt 0.1 --history 2 --grow 0.2 --size 2000 --steps 60",
    ],
)
def test_killed_run_resumes_to_identical_weights(input_files, command_line, run_cli):
    with start_cli_process(f"{command_line} --name killed") as process:
        wait_for_first_step()
        time.sleep(random.Random(command_line).uniform(0, 0.2))
        process.kill()
    assert core.show("killed").status == "interrupted"

    run_cli(f"{command_line} --name reference")
    assert_resumed_run_matches("killed", "reference")


@pytest.mark.parametrize(
    "command_line",
    [
        "fit brusselator --recipe paper --points 1024 --steps 24",
        "train waves.npy --dt 0.1 --model tied-fno --size 150 --history 2 --grow 0.2 --steps 16",
    ],
)
def test_stopped_run_resumes_to_identical_weights(input_files, command_line, run_cli, monkeypatch):
    def run_loop_and_request_stop(trainer, budget, progress):
        for metrics in run_training_loop(trainer, budget, progress):
            if progress.step_count == STOP_STEP:
                core.show("stopped").stop_path.touch()
            yield metrics

    with monkeypatch.context() as patch:
        patch.setattr(runner, "run_training_loop", run_loop_and_request_stop)
        run_cli(f"{command_line} --name stopped")
    assert core.show("stopped").status == "stopped"

    run_cli(f"{command_line} --name reference")
    assert_resumed_run_matches("stopped", "reference")


def test_seed_changes_weights():
    first = core.fit("mpf", steps=5, seed=1, progress=False)
    second = core.fit("mpf", steps=5, seed=2, progress=False)
    assert not torch.allclose(first.model.operator.lift.weight, second.model.operator.lift.weight)


def test_non_finite_loss_restores_last_checkpoint(monkeypatch):
    register_toy_kind(monkeypatch)
    run = core.resume(create_run(ToySettings(target=8, steps=3)), progress=False)

    def take_diverging_step(trainer, progress):
        torch.nn.init.constant_(trainer.model.weight, math.nan)
        return {"loss": math.nan}

    monkeypatch.setattr(ToyTrainer, "step", take_diverging_step)
    diverged = core.resume(run, steps=2, progress=False)
    assert diverged.status == "diverged"
    assert "at step 4; restored the checkpoint of step 3" in diverged.summary()["message"]
    assert diverged.model.weight.item() == 7


def test_sigint_stops_run_and_prints_resume_command(long_fit_process):
    long_fit_process.send_signal(signal.SIGINT)
    stdout, _ = long_fit_process.communicate()
    assert "oplab resume 'long fit'" in stdout
    assert core.show("long fit").status == "stopped"


def test_running_run_resumes_only_after_stop(long_fit_process):
    with pytest.raises(core.InputError, match="already running"):
        core.resume("long fit", steps=2)
    assert core.show("long fit").read_record()["budget"]["steps"] == 500_000

    assert core.stop("long fit").status == "stopped"
    assert core.resume("long fit", steps=2, progress=False).status == "not converged"
