import pytest
import torch

from core.tracking.checkpoint import load_state, save_state
from core.training.optimizers.serialization import restore_optimizer_state, serialize_optimizer_state
from core.training.optimizers.soap import SOAP
from tests.helpers.optimization import copy_parameters, make_parameters, take_step

SHAPES = [(4, 3), (4,), (4, 3), (1, 4)]


def test_serialize_optimizer_state_writes_format_1_keys_for_soap():
    optimizer = SOAP(make_parameters(SHAPES))
    for step in range(3):
        take_step(optimizer, step)

    stored = serialize_optimizer_state(optimizer)

    assert list(stored) == ["steps", "stacks"]
    assert stored["steps"] == 3
    assert list(stored["stacks"][0]) == ["mean", "square", "covariances", "bases"]
    assert [stack["mean"].shape for stack in stored["stacks"]] == [(2, 4, 3), (1, 4), (1, 1, 4)]


@pytest.mark.parametrize("optimizer_class", [SOAP, torch.optim.Adam])
@pytest.mark.parametrize("saved_step_count", [0, 1, 5])
def test_restore_optimizer_state_resumes_exactly_from_file(tmp_path, optimizer_class, saved_step_count):
    expected_parameters = make_parameters(SHAPES)
    original_optimizer = optimizer_class(expected_parameters)
    for step in range(saved_step_count):
        take_step(original_optimizer, step)

    path = tmp_path / "state.safetensors"
    save_state(path, serialize_optimizer_state(original_optimizer))
    parameters = copy_parameters(expected_parameters)
    resumed_optimizer = optimizer_class(parameters)
    restore_optimizer_state(resumed_optimizer, load_state(path))

    for step in range(saved_step_count, 12):
        take_step(original_optimizer, step)
        take_step(resumed_optimizer, step)

    torch.testing.assert_close(parameters, expected_parameters, atol=0, rtol=0)


def test_restore_optimizer_state_without_param_groups_keeps_hyperparameters():
    original_optimizer = torch.optim.Adam(make_parameters(SHAPES), lr=0.1)
    take_step(original_optimizer, 0)
    moments = serialize_optimizer_state(original_optimizer)["state"]

    resumed_optimizer = torch.optim.Adam(make_parameters(SHAPES), lr=0.5)
    restore_optimizer_state(resumed_optimizer, {"state": moments})

    assert resumed_optimizer.param_groups[0]["lr"] == 0.5
    torch.testing.assert_close(resumed_optimizer.state_dict()["state"], moments)
