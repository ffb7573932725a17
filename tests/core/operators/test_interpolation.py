import torch

from core.operators.interpolation import interpolate_lagrange

NODES = torch.linspace(0, 1, 12, dtype=torch.float64) ** 2


def interpolate_two_quintics(t, segment_indices):
    """Interpolate t⁵ - t in the first segment, and 1 + t³ in the second."""
    samples = torch.stack([NODES**5 - NODES, 1 + NODES**3])
    nodes = NODES.expand(1, 2, -1)
    return interpolate_lagrange(nodes, samples[None, ..., None], t[None], segment_indices[None])[0, :, 0]


def test_interpolate_lagrange_is_exact_for_quintic_in_each_segment():
    t = torch.linspace(0, 1, 41, dtype=torch.float64).repeat(2)
    segment_indices = torch.arange(2).repeat_interleave(41)

    expected = torch.where(segment_indices == 0, t**5 - t, 1 + t**3)
    torch.testing.assert_close(interpolate_two_quintics(t, segment_indices), expected)


def test_interpolate_lagrange_gradient_is_exact_at_nodes():
    t = NODES.clone().requires_grad_()

    interpolate_two_quintics(t, torch.zeros(len(t), dtype=torch.long)).sum().backward()

    torch.testing.assert_close(t.grad, 5 * NODES**4 - 1)
