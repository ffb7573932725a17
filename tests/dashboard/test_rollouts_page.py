import re
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import core
from core.tasks.pde_stepper.formatting import format_comparison
from dashboard.pages.rollouts.presets import PRESETS
from tests.helpers.page_checks import assert_controls_have_names, assert_plots_fit_viewport
from tests.helpers.steppers import train_stepper
from tests.helpers.trajectory_files import POSITIONS, TIMES

DEFAULT_MODEL_LABELS = ["U-Net", "MoNO (4 × U-Net)"]
SHALLOW_MODEL_LABELS = ["U-Net (depth 1)", "MoNO (4 × U-Net, depth 1)"]
PLOT_NAMES = ["truth", "profile", "rollout-a", "rollout-b", "error-a", "error-b", "wavelets-a", "wavelets-b"]
PLOT_NAMES += ["correlation", "gate", "rollout-error", "spectra", "loss"]
FULL_KS_VALUE_COUNT = 994 * 256


def upload_file(tab, file_name):
    tab.page.locator("input[type=file]").set_input_files(file_name)


def enter_text(tab, label, text):
    text_input = tab.page.get_by_role("textbox", name=label)
    text_input.fill(text)
    text_input.press("Enter")


def wait_for_empty_plots(tab):
    tab.wait_until(f"{PLOT_NAMES}.every((name) => getDataChecksum(name) === 0)")


def wait_for_heatmap_size(tab, plot_name, value_count):
    tab.wait_until(f"getModel('{plot_name}-image')?.data.image[0].length === {value_count}")


def read_heatmap(tab, plot_name, point_count):
    """Return the values in the browser, with the shape (frames, points)."""
    values = tab.page.evaluate(f"Array.from(getModel('{plot_name}-image').data.image[0])")
    return np.reshape(values, (point_count, -1)).T


def download_table(tab, plot_title):
    tab.click_button(f"Download {plot_title}")
    with tab.page.expect_download() as download_info:
        tab.page.get_by_text("CSV", exact=True).locator("visible=true").click()
    return np.loadtxt(download_info.value.path(), delimiter=",", skiprows=1)


def test_shipped_runs_play_and_are_shown_only_at_their_settings(open_tab):
    tab = open_tab("page=rollouts&theme=dark", width=1024)
    assert_plots_fit_viewport(tab)
    assert_controls_have_names(tab)
    tab.wait_for_text("MoNO (4 × U-Net, depth 1) lasted longer than U-Net (depth 1)")
    tab.wait_for_text("one seed")
    tab.wait_for_text("Both models are shallow")
    assert tab.get_line_labels("correlation") == SHALLOW_MODEL_LABELS
    assert tab.get_line_labels("rollout-error") == ["Persistence", *SHALLOW_MODEL_LABELS]

    wait_for_heatmap_size(tab, "rollout-b", FULL_KS_VALUE_COUNT)
    with tab.expect_data_change("profile", "wavelets-a"):
        tab.click_button("Play")
    tab.click_button("Pause")
    lead_time = tab.page.evaluate("getModel('correlation-cursor').location")
    assert lead_time > 0
    assert tab.page.evaluate("getModel('truth-cursor').location") == pytest.approx(1.4 + lead_time)

    tab.page.get_by_role("button", name="Advanced").click()
    with tab.expect_data_change("wavelets-a", "wavelets-b"):
        tab.select_option("Wavelet basis", "haar")
    assert "haar" in tab.page.evaluate("getPlotTitle('wavelets-a')")

    enter_text(tab, "Budget (s)", "-1")
    expect(tab.page.get_by_role("alert")).to_have_text(re.compile(r"^Budget \(s\) must be .* -1"))
    expect(tab.page.get_by_role("textbox", name="Budget (s)")).to_have_attribute("aria-invalid", "true")
    wait_for_empty_plots(tab)

    with tab.expect_data_change(*PLOT_NAMES[:4]):
        enter_text(tab, "Budget (s)", "60")
    tab.select_option("Backbone A", "ResNet")
    tab.wait_for_text("not trained at these settings")
    assert tab.get_data_checksum("rollout-a") == 0

    enter_text(tab, "Size", "paper")
    expect(tab.page.get_by_role("alert")).to_contain_text("Size 'paper' requires Backbone A")

    for preset in reversed(PRESETS):
        tab.click_button(preset.label)
        tab.wait_for_text(preset.explanation)
        expect(tab.page.locator(".verdict")).to_contain_text("one seed")

    tab.select_option("Equation or file", "Burgers")
    tab.expect_selected_option("Depth B", "auto")


