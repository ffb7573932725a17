"""Per-sample gradients of a stepper's errors, from one backward pass."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol, cast

import torch
from jaxtyping import Float
from torch import Tensor, nn

from core.operators.mono import MoNO
from core.tasks.pde_stepper.objective import Errors, Objective, TrainingBatch


class SupportsSampleGradients(Protocol):
    """A layer, other than `nn.Linear`, that Gauss-Newton can train."""

    def compute_sample_gradients(self, calls: list[tuple[Tensor, Tensor]]) -> list[Tensor]:
        """Return the per-sample gradient of each parameter, from the (input, cotangent) pair of each call."""


class LayerCall(NamedTuple):
    """One forward call of a layer that has parameters."""

    layer: nn.Module
    input: Tensor
    output: Tensor


def sketch_jacobian(
    objective: Objective, batch: TrainingBatch, projection: Errors | None = None
) -> Float[Tensor, "batch parameters"]:
    """Return the gradient of ⟨projection[i], errors[i]⟩ for each sample i of `batch`.

    With random signs as the projection, the expected outer product of row i is JᵢᵀJᵢ / steps, where Jᵢ is the
    Jacobian of that sample's errors.

    Args:
        objective: The errors and the model. Each of its layers is an `nn.Linear` or a `SupportsSampleGradients`.
        batch: The samples.
        projection: Shape (batch, steps, entries); by default random values of ±1 / √steps.

    Returns:
        Shape (batch, parameters), with the columns in the order of `model.parameters()`.
    """
    layers = [module for module in objective.model.modules() if list(module.parameters(recurse=False))]
    with _record_calls(layers) as calls, _disable_expert_grouping(objective.model.network):
        errors = objective.compute_errors(batch)

    sample_count, step_count, _ = errors.shape
    if projection is None:
        projection = torch.randn_like(errors).sign_() / step_count**0.5
    cotangents = torch.autograd.grad(errors, [call.output for call in calls], projection)

    pairs_by_layer = defaultdict(list)
    for call, cotangent in zip(calls, cotangents):
        pairs_by_layer[call.layer].append((call.input, cotangent))

    columns = []
    for layer in layers:
        for gradients in _compute_sample_gradients(layer, pairs_by_layer[layer], sample_count):
            # Shared experts process the frames of one sample as adjacent batch entries.
            summed_gradients = gradients.unflatten(0, (sample_count, -1)).sum(dim=1)
            columns.append(summed_gradients.flatten(1))
    return torch.cat(columns, dim=1)


@contextmanager
def _record_calls(layers: list[nn.Module]) -> Iterator[list[LayerCall]]:
    calls: list[LayerCall] = []

    def record_call(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls.append(LayerCall(layer, inputs[0].detach(), output))

    hooks = [layer.register_forward_hook(record_call) for layer in layers]
    try:
        yield calls
    finally:
        for hook in hooks:
            hook.remove()


@contextmanager
def _disable_expert_grouping(network: nn.Module) -> Iterator[None]:
    """Make MoNO call each expert separately, since a grouped call reaches the hooks of the first expert only."""
    if not (isinstance(network, MoNO) and network.is_grouped):
        yield
        return

    network.is_grouped = False
    try:
        yield
    finally:
        network.is_grouped = True


def _compute_sample_gradients(layer: nn.Module, pairs: list[tuple[Tensor, Tensor]], sample_count: int) -> list[Tensor]:
    """Return the per-sample gradient of each parameter of `layer`, from the (input, cotangent) pair of each call."""
    if not pairs:
        return [parameter.new_zeros(sample_count, *parameter.shape) for parameter in layer.parameters()]
    if not isinstance(layer, nn.Linear):
        return cast(SupportsSampleGradients, layer).compute_sample_gradients(pairs)

    inputs = _concatenate_by_sample([layer_input for layer_input, _ in pairs], sample_count)
    cotangents = _concatenate_by_sample([cotangent for _, cotangent in pairs], sample_count)
    weight_gradients = cotangents.mT @ inputs
    bias_gradients = cotangents.sum(dim=1)
    return [weight_gradients, bias_gradients]


def _concatenate_by_sample(tensors: list[Tensor], sample_count: int) -> Float[Tensor, "samples positions features"]:
    return torch.cat([tensor.reshape(sample_count, -1, tensor.shape[-1]) for tensor in tensors], dim=1)
