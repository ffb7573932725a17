"""Full disks, damaged files, concurrent processes and insufficient memory."""

import errno
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from safetensors import SafetensorError

import core
from core.data.datasets import simulated
from core.tracking import checkpoint
from core.tracking.run_format import EQUATIONS_FILE, LOG_FILE, SETTINGS_FILE, SNAPSHOT_FILE, STATE_FILE, STATUS_FILE
from core.utils import files
from tests.helpers.stored_runs import copy_stored_run
from tests.helpers.waiting import list_user_runs

CORRUPTIONS = {
    "truncated": lambda content: content[: len(content) // 2],
    "empty": lambda content: b"",
    "json-list": lambda content: b"[]",
    "json-object": lambda content: b"{}",
}


def flip_bit(content):
    """Flip one bit near the end of a file, where its array data is."""
    corrupted = bytearray(content)
    corrupted[-99] ^= 64
    return bytes(corrupted)


def corrupt_file(path, corrupt):
    path.write_bytes(corrupt(path.read_bytes()))


def make_raising_function(error):
    def raise_error(*args, **kwargs):
        raise error

    return raise_error


def store_damaged_run(home_directory, file_name, corruption):
    """Store the runs "intact" and "broken", and return the path of the latter's damaged file."""
    copy_stored_run("fit", home_directory / "runs" / "intact")
    path = copy_stored_run("fit", home_directory / "runs" / "broken") / file_name
    corrupt_file(path, CORRUPTIONS[corruption])
    return path


def list_run_names(run_cli):
    _, stdout, _ = run_cli("runs --json")
    return [summary["run"] for summary in json.loads(stdout)]


def test_full_disk_fails_run_and_keeps_it_resumable(run_cli, monkeypatch):
    core.fit("mpf", steps=3, name="mine", progress=False)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "save_file", make_raising_function(SafetensorError("I/O error")))
        patch.setattr(files, "get_free_disk_bytes", lambda path: 0)
        exit_code, _, stderr = run_cli("resume mine --steps 4")

    assert exit_code == 2
    assert "the disk is full" in stderr
    assert "oplab resume mine" in stderr
    assert core.show("mine").status == "failed"
    assert core.evaluate("mine").metrics["reached"] > 0
    assert core.resume("mine", progress=False).summary()["steps"] == 7


def test_full_disk_leaves_no_partial_run(wave_trajectories, home_directory, monkeypatch):
    monkeypatch.setattr(np, "save", make_raising_function(OSError(errno.ENOSPC, "No space left on device")))
    with pytest.raises(core.InputError, match="the disk is full"):
        core.train(wave_trajectories, dt=0.1, name="mine")
    assert list((home_directory / "runs").iterdir()) == []


@pytest.fixture
def read_only_home(home_directory, monkeypatch):
    """A home directory with the run "existing", in which no directory can be created."""
    copy_stored_run("fit", home_directory / "runs" / "existing")
    monkeypatch.setattr(Path, "mkdir", make_raising_function(OSError(errno.EROFS, "Read-only file system")))


@pytest.mark.parametrize("command_line", ["fit mpf", "evaluate ks-mono"])
def test_read_only_home_is_reported(read_only_home, run_cli, command_line):
    exit_code, _, stderr = run_cli(command_line)
    assert exit_code == 2
    assert "read-only" in stderr
    assert "OPLAB_HOME" in stderr


def test_read_only_home_still_opens_runs(read_only_home, run_cli):
    exit_code, _, _ = run_cli("evaluate existing")
    assert exit_code == 0


@pytest.mark.parametrize("corruption", CORRUPTIONS)
@pytest.mark.parametrize("file_name", [EQUATIONS_FILE, SETTINGS_FILE, STATE_FILE, STATUS_FILE])
def test_damaged_required_file_is_reported(run_cli, home_directory, file_name, corruption):
    path = store_damaged_run(home_directory, file_name, corruption)
    assert "intact" in list_run_names(run_cli)

    exit_code, _, stderr = run_cli("resume broken --steps 1")
    assert exit_code == 2
    assert str(path) in stderr
    assert " damaged;" in stderr
    assert path.exists()


@pytest.mark.parametrize("corruption", CORRUPTIONS)
@pytest.mark.parametrize("file_name", [LOG_FILE, SNAPSHOT_FILE])
def test_damaged_output_file_is_rewritten(run_cli, home_directory, file_name, corruption):
    store_damaged_run(home_directory, file_name, corruption)
    assert "intact" in list_run_names(run_cli)

    exit_code, _, _ = run_cli("resume broken --steps 1")
    assert exit_code < 2
    assert core.show("broken").log()
    assert core.show("broken").snapshot()


def test_checkpoint_checksum_detects_flipped_bit():
    run = core.fit("mpf", steps=1, progress=False)
    corrupt_file(run.state_path, flip_bit)
    with pytest.raises(core.InputError, match="is damaged"):
        core.evaluate(run)


@pytest.mark.parametrize("corrupt", [flip_bit, *CORRUPTIONS.values()], ids=["flipped-bit", *CORRUPTIONS])
def test_damaged_cache_file_is_regenerated(corrupt):
    dataset = simulated.SimulatedDataset("burgers", {"nu": 2, "L": 16})
    expected = dataset.read_trajectories("valid", range(16))
    corrupt_file(dataset.cache_directory / "valid-0.npy", corrupt)
    assert np.array_equal(dataset.read_trajectories("valid", range(16)), expected)


def test_concurrent_cache_reads_generate_data_once(monkeypatch):
    solve_trajectories = simulated.solve_trajectories
    solver_calls = []

    def record_solver_call(*args, **kwargs):
        solver_calls.append(args)
        return solve_trajectories(*args, **kwargs)

    def read_trajectories():
        return simulated.SimulatedDataset("burgers", {"nu": 2}).read_trajectories("valid", range(2))

    monkeypatch.setattr(simulated, "solve_trajectories", record_solver_call)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(read_trajectories)
        second = pool.submit(read_trajectories)

    assert np.array_equal(first.result(), second.result())
    assert len(solver_calls) == 1


@pytest.mark.parametrize(
    "command_line",
    [
        "fit brusselator --points 1000000 --model fno",
        "family goodwin --vary a=300:400 --points 1000000",
        "train ks --size 100000000",
        "train rough.npy --dt 1 --periodic yes --history 8 --unroll 4",
        "rollout ks-unet --start rough.npy --steps 100000 --out u.npy",
    ],
)
def test_memory_limit_rejects_large_work(run_cli, monkeypatch, command_line):
    monkeypatch.setenv("OPLAB_MEMORY", "2")
    np.save("rough.npy", np.random.default_rng(0).normal(size=(4, 14, 4096)).cumsum(axis=1))

    exit_code, _, stderr = run_cli(f"{command_line} --device cpu")
    assert exit_code == 2
    assert "this machine has 2.0 GB" in stderr
    assert list_user_runs() == []


def test_disk_space_check_rejects_too_many_trajectories(monkeypatch):
    monkeypatch.setattr(files, "get_free_disk_bytes", lambda path: 10**9)
    with pytest.raises(core.InputError, match=r"needs 5\.2 GB of disk space"):
        core.train("ks", trajectories=10_000)
