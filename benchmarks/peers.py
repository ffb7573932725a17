"""Side by side with DeepXDE, exponax and neuraloperator. Requires: pip install ".[peers]"."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from common import PAPER_SYSTEMS, Row, measure_median_seconds, print_table, run_parts
from torch import Tensor, nn

import core
from core import metrics
from core.data.datasets.simulated import load_equation
from core.operators import FNO
from core.operators.parameters import count_parameters
from core.solvers.etdrk4 import ETDRK4
from core.systems.ode.catalog import load_system
from core.systems.pde import PDE
from core.utils.devices import use_thread_count
from core.utils.fourier import compute_spectrum, synthesize_field
from core.utils.resources import configure_allocator

KS_TRAJECTORY_COUNT = 128
REFERENCE_SUBSTEP_COUNT = 256
MAX_ERROR_RATIO = 1.1  # exponax counts as equally accurate up to this multiple of our error.

FNO_POINT_COUNT = 256
FNO_ROLLOUT_STEP_COUNT = 10

Workload = Callable[[], object]


def fit_with_deepxde(system_name: str, budget_seconds: float) -> tuple[float | None, float]:
    """Return the NMSE and the training seconds of a DeepXDE fit.

    The settings are those of its Lotka-Volterra demo, with half the budget for each optimizer.
    """
    os.environ["DDE_BACKEND"] = "pytorch"
    import deepxde as dde

    dde.config.set_default_float("float64")
    dde.config.set_random_seed(0)
    dde.optimizers.LBFGS_options["iter_per_step"] = 5  # The timer is checked only between these groups.

    system = load_system(system_name)
    t, reference, _ = core.solve(system_name)
    t_end = t[-1]
    compute_rhs = system.compile_rhs(torch)
    initial_state = torch.tensor(system.initial_state)

    def compute_residuals(scaled_time: Tensor, y: Tensor) -> list[Tensor]:
        rhs = compute_rhs(scaled_time * t_end, *y.split(1, dim=1), *system.constants.values())
        return [dde.grad.jacobian(y, scaled_time, i=index) / t_end - value for index, value in enumerate(rhs)]

    def impose_initial_state(scaled_time: Tensor, y: Tensor) -> Tensor:
        return initial_state + torch.tanh(scaled_time * t_end) * y

    network = dde.nn.FNN([1, *[64] * 6, system.state_count], "tanh", "Glorot normal")
    network.apply_output_transform(impose_initial_state)
    problem = dde.data.PDE(dde.geometry.TimeDomain(0, 1), compute_residuals, [], num_domain=3000, num_boundary=2)
    model = dde.Model(problem, network)

    minutes_per_optimizer = budget_seconds / 2 / 60
    start_time = time.perf_counter()
    for optimizer_name, learning_rate in (("adam", 1e-3), ("L-BFGS", None)):
        model.compile(optimizer_name, lr=learning_rate)
        model.train(iterations=10**6, callbacks=[dde.callbacks.Timer(minutes_per_optimizer)])
    training_seconds = time.perf_counter() - start_time

    torch.set_default_dtype(torch.float32)  # DeepXDE changed it for the whole process.
    y = model.predict(t[:, None] / t_end)
    return metrics.compute_nmse(y, reference, system.nmse_offset), training_seconds


def compare_with_deepxde() -> Iterator[Row]:
    for system_name in PAPER_SYSTEMS:
        for budget_seconds in (5, 20):
            summary = core.fit(system_name, seconds=budget_seconds, progress=False).summary()
            with contextlib.redirect_stdout(sys.stderr):
                peer_nmse, peer_seconds = fit_with_deepxde(system_name, budget_seconds)
            yield [system_name, budget_seconds, summary["metrics"]["nmse"], summary["seconds"], peer_nmse, peer_seconds]


def benchmark_deepxde() -> None:
    columns = ["System", "Budget (s)", "Our NMSE", "Our seconds", "DeepXDE's NMSE", "Its seconds"]
    print_table(columns, compare_with_deepxde())


def step_with_our_solver(equation: PDE, states: np.ndarray, point_count: int, max_substep: float) -> np.ndarray:
    """Advance `states` by the equation's dt, on an internal grid of `point_count` points."""
    device = torch.device("cpu")
    solver = ETDRK4(equation, point_count=point_count, dt=equation.dt, max_substep=max_substep, device=device)
    spectrum = compute_spectrum(torch.tensor(states), point_count)
    return synthesize_field(solver.step(spectrum), equation.points).numpy()


def build_exponax_stepper(equation: PDE, substep_count: int) -> Any:
    import exponax

    substepper = exponax.stepper.KuramotoSivashinskyConservative(
        1, equation.length, equation.points, equation.dt / substep_count, order=4
    )
    return exponax.RepeatedStepper(substepper, substep_count)


