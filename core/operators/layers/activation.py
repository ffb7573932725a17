"""Activation functions."""

from typing import Literal

from torch import nn

from core.operators.layers.types import Hidden

Activation = Literal["gelu", "product", "clamped", "gated"]

MAX_CLAMPED_FACTOR = 3.0


def is_multiplicative(activation: Activation) -> bool:
    """Return whether `activation` multiplies the two halves of the channels, and so halves their number."""
    return activation != "gelu"


def apply_activation(x: Hidden, activation: Activation) -> Hidden:
    """Apply GELU, or a product of the halves a and b of the channels.

    n layers of the "product" a · b are a polynomial of degree 2ⁿ, which explodes outside the training range. The
    "clamped" a · clamp(b, -3, 3) and the "gated" a · tanh(b) grow only linearly.

    Args:
        x: Of shape (points, batch, width).
        activation: "gelu", "product", "clamped" or "gated".

    Returns:
        Shape (points, batch, width) for "gelu", and otherwise (points, batch, width / 2).
    """
    if activation == "gelu":
        return nn.functional.gelu(x)

    first_half, second_half = x.chunk(2, dim=-1)
    if activation == "gated":
        second_half = second_half.contiguous().tanh()  # The vectorized kernel requires contiguous memory.
    elif activation == "clamped":
        second_half = nn.functional.hardtanh(second_half, -MAX_CLAMPED_FACTOR, MAX_CLAMPED_FACTOR)
    return first_half * second_half
