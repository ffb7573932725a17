"""Capture of the intermediate activations of a wavelet layer, for plots."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor, nn

from core.operators.mawno import DetailAttention
from core.operators.wno import WaveletLayer


def capture_activations(
    network: nn.Module, block_index: int, *, varied_values: Sequence[float] = (), t_start: float = 0.0
) -> tuple[np.ndarray, np.ndarray | None]:
    """Run the network of a fit or a family, and return what one wavelet layer computes.

    Args:
        network: A module that contains a `WNO` or a `MAWNO`.
        block_index: The index of the block whose wavelet layer is observed.
        varied_values: The values that select a family's member. A fit has none.
        t_start: The start time of a family's trajectories.

    Returns:
        The layer's coarsest detail band after mixing, of shape (positions, channels), and its attention weights, of
        shape (positions, positions), or None if it has no attention.
    """
    if not varied_values:
        return capture_all_activations(network)[block_index]

    origin = network.get_buffer("origin")  # It has the dtype of the network's inputs.
    values = origin.new_tensor([varied_values])
    t = origin.new_tensor([t_start])
    return capture_all_activations(network, values, t)[block_index]


@torch.inference_mode()
def capture_all_activations(network: nn.Module, *inputs: Tensor) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Return the result of `capture_activations` for every block, from one forward pass."""
    layers = [module for module in network.modules() if isinstance(module, WaveletLayer)]
    details: dict[nn.Module, Tensor] = {}

    def record_detail(module: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        details.setdefault(module, arguments[0])

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.on_detail.register_forward_pre_hook(record_detail))
        network(*inputs)

    return [_compute_activations(layer, details[layer.on_detail]) for layer in layers]


def _compute_activations(layer: WaveletLayer, detail: Tensor) -> tuple[np.ndarray, np.ndarray | None]:
    mixed_detail = layer.mix_detail(layer.on_detail(detail))[:, 0].cpu().numpy()
    if not isinstance(layer.on_detail, DetailAttention):
        return mixed_detail, None

    attention_weights, _ = layer.on_detail.compute_attention(detail)
    return mixed_detail, attention_weights[0].cpu().numpy()
