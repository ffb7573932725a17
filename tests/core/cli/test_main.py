"""The `oplab` command: its output, its error messages and its exit codes."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import core
from core.execution.formatting import format_repeat_command


@pytest.mark.parametrize(
    ("command_line", "expected_text"),
    [
        ("fit bruselator", "'brusselator'"),
        ("fit brusselator --set b=3", "'B'"),
        ("fit brusselator --set B", "NAME=VALUE"),
        ("fit brusselator --set B=nan", "finite"),
        ("fit brusselator --set B=3,5", "finite"),
        ("fit brusselator --set B=3:5", "finite"),
        ("fit brusselator --wavelet sim9", "'sym9'"),
        ("fit brusselator --points 1000 --levels 9", "1 to 5"),
        ("fit brusselator --t-end 0", "above the start time, 0"),
        ("fit brusselator --t-end inf", "got inf"),
        ("fit brusselator --seconds nan", "above 0"),
        ("fit brusselator --seconds 1 --steps 1", "mutually exclusive"),
        ("fit brusselator --device cuda:99", "'cuda:99' is not available"),
        ("fit brusselator --out nowhere/fit.csv", "nowhere"),
        ("fit brusselator --name ../outside", "'../outside'"),
        ("fit brusselator --name brusselator-family", "exists"),
        ("fit brusselator --secnds 3", "'--seconds'"),
        ("fit missing.txt", "missing.txt does not exist"),
        ("solve mpf --out mpf.xlsx", ".npz or .csv"),
        ("family brusselator --vary B=6:2", "lower first"),
        ("family brusselator --vary B=6", "lower first"),
        ("family brusselator --vary B", "NAME=LOW:HIGH"),
        ("predict brusselator-family --set B=9 --out p.csv", "2 to 8"),
        ("predict ks-mono --out p.csv", "`oplab rollout`"),
        ("rollout mpf-fit --start start.npy --steps 1 --out u.npy", "`oplab predict`"),
        ("generate kss --out u.h5", "'ks'"),
        ("train ks --history 0", "from 1 to 8"),
        ("train ks --dt 0.3", "0.2 or 0.4"),
        ("train ks --model wno --size paper", "unet or fno"),
        ("train missing.h5", "missing.h5 does not exist"),
        ("show brusselator-famly", "'brusselator-family'"),
        ("resume brusselator-family", "shipped"),
        ("fit brusselator --points 2000000", "1,048,576"),
        ("fit brusselator --points 1000000 --levels 1", "of memory"),
        ("fit brusselator --points 1000000 --width 256 --blocks 16 --levels 2 --model wno", "of memory"),
        ("generate ks --trajectories 100000 --t-end 1000000 --out u.h5", "fewer trajectories"),
        ("generate ks --t-end 1e14 --out u.h5", "at most 10,000,000 frames"),
        ("train ks --size 300000000", "200,000,000"),
        ("fitt", "'fit'"),
    ],
)
def test_main_reports_invalid_input_in_one_line_and_leaves_no_run(run_cli, home_directory, command_line, expected_text):
    exit_code, stdout, stderr = run_cli(command_line)

    assert exit_code == 2
    assert stdout == ""
    assert stderr.count("\n") == 1
    assert expected_text in stderr
    assert not list(home_directory.glob("runs/*"))


@pytest.mark.parametrize(
    ("command_line", "expected_text"),
    [
        ("fit mpf --t-end 0", "oplab: --t-end must be"),
        ("fit mpf --seconds 1 --steps 2", "oplab: --seconds and --steps are mutually exclusive"),
        ("fit mpf --set k1=nan", "In --set,"),
        ("solve mpf --out mpf.xlsx", "oplab: --out must end in"),
        ("evaluate mpf-fit --data u.h5", "omit --data."),
        ("inspect ks", "oplab: DATA must be a trajectory file"),
        ("generate kss --out u.h5", "oplab: Unknown EQUATION 'kss'"),
    ],
)
def test_main_names_settings_as_flags_or_metavars(run_cli, command_line, expected_text):
    _, _, stderr = run_cli(command_line)

    assert expected_text in stderr


def test_main_names_settings_of_a_study_file_by_their_keys(run_cli):
    Path("invalid.toml").write_text("[base]\nt_end = 0")

    _, _, stderr = run_cli("study invalid.toml")

    assert ": t_end must be" in stderr


def test_main_does_not_import_slow_libraries_to_parse_a_command():
    code = "import sys; from core.cli.main import main; main(['fitt']); print(*sys.modules)"

    loaded_modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert "argparse" in loaded_modules
    assert loaded_modules.isdisjoint({"numpy", "param", "rich", "filelock"})


def test_solve_writes_the_same_values_in_both_formats(run_cli):
    for suffix in ("npz", "csv"):
        exit_code, _, _ = run_cli(f"solve brusselator --set B=5 --set 'X(0)=2' --points 101 --out s.{suffix}")
        assert exit_code == 0

    arrays = np.load("s.npz")
    table = np.genfromtxt("s.csv", delimiter=",", names=True)
    assert table.dtype.names == ("t", *arrays["names"])
    assert arrays["y"][0, 0] == 2
    np.testing.assert_array_equal(table["Y"], arrays["y"][:, 1])


def test_fit_that_does_not_converge_exits_with_1_and_still_writes_output(run_cli):
    exit_code, stdout, stderr = run_cli("fit mpf --steps 3 --name short --out short.npz --json")

    summary = json.loads(stdout)
    assert exit_code == 1
    assert summary["status"] == "not converged"
    assert summary["steps"] == 3
    assert "short" in stderr
    assert np.load("short.npz")["y"].shape == (8192, 2)

    exit_code, stdout, _ = run_cli("show short --json")
    assert exit_code == 0
    assert json.loads(stdout) == summary

    _, stdout, _ = run_cli("runs --json")
    assert json.loads(stdout)[-1] == summary


def test_repeat_command_reproduces_the_run(run_cli):
    run_cli("fit brusselator --set 'Y(0)=1.5' --wavelet db4 --no-ramps --steps 12 --seed 3 --name first")
    first_run = core.show("first")
    command_line = format_repeat_command(first_run.kind, first_run.settings).removeprefix("oplab")

    _, stdout, _ = run_cli(f"{command_line} --json")

    summary = json.loads(stdout)
    assert summary["settings"] == first_run.settings
    assert summary["metrics"] == first_run.metrics


def test_generate_train_rollout_and_evaluate_work_together(run_cli):
    np.save("start.npy", core.generate("brusselator-pde", trajectories=2, seed=0, t_end=0.4, progress=False))
    command_lines = [
        "generate brusselator-pde --trajectories 3 --t-end 2 --seed 0 --out u.h5",
        "train u.h5 --history 2 --steps 30 --size 2000 --name model",
        "rollout model --start start.npy --steps 4 --out next.npy",
    ]
    for command_line in command_lines:
        exit_code, _, stderr = run_cli(command_line)
        assert exit_code == 0, stderr

    assert np.load("next.npy").shape == (2, 4, 2, 256)

    _, stdout, _ = run_cli("evaluate model --data u.h5 --json")
    assert json.loads(stdout)["metrics"]["diverged"] == 0
