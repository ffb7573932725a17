"""The cache files of `SimulatedDataset`."""

from core.data.datasets import simulated
from core.data.datasets.simulated import SimulatedDataset
from core.data.io.cache import is_cached
from tests.helpers.waiting import wait_until

PARAMETERS = {"nu": 2, "L": 16}


def test_simulated_dataset_cache_directory_is_stable(home_directory):
    dataset = SimulatedDataset("burgers", PARAMETERS)
    assert dataset.cache_directory == home_directory / "data" / "burgers-59afccc8af8b"


def test_prefetch_split_fills_cache_in_subprocess(monkeypatch):
    monkeypatch.setattr(simulated, "get_core_count", lambda: 2)
    monkeypatch.delattr(simulated, "solve_trajectories")  # This process must not simulate.
    dataset = SimulatedDataset("burgers", PARAMETERS)

    dataset.prefetch_split("valid", 2)
    wait_until(lambda: is_cached(dataset.cache_directory / "valid-0.npy"))

    assert dataset.count_uncached_bytes("valid", 2) == 0
    assert len(dataset.read_trajectories("valid", range(2))) == 2
