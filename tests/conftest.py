"""Fixtures that the whole suite shares."""

import dataclasses
import os
import shlex

# Tests run in parallel processes, so each uses one thread. These are read when NumPy and torch are imported.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pytest

import core


@pytest.fixture(autouse=True)
def home_directory(tmp_path, monkeypatch):
    """Give each test its own OPLAB_HOME, which is returned, and its own working directory."""
    directory = tmp_path / "home"
    monkeypatch.setenv("OPLAB_HOME", str(directory))
    monkeypatch.chdir(tmp_path)
    return directory


@pytest.fixture(scope="session")
def ks_file(tmp_path_factory):
    """The path of an HDF5 file with 10 short Kuramoto-Sivashinsky trajectories."""
    path = tmp_path_factory.mktemp("data") / "ks.h5"
    core.generate("ks", trajectories=10, t_end=16, seed=0, out=path, progress=False)
    return path


@pytest.fixture(scope="session")
def wave_trajectories():
    """Traveling waves of unit speed, with shape (12 trajectories, 40 frames, 32 points) and dt = 0.1."""
    x = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    t = 0.1 * np.arange(40)
    comoving_x = x - t[:, None]
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, 12, 1, 1))
    return np.sin(comoving_x + phases[0]) + 0.5 * np.sin(2 * comoving_x + phases[1])


@pytest.fixture
def small_family_config(monkeypatch):
    """Reduce the members and the held-out values of a family over one value, for tests that need little accuracy."""
    from core.tasks.ode_family import members, sizes

    small_size = dataclasses.replace(sizes.FAMILY_SIZES[1], member_count=16, degree=9)
    monkeypatch.setitem(sizes.FAMILY_SIZES, 1, small_size)
    monkeypatch.setitem(members.HELD_OUT_COUNTS, "valid", 2)
    monkeypatch.setitem(members.HELD_OUT_COUNTS, "test", 2)


@pytest.fixture
def run_cli(capsys):
    """A function that runs an `oplab` command line in this process, and returns (exit code, stdout, stderr)."""
    from core.cli.main import main

    def run_command_line(command_line):
        exit_code = main(shlex.split(command_line))
        stdout, stderr = capsys.readouterr()
        return exit_code, stdout, stderr

    return run_command_line


@pytest.fixture
def write_equations(tmp_path):
    """A function that writes its arguments as the lines of system.ode, and returns that file's path."""

    def write_lines(*lines):
        path = tmp_path / "system.ode"
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    return write_lines


@pytest.fixture(scope="module")
def browser():
    """A headless Chromium. The test is skipped if none is installed.

    Its scope is one module, because Playwright runs an asyncio loop in the main thread until it is closed.
    """
    from playwright.sync_api import Error

    from tests.helpers.browser import launch_chromium

    try:
        with launch_chromium() as chromium:
            yield chromium
    except Error as error:
        if "Executable doesn't exist" not in str(error):
            raise
        pytest.skip("needs a browser: install Chromium, or run `.venv/bin/playwright install chromium`")
