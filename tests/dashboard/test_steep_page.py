import csv
import re

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

import core
from core.systems.ode.catalog import load_system
from core.tasks.ode_common.system import load_run_system
from tests.helpers.page_checks import assert_controls_have_names, assert_plots_fit_viewport, download_file
from tests.helpers.waiting import wait_until

FAST_FIT_QUERY = "models=mawno&recipe=fast"
SLOW_FIT_QUERY = "models=mawno&recipe=paper&points=512&seconds=600"
EDITOR_TITLE = "Edit the equations, or open your own"
DECAY_EQUATIONS = "z' = -rate*z\nz(0) = 1\nrate = 2\nt_end = 3"
PLOT_NAMES = ["trajectories", "phase", "error", "convergence", "reference-wavelets", "model-wavelets", "block"]


def open_editor(tab):
    tab.click_button(EDITOR_TITLE)
    return tab.page.get_by_role("textbox", name="Equations")


def enter_text(tab, label, text):
    text_input = tab.page.get_by_role("textbox", name=label)
    text_input.fill(text)
    text_input.press("Enter")
    return text_input


def upload_file(tab, file_name, text):
    file = {"name": file_name, "mimeType": "text/plain", "buffer": text.encode()}
    tab.page.locator("input[type=file]").set_input_files(file)


def expect_empty_plots(tab):
    tab.wait_for_text("not solved")
    tab.wait_until(f"{PLOT_NAMES}.every((name) => getDataChecksum(name) === 0)")


def expect_end_time(tab, t_end):
    tab.wait_until(f"getCurveSources('trajectories')[0]?.data.x.at(-1) === {t_end}")
    tab.wait_until(f"getModel('trajectories').x_range.end === {t_end}")


def test_slider_updates_all_plots_and_shows_only_matching_fits(open_tab):
    tab = open_tab(FAST_FIT_QUERY)
    tab.wait_until("getLineLabels('trajectories').includes('Family')")
    slider = tab.page.get_by_role("slider", name="steepness")
    with tab.expect_data_change("trajectories", "phase", "error", "reference-wavelets", "model-wavelets"):
        slider.press("ArrowRight")

    with tab.expect_data_change("convergence"):
        tab.click_button("Train")
    tab.wait_for_text("finished")
    run = core.runs()[-1]
    assert "MAWNO" in tab.get_line_labels("trajectories")
    assert run.settings["parameters"]["B"] > 3
    assert run.metrics["nmse"] < 1e-8

    slider.press("ArrowRight")
    tab.wait_until("!getLineLabels('trajectories').includes('MAWNO')")
    slider.press("ArrowLeft")
    tab.wait_until("getLineLabels('trajectories').includes('MAWNO')")


def test_page_opens_on_full_fits_and_shows_activations_during_training(open_tab):
    tab = open_tab("seconds=600")
    tab.wait_until("['MAWNO', 'WNO'].every((label) => getLineLabels('trajectories').includes(label))")
    tab.wait_until("getDataChecksum('attention') > 0")

    tab.page.locator("button[value=WNO]").click()
    with tab.expect_data_change("block"):
        tab.click_button("Train")
    tab.wait_for_text("s left")

    # The rows of an attention map sum to 1, so its checksum is constant.
    max_weight = "Math.max(...getModel('attention-image').data.image[0])"
    with tab.expect_data_change("block"):
        tab.wait_until(f"{max_weight} !== {tab.page.evaluate(max_weight)!r}")
    assert core.runs()[-1].settings["recipe"] == "full"


def test_page_solves_events_from_a_start_time_and_names_those_it_cannot_fit(open_tab):
    tab = open_tab(FAST_FIT_QUERY)
    open_editor(tab).fill("z' = 1\nz(2) = 0\nwhen z > 1: z = 0\nt_end = 5")
    expect_end_time(tab, 5)
    assert tab.page.evaluate("getModel('trajectories').x_range.start") == 2
    assert tab.page.evaluate("Math.max(...getCurveSources('trajectories')[0].data.y)") == pytest.approx(1, abs=0.01)

    tab.click_button("Train")
    tab.wait_for_text("when z > 1")


