"""A stop request takes effect in every phase, and leaves a run that resumes to the same result."""

import itertools
import signal
import threading
from pathlib import Path

import pytest

import core
from core.execution import stopping
from core.execution.launch import create_run
from core.execution.runner import execute_run
from core.solvers.etdrk4 import ETDRK4
from core.tasks.pde_stepper.settings import TrainSettings
from core.utils import progress
from tests.helpers.toy_task import ToySettings, ToyTask, ToyTrainer, register_toy_kind


@pytest.fixture(autouse=True)
def frequent_polls(monkeypatch):
    """Make every check and every report take effect, whatever the clock says."""
    monkeypatch.setattr(progress, "POLL_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(progress, "REPORT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(stopping, "GRACE_SECONDS", -1)


@pytest.fixture
def toy_run(monkeypatch):
    """A queued run whose weight is 7 after its three steps."""
    register_toy_kind(monkeypatch)
    return create_run(ToySettings(target=8, steps=3))


def call_before(monkeypatch, owner, method_name, action):
    method = getattr(owner, method_name)

    def call_action_and_method(*args, **kwargs):
        action()
        return method(*args, **kwargs)

    monkeypatch.setattr(owner, method_name, call_action_and_method)


def test_stop_cancels_data_generation(home_directory):
    run = create_run(TrainSettings(data="burgers", parameters={"nu": 2, "L": 16}, steps=1, device="cpu"))
    messages = []

    def stop_at_first_report(record):
        messages.append(record["message"])
        if record["message"].startswith("Generating data"):
            run.stop_path.touch()

    with run.acquire_lock():
        execute_run(run, on_update=stop_at_first_report)

    assert "Generating data: 0%" in messages
    assert run.status == "stopped"
    assert list(home_directory.rglob("*.npy")) == []


@pytest.mark.parametrize(
    ("owner", "method_name"),
    [(ToyTask, "__init__"), (ToyTrainer, "step"), (ToyTask, "finalize_training"), (ToyTask, "evaluate_final")],
)
def test_stop_cancels_phase_and_run_resumes(toy_run, monkeypatch, owner, method_name):
    def request_stop_and_check():
        toy_run.stop_path.touch()
        progress.check_cancellation()

    with monkeypatch.context() as patch:
        call_before(patch, owner, method_name, request_stop_and_check)
        assert core.resume(toy_run, progress=False).status == "stopped"

    assert core.resume(toy_run, progress=False).metrics == {"distance": 1}


def test_sigterm_saves_run_and_exits(toy_run, monkeypatch):
    call_before(monkeypatch, ToyTrainer, "step", lambda: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        core.resume(toy_run, progress=False)

    assert toy_run.status == "stopped"
    assert toy_run.model.weight.item() == 4


def test_rejected_resume_keeps_finished_run(toy_run):
    expected_record = core.resume(toy_run, progress=False).read_record()
    toy_run.state_path.write_bytes(b"")
    with pytest.raises(core.InputError, match="damaged"):
        core.resume(toy_run, steps=1, progress=False)
    assert toy_run.read_record() == expected_record


@pytest.mark.parametrize(
    ("signal_number", "expected_error"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_signal_cancels_generate_and_leaves_no_file(monkeypatch, signal_number, expected_error):
    step_counter = itertools.count()
    frame_count = 20_000

    def send_signal_once():
        if next(step_counter) == 10:
            signal.pthread_kill(threading.main_thread().ident, signal_number)

    call_before(monkeypatch, ETDRK4, "step", send_signal_once)
    with pytest.raises(expected_error):
        core.generate("burgers", trajectories=1, t_end=0.2 * frame_count, out="u.h5", progress=False)

    assert next(step_counter) < frame_count / 2
    assert list(Path().glob("*.h5")) == []
