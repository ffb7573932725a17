"""An adapter that turns a user's function that builds a module into a `Backbone`."""

import inspect
from collections.abc import Callable

import torch
from torch import nn

from core.errors import InputError
from core.operators.backbone import Backbone, BackboneSpec

ModelFactory = Callable[..., nn.Module]

VALIDATION_BATCH_SIZE = 2
FACTORY_CONTRACT = (
    "A factory takes (in_channels, out_channels), and also points if it has a parameter of that name. It returns a "
    "new torch.nn.Module from (batch, in_channels, points) to (batch, out_channels, points)."
)


def make_backbone(factory: ModelFactory) -> Backbone:
    """Wrap `factory` in a backbone of fixed size.

    Args:
        factory: A callable that satisfies `FACTORY_CONTRACT`.

    Returns:
        A backbone whose `build` ignores the width, and raises `InputError` if `factory` violates the contract.
    """

    def build_network(spec: BackboneSpec, _width: int) -> nn.Module:
        module = _call_factory(factory, spec)
        _validate_module(module, spec)
        return module

    return Backbone(build_network, size=None)


def _call_factory(factory: ModelFactory, spec: BackboneSpec) -> nn.Module:
    """Pass the channel counts by keyword if `factory` has parameters of those names, and otherwise by position."""
    signature = inspect.signature(factory)
    arguments = []
    keywords = {}

    if "in_channels" in signature.parameters and "out_channels" in signature.parameters:
        keywords["in_channels"] = spec.in_channels
        keywords["out_channels"] = spec.out_channels
    else:
        arguments = [spec.in_channels, spec.out_channels]

    if "points" in signature.parameters:
        keywords["points"] = spec.points

    # Binding first separates a wrong signature from a TypeError inside the factory.
    try:
        bound = signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise InputError(f"The model factory cannot be called: {error}. {FACTORY_CONTRACT}") from None
    return factory(*bound.args, **bound.kwargs)


@torch.no_grad()
def _validate_module(module: object, spec: BackboneSpec) -> None:
    """Check that `module` is trainable and has the right output shape, and leave it in training mode."""
    if not isinstance(module, nn.Module) or not list(module.parameters()):
        raise InputError(
            f"The model factory returned a {type(module).__name__}, which has no parameters. {FACTORY_CONTRACT}"
        )

    input_shape = (VALIDATION_BATCH_SIZE, spec.in_channels, spec.points)
    expected_shape = (VALIDATION_BATCH_SIZE, spec.out_channels, spec.points)
    first_parameter = next(module.parameters())
    zero_input = first_parameter.new_zeros(input_shape, dtype=first_parameter.dtype.to_real())

    module.eval()
    try:
        output_shape = tuple(module(zero_input).shape)
    except (RuntimeError, ValueError, AttributeError) as error:
        raise InputError(f"The model fails on an input of shape {input_shape}: {error}. {FACTORY_CONTRACT}") from error
    module.train()

    if output_shape != expected_shape:
        raise InputError(
            f"The model maps the shape {input_shape} to {output_shape}; expected {expected_shape}. {FACTORY_CONTRACT}"
        )
