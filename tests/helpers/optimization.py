"""A small deterministic optimization problem, for comparing optimizers step by step."""

import torch

from tests.helpers.random_tensors import sample_normal


def make_parameters(shapes, dtype=torch.float64):
    """Return one leaf tensor per shape. Every call gives the same values."""
    return [sample_normal(*shape, seed=index).to(dtype).requires_grad_() for index, shape in enumerate(shapes)]


def take_step(optimizer, step):
    """Take one step on a quadratic loss whose minimum depends on `step`, as it would on a minibatch."""
    parameters = []
    for group in optimizer.param_groups:
        parameters.extend(group["params"])

    for parameter in parameters:
        target = sample_normal(*parameter.shape, seed=1000 + step)
        loss = (parameter - target).abs().square().sum()
        (parameter.grad,) = torch.autograd.grad(loss, parameter)

    optimizer.step()


def copy_parameters(parameters):
    """Return new leaf tensors with the current values of `parameters`."""
    return [parameter.detach().clone().requires_grad_() for parameter in parameters]
