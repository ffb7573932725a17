"""Training in the calling process, under torchrun."""

import json
import subprocess
import sys

import numpy as np
import pytest

import core
from tests.helpers.browser import find_free_port
from tests.helpers.waiting import list_user_runs


def test_train_on_two_ranks_matches_one_process(wave_trajectories):
    # The optimizer is Adam, because SOAP amplifies the rounding error of the averaged gradient.
    np.save("waves.npy", wave_trajectories)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--master-addr", "127.0.0.1", "--master-port", str(find_free_port()), "-m", "core.cli"]
    command_line = "train waves.npy --dt 0.1 --size 1000 --steps 60 --optimizer adam --device cpu --json"

    summary = json.loads(subprocess.check_output([*torchrun, *command_line.split()]))

    assert [run.name for run in list_user_runs()] == [summary["run"]]

    parallel_run = core.show(summary["run"])
    serial_run = core.train("waves.npy", dt=0.1, size=1000, steps=60, optimizer="adam", device="cpu", progress=False)
    untrained_run = core.train("waves.npy", dt=0.1, size=1000, steps=1, progress=False)

    assert parallel_run.log()[0]["loss"] == pytest.approx(serial_run.log()[0]["loss"], rel=1e-5)

    start = wave_trajectories[:2]
    expected = core.rollout(serial_run, start=start, steps=1)
    parallel_error = np.abs(core.rollout(parallel_run, start=start, steps=1) - expected).max()
    untrained_error = np.abs(core.rollout(untrained_run, start=start, steps=1) - expected).max()
    assert parallel_error < 1e-3 * untrained_error
