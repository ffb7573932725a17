import pytest

from core.execution.launch import store_run
from core.studies.config import load_study
from core.studies.forecast import estimate_remaining_seconds, measure_calibration
from core.studies.trials import plan_trials
from core.tasks.base import ResolvedSettings
from core.tasks.ode_fit.spec import SPEC


@pytest.fixture
def plan_fits(tmp_path, monkeypatch):
    monkeypatch.setattr(SPEC, "evaluation_seconds", 0.0)

    def plan(budget):
        path = tmp_path / "study.toml"
        path.write_text(f'seeds = 5\n{budget}\nbase = {{ system = "brusselator" }}')
        return plan_trials(load_study(path))

    return plan


def attach_run(trial, **record):
    trial.run = store_run(ResolvedSettings(trial.settings, trial.input_files))
    trial.run.update_record(**record)


def test_measure_calibration_without_runs(plan_fits):
    assert measure_calibration(plan_fits("steps = 1000")) is None


def test_estimate_remaining_seconds_uses_measured_step_time(plan_fits):
    trials = plan_fits("steps = 1000")
    attach_run(trials[0], status="stopped", steps=250, seconds=2.0, progress=0.25)

    seconds = estimate_remaining_seconds(trials, 2, measure_calibration(trials))

    assert seconds == pytest.approx((750 + 4 * 1000) * (2.0 / 250) / 2)


def test_estimate_remaining_seconds_expects_early_convergence(plan_fits):
    trials = plan_fits("seconds = 60")
    attach_run(trials[0], status="finished", steps=100, seconds=3.0, progress=1.0)

    assert estimate_remaining_seconds(trials, 1, measure_calibration(trials)) == pytest.approx(4 * 3.0)
