"""`PlotView` on the server, and in a browser on the steep trajectories page."""

import csv

import numpy as np
import pytest
from bokeh import models
from bokeh.io import curdoc
from playwright.sync_api import expect

from core import plots
from dashboard.components.plot_view import PlotView

T = np.linspace(0, 1, 50)
DEFAULT_POINT_COUNT = 8192


def get_model(view, name):
    return view.layout[0].object.select_one({"name": name})


def make_log(*losses):
    return [{"seconds": index, "loss": loss, "valid_hct_0.9": loss} for index, loss in enumerate(losses)]


@pytest.mark.parametrize("direct", [False, True])
def test_plot_view_updates_curves_in_place(direct):
    view = PlotView("loss")
    view.show(plots.convergence({"FNO": make_log(2, 1)}, "loss"))
    figure = get_model(view, "loss")

    view.show(plots.convergence({"FNO": make_log(2, 1, 2**-20)}, "loss", title="New title"), direct=direct)

    assert get_model(view, "loss") is figure
    assert list(get_model(view, "loss-curve-0").data["y"]) == [2, 1, 2**-20]
    assert figure.y_range.start < 2**-20
    assert figure.title.text == "New title"


@pytest.mark.parametrize("direct", [False, True])
def test_plot_view_updates_a_heatmap_in_place(direct):
    u = np.arange(6.0).reshape(3, 2)
    view = PlotView("truth")
    view.show(plots.space_time(None, 1, 2, (-1, 1), "Truth"))

    view.show(plots.space_time(u, 1, 2, (0, 5), "Truth"), direct=direct)

    figure = get_model(view, "truth")
    np.testing.assert_array_equal(get_model(view, "truth-image").data["image"][0], u.T)
    assert figure.select_one(models.ColorBar).color_mapper.high == 5
    assert figure.sizing_mode == "stretch_width"


def test_plot_view_follows_the_curves_and_the_axis_type():
    view = PlotView("score")
    view.show(plots.convergence({"FNO": make_log(2, 1)}, "loss"))

    view.show(plots.convergence({"U-Net": make_log(3), "MoNO": make_log(4)}, "valid_hct_0.9"))

    assert not isinstance(get_model(view, "score").y_scale, models.LogScale)
    assert get_model(view, "score-curve-1").tags == ["MoNO", ""]


def test_plot_view_clear_removes_the_data_until_it_is_shown_again():
    plot = plots.correlation({"FNO": 1 - T}, 1.0, {"FNO": np.stack([-T, T])})
    view = PlotView("correlation")
    view.show(plot)

    view.clear("Invalid settings.")
    cleared_lengths = [
        len(renderer.data_source.data.get("x", [])) for renderer in get_model(view, "correlation").renderers
    ]
    view.show(plot)

    assert set(cleared_lengths) == {0}
    assert len(get_model(view, "correlation-curve-0").data["x"]) == len(T)


def test_plot_view_keeps_the_theme_of_the_document():
    theme = curdoc().theme

    PlotView("profile").show(plots.profile({"Truth": T}, 1))

    assert curdoc().theme is theme


def test_plot_view_lets_a_user_read_and_download_values(open_tab):
    tab = open_tab()
    page = tab.page
    tab.wait_until("getLineLabels('trajectories').includes('Family') && isDrawn('trajectories')")
    page.evaluate("Bokeh.index.find_one(getModel('trajectories')).el.scrollIntoView({block: 'center'})")
    box = page.evaluate("Bokeh.index.find_one(getModel('trajectories')).el.getBoundingClientRect().toJSON()")

    # Hover
    page.mouse.move(box["x"] + 200, box["y"] + 60, steps=2)
    tab.wait_for_text("Reference: Y = ")

    # Zoom, to the spacing of the solver's grid
    t_end = page.evaluate("getModel('trajectories').x_range.end")
    page.mouse.down()
    page.mouse.move(box["x"] + 220, box["y"] + 200, steps=2)
    page.mouse.up()
    spacing = "getCurveSources('trajectories')[0].data.x[1] - getCurveSources('trajectories')[0].data.x[0]"
    tab.wait_until(f"Math.abs({spacing} - {t_end / (DEFAULT_POINT_COUNT - 1)}) < 1e-9")

    # The legend, from the keyboard
    legend_entry = page.get_by_role("group", name="Legend").get_by_role("button", name="Y", exact=True)
    legend_entry.press("Enter")
    hidden_parts = page.evaluate(
        "getModel('trajectories').renderers.filter((r) => !r.visible).map((r) => r.data_source.tags[1])"
    )
    expect(legend_entry).to_have_attribute("aria-pressed", "false")
    assert set(hidden_parts) == {"Y"}

    # The download menu, from the keyboard
    page.get_by_role("button", name="Download Trajectories").press("Enter")
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").press("Enter")
    rows = list(csv.reader(download.value.path().read_text().splitlines()))
    assert sum(row[:2] == ["Reference", "X"] for row in rows) == DEFAULT_POINT_COUNT

    # A plot that was held off screen is painted after a visit to another page.
    tab.wait_until("getModel('attention').hold_render")
    page.get_by_role("tab", name="Runs").click()
    tab.wait_until("!getModel('attention').hold_render")
    page.get_by_role("tab", name="Steep").click()
    tab.wait_until("isPainted('attention')")
