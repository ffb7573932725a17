import pytest
import torch

from core.training.clipping import MAX_NORM_RATIO, OutlierClipper


def test_outlier_clipper_limits_only_outliers():
    parameter = torch.zeros(4, requires_grad=True)
    clipper = OutlierClipper(parameter.device)

    norms = []
    for value in (0.5, 0.5, 1000.0, 0.25):
        parameter.grad = torch.full((4,), value)
        clipper.clip_gradients([parameter])
        norms.append(parameter.grad.norm().item())

    assert norms == pytest.approx([1, 1, MAX_NORM_RATIO, 0.5])