def make_exponax_workload(equation: PDE, *, substep_count: int, warmup_substep_count: int) -> Workload:
    """Return a function that generates `KS_TRAJECTORY_COUNT` training trajectories with exponax."""
    import exponax
    import jax

    warmup_stepper = build_exponax_stepper(equation, warmup_substep_count)
    warm_up = exponax.repeat(warmup_stepper, round(equation.warm_up / equation.dt))
    stepper = build_exponax_stepper(equation, substep_count)
    roll_out = exponax.rollout(stepper, round(equation.t_train / equation.dt), include_init=True)
    solve = jax.jit(jax.vmap(lambda state: roll_out(warm_up(state)).astype("float32")))

    rngs = [np.random.default_rng(index) for index in range(KS_TRAJECTORY_COUNT)]
    initial_states = np.array([equation.start(rng, equation.points) for rng in rngs])
    return lambda: solve(initial_states).block_until_ready()


def benchmark_exponax() -> None:
    """Time the generation of KS training data. exponax takes the fewest sub-steps that match our accuracy."""
    import jax

    jax.config.update("jax_enable_x64", True)
    equation = load_equation("ks", {})
    states = core.generate("ks", trajectories=16, t_end=0.2, progress=False)[:, :1].astype(float)
    reference = step_with_our_solver(equation, states, equation.points, equation.dt / REFERENCE_SUBSTEP_COUNT)

    def compute_error(next_states: np.ndarray) -> float:
        return float(np.linalg.norm(next_states - reference) / np.linalg.norm(reference))

    our_error = compute_error(step_with_our_solver(equation, states, *equation.resolution()))
    for substep_count in range(4, 64):
        peer_error = compute_error(jax.vmap(build_exponax_stepper(equation, substep_count))(states))
        if peer_error < MAX_ERROR_RATIO * our_error:
            break
    else:
        raise RuntimeError(f"exponax does not reach our error of {our_error:.1e} in {substep_count} sub-steps.")

    our_seconds, peer_seconds, coarse_peer_seconds = measure_median_seconds(
        lambda: core.generate("ks", trajectories=KS_TRAJECTORY_COUNT, progress=False),
        make_exponax_workload(equation, substep_count=substep_count, warmup_substep_count=substep_count),
        make_exponax_workload(equation, substep_count=substep_count, warmup_substep_count=1),
        repeat_count=3,
    )
    rows = [
        ["Ours", our_error, our_seconds, 1.0],
        [f"exponax, {substep_count} sub-steps", peer_error, peer_seconds, peer_seconds / our_seconds],
        ["The same with our coarse warm-up", peer_error, coarse_peer_seconds, coarse_peer_seconds / our_seconds],
    ]
    title = f"{KS_TRAJECTORY_COUNT} KS trajectories, compilation not counted"
    print_table([title, "One-step error", "Seconds", "Against ours"], rows)


def make_fno_workloads(model: nn.Module) -> dict[str, Workload]:
    """Return a training step and two short rollouts of `model`, by their labels."""
    optimizer = torch.optim.Adam(model.parameters())
    batch = torch.randn(16, 1, FNO_POINT_COUNT)

    def take_training_step() -> None:
        optimizer.zero_grad()
        (model(batch) - batch).square().mean().backward()
        optimizer.step()

    @torch.no_grad()
    def roll_out(batch_size: int) -> None:
        u = torch.randn(batch_size, 1, FNO_POINT_COUNT)
        for _ in range(FNO_ROLLOUT_STEP_COUNT):
            u = u + 0.01 * model(u)

    return {
        f"training step, batch {len(batch)}": take_training_step,
        f"{FNO_ROLLOUT_STEP_COUNT} steps, batch 1": lambda: roll_out(1),
        f"{FNO_ROLLOUT_STEP_COUNT} steps, batch 32": lambda: roll_out(32),
    }


def compare_with_neuraloperator() -> Iterator[Row]:
    from neuralop.models import FNO as PeerFNO

    for width, mode_count in ((16, 24), (64, 32)):
        model = FNO(1, 1, width=width, mode_count=mode_count, head=2 * width, periodic=True)
        peer_model = PeerFNO(
            (2 * mode_count - 2,), 1, 1, hidden_channels=width, use_channel_mlp=False, positional_embedding=None
        )
        sizes = f"{count_parameters(model):,} and {count_parameters(peer_model):,}"

        peer_workloads = make_fno_workloads(peer_model)
        for label, workload in make_fno_workloads(model).items():
            seconds, peer_seconds = measure_median_seconds(workload, peer_workloads[label], repeat_count=25)
            yield [sizes, label, 1000 * seconds, 1000 * peer_seconds, peer_seconds / seconds]


def benchmark_neuraloperator() -> None:
    """Time the plain FNO on one core, with the same width, modes, blocks and head on both sides."""
    columns = ["Real parameters", "Work", "Ours (ms)", "neuraloperator (ms)", "Ratio"]
    with use_thread_count(1):
        print_table(columns, compare_with_neuraloperator())


PARTS = {"exponax": benchmark_exponax, "neuraloperator": benchmark_neuraloperator, "deepxde": benchmark_deepxde}

if __name__ == "__main__":
    configure_allocator()
    run_parts(__doc__, PARTS)
