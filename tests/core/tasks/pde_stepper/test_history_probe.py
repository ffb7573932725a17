import numpy as np
import pytest
import torch

from core.execution.launch import create_run
from core.tasks.pde_stepper.settings import TrainSettings
from core.tasks.pde_stepper.task import StepperTask


def iterate_map(advance):
    """Return trajectories of u[n + 1] = advance(u[n - 1], u[n]) at every point, from two random frames."""
    frames = list(np.random.default_rng(0).uniform(-1, 1, size=(2, 40, 32)))
    for _ in range(8):
        frames.append(advance(frames[-2], frames[-1]))
    return np.stack(frames[1:], axis=1)


def build_task(tmp_path, advance, **settings):
    path = tmp_path / "map.npy"
    np.save(path, iterate_map(advance))
    run = create_run(
        TrainSettings(data=path, dt=1.0, history=3, size=600, periodic="yes", symmetries="shift", **settings)
    )
    return StepperTask(run, torch.device("cpu"))


def advance_with_product(older, newer):
    return np.cos(2 * older * newer + newer)


@pytest.mark.parametrize(
    ("advance", "expected_history_weight", "expected_pairs"),
    [
        pytest.param(lambda older, newer: -0.9 * newer, 0, False, id="one frame"),
        pytest.param(lambda older, newer: 1.5 * newer - older, 1, False, id="sum of frames"),
        pytest.param(advance_with_product, 1, True, id="product of frames"),
    ],
)
def test_probe_history_selects_schedule_and_expert_input(tmp_path, advance, expected_history_weight, expected_pairs):
    network = build_task(tmp_path, advance).model.network

    assert network.history_weight == expected_history_weight
    assert network.reads_pairs == expected_pairs


def test_expert_input_overrides_probe(tmp_path):
    network = build_task(tmp_path, advance_with_product, expert_input="frame").model.network

    assert not network.reads_pairs
