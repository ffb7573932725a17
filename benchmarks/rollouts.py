"""Time steppers on Kuramoto-Sivashinsky, scored on 128 test trajectories."""

import statistics
from typing import Any

import numpy as np
from common import Row, print_table, run_oplab, run_parts, use_empty_home

import core
from core.data.datasets.simulated import SimulatedDataset
from core.tasks.pde_stepper.scoring import TEST_TRAJECTORY_COUNT
from core.tasks.pde_stepper.settings import MAX_HISTORY, TrainSettings

LONG_ROLLOUT_STEP_COUNT = 2000


def print_training_table(option_lines: list[str], *, seed_count: int) -> None:
    overhead_column = "Beyond the budget, from an empty cache (s)"
    columns = ["Options", "Parameters", "HCT 0.9", "Diverged", overhead_column, "Memory (MB)"]
    print_table(columns, (measure_training(options, seed_count) for options in option_lines))


def measure_training(options: str, seed_count: int) -> Row:
    with use_empty_home():
        results = [run_oplab("train", "ks", *options.split(), "--seed", seed) for seed in range(seed_count)]

    correlation_times = [result["metrics"]["hct_0.9"] for result in results]
    correlation_text = f"{statistics.median(correlation_times):g}"
    if seed_count > 1:
        correlation_text += f" ({min(correlation_times):g} to {max(correlation_times):g})"

    uncached_result = results[0]
    return [
        f"`{options}`",
        f"{uncached_result['parameters']:,}",
        correlation_text,
        sum(result["metrics"]["diverged"] for result in results),
        uncached_result["wall_seconds"] - uncached_result["settings"]["seconds"],
        round(max(result["peak_megabytes"] for result in results)),
    ]


def benchmark_tied_fno() -> None:
    print_training_table(["--model tied-fno --seconds 10", "--model tied-fno --seconds 30"], seed_count=3)


def benchmark_unet() -> None:
    print_training_table(["--seconds 60"], seed_count=3)


def benchmark_shallow_pair() -> None:
    print_training_table(["--depth 1 --seconds 8", "--depth 1 --history 4 --seconds 8"], seed_count=1)
    print_training_table(["--depth 1 --seconds 60", "--depth 1 --history 4 --seconds 60"], seed_count=3)


def benchmark_schemes() -> None:
    print_training_table(["--scheme pushforward --steps 3000", "--scheme refiner --steps 3000"], seed_count=1)


def format_with_interval(metrics: dict[str, Any], name: str) -> str:
    lower_bound, upper_bound = metrics[f"{name}_interval"]
    return f"{metrics[name]:g} ({lower_bound:g} to {upper_bound:g})"


def measure_shipped_run(run: core.Run, start_frames: np.ndarray) -> Row:
    summary = run.summary()
    metrics = core.evaluate(run).metrics
    last_frames = core.rollout(run, start=start_frames, steps=LONG_ROLLOUT_STEP_COUNT)[:, -1]
    diverged_count = np.isnan(last_frames).any(axis=(1, 2)).sum()
    return [
        f"`{run.name}`",
        f"{summary['parameters']:,}",
        round(summary["seconds"]),
        f"{summary['steps']:,}",
        f"{metrics['one_step_error']:.1e}",
        format_with_interval(metrics, "hct_0.9"),
        format_with_interval(metrics, "hct_0.8"),
        diverged_count,
    ]


def _is_full_ks_run(run: core.Run) -> bool:
    return run.kind == TrainSettings.kind and run.settings["data"] == "ks" and run.settings["grid"] is None


def benchmark_shipped_runs() -> None:
    trajectories = SimulatedDataset("ks", {}).read_trajectories("test", range(TEST_TRAJECTORY_COUNT))
    start_frames = trajectories[:, :MAX_HISTORY]
    runs = [run for run in core.runs() if _is_full_ks_run(run)]

    diverged_column = f"Diverged in {LONG_ROLLOUT_STEP_COUNT:,} steps"
    columns = ["Run", "Parameters", "Seconds", "Steps", "One-step error", "HCT 0.9", "HCT 0.8", diverged_column]
    print_table(columns, (measure_shipped_run(run, start_frames) for run in runs))


def measure_paper_size(model: str) -> Row:
    result = run_oplab("train", "ks", "--model", model, "--size", "paper", "--steps", 10)
    checkpoint_bytes = core.show(result["run"]).state_path.stat().st_size
    return [
        model,
        f"{result['parameters']:,}",
        result["status"],
        result["seconds"] / result["steps"],
        checkpoint_bytes // 2**20,
        round(result["peak_megabytes"]),
    ]


def benchmark_paper_size() -> None:
    columns = ["Backbone", "Parameters", "Status", "A step (s)", "Saved (MB)", "Memory (MB)"]
    print_table(columns, map(measure_paper_size, ["unet", "fno"]))


PARTS = {
    "tied": benchmark_tied_fno,
    "unet": benchmark_unet,
    "shallow": benchmark_shallow_pair,
    "schemes": benchmark_schemes,
    "shipped": benchmark_shipped_runs,
    "paper_size": benchmark_paper_size,
}

if __name__ == "__main__":
    run_parts(__doc__, PARTS)
