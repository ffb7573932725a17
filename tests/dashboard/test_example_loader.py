import pytest

from dashboard.pages.rollouts import example_loader
from dashboard.pages.rollouts.example_loader import STORED_TRAJECTORY_KEY, ExampleLoader, ExampleRequest
from dashboard.services import data_files
from tests.helpers.steppers import train_stepper
from tests.helpers.trajectory_files import TIMES, write_npz


@pytest.mark.parametrize(("core_count", "expected_job_count"), [(1, 0), (2, 1)])
def test_example_loader_computes_during_training_only_on_idle_core(
    wave_trajectories, monkeypatch, core_count, expected_job_count
):
    run = train_stepper(write_npz(u=wave_trajectories, t=TIMES))
    request = ExampleRequest(data_files.open_cached_dataset({"data": run.settings["data"]}), STORED_TRAJECTORY_KEY, 0.1)
    jobs = []
    monkeypatch.setattr(example_loader, "get_core_count", lambda: core_count)
    monkeypatch.setattr(example_loader.background, "submit_job", jobs.append)

    loader = ExampleLoader()
    with run.acquire_lock():
        run.update_record(status="running")
        example_loader.run_cache.invalidate_scan()
        loader.update_example(request, {"U-Net": run}, active_runs=[run])

    assert len(jobs) == expected_job_count
    assert list(loader.example.errors) == ["U-Net"]
