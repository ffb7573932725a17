import torch

from core.operators.gridded_trajectory import interpolate_cubic


def test_interpolate_cubic_reproduces_cubic_on_uneven_grid():
    grid = torch.linspace(0, 1, 9, dtype=torch.float64) ** 2
    t = torch.linspace(0, 1, 50, dtype=torch.float64)

    interpolated = interpolate_cubic(grid, (grid**3 - grid)[:, None], t)

    torch.testing.assert_close(interpolated[:, 0], t**3 - t)
