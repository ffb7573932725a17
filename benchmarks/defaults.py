"""Time steppers with default settings on PDEs that are not built in, and neuraloperator's FNO beside them."""

import functools
import statistics
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from common import Row, print_table, run_parts
from pde_problems import DEVELOPMENT, FRAME_SPACING, FRESH, PROBLEMS, solve_problem

import core

BUDGET_SECONDS = 30
SEED_COUNT = 3
STEP_COUNT = 60
FNO_LEARNING_RATES = (1e-3, 3e-3, 1e-2)

TRAJECTORY_COUNT = 80
VALIDATION_ROWS = slice(64, 72)
TEST_ROWS = slice(72, 80)
LARGE_START_COUNT = 16
LARGE_AMPLITUDE = 1.5


class Result(NamedTuple):
    """The mean relative L2 errors of one run, and how many of its rollouts from larger starts diverged."""

    validation_error: float
    test_error: float
    large_start_error: float
    diverged_count: int


@functools.cache
def solve_data(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the trajectories of the problem `name`, and those from larger starts."""
    problem = PROBLEMS[name]
    trajectories = solve_problem(problem, trajectory_count=TRAJECTORY_COUNT, seed=0)
    large_trajectories = solve_problem(problem, trajectory_count=LARGE_START_COUNT, seed=1, amplitude=LARGE_AMPLITUDE)
    return trajectories, large_trajectories


def compute_errors(run: core.Run, trajectories: np.ndarray) -> np.ndarray:
    """Return each trajectory's relative L2 error against its fields' variation; infinity if its rollout diverged."""
    history = run.settings["history"]
    expected = trajectories[:, history : history + STEP_COUNT].astype(float)
    predicted = core.rollout(run, start=trajectories[:, :history], steps=STEP_COUNT)

    squared_errors = np.mean((predicted - expected) ** 2, axis=(1, 3))
    errors = np.sqrt(squared_errors / expected.var(axis=(1, 3))).mean(axis=1)
    return np.where(np.isnan(errors), np.inf, errors)


def measure_run(name: str, **settings: Any) -> Result:
    trajectories, large_trajectories = solve_data(name)
    history = PROBLEMS[name].history
    run = core.train(
        trajectories, dt=FRAME_SPACING, history=history, seconds=BUDGET_SECONDS, progress=False, **settings
    )

    if run.status == "failed":
        raise RuntimeError(run.summary()["message"])

    large_start_errors = compute_errors(run, large_trajectories)
    return Result(
        validation_error=float(compute_errors(run, trajectories[VALIDATION_ROWS]).mean()),
        test_error=float(compute_errors(run, trajectories[TEST_ROWS]).mean()),
        large_start_error=float(np.median(large_start_errors)),
        diverged_count=int(np.isinf(large_start_errors).sum()),
    )


def measure_fno(name: str, *, learning_rate: float) -> Result:
    """Train neuraloperator's FNO with Adam and the MSE, and any history as channels from the first step.

    It gets our scaling, grid, residual output, symmetries, sampling, schedule, clipping and choice of the best weights.
    """
    from neuralop.models import FNO

    factory = functools.partial(FNO, n_modes=(32,), hidden_channels=32, positional_embedding=None)
    return measure_run(
        name, model=factory, mixing="stack", grow=0, optimizer="adam", loss="mse", learning_rate=learning_rate
    )


def summarize_results(name: str, results: list[Result]) -> Row:
    return [
        f"`{name}`",
        statistics.median(result.test_error for result in results),
        statistics.median(result.large_start_error for result in results),
        sum(result.diverged_count for result in results),
    ]


def measure_defaults(name: str) -> Row:
    return summarize_results(name, [measure_run(name, seed=seed) for seed in range(SEED_COUNT)])


def measure_best_fno(name: str) -> Row:
    """Return the row of the learning rate with the lowest validation error. Each rate is trained once, with seed 0."""
    results = [measure_fno(name, learning_rate=rate) for rate in FNO_LEARNING_RATES]
    return summarize_results(name, [min(results, key=lambda result: result.validation_error)])


def print_results(rows: Iterable[Row]) -> None:
    print_table(["Problem", "Relative L2", "From larger starts", "Larger starts that diverge"], rows)


PARTS = {
    "development": lambda: print_results(map(measure_defaults, DEVELOPMENT)),
    "fresh": lambda: print_results(map(measure_defaults, FRESH)),
    "fno": lambda: print_results(map(measure_best_fno, DEVELOPMENT)),
}

if __name__ == "__main__":
    run_parts(__doc__, PARTS)
