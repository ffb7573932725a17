"""Studies on a Dask cluster that the test starts on the loopback interface."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from distributed import LocalCluster

import core
from core.execution import cluster_task, dask_executor
from core.execution.cluster_channel import OUTPUT_FILES, read_files
from core.execution.runner import execute_run
from core.tracking.checkpoint import load_checkpoint
from tests.helpers.browser import find_free_port
from tests.helpers.studies import reserve_closed_address, write_study_file
from tests.helpers.waiting import list_user_runs, wait_until

DASK_COMMAND = [sys.executable, "-m", "dask"]
LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
FREQUENT_UPLOADS = "from core.execution import cluster_task; cluster_task.UPLOAD_INTERVAL_SECONDS = 0.3"
WAVES_STUDY = 'seeds = {seeds}\nsteps = {steps}\nbase = {{data = "waves.npy", dt = 0.1, size = 1000}}'


@pytest.fixture
def start_process():
    """A function like `subprocess.Popen`, whose processes are killed when the test ends."""
    with ExitStack() as stack:

        def start_managed_process(command, **keywords):
            process = stack.enter_context(subprocess.Popen(command, **keywords))
            stack.callback(process.kill)
            return process

        yield start_managed_process


@pytest.fixture
def cluster_address(monkeypatch):
    """The address of a cluster of one worker in this process, whose thread trains the runs itself."""

    def train_in_thread(run, channel):
        with run.acquire_lock():
            execute_run(run)
        channel.write_entry("outputs", read_files(run.folder, OUTPUT_FILES))

    monkeypatch.setattr(cluster_task, "_train_in_subprocess", train_in_thread)
    monkeypatch.setattr(cluster_task, "POLL_INTERVAL_SECONDS", 0.01)
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **loopback) as cluster:
        yield cluster.scheduler_address


def read_saved_step(run):
    return load_checkpoint(run.state_path).progress["steps"] if run.state_path.exists() else 0


def test_dask_executor_resumes_after_worker_death_and_stops_on_sigterm(tmp_path, wave_trajectories, start_process):
    np.save("waves.npy", wave_trajectories)
    path = write_study_file(WAVES_STUDY.format(seeds=1, steps=1_000_000))

    port = find_free_port()
    address = f"tcp://127.0.0.1:{port}"
    start_process([*DASK_COMMAND, "scheduler", "--port", str(port), *LOOPBACK_OPTIONS])

    def start_worker():
        """It shares neither the study's working directory nor its runs."""
        command = [*DASK_COMMAND, "worker", address, "--nthreads", "1", "--no-nanny", *LOOPBACK_OPTIONS]
        command += ["--preload", FREQUENT_UPLOADS, "--local-directory", str(tmp_path / "scratch")]
        environment = os.environ | {"OPLAB_HOME": str(tmp_path / "worker-home")}
        return psutil.Process(start_process(command, cwd=tmp_path.parent, env=environment).pid)

    first_worker = start_worker()
    study_process = start_process([sys.executable, "-m", "core.cli", "study", path, "--scheduler", address])
    wait_until(lambda: any(read_saved_step(run) and run.log() for run in list_user_runs()))
    (run,) = list_user_runs()
    first_log_entry = run.log()[0]

    (orphan,) = first_worker.children()
    first_worker.kill()
    wait_until(lambda: not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE)

    step_at_death = read_saved_step(run)
    second_worker = start_worker()
    wait_until(lambda: read_saved_step(run) > step_at_death)
    study_process.terminate()

    assert study_process.wait() == 128 + signal.SIGTERM
    assert second_worker.children() == []
    assert run.status == "stopped"
    assert read_saved_step(run) == run.summary()["steps"]
    assert run.log()[0] == first_log_entry  # Its time would differ after a restart from step 0.


def test_dask_executor_sends_data_once_and_matches_local_run(cluster_address, wave_trajectories, monkeypatch):
    np.save("waves.npy", wave_trajectories)
    file_bytes = Path("waves.npy").stat().st_size
    monkeypatch.setattr(dask_executor, "CHUNK_BYTES", file_bytes // 2 + 1)
    write_entry = dask_executor.Channel.write_entry
    sent_sizes = []

    def record_chunk_size(channel, key, value):
        if key == "chunk" and value is not None:
            sent_sizes.append(len(value["content"]))
        write_entry(channel, key, value)

    monkeypatch.setattr(dask_executor.Channel, "write_entry", record_chunk_size)
    path = write_study_file(WAVES_STUDY.format(seeds=2, steps=5))
    rows = core.study(path, scheduler=cluster_address, progress=False).rows

    assert [row["steps"] for row in rows] == [5, 5]
    assert sum(sent_sizes) == file_bytes

    local_run = core.train("waves.npy", dt=0.1, size=1000, steps=5, seed=1, progress=False)
    cluster_run = core.show(rows[1]["run"])
    assert cluster_run.status == local_run.status
    torch.testing.assert_close(cluster_run.model.state_dict(), local_run.model.state_dict())


@pytest.mark.parametrize("worker_attribute", ["sys:version", "core.execution.absent:SOURCE_VERSION"])
def test_dask_executor_refuses_worker_of_another_version(cluster_address, monkeypatch, worker_attribute):
    monkeypatch.setattr(dask_executor, "VERSION_ATTRIBUTE", worker_attribute)

    with pytest.raises(core.InputError, match=r"Version mismatch.* worker tcp://127\.0\.0\.1"):
        core.study(write_study_file(), scheduler=cluster_address, progress=False)

    assert list_user_runs() == []


def test_dask_executor_reports_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr("core.execution.dask_executor.CONNECT_TIMEOUT_SECONDS", 1)

    with reserve_closed_address() as address, pytest.raises(core.InputError, match="No Dask scheduler responds"):
        core.study(write_study_file(), scheduler=address)
