"""Piecewise polynomial interpolation on non-uniform grids."""

import torch
from jaxtyping import Float, Int
from torch import Tensor

STENCIL_SIZE = 6
SEGMENT_SPACING = 2  # Exceeds the last node of any segment but the last.


def interpolate_lagrange(
    nodes: Float[Tensor, "batch segments points"],
    u: Float[Tensor, "batch segments points channels"],
    t: Float[Tensor, "batch times"],
    segment_indices: Int[Tensor, "batch times"],
) -> Float[Tensor, "batch times channels"]:
    """Interpolate by the polynomial through the `STENCIL_SIZE` nodes of a segment that are around each time.

    p(t) = Σⱼ uⱼ · Πₖ≠ⱼ (t - xₖ) / Πₖ≠ⱼ (xⱼ - xₖ). Nothing is divided by t - xⱼ, so the gradient is exact at a node.

    Args:
        nodes: The times x of the samples, of shape (batch, segments, points). In each segment they increase from 0,
            and in each but the last they end at 1.
        u: The samples, of shape (batch, segments, points, channels).
        t: The times to evaluate, each within its segment, of shape (batch, times).
        segment_indices: The segment of each time, of shape (batch, times).

    Returns:
        Shape (batch, times, channels).
    """
    stencil_count = nodes.shape[2] - STENCIL_SIZE + 1
    stencil_nodes = nodes.unfold(2, STENCIL_SIZE, 1).flatten(1, 2)
    stencil_samples = u.unfold(2, STENCIL_SIZE, 1).flatten(1, 2)

    # uⱼ / Πₖ≠ⱼ (xⱼ - xₖ) for every stencil. Adding the identity excludes k = j from the product.
    identity = torch.eye(STENCIL_SIZE, dtype=nodes.dtype, device=nodes.device)
    node_differences = stencil_nodes[..., :, None] - stencil_nodes[..., None, :] + identity
    weighted_samples = stencil_samples / node_differences.prod(dim=-1)[:, :, None]

    # The stencil that is centered on each time, as far as the ends of its segment allow.
    next_node_indices = _search_segments(nodes, t, segment_indices)
    first_indices = (next_node_indices - STENCIL_SIZE // 2).clamp(0, stencil_count - 1)
    batch_offsets = stencil_nodes.shape[1] * torch.arange(len(t), device=t.device)[:, None]
    stencil_indices = (batch_offsets + stencil_count * segment_indices + first_indices).flatten()

    distances = t.flatten() - stencil_nodes.flatten(0, 1).index_select(0, stencil_indices).T
    samples = weighted_samples.flatten(0, 1).index_select(0, stencil_indices)

    # Horner-like evaluation: after node j, `total` is the sum over the nodes up to j, without the later factors.
    total = samples[..., 0]
    leading_product = distances[0]
    for index in range(1, STENCIL_SIZE):
        total = total * distances[index, :, None] + leading_product[:, None] * samples[..., index]
        leading_product = leading_product * distances[index]
    return total.unflatten(0, t.shape)


def _search_segments(nodes: Tensor, t: Tensor, segment_indices: Tensor) -> Tensor:
    """Return, for each time, the index within its segment of the first node that is not before it."""
    _, segment_count, point_count = nodes.shape
    offsets = SEGMENT_SPACING * torch.arange(segment_count, device=nodes.device)
    sorted_nodes = (nodes + offsets[:, None]).flatten(1)
    indices = torch.searchsorted(sorted_nodes, t + SEGMENT_SPACING * segment_indices)
    return indices - point_count * segment_indices
