"""A dashboard server and a headless browser, for the dashboard's tests and for the benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

REPOSITORY_ROOT = Path(__file__).parents[2]
LOOPBACK_ADDRESS = "127.0.0.1"
TIMEOUT_MILLISECONDS = 90_000
BROWSER_POLL_MILLISECONDS = 25
SERVER_POLL_SECONDS = 0.02

# For each page, and for each study that is opened directly, one of the plots that are drawn last.
FINAL_PLOT_NAMES = ["attention", "spectra", "score", "history-1", "mono-1", "systems-1"]

# Functions for the JavaScript conditions that `BrowserTab.wait_until` evaluates.
PAGE_FUNCTIONS = """
// The document keeps a replaced figure for a while, under the same name.
window.getModel = (name) => [...window.Bokeh?.documents[0]?.all_models ?? []].findLast((model) => model.name === name)

window.isDrawn = (plotName) => {
  const plot = getModel(plotName)
  return plot && Bokeh.index.find_one(plot)?.has_finished()
}

window.isPainted = (plotName) => {
  const minColorCount = 20
  const plot = getModel(plotName)
  const canvas = plot && Bokeh.index.find_one(plot)?.canvas_view.primary.canvas
  if (!canvas?.isConnected || !canvas.width) {
    return false
  }
  const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
  const colors = new Set(new Uint32Array(pixels.buffer))
  return colors.size > minColorCount
}

window.getPlotTitle = (plotName) => getModel(plotName)?.title.text

window.getCurveSources = (plotName) => {
  const sources = getModel(plotName)?.renderers.map((renderer) => renderer.data_source) ?? []
  return sources.filter((source) => source.name?.startsWith(`${plotName}-curve-`))
}

window.getLineLabels = (plotName) => {
  const sources = getCurveSources(plotName).filter((source) => source.data.y.length > 0)
  return [...new Set(sources.map((source) => source.tags[0]))]
}

window.getDataChecksum = (plotName) => {
  const lines = getCurveSources(plotName).map((source) => source.data.y)
  const images = getModel(`${plotName}-image`)?.data.image
  let checksum = 0
  for (const values of images ?? lines) {
    for (const value of values) {
      checksum += Math.abs(value) || 0
    }
  }
  return checksum
}
"""


class Server(NamedTuple):
    url: str
    process: subprocess.Popen


def find_free_port():
    with socket.create_server((LOOPBACK_ADDRESS, 0)) as listener:
        return listener.getsockname()[1]


def _is_port_open(port):
    with socket.socket() as client:
        return client.connect_ex((LOOPBACK_ADDRESS, port)) == 0


@contextmanager
def start_server(log_path, command=None, *, checkout=REPOSITORY_ROOT):
    """Serve the dashboard on a free loopback port, and yield a `Server`.

    Args:
        log_path: The file to which the server's output is appended.
        command: The server's command line without `--port`; by default `panel serve`.
        checkout: The copy of the project that the default command serves.
    """
    port = find_free_port()
    host = f"{LOOPBACK_ADDRESS}:{port}"
    environment = dict(os.environ)
    if command is None:
        environment["PYTHONPATH"] = str(checkout)
        command = [sys.executable, "-m", "panel", "serve", checkout / "dashboard" / "app.py"]
        command += ["--address", LOOPBACK_ADDRESS, f"--allow-websocket-origin={host}"]
    argv = [*command, "--port", str(port)]

    with (
        log_path.open("a") as log_file,
        subprocess.Popen(argv, stdout=log_file, stderr=log_file, env=environment) as process,
    ):
        try:
            while process.poll() is None and not _is_port_open(port):
                time.sleep(SERVER_POLL_SECONDS)
            yield Server(f"http://{host}/app", process)
        finally:
            process.terminate()


@contextmanager
def launch_chromium():
    """Yield a headless browser: the system's Chromium if there is one, or else Playwright's."""
    executable_path = shutil.which("chromium") or shutil.which("google-chrome")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable_path, args=["--disable-gpu"]) as browser,
    ):
        yield browser


class BrowserTab:
    """A tab that shows the dashboard. The constructor returns once the plots are drawn.

    Args:
        browser: The browser from `launch_chromium`, or one of its contexts, whose tabs share their cookies.
        url: The dashboard's URL.
        query: The query string, without the question mark.
        width: The viewport's width in pixels.
        height: The viewport's height in pixels.
        login: The user name and the password, if the server asks for them.

    Attributes:
        page: The Playwright page.
        errors: Uncaught exceptions, console errors, and the URLs of requests to any other host.
        first_plot_time: The value of `time.perf_counter()` when the first plot appeared.
    """

    def __init__(self, browser, url, query="", *, width=1440, height=900, login=None):
        self.errors = []
        self._host = urlsplit(url).netloc

        self.page = browser.new_page()
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.set_default_timeout(TIMEOUT_MILLISECONDS)
        self.page.add_init_script(PAGE_FUNCTIONS)
        self.page.on("pageerror", self._record_exception)
        self.page.on("console", self._record_console_error)
        self.page.on("request", self._record_external_request)

        self.page.goto(f"{url}?{query}", wait_until="commit")
        if login:
            self._log_in(*login)
        self.wait_for_plots()

    def _record_exception(self, error):
        self.errors.append(str(error))

    def _record_console_error(self, message):
        if message.type == "error":
            self.errors.append(message.text)

    def _record_external_request(self, request):
        if request.url.startswith("http") and self._host not in request.url:
            self.errors.append(request.url)

    def _log_in(self, username, password):
        self.page.locator("input[name=username]").fill(username)
        self.page.locator("input[name=password]").fill(password)
        self.page.keyboard.press("Enter")

    def wait_for_plots(self):
        """Wait for the first plot, set `first_plot_time`, and wait for the remaining plots."""
        self.wait_until("window.Bokeh?.documents[0]?.is_idle")
        self.page.locator(".bk-Canvas").first.wait_for()
        self.first_plot_time = time.perf_counter()
        self.wait_until(f"{FINAL_PLOT_NAMES}.some(isDrawn)")

    def wait_until(self, condition):
        """Wait until the JavaScript expression `condition` is truthy."""
        self.page.wait_for_function(condition, polling=BROWSER_POLL_MILLISECONDS)

    def wait_for_text(self, text):
        """Wait until `text`, a substring or a compiled pattern, is visible."""
        self.page.get_by_text(text).first.wait_for()

    def click_button(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def select_option(self, label, option):
        self.page.get_by_role("combobox", name=label).select_option(label=option)

    def get_selected_option(self, label):
        return self._locate_selected_option(label).text_content()

    def expect_selected_option(self, label, option):
        expect(self._locate_selected_option(label)).to_have_text(option)

    def _locate_selected_option(self, label):
        return self.page.get_by_role("combobox", name=label).locator("option:checked")

    def get_line_labels(self, plot_name):
        return self.page.evaluate("getLineLabels", plot_name)

    def get_data_checksum(self, plot_name):
        """Return the sum of the absolute plotted values, which is 0 for an empty plot."""
        return self.page.evaluate("getDataChecksum", plot_name)

    @contextmanager
    def expect_data_change(self, *plot_names):
        """On exit, wait until each plot is non-empty and has different data than on entry."""
        old_checksums = {plot_name: self.get_data_checksum(plot_name) for plot_name in plot_names}
        yield
        for plot_name, old_checksum in old_checksums.items():
            self.wait_until(f"![0, {old_checksum!r}].includes(getDataChecksum({plot_name!r}))")
