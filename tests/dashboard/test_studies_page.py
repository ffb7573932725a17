import re

from playwright.sync_api import expect

import core
from core.studies.results import read_results, write_results
from core.studies.storage import RESULTS_FILE, get_study_directory

# Returns the viewport coordinates of the marker of a run.
LOCATE_MARKER = """([plotName, runName]) => {
  const view = Bokeh.index.find_one(getModel(plotName))
  view.el.scrollIntoView({block: "center"})
  const markers = getModel(`${plotName}-dots-0`).data
  const index = markers.run.indexOf(runName)
  const box = view.el.getBoundingClientRect()
  const x = box.x + view.frame.x_scale.compute(markers.x[index])
  const y = box.y + view.frame.y_scale.compute(markers.y[index])
  return [x, y]
}"""


def click_marker(tab, plot_name, run_name):
    tab.wait_until(f"isDrawn({plot_name!r})")
    x, y = tab.page.evaluate(LOCATE_MARKER, [plot_name, run_name])
    tab.page.mouse.click(x, y)


def test_shipped_study_orders_its_axes_and_shows_trial_commands_on_screen(open_tab):
    tab = open_tab("page=studies", width=1024)
    tab.wait_for_text("supported")
    tab.select_option("Study", "sensitivity")

    click_marker(tab, "sensitivity-4", "brusselator-mawno-4")
    command = tab.page.get_by_text("oplab fit brusselator")
    expect(command).to_contain_text("--wavelet sym11")
    expect(command).to_contain_text("--steps 600")
    expect(command).to_be_in_viewport(ratio=1)
    tab.click_button("Close")

    labels = tab.page.evaluate("[...getModel('sensitivity-4').below[0].major_label_overrides.values()]")
    assert labels == ["sym3", "sym9", "sym11"]

    tab.page.get_by_text("Every run", exact=True).press("Enter")
    tab.page.get_by_role("button", name="brusselator-mawno-5", exact=True).press("Enter")
    expect(command).to_contain_text("--points 512")


def test_own_study_markers_open_the_runs_that_produced_them(open_tab, tmp_path):
    study_path = tmp_path / "mine.toml"
    study_path.write_text('seeds = 1\nsteps = 2\nvary = {system = "mpf", blocks = [1, 2]}')
    first_row, second_row = core.study(study_path, out=tmp_path, progress=False).rows
    core.show(first_row["run"]).delete()
    core.show(second_row["run"]).rename(first_row["run"])

    tab = open_tab("page=studies")
    tab.select_option("Study", "mine")
    click_marker(tab, "mine-1", first_row["run"])
    tab.wait_for_text(re.compile("oplab fit mpf .*--blocks 1"))
    tab.click_button("Close")

    tab.select_option("Study", "history")
    tab.wait_until("isDrawn('history-1')")
    tab.wait_for_text("supported")

    tab.select_option("Study", "mine")
    click_marker(tab, "mine-1", second_row["run"])
    expect(tab.page.get_by_role("checkbox", name=first_row["run"])).to_be_checked()
    assert tab.page.get_by_role("button", name="Sort by Run").bounding_box()["x"] < 100  # No sidebar is left.

    tab.page.goto((tmp_path / "report.html").as_uri())
    expect(tab.page.locator(".bk-Canvas")).to_have_count(2)


def test_study_starts_and_stops_from_the_page(open_tab):
    tab = open_tab("page=studies&study=systems")
    tab.click_button("Run")
    tab.click_button("Stop")

    conditions = tab.page.get_by_text("Quick scale.")
    expect(tab.page.get_by_role("button", name="Run", exact=True)).to_be_enabled()
    expect(conditions).to_contain_text("stopped")
    expect(conditions).not_to_contain_text(re.compile("queued|running"))

    # A killed process leaves its last table.
    results_path = get_study_directory("systems", "quick") / RESULTS_FILE
    write_results(results_path, [read_results(results_path)[0] | {"status": "running"}])
    expect(conditions).to_contain_text("Runs: 1 stopped.")
