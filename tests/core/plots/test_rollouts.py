import holoviews as hv
import numpy as np

from core import plots
from core.plots.rollouts import MAX_ANIMATION_FRAME_COUNT, animate_profile


def test_correlation_annotates_threshold_crossings():
    # Falls by 0.01 per step. The offset keeps steps 10 and 20 just above the thresholds.
    mean_correlation = np.linspace(1, 0, 101)[1:] + 1e-9

    plot = plots.correlation({"U-Net": mean_correlation}, dt=0.5)

    texts = np.concatenate([labels["text"] for labels in plot.traverse(specs=[hv.Labels])])
    assert {text.strip() for text in texts} >= {"HCT 0.9: 5", "HCT 0.8: 10"}


def test_space_time_centers_cells_on_the_coordinates():
    u = np.arange(12.0).reshape(3, 4)

    image = plots.space_time(u, 0.5, 8, (0, 11), "Truth", t_start=10, x_start=-4)

    assert image[10.5, 2] == u[1, 3]
    np.testing.assert_allclose(image.dimension_values("x", expanded=False), [10, 10.5, 11])
    np.testing.assert_allclose(image.dimension_values("y", expanded=False), [-4, -2, 0, 2])


def test_animate_profile_leaves_a_finished_rollout_blank():
    truth = np.ones((3 * MAX_ANIMATION_FRAME_COUNT, 8))

    animation = animate_profile({"Truth": truth, "FNO": truth[:5]}, 0.5, 8)

    assert len(animation) == MAX_ANIMATION_FRAME_COUNT
    assert np.isnan(animation.last.values()[1]["y"]).all()
