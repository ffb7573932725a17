from concurrent.futures import ThreadPoolExecutor

import pytest

import core
from core.execution.launch import create_run
from core.tasks.ode_fit.settings import FitSettings
from tests.helpers.waiting import list_user_runs


def test_create_run_concurrently_assigns_each_name_once():
    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(create_run, FitSettings(), name) for name in ("mine", None) * 4]
    errors = [future.exception() for future in futures if future.exception() is not None]

    expected_names = {"mine", *(f"brusselator-mawno-{number}" for number in range(1, 5))}
    assert {run.name for run in list_user_runs()} == expected_names
    assert len(errors) == 3
    assert all("exists" in str(error) for error in errors)


def test_create_run_rejects_torchrun_without_data_parallel_support(monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "test")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(core.InputError, match="without torchrun"):
        create_run(FitSettings())
