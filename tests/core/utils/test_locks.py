"""`DirectoryLock`, where file locks do not reach the other nodes."""

import json
import os
import time
from pathlib import Path

import pytest
from filelock import Timeout

import core
from core.tracking.run_format import RunStatus
from core.utils import locks
from core.utils.locks import LEASE_FILE, LEASE_SECONDS, DirectoryLock
from tests.helpers.stored_runs import copy_stored_run
from tests.helpers.waiting import wait_until


def write_lease(directory, *, age_seconds=0, **changes):
    """Leave the lease of this process in `directory`, with `changes` to its holder, and without the file lock."""
    path = directory / LEASE_FILE
    with DirectoryLock(directory):
        holder = json.loads(path.read_text())

    path.write_text(json.dumps(holder | changes))
    renewal_time = time.time() - age_seconds
    os.utime(path, (renewal_time, renewal_time))


@pytest.fixture
def remote_run(home_directory):
    """A run that is training on the node "node-7"."""
    run = core.show(copy_stored_run("fit", home_directory / "runs" / "remote"))
    run.update_record(status=RunStatus.RUNNING)
    write_lease(run.folder, host="node-7")
    return run


def test_run_on_another_node_is_running(remote_run):
    assert remote_run.status == "running"


def test_run_on_another_node_cannot_be_resumed(remote_run):
    with pytest.raises(core.InputError, match="already running on node-7"):
        core.resume(remote_run, steps=1)


def test_run_on_another_node_cannot_be_deleted(remote_run):
    with pytest.raises(core.InputError, match="is running"):
        remote_run.delete()


@pytest.mark.parametrize(
    ("changes", "is_held"),
    [
        ({"host": "node-7", "pid": 1, "age_seconds": LEASE_SECONDS - 10}, True),
        ({"host": "node-7", "age_seconds": LEASE_SECONDS + 10}, False),
        ({"boot_id": "same host name", "start_time": 0}, True),
        ({}, True),
        ({"start_time": 0}, False),
    ],
    ids=["remote", "expired", "same-host-name", "local", "local-process-ended"],
)
def test_directory_lock_follows_lease(changes, is_held):
    write_lease(Path(), **changes)
    assert DirectoryLock(Path()).is_held() == is_held


def test_directory_lock_takes_over_expired_lease():
    write_lease(Path(), host="node-7", age_seconds=LEASE_SECONDS + 10)
    with DirectoryLock(Path()), pytest.raises(Timeout):
        DirectoryLock(Path()).acquire()
    assert not DirectoryLock(Path()).is_held()


def test_directory_lock_renews_lease(monkeypatch):
    monkeypatch.setattr(locks, "RENEWAL_INTERVAL_SECONDS", 0.01)
    with DirectoryLock(Path()):
        os.utime(LEASE_FILE, (0, 0))
        wait_until(lambda: Path(LEASE_FILE).stat().st_mtime > 0)
