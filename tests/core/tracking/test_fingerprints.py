"""A run notices that its data file has changed, and accepts one that was only touched or copied."""

import hashlib
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import core
from core.execution.launch import requeue_runs
from core.studies.config import load_study
from core.studies.trials import plan_trials
from core.tracking.fingerprints import check_data_files
from core.tracking.run_format import ARRAY_FILE, FINGERPRINTS_FILE
from core.utils import checksums
from dashboard.services import run_cache
from tests.helpers.studies import write_study_file

STUDY = 'seeds = 1\nsteps = 2\nbase = {{data = "{path}", dt = 0.1, size = 500}}'


@pytest.fixture(scope="module")
def trained_directory(tmp_path_factory, wave_trajectories):
    """A directory with data.npy, and a home directory with the run "mine" that was trained on it."""
    directory = tmp_path_factory.mktemp("trained")
    np.save(directory / "data.npy", wave_trajectories)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPLAB_HOME", str(directory / "home"))
        core.train(directory / "data.npy", dt=0.1, size=500, steps=2, name="mine", progress=False)
    return directory


@pytest.fixture
def data_path(trained_directory, home_directory, wave_trajectories):
    """The data file of the run "mine", written anew, with that run in the test's home directory."""
    shutil.copytree(trained_directory / "home", home_directory)
    np.save(trained_directory / "data.npy", wave_trajectories)
    return trained_directory / "data.npy"


def replace_data(path):
    """Move another file of the same size and modification time over `path`."""
    other_path = path.with_name("other.npy")
    np.save(other_path, -np.load(path))
    shutil.copystat(path, other_path)
    other_path.replace(path)


def read_run_files():
    return {path.name: path.read_bytes() for path in core.show("mine").list_files()}


def find_study_run(data_path):
    (trial,) = plan_trials(load_study(write_study_file(STUDY.format(path=data_path.as_posix()))))
    return trial.run


@pytest.mark.parametrize("change_data", [replace_data, Path.unlink])
@pytest.mark.parametrize("command_line", ["evaluate mine", "resume mine --steps 2"])
def test_command_refuses_changed_data_and_keeps_run(data_path, run_cli, command_line, change_data):
    expected_files = read_run_files()
    change_data(data_path)

    exit_code, _, stderr = run_cli(command_line)

    assert exit_code == 2
    assert str(data_path) in stderr
    assert read_run_files() == expected_files


def test_requeue_runs_refuses_changed_data(data_path):
    run = core.show("mine")
    run.update_record(status="stopped")
    replace_data(data_path)
    with pytest.raises(core.InputError, match="has changed"):
        requeue_runs([run])


def test_evaluate_accepts_rewritten_identical_data(data_path):
    assert core.evaluate("mine").metrics == core.show("mine").metrics


def test_study_reuses_run_only_for_the_same_data(data_path):
    assert find_study_run(data_path).name == "mine"
    replace_data(data_path)
    assert find_study_run(data_path) is None


def test_find_best_match_skips_run_with_changed_data(data_path):
    run_cache.invalidate_scan()
    assert run_cache.find_best_match(lambda run: run.name == "mine", pinned_names=[]) is not None
    replace_data(data_path)
    assert run_cache.find_best_match(lambda run: run.name == "mine", pinned_names=[]) is None


def test_rollout_needs_no_data_file(data_path, wave_trajectories):
    data_path.unlink()
    assert np.isfinite(core.rollout("mine", start=wave_trajectories, steps=2)).all()


def test_run_without_fingerprints_is_evaluated_with_warning_but_not_reused(data_path, caplog):
    (core.show("mine").folder / FINGERPRINTS_FILE).unlink()

    assert core.evaluate("mine").metrics == core.show("mine").metrics
    assert "stores no fingerprint" in caplog.text
    assert find_study_run(data_path) is None


def test_check_data_files_covers_stored_array(wave_trajectories):
    run = core.train(wave_trajectories, dt=0.1, size=500, steps=1, progress=False)
    replace_data(run.folder / ARRAY_FILE)
    with pytest.raises(core.InputError, match="has changed"):
        check_data_files(run)


def test_train_fails_if_data_is_replaced_before_scoring(wave_trajectories):
    np.save("waves.npy", wave_trajectories[:, :, ::2])
    with pytest.raises(core.InputError, match=r"waves\.npy .* has changed"):
        core.train("waves.npy", dt=0.1, size=500, steps=1, callback=lambda entry: replace_data(Path("waves.npy")))


def test_file_digest_is_cached_until_file_changes(monkeypatch):
    monkeypatch.setattr(checksums, "TIMESTAMP_RESOLUTION_NS", -(10**9))
    path = Path("data.bin")
    path.write_bytes(b"first")
    checksums.compute_file_sha256(path)

    with monkeypatch.context() as patch:
        patch.setattr(checksums, "_read_chunks", None)
        assert checksums.compute_file_sha256(path) == hashlib.sha256(b"first").hexdigest()

    path.write_bytes(b"other")
    os.utime(path, (1, 1))
    assert checksums.compute_file_sha256(path) == hashlib.sha256(b"other").hexdigest()
