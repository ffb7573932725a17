from types import SimpleNamespace

import pytest

from core.training.loop import Budget, Trainer, TrainingProgress, run_training_loop

STEP_SECONDS = 3.0


class RecordingTrainer(Trainer):
    """Records the progress of each step, and advances its own clock by `STEP_SECONDS`."""

    def __init__(self):
        self.progress_values = []

    def read_clock(self):
        return STEP_SECONDS * len(self.progress_values)

    def step(self, progress):
        self.progress_values.append(progress)
        return {"loss": 1.0}

    def state_dict(self):
        return {}

    def load_state_dict(self, state):
        pass


@pytest.fixture
def trainer(monkeypatch):
    trainer = RecordingTrainer()
    monkeypatch.setattr("core.training.loop.time", SimpleNamespace(perf_counter=trainer.read_clock))
    return trainer


def test_training_loop_counts_step_budget_from_start_step(trainer):
    budget = Budget(seconds=None, step_count=4, start_step=10)
    progress = TrainingProgress(step_count=10)

    list(run_training_loop(trainer, budget, progress))

    assert trainer.progress_values == [0, 0.25, 0.5, 0.75]
    assert progress.step_count == 14


def test_training_loop_skips_step_that_would_exceed_time_budget(trainer):
    progress = TrainingProgress()

    list(run_training_loop(trainer, Budget(seconds=10, step_count=None), progress))

    assert progress == TrainingProgress(seconds=9, step_count=3)


def test_training_loop_ends_when_trainer_is_finished(trainer):
    progress = TrainingProgress()

    for _ in run_training_loop(trainer, Budget(seconds=None, step_count=100), progress):
        trainer.is_finished = True

    assert progress.step_count == 1


def test_training_progress_reads_and_writes_format_1_keys():
    progress = TrainingProgress(seconds=1.5, step_count=7)
    stored = {"seconds": 1.5, "steps": 7}

    assert progress.to_dict() == stored
    assert TrainingProgress.from_dict(stored) == progress


def test_budget_reads_and_writes_format_1_keys():
    budget = Budget(seconds=5.0, step_count=None, start_seconds=1.5, start_step=7)
    stored = {"seconds": 5.0, "steps": None, "after_seconds": 1.5, "after_steps": 7}

    assert budget.to_dict() == stored
    assert Budget.from_dict(stored, TrainingProgress(seconds=4.0, step_count=20)) == budget


def test_budget_without_stored_start_begins_at_given_progress():
    budget = Budget.from_dict({"seconds": None, "steps": 3}, TrainingProgress(seconds=4.0, step_count=20))

    assert budget == Budget(seconds=None, step_count=3, start_seconds=4.0, start_step=20)
