"""Kill runs at random times, resume them, and compare their weights with those of uninterrupted runs.

The part `stops` times how soon each phase of a command ends after Ctrl-C, SIGTERM or `core.stop`.
"""

import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import psutil
import torch
from common import Row, build_oplab_command, print_table, run_oplab, run_parts

import core
from core.tracking.checkpoint import load_checkpoint
from core.tracking.locations import get_user_runs_directory
from core.tracking.run_format import ACTIVE_STATUSES, RunStatus
from core.training.loop import TrainingProgress
from core.utils.files import TEMPORARY_NAME_PATTERN, get_home_directory
from core.utils.resources import get_core_count

KILLS_PER_COMMAND = 10
COMMAND_LINES = (
    "fit goodwin --steps 300",
    "fit mpf --recipe paper --points 1024 --steps 700",
    "family brusselator --vary B=2:3 --t-end 5 --points 512 --steps 500",
    "train ks.h5 --history 2 --grow 0.4 --size 5000 --steps 600",
    "train ks.h5 --model tied-fno --size 200 --steps 60",
)

SIGNALS = {"Ctrl-C": signal.SIGINT, "SIGTERM": signal.SIGTERM}
EXIT_TIMEOUT_SECONDS = 0.2  # A process closes its pipes shortly before it has exited.
STOP_DELAY_SECONDS = 0.5  # From the first output about a phase.
# A command line, the text with which it reports the phase to stop, and how it is stopped.
STOP_CASES = (
    ("generate ks --trajectories 4096 --out u.h5", "Generating data", "SIGTERM"),
    ("train ks --trajectories 2048", "Generating data", "Stop"),
    ("train ks --trajectories 2048", "Generating data", "Ctrl-C"),
    ("train ks.h5 --size 300000", "step ", "SIGTERM"),
    ("train ks.h5 --split 20,10,70 --size 1000000 --steps 1", "Scoring:", "Stop"),
    ("evaluate ks-mono", "Generating data", "Ctrl-C"),
    ("rollout ks-mono --start start.npy --steps 50000 --out u.npy", "Rolling out", "Ctrl-C"),
    ("fit brusselator --recipe paper", "step ", "Ctrl-C"),
    ("family goodwin --vary a=300:400", "Preparing", "Stop"),
    ("study history --quick", "Generating data", "SIGTERM"),
)


def start_and_kill(command_line: str, run_name: str, max_delay_seconds: float, rng: random.Random) -> None:
    """Kill a new run after a random delay. Retry if the run had no directory yet, or had already ended."""
    command = build_oplab_command(*command_line.split(), "--name", run_name)
    while True:
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            time.sleep(rng.uniform(0, max_delay_seconds))
            process.kill()

        if not (get_user_runs_directory() / run_name).exists():
            continue
        run = core.show(run_name)
        if run.read_stored_record()["status"] in ACTIVE_STATUSES:
            return
        run.delete()


def has_saved_steps(run_name: str) -> bool:
    state_path = core.show(run_name).state_path
    if not state_path.exists():
        return False
    return TrainingProgress.from_dict(load_checkpoint(state_path).progress).step_count > 0


def are_results_identical(result: dict[str, Any], expected: dict[str, Any]) -> bool:
    """Return whether two runs, given by their JSON summaries, have the same outcome and the same weights."""
    if any(result[key] != expected[key] for key in ("status", "steps", "metrics")):
        return False

    weights = load_checkpoint(core.show(result["run"]).state_path).weights
    expected_weights = load_checkpoint(core.show(expected["run"]).state_path).weights
    if weights.keys() != expected_weights.keys():
        return False
    return all(torch.equal(weights[name], expected_weights[name]) for name in weights)


def measure_kills(command_index: int, command_line: str) -> Row:
    expected = run_oplab(*command_line.split())
    rng = random.Random(command_index)

    saved_count = 0
    interrupted_count = 0
    identical_count = 0
    for kill_index in range(KILLS_PER_COMMAND):
        run_name = f"killed-{command_index}-{kill_index}"
        start_and_kill(command_line, run_name, expected["wall_seconds"], rng)

        if has_saved_steps(run_name):
            saved_count += 1
        if run_oplab("show", run_name)["status"] == RunStatus.INTERRUPTED:
            interrupted_count += 1
        if are_results_identical(run_oplab("resume", run_name), expected):
            identical_count += 1

    return [f"`{command_line}`", KILLS_PER_COMMAND, saved_count, interrupted_count, identical_count]


def benchmark_random_kills() -> None:
    core.generate("ks", trajectories=10, t_end=16, out="ks.h5", progress=False)
    columns = ["Command", "Kills", "After a save", "Shown as interrupted", "The same weights, bit for bit"]
    with ThreadPoolExecutor(get_core_count()) as pool:
        print_table(columns, pool.map(measure_kills, range(len(COMMAND_LINES)), COMMAND_LINES))


def measure_stop(command_line: str, phase_text: str, method: str) -> Row:
    """Stop a command in the phase that it reports with `phase_text`, and count what it leaves behind."""
    command = build_oplab_command(*command_line.split())
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr is not None
        if not any(phase_text in line for line in process.stderr):
            return [f"`{command_line}`", "ended before this phase", method, "", "", ""]

        time.sleep(STOP_DELAY_SECONDS)
        children = psutil.Process(process.pid).children(recursive=True)
        start_time = time.perf_counter()
        if method in SIGNALS:
            process.send_signal(SIGNALS[method])
        else:
            core.stop(core.runs()[-1])
        process.communicate()  # This also waits for the subprocesses, which share the pipe.
        seconds = time.perf_counter() - start_time

    _, live_children = psutil.wait_procs(children, timeout=EXIT_TIMEOUT_SECONDS)
    live_count = sum(child.status() != psutil.STATUS_ZOMBIE for child in live_children)
    partial_paths = [path for path in get_home_directory().rglob(".*") if TEMPORARY_NAME_PATTERN.fullmatch(path.name)]
    return [f"`{command_line}`", phase_text.strip(" :"), method, seconds, live_count, len(partial_paths)]


def benchmark_stops() -> None:
    u = core.generate("ks", trajectories=10, t_end=100, seed=0, out="ks.h5", progress=False)
    np.save("start.npy", u[:2, :8])
    columns = ["Command", "Phase", "By", "Seconds until it has exited", "Processes left", "Partial files"]
    print_table(columns, (measure_stop(*case) for case in STOP_CASES))


if __name__ == "__main__":
    run_parts(__doc__, {"random_kills": benchmark_random_kills, "stops": benchmark_stops})
