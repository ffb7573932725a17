"""Every plot, with and without data, in both backends."""

import holoviews as hv
import matplotlib.pyplot as plt
import numpy as np
import pytest
from bokeh import models

from core import plots
from core.plots.elements import has_data
from core.plots.studies import seed_statistics

T = np.linspace(0, 1, 64)
CURVES = {"Reference": (T, np.column_stack([T, 1e-4 * T]))}
STUDY_KEYWORDS = {"categories": ["a", "b"], "title": "", "x_label": "Model", "y_label": "Error", "log_y": True}


def build_plots():
    samples = {"": [{"run-1": 0.1, "run-2": 0.2}, {}]}
    return [
        plots.trajectories(CURVES, ["x", "y"]),
        plots.phase_portrait(CURVES, ["x", "y"]),
        plots.error_over_time(CURVES, np.ones(2), 1),
        plots.held_out_errors(T, T, "B"),
        plots.convergence({"FNO": [{"seconds": 1, "relative_l2": 0.1}]}),
        plots.wavelet_heatmap(T, 1, levels=3),
        plots.block_coefficients(np.ones((4, 1))),
        plots.attention(np.eye(4)),
        plots.space_time(np.eye(4), 1e-6, 1e-3, (-1, 1), "$a^$", t_start=1000),
        plots.profile({"Truth": T}, 1),
        plots.correlation({"FNO": 1 - T, "U-Net": np.ones(64)}, 1.0, dict.fromkeys(["FNO", "U-Net"], np.ones((2, 64)))),
        plots.gate({"MoNO": np.ones((4, 2))}, 1),
        plots.spectra({"Truth": T}),
        seed_statistics(samples, published={"Paper": [(1, 0.3)]}, show_boxes=True, **STUDY_KEYWORDS),
        seed_statistics(samples, published={"Paper": [(1, 0.3)]}, show_boxes=False, **STUDY_KEYWORDS),
    ]


def build_empty_plots():
    return [
        plots.trajectories({}, []),
        plots.phase_portrait({}, []),
        plots.error_over_time({}, np.ones(2), 1),
        plots.wavelet_heatmap(None, 1),
        plots.space_time(None, 1, 1, (-1, 1), "Truth"),
        plots.correlation({}, 1),
        plots.gate({}, 1),
        plots.spectra({}),
        seed_statistics({"": [{}, {}]}, published={}, show_boxes=False, **STUDY_KEYWORDS),
    ]


@pytest.mark.parametrize(("build", "expects_data"), [(build_plots, True), (build_empty_plots, False)])
def test_plots_render_in_both_backends_without_logging(build, expects_data, caplog):
    for plot in build():
        bokeh_figure = hv.render(plot)
        matplotlib_figure = hv.render(plot, backend="matplotlib")
        matplotlib_figure.draw_without_rendering()
        plt.close(matplotlib_figure)

        assert has_data(plot) == expects_data
        assert bokeh_figure.title.text == plot.label
        assert matplotlib_figure.axes[0].get_title() == plot.label
    assert caplog.messages == []


def test_plots_have_a_hover_tool():
    for plot in build_plots():
        assert hv.render(plot).select(models.HoverTool)


def test_plots_compose_with_other_elements():
    error_plot = plots.error_over_time(CURVES, np.ones(2), 1)

    overlay_figure = hv.render(error_plot * hv.HLine(0.1) * hv.Curve([(0, 1), (1, 1)], label="Bound"))
    layout_figure = hv.render(error_plot + plots.attention(np.eye(4)))

    assert isinstance(overlay_figure.y_scale, models.LogScale)
    assert [item.label.value for item in overlay_figure.legend[0].items] == ["Reference", "Bound"]
    assert [figure.title.text for figure, _, _ in layout_figure.children] == ["Pointwise error", "Attention"]
