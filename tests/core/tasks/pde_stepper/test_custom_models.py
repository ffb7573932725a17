"""Networks from a user's factory, and backbones and systems from an installed plug-in."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from neuralop.models import FNO
from torch import nn

import core
from core.execution.periodic_callback import PeriodicCallback
from tests.helpers.steppers import train_stepper

PLUGIN_ENTRY_POINTS = """
[operator_lab.backbones]
linear = plugin:build_linear_network
[operator_lab.systems]
decay = plugin:DECAY
"""
PLUGIN_SOURCE = r"""
DECAY = "dx/dt = -x\nx(0) = 1\nt_end = 1"

def build_linear_network(in_channels, out_channels):
    import torch
    return torch.nn.Conv1d(in_channels, out_channels, 1)
"""


def build_stateful_network(in_channels, out_channels):
    convolution = nn.Conv1d(in_channels, 8, 5, padding=2, padding_mode="circular")
    return nn.Sequential(convolution, nn.BatchNorm1d(8), nn.Dropout(0.01), nn.Conv1d(8, out_channels, 1))


def build_linear_network(in_channels, out_channels):
    return nn.Conv1d(in_channels, out_channels, 1)


def build_unpadded_network(in_channels, out_channels):
    return nn.Conv1d(in_channels, out_channels, 3)


def run_cli_with_plugin(command_line):
    command = [sys.executable, "-m", "core.cli", *command_line.split(), "--json"]
    process = subprocess.run(command, env=os.environ | {"PYTHONPATH": "."}, stdout=subprocess.PIPE, check=False)
    return json.loads(process.stdout)


@pytest.mark.parametrize("history", [1, 2])
def test_factory_of_neuraloperator_fno_trains_evaluates_and_resumes(wave_trajectories, history):
    factory = functools.partial(FNO, n_modes=(8,), hidden_channels=8, n_layers=1, positional_embedding=None)

    run = train_stepper(wave_trajectories, model=factory, dt=0.1, history=history, steps=150)

    assert run.metrics["one_step_error"] < 0.03  # Persistence gives 0.13.
    assert core.evaluate(run.name, model=factory).metrics == run.metrics
    assert core.resume(run.name, model=factory, steps=2, progress=False).summary()["steps"] == 152


def test_factory_is_required_to_reopen_run(wave_trajectories):
    run = train_stepper(wave_trajectories, model=build_stateful_network, dt=0.1, history=2, steps=5)
    roll_out = functools.partial(core.rollout, start=wave_trajectories[:1], steps=2)

    np.testing.assert_array_equal(roll_out(run.name, model=build_stateful_network), roll_out(run))
    with pytest.raises(core.InputError, match="pass its factory"):
        roll_out(run.name)
    with pytest.raises(core.InputError, match="do not match the network"):
        roll_out(run.name, model=build_linear_network)


def test_preview_does_not_affect_dropout_or_batch_norm(wave_trajectories, monkeypatch):
    train = functools.partial(train_stepper, wave_trajectories, model=build_stateful_network, dt=0.1, steps=30)
    expected_weights = train().model.state_dict()

    monkeypatch.setattr(PeriodicCallback, "call_if_due", lambda periodic: periodic._callback())

    torch.testing.assert_close(train().model.state_dict(), expected_weights, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (build_unpadded_network, "maps the shape"),
        (lambda: None, "cannot be called"),
        (build_stateful_network(1, 1), "function"),
    ],
)
def test_factory_contract_violation_is_reported(wave_trajectories, factory, message):
    with pytest.raises(core.InputError, match=message):
        train_stepper(wave_trajectories, model=factory, dt=0.1)


def test_plugin_adds_backbone_and_system(wave_trajectories):
    metadata_directory = Path("plugin-1.dist-info")
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (metadata_directory / "entry_points.txt").write_text(PLUGIN_ENTRY_POINTS)
    Path("plugin.py").write_text(PLUGIN_SOURCE)
    np.save("waves.npy", wave_trajectories)

    assert run_cli_with_plugin("solve decay --out y.npz")["names"] == ["x"]

    summary = run_cli_with_plugin("train waves.npy --model linear --dt 0.1 --steps 2")
    assert summary["parameters"] == 2
    assert summary["status"] == "not converged"  # A pointwise map cannot move a wave.
