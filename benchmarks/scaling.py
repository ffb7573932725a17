"""Every command, function and page, at the usual size and at ten times that size."""

import functools
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import holoviews as hv
import numpy as np
import psutil
from common import (
    REPOSITORY_ROOT,
    Row,
    build_oplab_command,
    measure_seconds,
    print_table,
    run_oplab,
    run_parts,
    write_chain_system,
)

import core
from core.cli.parser import parse_arguments
from core.tracking.locations import get_user_runs_directory
from core.utils.files import get_home_directory, make_directory
from core.utils.resources import configure_allocator
from tests.helpers.browser import BrowserTab, Server, launch_chromium, start_server

COMMAND_COLUMNS = ["Command", "N", "Function (s)", "Command (s)", "Command (MB)"]
COMMANDS_WITH_PROGRESS = ("fit", "family", "train", "generate", "resume", "study")

STORED_RUN_DIRECTORY = REPOSITORY_ROOT / "tests" / "data" / "format-1" / "fit"
STUDY_TEXT = 'seeds = 1\nsteps = 2\nvary = {system = "mpf", blocks = [1, 2]}'
SERVER_WARMUP_SECONDS = 10  # The server imports torch in the background.

# The usual value of N for each command line.
ODE_CASES = {
    "solve brusselator --points {N} --out y.csv": 8192,
    "solve chain-{N}.ode --out y.npz": 20,
    "fit brusselator --points {N}": 8192,
    "fit chain-{N}.ode": 2,
    "family chain-2.ode --vary k=1:2 --steps 200 --points {N}": 8192,
    "family chain-{N}.ode --vary k=1:2 --steps 200": 2,
    "predict fit-{N} --out y.npz": 8192,
    "evaluate fit-{N}": 8192,
}
ROLLOUT_CASES = {
    "generate ks --trajectories {N} --out u.h5": 16,
    "generate ks --trajectories 16 --t-end {N} --out u.h5": 100,
    "inspect trajectories-{N}.npy": 16,
    "train trajectories-{N}.npy --dt 0.2 --steps 200": 16,
    "train points-{N}.npy --dt 0.2 --steps 200": 256,
    "evaluate ks-mono --data trajectories-{N}.npy --data-dt 0.2": 16,
    "rollout ks-mono --start start-16.npy --steps {N} --out u.npy": 200,
    "rollout ks-mono --start start-{N}.npy --steps 200 --out u.npy": 16,
}
STORED_RUN_COMMAND_LINES = (
    "runs",
    "show stored-0",
    "stop stored-0",
    "resume stored-0 --steps 1",
    "fit mpf --steps 1",
    "study study.toml",
)
PAGE_NAMES = ("steep", "rollouts", "runs", "studies")

Measurements = Sequence[float]


def measure_repeated_seconds(function: Callable[[], object], repeat_count: int) -> float:
    """Return the median wall time of `function`, without a warm-up call."""
    return statistics.median(measure_seconds(function) for _ in range(repeat_count))


def format_measurement(value: float) -> str:
    return f"{value:.2g}" if value < 10 else f"{value:,.0f}"


def format_growth(usual: Iterable[float], large: Iterable[float]) -> list[str]:
    """Return "a → b" for each quantity that was measured at the usual size and at the large size."""
    return [f"{format_measurement(before)} → {format_measurement(after)}" for before, after in zip(usual, large)]


def measure_command(command_line: str) -> Measurements:
    """Return the function's seconds in this process, whose imports are done, and the command's seconds and MB."""
    result = run_oplab(*command_line.split())

    command, keywords = parse_arguments(command_line.split())
    if command in COMMANDS_WITH_PROGRESS:
        keywords["progress"] = False
    function_seconds = measure_seconds(functools.partial(getattr(core, command), **keywords))
    return [function_seconds, result["wall_seconds"], result["peak_megabytes"]]


def measure_case(template: str, size: int) -> Row:
    usual = measure_command(template.format(N=size))
    large = measure_command(template.format(N=10 * size))
    return [f"`{template.format(N='N')}`", f"{size:,} → {10 * size:,}", *format_growth(usual, large)]


def warm_up_process() -> None:
    configure_allocator()
    core.fit("mpf", steps=1, progress=False).delete()


def store_runs(run_count: int) -> None:
    """Copy a small finished fit until there are `run_count` copies."""
    for index in range(run_count):
        directory = get_user_runs_directory() / f"stored-{index}"
        if not directory.exists():
            shutil.copytree(STORED_RUN_DIRECTORY, directory)


def benchmark_odes() -> None:
    warm_up_process()
    for state_count in (2, 20, 200):
        write_chain_system(state_count)
    for point_count in (8192, 81920):
        core.fit("brusselator", points=point_count, steps=5, name=f"fit-{point_count}", progress=False)

    print_table(COMMAND_COLUMNS, (measure_case(template, size) for template, size in ODE_CASES.items()))