def test_plots_and_editor_are_restored_after_tab_switch(open_tab):
    tab = open_tab()
    text_area = open_editor(tab)
    with tab.expect_data_change("trajectories"):
        text_area.fill(DECAY_EQUATIONS)

    for text in (DECAY_EQUATIONS, DECAY_EQUATIONS + "\nunfinished ="):
        text_area.fill(text)
        tab.page.get_by_role("tab", name="Long rollouts").click()
        tab.wait_until("isPainted('truth')")
        tab.page.get_by_role("tab", name="Steep").click()
        tab.wait_until("isPainted('trajectories')")
        tab.wait_until("isPainted('reference-wavelets')")
        expect(text_area).to_have_value(text)
    expect(tab.page.locator("mark")).to_have_text("5")


def test_downloads_contain_plotted_data_regardless_of_other_sessions(open_tab):
    tab = open_tab("system=mpf&theme=dark", width=1024)
    other_tab = open_tab("system=mpf")
    assert_plots_fit_viewport(tab)
    assert_controls_have_names(tab)

    with other_tab.expect_data_change("trajectories"):
        other_tab.page.get_by_role("slider").first.press("End")
    other_tab.wait_until("location.search.includes('set.')")
    assert "set." not in tab.page.url

    menu_button = tab.page.get_by_role("button", name="Download Trajectories")
    menu_button.click()
    rows = csv.reader(download_file(tab, "CSV").read_text().splitlines())
    values = [float(row[3]) for row in rows if row[:2] == ["Reference", "V"]]
    np.testing.assert_allclose(values, core.solve("mpf").y[:, 1], rtol=1e-4)

    menu_button.click()
    pixels = np.array(Image.open(download_file(tab, "PNG")).convert("RGBA"))
    assert pixels[..., 3].min() == 255  # The image is opaque.
    assert pixels[..., :3].std() > 10


def test_training_continues_after_reload_and_resumes_after_worker_crash(open_tab, server):
    tab = open_tab(SLOW_FIT_QUERY)
    tab.click_button("Train")
    tab.wait_for_text("s left")

    tab.page.reload()
    tab.wait_for_plots()
    with tab.expect_data_change("convergence"):
        tab.wait_for_text("s left")

    for worker in psutil.Process(server.process.pid).children():
        worker.kill()
    tab.wait_for_text("interrupted at")
    tab.click_button("Resume")
    tab.wait_for_text("s left")

    tab.click_button("Stop")
    tab.wait_for_text("Press Resume")
    assert core.runs()[-1].status == "stopped"


def test_resume_continues_a_fit_that_ran_out_of_time(open_tab):
    tab = open_tab("system=mpf&set.G=1.2&points=512&models=mawno&recipe=paper&seconds=0.3")
    tab.click_button("Train")
    tab.wait_for_text("Press Resume to give it more time")
    expect(tab.page.get_by_text("oplab resume")).to_have_count(0)
    run = core.runs()[-1]
    step_count = run.read_record()["steps"]

    tab.click_button("Resume")
    wait_until(lambda: run.read_record()["steps"] > step_count)
    assert core.runs()[-1].name == run.name


def test_invalid_controls_empty_the_plots_and_show_the_message_at_the_control(open_tab):
    tab = open_tab("set.B=<b>steep</b>&wavelet=sim9&levels=16")
    alert = tab.page.get_by_role("alert")
    expect(alert).to_contain_text("B must be between")
    expect(alert).to_contain_text("<b>steep</b>")
    expect(alert).to_contain_text("Did you mean 'sym9'")
    expect_empty_plots(tab)

    with pytest.raises(core.InputError) as error_info:
        core.fit("brusselator", levels=15)
    labels = {"levels": "Levels", "wavelet": "Wavelet basis", "points": "Points"}
    expected_message = error_info.value.format_message(labels.__getitem__)
    assert expected_message != str(error_info.value)

    levels_input = enter_text(tab, "Levels", "15")
    expect(alert).to_have_text(expected_message)
    expect(levels_input).to_have_accessible_description(expected_message)
    expect_empty_plots(tab)
    with tab.expect_data_change("trajectories", "reference-wavelets"):
        enter_text(tab, "Levels", "")
    expect(alert).to_have_count(0)

    tab.click_button("Advanced")
    end_time_input = enter_text(tab, "End time", "1e6")
    expect(end_time_input).to_have_accessible_description(re.compile("takes too long.*Reduce End time"))
    expect_empty_plots(tab)
    with tab.expect_data_change("trajectories"):
        enter_text(tab, "End time", "")

    open_editor(tab)
    upload_file(tab, "broken.xml", "<sbml")
    expect(alert).to_contain_text("broken.xml")
    expect_empty_plots(tab)
    with tab.expect_data_change("trajectories"):
        tab.page.get_by_role("slider", name="steepness").press("ArrowRight")


