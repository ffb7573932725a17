from pathlib import Path

import numpy as np
import pytest
import torch

from core.errors import InputError
from core.tracking.checkpoint import get_weights, load_state, load_weights, save_state
from core.training.loop import TrainingProgress

STATE_PATH = Path("state.safetensors")


def test_state_round_trip_preserves_types():
    complex_tensor = torch.tensor([1 + 2j])
    save_state(STATE_PATH, {"nested": {"pair": (complex_tensor, np.arange(3))}, "scalar": np.float64(0.5)})

    state = load_state(STATE_PATH)
    loaded_tensor, loaded_array = state["nested"]["pair"]
    assert torch.equal(loaded_tensor, complex_tensor)
    assert isinstance(loaded_array, np.ndarray)
    assert loaded_array.tolist() == [0, 1, 2]
    assert state["scalar"] == 0.5


def test_save_state_rejects_dataclass():
    with pytest.raises(TypeError, match="TrainingProgress"):
        save_state(STATE_PATH, {"spent": TrainingProgress()})
    assert not STATE_PATH.exists()


@pytest.mark.parametrize("other_model", [torch.nn.Linear(2, 2, bias=False), torch.nn.Linear(3, 2)])
def test_load_weights_rejects_other_network(other_model):
    with pytest.raises(InputError, match="do not match the network"):
        load_weights(torch.nn.Linear(2, 2), get_weights(other_model))


def test_save_state_uses_default_permissions(tmp_path):
    (tmp_path / "status.json").touch()
    save_state(tmp_path / "state.safetensors", {"weight": torch.ones(1)})
    assert (tmp_path / "state.safetensors").stat().st_mode == (tmp_path / "status.json").stat().st_mode
