import subprocess
import sys

import numpy as np
import pytest
import torch

import core
from core.operators import FNO
from tests.helpers.steppers import train_stepper

LOAD_SCRIPT = """
import sys, torch
sys.modules["core"] = None
print(tuple(torch.export.load("model.pt2").module()(torch.zeros(3, 4, 1, 256)).shape))
"""


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "unet", "history": 3, "periodic": "no", "expert_input": "pair"},
        {"model": "resnet", "history": 2, "experts": "separate"},
        {"model": "tied-fno"},
    ],
    ids=lambda settings: settings["model"],
)
def test_export_matches_rollout_at_any_batch_size(wave_trajectories, settings):
    run = train_stepper(wave_trajectories[:, :6], dt=0.1, size=1000, depth=1, **settings)
    program = torch.export.load(core.export(run, out="model.pt2")).module()

    for batch_size in (1, 5):
        frames = wave_trajectories[:batch_size, : run.settings["history"], None].astype(np.float32)
        expected = core.rollout(run, start=frames, steps=1)[:, 0]
        np.testing.assert_allclose(program(torch.from_numpy(frames)), expected, atol=1e-5)


def test_exported_refiner_draws_its_own_noise(wave_trajectories):
    run = train_stepper(wave_trajectories[:, :6], dt=0.1, size=1000, depth=1, scheme="refiner")
    program = torch.export.load(core.export(run, out="model.pt2")).module()

    frames = torch.zeros(3, 1, 1, 32)
    assert not torch.equal(program(frames), program(frames))


def test_exported_program_loads_without_this_package(run_cli):
    exit_code, _, _ = run_cli("export ks-shallow-mono --out model.pt2")

    assert exit_code == 0
    assert subprocess.check_output([sys.executable, "-c", LOAD_SCRIPT], text=True).strip() == "(3, 1, 256)"


def test_export_leaves_constant_cache_usable():
    network = FNO(1, 1, width=2, blocks=1, mode_count=7, periodic=True)
    u = torch.ones(2, 1, 52)

    program = torch.export.export(network, (u,))

    assert type(network(u)) is torch.Tensor
    torch.testing.assert_close(network(u), program.module()(u))


def test_export_rejects_other_kind_of_run():
    with pytest.raises(core.InputError, match="does not support export"):
        core.export("brusselator-fit", out="model.pt2")
