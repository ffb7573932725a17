"""The dashboard in headless Chromium, which shares this machine's cores with the server.

The part `targets` measures the four speed targets. If BASELINE names another checkout, it measures that one too.
"""

import os
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from common import REPOSITORY_ROOT, Row, print_table, run_oplab, run_parts, use_empty_home

import core
from core.tracking.run_format import RunStatus
from tests.helpers.browser import BrowserTab, launch_chromium, start_server

SERVER_LOG_PATH = Path("log")
PAGE_NAMES = ("steep", "rollouts", "runs")

SERVER_WARMUP_SECONDS = 10  # The server imports torch in the background.
SESSION_EXPIRY_SECONDS = 40  # Bokeh keeps the session of a closed tab for 30 s.
PLAYBACK_SECONDS = 5
LIVE_ROLLOUT_SECONDS = 12
SLIDER_STEP_COUNT = 30
SLIDER_PAUSE_SECONDS = 0.3
OPENING_COUNT = 3
MAX_WATCHED_PROGRESS = 0.97  # Later updates are excluded, because scoring pauses them.

# It is resolved before a part changes the working directory.
BASELINE_CHECKOUT = Path(os.environ["BASELINE"]).resolve() if os.environ.get("BASELINE") else None
TARGETS = {
    "A slider step to painted plots, median (ms)": "80",
    "A new tab to the first plot, median (s)": "3",
    "Playback (frames a second)": "30",
    "Live rollouts while both models train (a second)": "1",
}

# Sets `paintLatency` to the milliseconds from a key press to the end of the last frame in which a plot is painted.
RECORD_PAINT_LATENCY = """() => {
  const clearRect = CanvasRenderingContext2D.prototype.clearRect
  let pressTime = 0

  function recordPress() {
    pressTime = performance.now()
    window.paintLatency = null
  }

  function recordPaint() {
    window.paintLatency = performance.now() - pressTime
  }

  addEventListener("keydown", recordPress, true)
  CanvasRenderingContext2D.prototype.clearRect = function (...bounds) {
    setTimeout(recordPaint)
    clearRect.apply(this, bounds)
  }
}"""
# Records in `updateTimes` when a plot gets new data. It polls, because a plot can replace its data sources.
RECORD_UPDATE_TIMES = """(plotName) => {
  const pollMilliseconds = 100
  let previousChecksum = getDataChecksum(plotName)
  window.updateTimes = []

  setInterval(() => {
    const checksum = getDataChecksum(plotName)
    if (checksum !== 0 && checksum !== previousChecksum) {
      updateTimes.push(performance.now())
      previousChecksum = checksum
    }
  }, pollMilliseconds)
}"""
COUNT_PLAYED_FRAMES = """() => {
  window.frameCount = 0
  getModel("truth-cursor").properties.location.change.connect(() => frameCount++)
}"""


class LiveCase(NamedTuple):
    """The same training, started from a page and from the command line."""

    label: str
    query: str
    command_line: str
    plot_name: str


# Each trains one model, which leaves the other core to the browser and the server.
LIVE_CASES = (
    LiveCase("fit", "system=goodwin&models=pinn&recipe=fast", "fit goodwin --model pinn --seconds 20", "error"),
    LiveCase("rollout", "page=rollouts&b.history=1&seconds=20", "train ks --seconds 20", "correlation"),
)


def measure_opening(browser: Any, url: str, query: str, start_time: float) -> tuple[float, float]:
    """Open and close a tab. Return the seconds from `start_time` to its first plot, and to all its plots."""
    tab = BrowserTab(browser, url, query)
    all_plots_seconds = time.perf_counter() - start_time
    tab.page.close()
    return tab.first_plot_time - start_time, all_plots_seconds


def measure_median_opening(browser: Any, url: str, query: str) -> list[float]:
    """Return the medians of `measure_opening` over `OPENING_COUNT` tabs, each with an empty browser cache."""
    samples = [measure_opening(browser, url, query, time.perf_counter()) for _ in range(OPENING_COUNT)]
    return [statistics.median(durations) for durations in zip(*samples)]


