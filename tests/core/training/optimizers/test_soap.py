import copy
import subprocess
import sys

import pytest
import pytorch_optimizer
import torch

from core.training.optimizers.soap import SOAP
from core.training.schedules import set_learning_rate
from tests.helpers.optimization import copy_parameters, make_parameters, take_step

BETAS = (0.95, 0.99)

# The first covariance of each axis has at most one zero eigenvalue. With more, rounding would select the eigenvectors.
# The shapes cover a stack of two, a vector, three axes, an axis of length 1, and an axis too long to precondition.
SHAPES = [(6, 6), (2,), (6, 6), (5, 4), (3, 4, 5), (3, 1, 3), (513, 3)]


class TorchWithoutFloat32:
    """A proxy for the torch module, in which a cast to float32 is a cast to float64."""

    float32 = torch.float64

    def __getattr__(self, name):
        return getattr(torch, name)


def take_aligned_library_step(optimizer, step):
    """Step pytorch-optimizer's SOAP, with this project's initial covariances and early basis updates."""
    for state in optimizer.state.values():
        state["precondition_frequency"] = 1 if step < 10 else 20

    take_step(optimizer, step)

    if step == 0:
        for state in optimizer.state.values():
            for covariance in filter(torch.is_tensor, state["GG"]):
                covariance /= 1 - BETAS[1]


def test_soap_matches_pytorch_optimizer_after_every_step(monkeypatch):
    monkeypatch.setattr("pytorch_optimizer.optimizer.soap.torch", TorchWithoutFloat32())
    parameters = make_parameters(SHAPES)
    expected_parameters = make_parameters(SHAPES)
    optimizer = SOAP(parameters, lr=0.02)
    library_optimizer = pytorch_optimizer.SOAP(
        expected_parameters,
        lr=0.02,
        betas=BETAS,
        weight_decay=0,
        eps=1e-12,
        precondition_1d=True,
        max_precondition_dim=512,
    )

    for step in range(65):
        take_step(optimizer, step)
        take_aligned_library_step(library_optimizer, step)
        torch.testing.assert_close(parameters, expected_parameters, atol=1e-9, rtol=0)


def test_soap_converges_on_ill_conditioned_problem():
    torch.manual_seed(0)
    mixing = torch.logspace(0, -2, 8)[:, None] * torch.randn(8, 8)
    target = torch.randn(8, 8)

    def compute_final_loss(build_optimizer):
        weight = torch.zeros(8, 8, requires_grad=True)
        optimizer = build_optimizer([weight])
        for step in range(300):
            set_learning_rate(optimizer, 0.1 * (1 - step / 300))
            weight.grad = None
            loss = (mixing @ (weight - target) @ mixing.T).square().sum()
            loss.backward()
            optimizer.step()
        return loss.item()

    soap_loss = compute_final_loss(SOAP)
    library_loss = compute_final_loss(lambda params: pytorch_optimizer.SOAP(params, betas=BETAS, weight_decay=0))
    adam_loss = compute_final_loss(torch.optim.Adam)

    assert soap_loss < 3 * library_loss
    assert soap_loss < adam_loss / 3


def test_soap_does_not_update_entries_without_gradient():
    partly_used, unused = make_parameters([(4, 4), (4, 4)])
    initial_partly_used, initial_unused = copy_parameters([partly_used, unused])
    optimizer = SOAP([partly_used, unused])

    for _ in range(5):
        optimizer.zero_grad()
        partly_used[:2].square().sum().backward()
        optimizer.step()

    assert not torch.equal(partly_used[:2], initial_partly_used[:2])
    assert torch.equal(partly_used[2:], initial_partly_used[2:])
    assert torch.equal(unused, initial_unused)


def test_soap_parameter_groups_match_separate_optimizers():
    first, second = make_parameters([(4, 4), (4, 4)])
    expected_first, expected_second = copy_parameters([first, second])
    optimizers = [
        SOAP([{"params": [first]}, {"params": [second], "lr": 0.1, "betas": (0.5, 0.9)}], lr=0.01),
        SOAP([expected_first], lr=0.01),
        SOAP([expected_second], lr=0.1, betas=(0.5, 0.9)),
    ]

    for optimizer in optimizers:
        for step in range(5):
            take_step(optimizer, step)

    assert torch.equal(first, expected_first)
    assert torch.equal(second, expected_second)


def test_soap_step_evaluates_closure():
    (parameter,) = make_parameters([(3, 3)])
    optimizer = SOAP([parameter])

    def compute_loss():
        optimizer.zero_grad()
        loss = parameter.square().sum()
        loss.backward()
        return loss.item()

    losses = [optimizer.step(compute_loss) for _ in range(3)]

    assert losses[-1] < losses[0]


def test_soap_follows_torch_scheduler():
    parameters = make_parameters([(3, 3)])
    expected_parameters = copy_parameters(parameters)
    scheduled_optimizer = SOAP(parameters, lr=0.1)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(scheduled_optimizer, gamma=0.5)
    manual_optimizer = SOAP(expected_parameters)

    for step in range(4):
        take_step(scheduled_optimizer, step)
        scheduler.step()
        set_learning_rate(manual_optimizer, 0.1 * 0.5**step)
        take_step(manual_optimizer, step)

    torch.testing.assert_close(parameters, expected_parameters)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
def test_soap_resumes_exactly_from_state_dict(dtype):
    expected_parameters = make_parameters(SHAPES, dtype)
    original_optimizer = SOAP(expected_parameters, lr=0.02)
    for step in range(5):
        take_step(original_optimizer, step)

    parameters = copy_parameters(expected_parameters)
    resumed_optimizer = SOAP(parameters)
    resumed_optimizer.load_state_dict(copy.deepcopy(original_optimizer.state_dict()))
    for step in range(5, 12):
        take_step(original_optimizer, step)
        take_step(resumed_optimizer, step)

    torch.testing.assert_close(parameters, expected_parameters, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("options", "message"), [({"lr": -1.0}, "lr must be at least 0; got -1"), ({"betas": (0.9, 1.0)}, "betas must be")]
)
def test_soap_rejects_invalid_hyperparameters(options, message):
    with pytest.raises(ValueError, match=message):
        SOAP(make_parameters([(2,)]), **options)


def test_soap_does_not_import_torch_dynamo():
    script = """
import sys
import torch
from core.training.optimizers.soap import SOAP

SOAP([torch.zeros(2, 2, requires_grad=True)]).step()
print("torch._dynamo" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)

    assert output.strip() == "False"
