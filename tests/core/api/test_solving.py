"""`solve`: its start time, its output times, scans and failures."""

import json

import numpy as np
import pytest

import core
from core.cli.main import main


@pytest.fixture
def decay_path(write_equations):
    return write_equations("x' = -k*x", "x(0) = 1", "k = 1", "t_end = 2")


def test_solve_command_takes_negative_times(decay_path, tmp_path):
    path = tmp_path / "x.csv"

    assert main(["solve", str(decay_path), "--t-start", "-2e0", "--times", "-1,0,0.5", "--out", str(path)]) == 0

    t, x = np.loadtxt(path, delimiter=",", skiprows=1).T
    assert t.tolist() == [-1, 0, 0.5]
    np.testing.assert_allclose(x, np.exp(-2 - t), rtol=1e-10)


def test_solve_broadcasts_a_scan(decay_path, tmp_path):
    rates = np.array([[1.0], [2.0]])
    starts = [1, 2, 3]

    t, y, _ = core.solve(decay_path, parameters={"k": rates, "x(0)": starts}, points=4, out=tmp_path / "scan.csv")

    np.testing.assert_allclose(y[..., 0], np.array(starts)[:, None] * np.exp(-rates[..., None] * t), rtol=1e-10)
    k, start, time, x = np.loadtxt(tmp_path / "scan.csv", delimiter=",", skiprows=1).T
    np.testing.assert_allclose(x, start * np.exp(-k * time), rtol=1e-10)


def test_solve_scan_names_the_members_that_fail(write_equations):
    path = write_equations("x' = k*x^2", "x(0) = 1", "k = 1")

    trajectory = core.solve(path, parameters={"k": [-1, 1]}, times=[3])

    np.testing.assert_allclose(trajectory.y.ravel(), [0.25, np.nan])
    assert trajectory.message.startswith("With k = 1: The solution blows up at t = 1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": [1, 0.5]}, "got 0.5 after 1"),
        ({"times": "1,x"}, "got 'x'"),
        ({"times": [np.nan]}, "finite numbers"),
        ({"times": []}, "finite numbers"),
        ({"times": [-1, 1]}, "must not precede the start time"),
        ({"times": [1], "t_end": 3}, "mutually exclusive"),
        ({"t_start": 1, "t_end": 0.5}, "above the start time"),
        ({"parameters": {"k": [1, np.inf]}}, "k must be a finite number"),
        ({"parameters": {"k": [1, 2], "x(0)": [1, 2, 3]}}, "broadcast"),
        ({"parameters": {"K": [1, 2]}}, "Did you mean 'k'"),
    ],
)
def test_solve_rejects_invalid_options(decay_path, options, message):
    with pytest.raises(core.InputError, match=message):
        core.solve(decay_path, **options)


def test_solve_raises_for_a_violated_constraint(write_equations):
    with pytest.raises(core.InputError, match="violated at t = 1"):
        core.solve(write_equations("x' = -1", "x(0) = 1", "require x > 0", "t_end = 2"))


def test_solve_command_names_a_non_finite_rate(write_equations, tmp_path, capsys):
    path = write_equations("x' = sqrt(1 - t)", "x(0) = 0", "t_end = 2")

    assert main(["solve", str(path), "--out", str(tmp_path / "x.csv"), "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["message"].startswith("The rate of x is not finite at t = 1")
