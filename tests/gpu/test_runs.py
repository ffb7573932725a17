from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import core
from core import registry
from core.execution import runner

pytestmark = pytest.mark.gpu

ON_GPU = {"device": "cuda", "progress": False}
RUN_TYPES = ("fast", "full", "paper", "family", "unet", "mawno", "tied-fno")


@pytest.fixture
def start_run(wave_trajectories, small_family_config):
    def start(run_type, **settings):
        if run_type == "family":
            return core.family("brusselator", vary={"B": (2, 3)}, t_end=2, **ON_GPU, **settings)
        if run_type in registry.BACKBONES:
            return core.train(wave_trajectories, dt=0.1, model=run_type, history=2, **ON_GPU, **settings)
        return core.fit("brusselator", recipe=run_type, **ON_GPU, **settings)

    return start


def assert_equal_weights(run, expected_run):
    assert run.status == expected_run.status
    torch.testing.assert_close(run.model.state_dict(), expected_run.model.state_dict(), rtol=0, atol=0)


def stop_at_step(monkeypatch, step_count):
    run_training_loop = runner.run_training_loop

    def run_until_stop(trainer, budget, progress):
        for metrics in run_training_loop(trainer, budget, progress):
            if progress.step_count == step_count:
                core.runs()[-1].stop_path.touch()
            yield metrics

    monkeypatch.setattr(runner, "run_training_loop", run_until_stop)


@pytest.mark.parametrize("model", registry.TRAJECTORY_MODELS)
def test_fit_converges_and_opens_on_cpu(model):
    run = core.fit("brusselator", model=model, steps=600, **ON_GPU)

    assert run.metrics["nmse"] < 1e-8
    assert core.evaluate(run, device="cpu").metrics["nmse"] < 1e-8


def test_family_converges():
    run = core.family("brusselator", vary={"B": (2, 3)}, t_end=5, steps=200, **ON_GPU)

    assert run.metrics["relative_l2"] < 1e-2


@pytest.mark.parametrize("model", registry.BACKBONES)
@pytest.mark.parametrize("experts", ["shared", "separate"])
def test_rollout_agrees_with_cpu(wave_trajectories, model, experts):
    run = core.train(wave_trajectories, dt=0.1, model=model, history=2, experts=experts, grow=0, steps=30, **ON_GPU)

    on_gpu = core.rollout(run, start=wave_trajectories[:2], steps=6, device="cuda")
    on_cpu = core.rollout(run, start=wave_trajectories[:2], steps=6, device="cpu")

    assert run.status in ("finished", "not converged")
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-5, equal_nan=False)


@pytest.mark.parametrize("equation", registry.EQUATIONS)
def test_generate_agrees_with_cpu(equation):
    on_gpu = core.generate(equation, trajectories=2, seed=0, t_end=1, **ON_GPU)
    on_cpu = core.generate(equation, trajectories=2, seed=0, t_end=1, device="cpu", progress=False)

    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-5, equal_nan=False)


@pytest.mark.parametrize("run_type", RUN_TYPES)
def test_resume_equals_uninterrupted_run(start_run, monkeypatch, run_type):
    expected_run = start_run(run_type, steps=45)

    stop_at_step(monkeypatch, 15)
    run = start_run(run_type, steps=45)
    assert run.status == "stopped"

    assert_equal_weights(core.resume(run, progress=False), expected_run)


def test_train_concurrent_runs_equal_sequential_runs(start_run):
    def train_with_seed(seed):
        return start_run("unet", steps=300, seed=seed)

    expected_runs = [train_with_seed(seed) for seed in range(3)]
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(train_with_seed, range(3)))

    for run, expected_run in zip(runs, expected_runs):
        assert_equal_weights(run, expected_run)


def test_train_ignores_and_preserves_caller_state(start_run, monkeypatch):
    expected_run = start_run("unet", steps=30)
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    torch.cuda.manual_seed(123)
    rng_state = torch.cuda.get_rng_state()

    with torch.no_grad(), torch.autocast("cuda"):
        run = start_run("unet", steps=30)

    assert_equal_weights(run, expected_run)
    assert torch.equal(torch.cuda.get_rng_state(), rng_state)
    assert torch.backends.cuda.matmul.allow_tf32
    assert not torch.are_deterministic_algorithms_enabled()


def test_train_experts_on_two_devices(wave_trajectories):
    run = core.train(wave_trajectories, dt=0.1, history=2, grow=0, expert_devices="cpu,cuda:0", steps=60, **ON_GPU)

    assert core.resume(run, steps=60, progress=False).metrics["one_step_error"] < 0.05


def test_train_network_that_synchronizes(wave_trajectories):
    class SynchronizingConv(torch.nn.Conv1d):
        def forward(self, u):
            assert u.isfinite().all()
            return super().forward(u)

    def build_network(in_channels, out_channels):
        return SynchronizingConv(in_channels, out_channels, 5, padding=2, padding_mode="circular")

    assert core.train(wave_trajectories, dt=0.1, model=build_network, steps=300, **ON_GPU).status == "finished"


def test_paper_recipe_with_functions_and_conditions(write_equations):
    path = write_equations("x' = max(0.2, sin(t)) - abs(x)^1.5 + exp(-1) * (t > 1)", "x(0) = 1", "t_end = 2")

    run = core.fit(path, recipe="paper", points=512, steps=300, **ON_GPU)

    assert run.metrics["relative_l2"] < 0.2