def measure_openings() -> Iterator[Row]:
    with launch_chromium() as browser:
        launch_time = time.perf_counter()
        with start_server(SERVER_LOG_PATH) as server:
            yield ["From `panel serve`", *measure_opening(browser, server.url, "", launch_time)]
            time.sleep(SERVER_WARMUP_SECONDS)

            for page_name in PAGE_NAMES:
                query = f"page={page_name}"
                medians = measure_median_opening(browser, server.url, query)
                yield [f"A new tab, empty browser cache: {page_name}", *medians]


def benchmark_opening() -> None:
    print_table(["Opening", "To the first plot (s)", "To all plots (s)"], measure_openings())


def measure_slider_milliseconds(tab: BrowserTab) -> float:
    tab.page.evaluate(RECORD_PAINT_LATENCY)
    tab.page.get_by_role("slider", name="steepness").focus()

    latencies = []
    for _ in range(SLIDER_STEP_COUNT):
        tab.page.keyboard.press("ArrowRight")
        time.sleep(SLIDER_PAUSE_SECONDS)
        tab.wait_until("window.paintLatency")
        latencies.append(tab.page.evaluate("paintLatency"))
    return statistics.median(latencies)


def measure_playback_frame_rate(tab: BrowserTab) -> float:
    tab.page.evaluate(COUNT_PLAYED_FRAMES)
    tab.click_button("Play")
    initial_count = tab.page.evaluate("frameCount")
    time.sleep(PLAYBACK_SECONDS)
    return (tab.page.evaluate("frameCount") - initial_count) / PLAYBACK_SECONDS


def measure_interactions() -> Iterator[Row]:
    with launch_chromium() as browser, start_server(SERVER_LOG_PATH) as server:
        tab = BrowserTab(browser, server.url)
        time.sleep(SERVER_WARMUP_SECONDS)
        yield ["A slider step to changed plots, median (ms)", measure_slider_milliseconds(tab)]
        tab.page.close()

        tab = BrowserTab(browser, server.url, "models=mawno&recipe=paper&seconds=600")
        tab.click_button("Train")
        tab.wait_for_text("s left")
        yield ["The same while a model trains (ms)", measure_slider_milliseconds(tab)]
        core.stop(core.runs()[-1])
        tab.page.close()

        tab = BrowserTab(browser, server.url, "page=rollouts")
        time.sleep(2)
        yield ["Playback (frames a second)", measure_playback_frame_rate(tab)]


def benchmark_interactions() -> None:
    print_table(["Moving", "Figure"], measure_interactions())


def train_and_watch(tab: BrowserTab, plot_name: str) -> tuple[float, float]:
    """Press Train. Return the seconds to the first update of the plot, and its updates per second after that."""
    tab.page.evaluate(RECORD_UPDATE_TIMES, plot_name)
    tab.page.get_by_role("button", name="Train", exact=True).focus()
    press_milliseconds = tab.page.evaluate("performance.now()")
    tab.page.keyboard.press("Enter")
    tab.wait_until("updateTimes.length")

    run = core.runs()[-1]
    while run.status == RunStatus.RUNNING and run.read_record()["progress"] < MAX_WATCHED_PROGRESS:
        time.sleep(0.5)
    update_milliseconds = tab.page.evaluate("updateTimes")
    tab.wait_for_text("finished")

    first_update_seconds = (update_milliseconds[0] - press_milliseconds) / 1000
    watched_seconds = (update_milliseconds[-1] - update_milliseconds[0]) / 1000
    return first_update_seconds, (len(update_milliseconds) - 1) / watched_seconds


def compute_steps_per_second(summary: dict[str, Any]) -> float:
    return summary["steps"] / summary["seconds"]


def measure_live_updates(case: LiveCase) -> Row:
    command_summary = run_oplab(*case.command_line.split())
    core.show(command_summary["run"]).delete()

    with launch_chromium() as browser, start_server(SERVER_LOG_PATH) as server:
        tab = BrowserTab(browser, server.url, case.query)
        time.sleep(SERVER_WARMUP_SECONDS)
        first_update_seconds, updates_per_second = train_and_watch(tab, case.plot_name)

    page_summary = core.runs()[-1].summary()
    slowdown = 1 - compute_steps_per_second(page_summary) / compute_steps_per_second(command_summary)
    return [case.label, first_update_seconds, updates_per_second, f"{slowdown:.0%}"]