def test_curves_follow_the_typed_values_and_end_time(open_tab):
    tab = open_tab()
    tab.wait_for_text("predicted")
    text_area = open_editor(tab)
    text = text_area.input_value()

    text_area.fill(text.replace("A = 1 ", "A = 1.5 "))
    tab.wait_for_text("trained only on A = 1")
    tab.wait_until("!getLineLabels('trajectories').includes('Family')")

    tab.click_button("Advanced")
    end_time_input = enter_text(tab, "End time", "9")
    expect_end_time(tab, 9)
    text_area.fill(text.replace("t_end = 17", "t_end = 12"))
    expect_end_time(tab, 12)
    tab.wait_for_text("predicted")

    enter_text(tab, "End time", "9")
    expect_end_time(tab, 9)
    tab.select_option("System", "mpf")
    expect_end_time(tab, 90)
    expect(end_time_input).to_have_value("")
    tab.expect_selected_option("State", "U")


def test_editor_marks_errors_and_trains_only_the_shown_text(open_tab):
    tab = open_tab(FAST_FIT_QUERY)
    text_area = open_editor(tab)
    run_count = len(core.runs())
    text_area.fill(DECAY_EQUATIONS.replace("rate = 2", "rat = 2"))
    tab.click_button("Train")
    tab.wait_for_text("There is nothing to train")
    tab.wait_for_text("Did you mean 'rat'")
    expect(tab.page.locator("mark")).to_have_text("1")
    expect_empty_plots(tab)
    assert len(core.runs()) == run_count

    with tab.expect_data_change("trajectories"):
        text_area.fill(DECAY_EQUATIONS)
    tab.click_button("Train")
    tab.wait_for_text("finished")
    assert load_run_system(core.runs()[-1]).states == ["z"]


def test_editor_keeps_sliders_unsaved_text_and_saved_systems(open_tab):
    tab = open_tab()
    text_area = open_editor(tab)
    text_area.fill(DECAY_EQUATIONS)
    slider = tab.page.get_by_role("slider", name="rate")
    slider.press("End")
    tab.wait_until("location.search.includes('set.rate=4')")

    edited_text = DECAY_EQUATIONS.replace("t_end = 3", "t_end = 5")
    text_area.fill(edited_text)
    expect_end_time(tab, 5)
    expect(slider).to_have_value("4")

    enter_text(tab, "Save as", "my decay")
    tab.click_button("Save")
    tab.expect_selected_option("System", "my decay")
    expect(slider).to_have_value("4")
    assert load_system("my decay").text == edited_text

    unfinished_text = edited_text + "\nunfinished ="
    text_area.fill(unfinished_text)
    expect(tab.page.locator("mark")).to_have_text("5")
    upload_file(tab, "chain.ant", "A -> B; k*A; A = 1; B = 0; k = 0.1")
    tab.wait_until("location.search.includes('system=chain')")
    tab.page.reload()
    tab.wait_for_plots()
    open_editor(tab)
    expect(text_area).to_have_value(re.compile("dB/dt"))
    expect(tab.page.get_by_role("textbox", name="Save as")).to_have_value("chain")

    tab.select_option("System", "my decay")
    expect(text_area).to_have_value(unfinished_text)
    tab.click_button("Discard edits")
    expect(text_area).to_have_value(edited_text)

    tab.select_option("System", "chain (not saved)")
    expect(text_area).to_have_value(re.compile("dB/dt"))
    enter_text(tab, "Save as", "my decay")
    tab.click_button("Save")
    tab.wait_for_text("Press Replace")
    assert load_system("my decay").states == ["z"]
    tab.click_button("Replace")
    tab.expect_selected_option("System", "my decay")
    assert load_system("my decay").states == ["A", "B"]
