import pytest

import core
from core.execution import queue
from core.execution.launch import create_run, requeue_runs
from core.tasks.ode_fit.settings import FitSettings


@pytest.fixture
def two_runs():
    """Two new runs. Tests create their tickets directly, so that no worker starts."""
    return create_run(FitSettings()), create_run(FitSettings())


def test_requeue_runs_rejects_full_queue(two_runs, monkeypatch):
    queued_run, extra_run = two_runs
    monkeypatch.setattr(queue, "MAX_QUEUED_RUNS", 1)
    queued_run.ticket_path.touch()

    with pytest.raises(core.InputError, match="at most 1 runs"):
        requeue_runs([extra_run])
    assert extra_run.status == "interrupted"


def test_list_queued_runs_keeps_order(two_runs):
    for run in two_runs:
        run.ticket_path.touch()
    assert [run.name for run in queue.list_queued_runs()] == [run.name for run in two_runs]


def test_stop_dequeues_only_that_run(two_runs):
    stopped_run, other_run = two_runs
    for run in two_runs:
        run.ticket_path.touch()

    assert core.stop(stopped_run).status == "stopped"
    assert other_run.status == "queued"
