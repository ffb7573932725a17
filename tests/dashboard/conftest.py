"""One dashboard server for all tests of a process, and browser tabs that are checked for errors."""

import contextlib
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

import core
from tests.helpers.browser import TIMEOUT_MILLISECONDS, BrowserTab, start_server

STORED_RUNS_DIRECTORY = Path(__file__).parents[1] / "data" / "format-1"
DAMAGED_FILES_BY_RUN = {"family": "equations.ode", "fit": "status.json", "train": "snapshot.npz"}
SERVER_LOG_FILE = "server.log"

expect.set_options(timeout=TIMEOUT_MILLISECONDS)


@pytest.fixture(scope="session")
def server_home(tmp_path_factory):
    """The server's OPLAB_HOME. It contains damaged runs, so that every page is tested in their presence."""
    directory = tmp_path_factory.mktemp("dashboard")
    for run_name, file_name in DAMAGED_FILES_BY_RUN.items():
        run_directory = directory / "runs" / f"damaged-{run_name}"
        shutil.copytree(STORED_RUNS_DIRECTORY / run_name, run_directory)
        (run_directory / file_name).write_text("{")
    return directory


@pytest.fixture(scope="session")
def server(server_home):
    with contextlib.ExitStack() as stack:
        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.setenv("OPLAB_HOME", str(server_home))
            running_server = stack.enter_context(start_server(server_home / SERVER_LOG_FILE))
        yield running_server


@pytest.fixture
def open_tab(browser, server, server_home, home_directory, monkeypatch):
    """A function that opens a `BrowserTab` at a query. The test fails if the browser or the server logs an error.

    It also replaces the test's `home_directory` with the server's, so that both see the same runs.
    """
    monkeypatch.setenv("OPLAB_HOME", str(server_home))
    tabs = []

    def open_browser_tab(query="", *, width=1440):
        tab = BrowserTab(browser, server.url, query, width=width)
        tabs.append(tab)
        return tab

    yield open_browser_tab

    browser_errors = []
    for tab in tabs:
        tab.page.close()
        browser_errors += tab.errors
    for run in core.runs():
        core.stop(run)

    server_output = (server_home / SERVER_LOG_FILE).read_text()
    assert browser_errors == []
    assert "Traceback" not in server_output
