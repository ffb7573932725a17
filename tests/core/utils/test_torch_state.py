import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import torch

import core
from core.utils import torch_state
from core.utils.torch_state import isolate_torch_state


@contextmanager
def use_float64_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@contextmanager
def use_reduced_precision():
    torch.set_float32_matmul_precision("medium")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision("highest")


@contextmanager
def use_deterministic_algorithms():
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


CALLER_CONTEXTS = {
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
    "autocast": lambda: torch.autocast("cpu"),
    "meta device": lambda: torch.device("meta"),
    "float64": use_float64_default,
    "reduced precision": use_reduced_precision,
    "deterministic": use_deterministic_algorithms,
}


def read_caller_state():
    return {
        "rng": torch.get_rng_state().tolist(),
        "grad": torch.is_grad_enabled(),
        "dtype": torch.get_default_dtype(),
        "device": torch.get_default_device(),
        "precision": torch.get_float32_matmul_precision(),
        "cudnn_tf32": torch.backends.cudnn.allow_tf32,
        "deterministic": torch.are_deterministic_algorithms_enabled(),
        "warn_only": torch.is_deterministic_algorithms_warn_only_enabled(),
        "threads": torch.get_num_threads(),
    }


def train_and_roll_out(trajectories, **settings):
    run = core.train(trajectories, dt=0.1, size=2000, device="cpu", progress=False, **settings)
    return core.rollout(run, start=trajectories[:2], steps=3, device="cpu")


def fit_and_predict():
    run = core.fit("brusselator", recipe="paper", points=256, steps=3, device="cpu", progress=False)
    return core.predict(run).y


@pytest.mark.parametrize("context_name", CALLER_CONTEXTS)
def test_isolate_torch_state_ignores_and_preserves_caller_state(wave_trajectories, context_name):
    expected_frames = train_and_roll_out(wave_trajectories, steps=3)
    expected_states = fit_and_predict()

    with CALLER_CONTEXTS[context_name]():
        torch.manual_seed(123)
        state_before = read_caller_state()
        frames = train_and_roll_out(wave_trajectories, steps=3)
        states = fit_and_predict()
        state_after = read_caller_state()

    np.testing.assert_array_equal(frames, expected_frames)
    np.testing.assert_array_equal(states, expected_states)
    assert state_after == state_before


def test_isolate_torch_state_disables_tf32():
    with use_reduced_precision(), isolate_torch_state():
        assert torch.backends.cuda.matmul.fp32_precision == "ieee"
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"


def test_isolate_torch_state_nested_block_preserves_outer_stream():
    with isolate_torch_state(seed=5):
        first = torch.rand(1)
        with isolate_torch_state(seed=6):
            torch.rand(10)
        second = torch.rand(1)

    expected = torch.rand(2, generator=torch.Generator().manual_seed(5))
    torch.testing.assert_close(torch.cat([first, second]), expected)


def test_yield_torch_state_concurrent_runs_equal_sequential_runs(wave_trajectories, monkeypatch):
    monkeypatch.setattr(torch_state, "TIME_SLICE_SECONDS", 0)

    def train_with_seed(seed):
        return train_and_roll_out(wave_trajectories, steps=15, seed=seed)

    expected = [train_with_seed(seed) for seed in (1, 2)]
    with ThreadPoolExecutor(2) as pool:
        actual = list(pool.map(train_with_seed, (1, 2)))

    np.testing.assert_array_equal(actual, expected)


def test_yield_torch_state_admits_waiting_thread():
    has_entered = threading.Event()

    def enter_block():
        with isolate_torch_state():
            has_entered.set()

    with ThreadPoolExecutor(1) as pool, isolate_torch_state():
        pool.submit(enter_block)
        assert not has_entered.wait(0.2)
        torch_state.yield_torch_state()
        assert has_entered.is_set()