def benchmark_live_updates() -> None:
    columns = ["Live updates", "Train to the first (s)", "A second", "Steps lost, against the command"]
    print_table(columns, map(measure_live_updates, LIVE_CASES))


def measure_visitors() -> Iterator[Row]:
    with launch_chromium() as browser, start_server(SERVER_LOG_PATH) as server:
        tabs = [BrowserTab(browser, server.url, f"set.B={b}") for b in (3.0, 3.5, 4.0, 4.5, 5.0)]
        for tab in tabs:
            with tab.expect_data_change("trajectories"):
                tab.page.get_by_role("slider", name="steepness").press("ArrowRight")

        checksums = {tab.get_data_checksum("trajectories") for tab in tabs}
        yield ["Different views among five visitors", len(checksums)]
        yield ["Errors in their consoles", sum(len(tab.errors) for tab in tabs)]
        for tab in tabs:
            tab.page.close()

        server_process = psutil.Process(server.process.pid)
        initial_bytes = server_process.memory_info().rss
        for index in range(50):
            page_name = PAGE_NAMES[index % len(PAGE_NAMES)]
            BrowserTab(browser, server.url, f"page={page_name}").page.close()
        time.sleep(SESSION_EXPIRY_SECONDS)

        growth_bytes = server_process.memory_info().rss - initial_bytes
        yield ["Growth of the server after 50 tabs (MB)", growth_bytes // 2**20]
        yield ["Errors in the server's log", SERVER_LOG_PATH.read_text().count("Traceback")]


def benchmark_visitors() -> None:
    print_table(["Visitors", "Figure"], measure_visitors())


def measure_live_rollout_rate(tab: BrowserTab) -> float:
    """Press Train, and return the updates per second of model A's rollout, from its second update on."""
    tab.page.evaluate(RECORD_UPDATE_TIMES, "rollout-a")
    tab.click_button("Train")
    tab.wait_until("updateTimes.length >= 2")

    initial_count = tab.page.evaluate("updateTimes.length")
    time.sleep(LIVE_ROLLOUT_SECONDS)
    update_count = tab.page.evaluate("updateTimes.length") - initial_count

    tab.click_button("Stop")
    tab.page.get_by_text("Press Resume").nth(1).wait_for()
    return update_count / LIVE_ROLLOUT_SECONDS


def measure_targets(checkout: Path) -> list[float]:
    """Serve `checkout` from an empty home directory, and return its figures in the order of `TARGETS`."""
    with use_empty_home(), launch_chromium() as browser, start_server(SERVER_LOG_PATH, checkout=checkout) as server:
        tab = BrowserTab(browser, server.url)
        tab.wait_for_text("predicted")
        time.sleep(SERVER_WARMUP_SECONDS)
        slider_milliseconds = measure_slider_milliseconds(tab)
        tab.page.close()

        first_plot_seconds, _ = measure_median_opening(browser, server.url, "")

        tab = BrowserTab(browser, server.url, "page=rollouts&seconds=600")
        time.sleep(2)
        frame_rate = measure_playback_frame_rate(tab)
        tab.click_button("Pause")
        return [slider_milliseconds, first_plot_seconds, frame_rate, measure_live_rollout_rate(tab)]


def benchmark_targets() -> None:
    figures_by_column = {"This checkout": measure_targets(REPOSITORY_ROOT)}
    if BASELINE_CHECKOUT is not None:
        figures_by_column["Baseline"] = measure_targets(BASELINE_CHECKOUT)

    rows = zip(TARGETS, TARGETS.values(), *figures_by_column.values())
    print_table(["What", "Target", *figures_by_column], rows)


PARTS = {
    "targets": benchmark_targets,
    "opening": benchmark_opening,
    "moving": benchmark_interactions,
    "watching": benchmark_live_updates,
    "visitors": benchmark_visitors,
}

if __name__ == "__main__":
    run_parts(__doc__, PARTS)
