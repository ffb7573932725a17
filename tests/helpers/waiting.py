"""Helpers for tests that wait for runs in other processes."""

import time

import core

TIMEOUT_SECONDS = 120
POLL_INTERVAL_SECONDS = 0.05


def list_user_runs():
    """Return every run that is not shipped."""
    return [run for run in core.runs() if not run.is_shipped]


def wait_until(condition):
    """Poll `condition` until it returns a true value, and fail the test after `TIMEOUT_SECONDS`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"The condition is still false after {TIMEOUT_SECONDS} seconds."
        time.sleep(POLL_INTERVAL_SECONDS)
