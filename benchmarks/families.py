"""Families: the errors of their predictions and gradients at unseen values, and their latency."""

import statistics
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from common import Row, print_table, run_parts

import core
from core.metrics import compute_relative_l2
from core.tracking.run import Run

SHIPPED_MEMBER_COUNT = 200
GRADIENT_MEMBER_COUNT = 8
GRADIENT_POINT_COUNT = 400
RELATIVE_DIFFERENCE_STEP = 1e-5

# Neither system was used to choose the defaults.
INFECTION_EQUATIONS = """
# Target cells, cells in eclipse, infected cells, virus, and an immune response
dU/dt = -beta*U*V
dE/dt = beta*U*V - k*E
dI/dt = k*E - delta*I - 2*I*A
dV/dt = p*I - c*V
dA/dt = I - 0.1*A
U(0) = 1; E(0) = 0; I(0) = 0; V(0) = 0.01; A(0) = 0
beta = 1; k = 3; delta = 1; p = 15; c = 3
t_end = 12
"""
INFECTION_RANGES = {"beta": (0.7, 1.5), "k": (2, 5), "delta": (0.5, 1.5), "p": (10, 20), "c": (2, 4)}

PREDATION_EQUATIONS = """
dx/dt = a*x*(1 - x/10) - b*x*y
dy/dt = 0.5*x*y - c*y
x(0) = 1; y(0) = 1
a = 1; b = 1; c = 1
t_end = 20
"""
PREDATION_RANGES = {"a": (0.7, 1.4), "b": (0.5, 2), "c": (0.7, 1.4)}

COLUMNS = ["System", "Wall time (s)", "Worst relative L2", "Median", "Worst gradient error"]


def benchmark_shipped_family() -> None:
    """Measure the error and the latency of the shipped family at the ends of its range and at random values of B."""
    steepnesses = np.append([2, 8], np.random.default_rng(1).uniform(2, 8, SHIPPED_MEMBER_COUNT - 2))

    errors = []
    durations = []
    for steepness in steepnesses:
        start_time = time.perf_counter()
        prediction = core.predict("brusselator-family", parameters={"B": steepness})
        durations.append(time.perf_counter() - start_time)

        reference = core.solve("brusselator", parameters={"B": steepness}, t_end=25)
        error = compute_relative_l2(prediction.y, reference.y)
        errors.append(np.inf if error is None else error)

    middle_errors = np.array(errors)[(steepnesses >= 2.5) & (steepnesses <= 6)]
    row = [len(errors), statistics.median(errors), max(errors), middle_errors.max(), 1e3 * statistics.median(durations)]
    print_table(["Values of B", "Median relative L2", "Worst", "Worst in [2.5, 6]", "`core.predict` (ms)"], [row])


def measure_gradient_error(run: Run, path: Path, values: dict[str, float]) -> float:
    """Return the largest relative L2 error of ∂y/∂value against central differences of the solver.

    The norm is over the times and the states, each state divided by its own norm.
    """
    t, y, _ = core.solve(path, parameters=values, points=GRADIENT_POINT_COUNT)
    state_norms = np.linalg.norm(y, axis=0)

    model = run.model
    point = torch.tensor(list(values.values()), dtype=torch.float64)
    jacobian = torch.func.jacfwd(lambda row: model(row[None], torch.from_numpy(t))[0])(point).detach().numpy()

    errors = []
    for index, (name, value) in enumerate(values.items()):
        step = RELATIVE_DIFFERENCE_STEP * value
        upper = core.solve(path, parameters=values | {name: value + step}, points=GRADIENT_POINT_COUNT).y
        lower = core.solve(path, parameters=values | {name: value - step}, points=GRADIENT_POINT_COUNT).y

        expected = (upper - lower) / (2 * step) / state_norms
        errors.append(np.linalg.norm(jacobian[..., index] / state_norms - expected) / np.linalg.norm(expected))
    return float(max(errors))


def measure_family(path: Path, ranges: Mapping[str, tuple[float, float]], step_count: int | None = None) -> Row:
    """Train a family with the default settings, and return its row of `COLUMNS`."""
    start_time = time.perf_counter()
    run = core.family(path, vary=ranges, steps=step_count, progress=False)
    wall_seconds = time.perf_counter() - start_time

    rng = np.random.default_rng(3)
    gradient_errors = []
    for _ in range(GRADIENT_MEMBER_COUNT):
        values = {name: rng.uniform(low, high) for name, (low, high) in ranges.items()}
        gradient_errors.append(measure_gradient_error(run, path, values))

    label = path.stem if step_count is None else f"{path.stem}, `--steps {step_count}`"
    return [label, wall_seconds, run.metrics["relative_l2"], run.metrics["median_relative_l2"], max(gradient_errors)]


def benchmark_system(name: str, equations: str, ranges: Mapping[str, tuple[float, float]]) -> None:
    """Compare the default budget with a single step, after which the accuracy is that of the Chebyshev series."""
    path = Path(f"{name}.ode")
    path.write_text(equations)
    print_table(COLUMNS, (measure_family(path, ranges, step_count) for step_count in (None, 1)))


PARTS = {
    "shipped": benchmark_shipped_family,
    "infection": lambda: benchmark_system("infection", INFECTION_EQUATIONS, INFECTION_RANGES),
    "predation": lambda: benchmark_system("predation", PREDATION_EQUATIONS, PREDATION_RANGES),
}

if __name__ == "__main__":
    run_parts(__doc__, PARTS)
