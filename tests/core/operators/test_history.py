import pytest
import torch

from core.operators import MoNO, Stacked, UNet
from tests.helpers.random_tensors import sample_normal

NETWORK_BUILDERS = {
    "mono": lambda: MoNO(UNet(1, 3), history=3),
    "stacked": lambda: Stacked(UNet(3, 1)),
}


@pytest.mark.parametrize("name", NETWORK_BUILDERS)
@pytest.mark.parametrize(("history_weight", "expected"), [(0.0, [False, False, True]), (1.0, [True, True, True])])
def test_history_weight_controls_dependence_on_older_frames(name, history_weight, expected):
    network = NETWORK_BUILDERS[name]()
    network.history_weight = history_weight
    frames = sample_normal(2, 3, 1, 32).float().requires_grad_()

    (gradient,) = torch.autograd.grad(network(frames).square().sum(), frames)
    depends_on_frame = gradient.abs().sum(dim=(0, 2, 3)) > 0

    assert depends_on_frame.tolist() == expected


@pytest.mark.parametrize("name", NETWORK_BUILDERS)
def test_history_weight_is_restored_from_state_dict(name):
    saved = NETWORK_BUILDERS[name]()
    saved.history_weight = 0.3

    restored = NETWORK_BUILDERS[name]()
    restored.load_state_dict(saved.state_dict())

    assert restored.history_weight == 0.3