def test_upload_keeps_its_corrections_and_runs_until_removed(open_tab, wave_trajectories):
    # The padding makes the upload take several chunks.
    np.savez("my waves.npz", height=wave_trajectories, padding=np.zeros(3_000_000))
    np.savez("other.npz", speed=wave_trajectories[:, :12], t=TIMES[:12])
    Path("damaged.npz").write_text("not an archive")

    tab = open_tab("page=rollouts&seconds=2")
    upload_file(tab, "my waves.npz")
    tab.wait_for_text("12 trajectories × 40 frames × 32 points")
    tab.expect_selected_option("Field", "height")
    tab.page.get_by_role("button", name="Correct what was inferred").click()
    enter_text(tab, "Frame spacing", "0.1")
    tab.expect_selected_option("Step size", "0.1")

    with tab.expect_data_change("rollout-a", "rollout-b", "correlation", "gate"):
        tab.click_button("Train")
    tab.wait_for_text("one seed")
    runs = core.runs()[-2:]
    assert tab.get_line_labels("correlation") == DEFAULT_MODEL_LABELS
    assert [run.settings["dt"] for run in runs] == [0.1, 0.1]

    # After 2 seconds of training either model can win, so the expected verdict is derived from the metrics.
    verdict = format_comparison({label: run.metrics for label, run in zip(DEFAULT_MODEL_LABELS, runs)})
    expect(tab.page.locator(".verdict")).to_contain_text(verdict)
    expect(tab.page.locator(".verdict")).not_to_contain_text("uncertainty")

    tab.page.reload()
    tab.wait_for_plots()
    expect(tab.page.locator(".verdict")).to_contain_text(verdict)

    upload_file(tab, "damaged.npz")
    expect(tab.page.get_by_role("alert")).to_contain_text("damaged.npz")
    tab.expect_selected_option("Field", "none")
    wait_for_empty_plots(tab)

    # At 4 times its frame spacing, this file has only 3 frames.
    upload_file(tab, "other.npz")
    tab.expect_selected_option("Field", "speed")
    assert "data_dt" not in tab.page.url
    tab.select_option("History B", "2")
    tab.select_option("Step size", "0.4")
    wait_for_heatmap_size(tab, "truth", 3 * 32)

    tab.select_option("History B", "4")
    tab.select_option("Equation or file", "uploads/my waves.npz")
    expect(tab.page.locator(".verdict")).to_contain_text(verdict)

    tab.click_button("Remove this upload")
    expect(tab.page.get_by_role("alert")).to_contain_text(runs[0].name)
    tab.click_button("Remove")
    tab.expect_selected_option("Field", "u")
    assert not Path(runs[0].settings["data"]).exists()


def test_short_trajectories_are_drawn_on_common_frames_and_own_coordinates(open_tab, server_home, wave_trajectories):
    path = server_home / "uploads" / "short.npz"
    path.parent.mkdir(exist_ok=True)
    u = wave_trajectories[:, :21]
    times = 0.5 + 0.001 * np.arange(21)
    np.savez(path, u=u, t=times, x=POSITIONS - np.pi)
    mono_run = train_stepper(path, history=4, size=4000)
    train_stepper(path, history=1, size=12000)

    tab = open_tab("page=rollouts&data=uploads/short.npz&a.history=4&b.history=1")
    tab.wait_for_text("They differ in size")
    truth = u[10, 3:]
    wait_for_heatmap_size(tab, "rollout-a", truth.size)
    expected_rollout = core.rollout(mono_run, start=u[10:11, :4], steps=17)[0]
    np.testing.assert_allclose(read_heatmap(tab, "truth", 32), truth, atol=1e-5)
    np.testing.assert_allclose(read_heatmap(tab, "rollout-a", 32)[1:], expected_rollout, atol=1e-5)
    np.testing.assert_allclose(read_heatmap(tab, "rollout-b", 32)[0], truth[0], atol=1e-5)

    tab.page.get_by_role("slider", name="Time cursor").press("ArrowRight")
    expect(tab.page.locator(".player output")).to_have_text("t = 0.504")

    table = download_table(tab, "Truth")
    np.testing.assert_allclose(np.unique(table[:, 0]), times[3:])
    np.testing.assert_allclose(np.unique(table[:, 1]), POSITIONS - np.pi, atol=1e-6)
