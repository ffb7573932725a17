"""The size of a network."""

from torch import nn


def count_parameters(model: nn.Module) -> int:
    """Return the number of real values in the parameters of `model`. A complex value counts as two."""
    total = 0
    for parameter in model.parameters():
        values_per_element = 2 if parameter.is_complex() else 1
        total += values_per_element * parameter.numel()
    return total
