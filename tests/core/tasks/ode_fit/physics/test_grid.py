import numpy as np

from core.tasks.ode_fit.physics import grid as grids


def test_relax_grid_reaches_density_at_front_and_keeps_early_points():
    initial_grid = grids.make_initial_grid(1024, first_spacing=1, t_end=10)

    grid = initial_grid
    for _ in range(100):
        t = grid[4:400:4]
        grid = grids.relax_grid(grid, t, np.where(t > t[-20], 200, 0), t_end=10)

    np.testing.assert_allclose(grid[:200], initial_grid[:200], atol=1e-7)
    np.testing.assert_allclose(np.diff(grid)[390], 1 / np.hypot(200, 40), rtol=0.02)
