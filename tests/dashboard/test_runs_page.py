import shutil
from pathlib import Path

from playwright.sync_api import expect

import core
from core.tracking.run_format import STATUS_FILE
from tests.helpers.page_checks import assert_controls_have_names, assert_plots_fit_viewport, download_file
from tests.helpers.stored_runs import copy_stored_run, update_json

SCORE_SCALE = "getModel('score')?.y_scale.type"


def get_checkbox(tab, run_name):
    return tab.page.get_by_role("checkbox", name=run_name, exact=True)


def import_file(tab, path):
    with tab.page.expect_file_chooser() as chooser_info:
        tab.click_button("Import")
    chooser_info.value.set_files(path)


def test_external_run_is_listed_renamed_downloaded_imported_and_deleted(open_tab):
    tab = open_tab("page=runs&picked=&theme=dark", width=1024)
    tab.wait_for_text("status.json is missing or damaged")
    assert_plots_fit_viewport(tab)
    assert_controls_have_names(tab)

    core.fit("mpf", steps=3, name="external", progress=False)
    get_checkbox(tab, "external").check()
    tab.wait_for_text("oplab fit mpf --steps 3")

    tab.page.get_by_role("textbox", name="New name").fill("renamed")
    tab.click_button("Rename")
    expect(get_checkbox(tab, "renamed")).to_be_checked()

    archive_path = shutil.copy(download_file(tab, "Download"), "runs.zip")
    Path("wrong.zip").write_text("text")
    import_file(tab, "wrong.zip")
    tab.wait_for_text("wrong.zip is not a zip archive")
    import_file(tab, archive_path)
    expect(get_checkbox(tab, "renamed-2")).to_be_checked()
    assert core.show("renamed-2").metrics == core.show("renamed").metrics

    get_checkbox(tab, "renamed").check()
    tab.wait_for_text("2 ticked")
    tab.click_button("Delete")
    tab.click_button("Delete for good")
    expect(get_checkbox(tab, "renamed")).to_have_count(0)
    assert not [run for run in core.runs() if run.name.startswith("renamed")]


def test_table_keeps_ticks_and_focus_through_sorting_filters_and_updates(open_tab, server_home):
    for name, seconds in {"table-10": 9.0, "table-9": 100.0}.items():
        directory = copy_stored_run("fit", server_home / "runs" / name)
        update_json(directory / STATUS_FILE, seconds=seconds, message="<img src=missing>")
    tab = open_tab("page=runs&picked=ks-unet&filter=table-", width=1024)
    checkboxes = tab.page.get_by_role("checkbox")
    tab.wait_until(f"{SCORE_SCALE} === 'LinearScale'")

    for column, first_name in {"Run": "table-9", "Seconds": "table-10"}.items():
        tab.page.get_by_role("button", name=f"Sort by {column}").press("Enter")
        expect(checkboxes.first).to_have_accessible_name(first_name)

    get_checkbox(tab, "table-9").press("Space")
    tab.wait_for_text("2 ticked (1 hidden by the filter)")
    tab.wait_for_text("<img src=missing>")
    update_json(directory / STATUS_FILE, seconds=1.0)
    directory.touch()
    expect(checkboxes.first).to_have_accessible_name("table-9")
    expect(checkboxes.first).to_be_checked()
    expect(checkboxes.first).to_be_focused()
    tab.page.keyboard.press("Tab")
    expect(tab.page.get_by_role("link", name="Plots of table-9")).to_be_focused()

    tab.page.get_by_role("textbox", name="Filter").fill("ks-unet")
    get_checkbox(tab, "ks-unet").uncheck()
    tab.wait_until(f"{SCORE_SCALE} === 'LogScale'")
    assert len(tab.get_line_labels("score")) == 1

    tab.page.get_by_role("link", name="Plots of ks-unet", exact=True).press("Enter")
    tab.wait_for_text("Plots of ks-unet")
    tab.wait_until("isDrawn('run-correlation')")


def test_comparison_shows_differing_equations_and_repeats_resumed_run(open_tab, write_equations):
    for name, rate in {"slow": "1e-3", "fast": "2e-3"}.items():
        path = write_equations(f"x' = -{rate}*x", "x(0) = 1", "t_end = 1")
        run = core.fit(path, points=64, steps=1, name=name, progress=False)
    core.resume(run, steps=2, progress=False)

    tab = open_tab("page=runs&picked=slow,fast", width=1024)

    table = tab.page.get_by_role("table", name="Settings that differ")
    expect(table).to_be_in_viewport()
    expect(table.get_by_role("row", name="equations").get_by_role("cell")).to_have_text(
        ["equations", "x' = -1e-3*x", "x' = -2e-3*x"]
    )
    assert table.locator(".number").evaluate_all("spans => spans.every(span => span.getClientRects().length === 1)")
    tab.wait_for_text(f"oplab fit {run.folder / 'equations.ode'}")
    tab.wait_for_text("&& oplab resume fast-repeat --steps 2")
