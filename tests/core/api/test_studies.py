"""`core.study` on this machine."""

import csv
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import core
from core.studies.config import load_study
from core.studies.results import read_results
from core.studies.storage import load_stored_study
from core.studies.trials import plan_trials
from tests.helpers.studies import write_study_file
from tests.helpers.waiting import list_user_runs, wait_until


def test_study_reuses_runs_and_continues_past_an_invalid_trial():
    path = write_study_file()
    existing_run = core.fit("decay.ode", model="wno", levels=1, points=64, steps=30, seed=1, progress=False)

    result = core.study(path, out="out", progress=False)

    with Path("out/results.csv").open() as file:
        rows = list(csv.DictReader(file))
    outcomes = [(row["model"], row["levels"], row["status"] == "failed") for row in rows]
    outcomes_per_seed = [("pinn", "", False), ("wno", "1", False), ("wno", "9", True)]
    assert outcomes == 2 * outcomes_per_seed
    assert "levels" in rows[2]["message"]
    assert rows[4]["run"] == existing_run.name
    assert float(rows[4]["relative_l2"]) == existing_run.metrics["relative_l2"]
    assert len(list_user_runs()) == 4

    report = Path("out/report.html").read_text(encoding="utf-8")
    assert not re.search(r"<script[^>]*src=", report)

    # A second call trains nothing.
    assert core.study(path, progress=False).rows == result.rows
    assert len(list_user_runs()) == 4

    # Runs of other equations are not reused.
    Path("decay.ode").write_text("x' = -2*x\nx(0) = 1\nt_end = 1")
    assert not any(trial.run for trial in plan_trials(load_study(path)))


def test_study_resumes_after_interrupt():
    path = write_study_file('seeds = 3\nsteps = 80\nbase = {system = "decay.ode", points = 64, recipe = "paper"}')
    command = [sys.executable, "-m", "core.cli", "study", path]

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: any(run.read_record()["steps"] for run in list_user_runs()))
        process.send_signal(signal.SIGINT)
        stderr = process.stderr.read()

    assert "Time left: about" in stderr
    assert "same command again" in stderr
    _, results_path = load_stored_study("small", "default")
    assert {row["status"] for row in read_results(results_path)}.isdisjoint({"queued", "running"})

    result = core.study(path, progress=False)

    assert [row["steps"] for row in result.rows] == [80, 80, 80]
    assert len(list_user_runs()) == 3


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("[vary]\nmodle = ['wno']", "'model'"),
        ("[vary]\nmodel = ['wn']", "'wno'"),
        ("sedes = 3", "'seeds'"),
        ("[vary\n", "line 1"),
        ("[vary]\nmodel = []", "got 0 trials"),
        ("seeds = 100\n[vary]\nblocks = [1, 2, 3, 4, 5, 6, 7, 8]\nwidth = [2, 3, 4, 5, 6, 7, 8]", "5,000"),
        ("[base]\nsystem = 'missing.ode'", "does not exist"),
        ("[base]\nseed = 1", "set seeds at the top"),
        ("command = 'trian'", "'train'"),
        ("[[figures]]\nx = 'model'", "requires y"),
    ],
)
def test_study_rejects_invalid_file_before_creating_a_run(text, expected_message):
    with pytest.raises(core.InputError, match=expected_message):
        core.study(write_study_file(text))

    assert not list_user_runs()
