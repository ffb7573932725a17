import numpy as np
import pytest

from core import plots
from core.plots.elements import get_axis_ranges
from core.plots.sampling import select_curve_samples, select_heatmap_columns

T = np.linspace(0, 1, 20_001)
CIRCLE = {"Reference": (T, np.column_stack([np.cos(2 * np.pi * T), np.sin(2 * np.pi * T)]))}


@pytest.mark.parametrize(
    ("plot_function", "x_range", "y_range"),
    [(plots.trajectories, (0.5, 0.51), (-1, 1)), (plots.phase_portrait, (-0.02, 0.02), (0.9, 1.1))],
)
def test_select_curve_samples_keeps_every_sample_of_a_narrow_range(plot_function, x_range, y_range):
    plot = plot_function(CIRCLE, ["x", "y"])
    curve = plot.values()[0]
    visible_curve = curve.select(x=x_range, y=y_range)

    overview_x, _ = select_curve_samples(curve, *get_axis_ranges(plot))
    zoomed_x, _ = select_curve_samples(curve, x_range, y_range)

    assert len(overview_x) < 1000
    assert len(visible_curve) > 100
    assert set(visible_curve["x"]) <= set(zoomed_x)


def test_select_heatmap_columns_pools_only_a_wide_range():
    signal = np.random.default_rng(0).normal(size=8192)
    heatmap = plots.wavelet_heatmap(signal, t_end=4096)

    overview, _ = select_heatmap_columns(heatmap, (0, 4096))
    zoomed, extent = select_heatmap_columns(heatmap, (100, 200))

    assert overview.shape == (8, 256)
    assert overview.max() == pytest.approx(heatmap.data.max())
    assert extent == (100, 200)
    np.testing.assert_allclose(zoomed, heatmap.data[:, 100:200], rtol=1e-6)
