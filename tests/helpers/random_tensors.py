"""Reproducible random inputs for tests."""

import torch


def sample_normal(*shape, seed=0):
    """Return standard normal float64 values, without using the global generator."""
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, dtype=torch.float64, generator=generator)