def benchmark_rollouts() -> None:
    warm_up_process()
    trajectories = core.generate("ks", trajectories=160, seed=0, t_end=40, progress=False)
    for trajectory_count in (16, 160):
        np.save(f"trajectories-{trajectory_count}.npy", trajectories[:trajectory_count])
        np.save(f"start-{trajectory_count}.npy", trajectories[:trajectory_count, :4])

    spectra = np.fft.rfft(trajectories[:16])
    for point_count in (256, 2560):
        np.save(f"points-{point_count}.npy", np.fft.irfft(spectra, point_count).astype(np.float32))

    print_table(COMMAND_COLUMNS, (measure_case(template, size) for template, size in ROLLOUT_CASES.items()))


def measure_with_stored_runs(run_count: int) -> dict[str, Measurements]:
    store_runs(run_count)
    return {f"`{line}`": measure_command(line) for line in STORED_RUN_COMMAND_LINES}


def measure_help_seconds(*arguments: str) -> float:
    command = build_oplab_command(*arguments, "--help")
    return measure_repeated_seconds(lambda: subprocess.check_output(command), repeat_count=11)


def benchmark_stored_runs() -> None:
    warm_up_process()
    Path("study.toml").write_text(STUDY_TEXT)
    core.study("study.toml", progress=False)

    usual = measure_with_stored_runs(100)
    large = measure_with_stored_runs(1000)
    rows = [[label, "100 → 1,000 runs", *format_growth(usual[label], large[label])] for label in usual]
    print_table(COMMAND_COLUMNS, rows)

    print_table(["`--help` (s)", "`train --help` (s)"], [[measure_help_seconds(), measure_help_seconds("train")]])


def measure_render_seconds(build_plot: Callable[[], object]) -> float:
    return measure_repeated_seconds(lambda: hv.render(build_plot()), repeat_count=5)


def measure_plots(point_count: int) -> dict[str, Measurements]:
    t, y, names = core.solve("brusselator", points=point_count)
    field = np.random.default_rng(0).random((point_count // 8, 256))
    plot_builders = {
        "trajectories": lambda: core.plots.trajectories({"Reference": (t, y)}, names),
        "phase_portrait": lambda: core.plots.phase_portrait({"Reference": (t, y)}, names),
        "wavelet_heatmap": lambda: core.plots.wavelet_heatmap(y[:, 0], t[-1]),
        "space_time": lambda: core.plots.space_time(field, 0.2, 64, (0, 1), "Truth", "u"),
    }
    return {name: [measure_render_seconds(build)] for name, build in plot_builders.items()}


def benchmark_plots() -> None:
    usual = measure_plots(8192)
    large = measure_plots(81920)
    rows = [[name, *format_growth(usual[name], large[name])] for name in usual]
    print_table(["Plot", "8,192 → 81,920 points (s)"], rows)


def measure_page(browser: Any, server: Server, query: str) -> Measurements:
    """Return the median seconds to all plots of three tabs, and the server's CPU % and MB while the last one idles."""
    durations = []
    tabs: list[BrowserTab] = []
    for _ in range(3):
        if tabs:
            tabs[-1].page.close()
        start_time = time.perf_counter()
        tabs.append(BrowserTab(browser, server.url, query))
        durations.append(time.perf_counter() - start_time)

    time.sleep(2)
    server_process = psutil.Process(server.process.pid)
    idle_cpu_percent = server_process.cpu_percent(interval=3)
    tabs[-1].page.close()
    return [statistics.median(durations), idle_cpu_percent, server_process.memory_info().rss / 2**20]


def measure_pages(scale: int) -> dict[str, Measurements]:
    store_runs(100 * scale)
    state_count = 2 * scale
    shutil.copy(write_chain_system(state_count), make_directory(get_home_directory() / "systems"))

    queries = {name: f"page={name}" for name in PAGE_NAMES}
    queries["steep, 8,192 → 81,920 points"] = f"points={8192 * scale}"
    queries["steep, 2 → 20 states"] = f"system=chain-{state_count}"

    with launch_chromium() as browser, start_server(Path("log")) as server:
        BrowserTab(browser, server.url).page.close()
        time.sleep(SERVER_WARMUP_SECONDS)
        return {label: measure_page(browser, server, query) for label, query in queries.items()}


def benchmark_pages() -> None:
    usual = measure_pages(scale=1)
    large = measure_pages(scale=10)
    columns = ["Page, with 100 → 1,000 runs", "To all plots (s)", "The server while it idles (% of a core)", "(MB)"]
    print_table(columns, [[label, *format_growth(usual[label], large[label])] for label in usual])


PARTS = {
    "odes": benchmark_odes,
    "rollouts": benchmark_rollouts,
    "stored_runs": benchmark_stored_runs,
    "plots": benchmark_plots,
    "pages": benchmark_pages,
}

if __name__ == "__main__":
    run_parts(__doc__, PARTS)
