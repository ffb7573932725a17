"""The estimated memory of runs against their measured peaks, and how soon an oversized request is rejected."""

import subprocess
import time

import numpy as np
from common import Row, build_oplab_command, print_table, run_oplab, run_parts, write_chain_system

import core
from core.tasks.pde_stepper import resource_estimates
from core.tasks.pde_stepper.settings import TrainSettings
from core.tasks.pde_stepper.task import StepperTask

BYTES_PER_GIGABYTE = 1e9

LARGE_COMMAND_LINES = (
    "fit brusselator --points 262144 --model fno",
    "fit brusselator --points 8192 --levels 1",
    "fit brusselator --width 96 --levels 4 --model wno",
    "fit brusselator --points 524288 --recipe paper",
    "family chain-12.ode --vary k=1:2",
    "train rough.npy --dt 1 --periodic yes --size 10000000",
    "train rough.npy --dt 1 --periodic yes --history 4 --unroll 4 --grow 0",
)
OVERSIZED_COMMAND_LINES = (
    "fit brusselator --points 1000000 --levels 1",
    "family chain-200.ode --vary k=1:2 --points 1000000",
    "train ks --size 200000000 --history 8 --unroll 16",
    "train ks --trajectories 1000000",
    "generate ks --trajectories 100000 --t-end 1000000 --out u.h5",
    "rollout ks-mono --start rough.npy --steps 10000000 --out u.npy",
)


def write_input_files() -> None:
    write_chain_system(12)
    write_chain_system(200)
    increments = np.random.default_rng(0).normal(size=(4, 14, 1024))
    np.save("rough.npy", increments.cumsum(axis=1))


def estimate_memory_bytes(run: core.Run) -> float:
    """Return the run's final estimate, which for a time stepper uses the grid that was chosen for its model."""
    settings = run.typed_settings
    if isinstance(settings, TrainSettings):
        point_count = StepperTask.load_model(run).config.network_point_count
        return resource_estimates.estimate_memory_bytes(settings, point_count)
    return run.task_spec.estimate_memory_bytes(run)


def measure_memory(command_line: str) -> Row:
    result = run_oplab(*command_line.split(), "--steps", 2, "--device", "cpu")
    estimated_bytes = estimate_memory_bytes(core.show(result["run"]))
    peak_bytes = result["peak_megabytes"] * 2**20
    return [f"`{command_line}`", estimated_bytes / BYTES_PER_GIGABYTE, peak_bytes / BYTES_PER_GIGABYTE]


def measure_rejection(command_line: str) -> Row:
    start_time = time.perf_counter()
    process = subprocess.run(build_oplab_command(*command_line.split()), capture_output=True, text=True)
    seconds = time.perf_counter() - start_time
    return [f"`{command_line}`", seconds, process.returncode, process.stderr.strip()]


def benchmark_memory() -> None:
    write_input_files()
    print_table(["Command", "Expected (GB)", "Peak (GB)"], map(measure_memory, LARGE_COMMAND_LINES))


def benchmark_rejections() -> None:
    write_input_files()
    print_table(["Command", "Seconds", "Exit code", "Message"], map(measure_rejection, OVERSIZED_COMMAND_LINES))


if __name__ == "__main__":
    run_parts(__doc__, {"memory": benchmark_memory, "refusals": benchmark_rejections})
