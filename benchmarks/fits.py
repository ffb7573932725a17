"""Physics-informed fits: their errors within a budget, and the speed of the paper recipe's step."""

import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from common import PAPER_SYSTEMS, REPOSITORY_ROOT, Row, measure_median_seconds, print_table, run_oplab, run_parts

from core import registry
from core.execution.launch import create_run
from core.operators.wno import WaveletLayer
from core.tasks.ode_fit.settings import FitSettings
from core.tasks.ode_fit.task import FitTask
from core.utils.devices import use_thread_count

STIFF_SYSTEMS = ("robertson", "oregonator", "hires", "enzyme", "flame", "pyrolysis")
NETWORK_OPTIONS = (
    "--wavelet haar",
    "--wavelet bior4.4",
    "--wavelet coif3 --levels 5",
    "--points 1001",
    "--blocks 2 --width 32",
)
FULL_BUDGET_SECONDS = 20


class FitCase(NamedTuple):
    label: str
    arguments: Sequence[object]  # Of `oplab fit`.
    budget_seconds: int


def print_fit_table(cases: Iterable[FitCase], *, seed_count: int) -> None:
    """Print a row for each case, with the worst values over the seeds."""
    columns = ["Case", "Budget (s)", "Status", "NMSE", "Relative L2", "Training (s)", "Memory (MB)"]
    print_table(columns, (measure_fit(case, seed_count) for case in cases))


def measure_fit(case: FitCase, seed_count: int) -> Row:
    results = []
    for seed in range(seed_count):
        results.append(run_oplab("fit", *case.arguments, "--seconds", case.budget_seconds, "--seed", seed))

    statuses = sorted({result["status"] for result in results})
    return [
        case.label,
        case.budget_seconds,
        ", ".join(statuses),
        format_worst_error(results, "nmse"),
        format_worst_error(results, "relative_l2"),
        max(result["seconds"] for result in results),
        round(max(result["peak_megabytes"] for result in results)),
    ]


def format_worst_error(results: list[dict[str, Any]], metric_name: str) -> str:
    errors = [result["metrics"][metric_name] for result in results]
    if None in errors:
        return "–"
    return f"{max(errors):.1e}"


def benchmark_paper_systems() -> None:
    cases = [FitCase(system, [system], budget_seconds=5) for system in PAPER_SYSTEMS]
    print_fit_table(cases, seed_count=5)


def benchmark_steepness() -> None:
    def make_case(b: int, t_end: int, budget_seconds: int) -> FitCase:
        return FitCase(f"B = {b}, T = {t_end}", ["brusselator", "--set", f"B={b}", "--t-end", t_end], budget_seconds)

    cases = [make_case(b, t_end=25, budget_seconds=15) for b in (2, 3, 4, 5, 6)]
    cases.append(make_case(6, t_end=50, budget_seconds=60))
    cases.append(make_case(8, t_end=30, budget_seconds=60))
    print_fit_table(cases, seed_count=2)


def benchmark_models() -> None:
    """Fit with every model but the default one, and with other network options."""
    command_lines = []
    for model in registry.TRAJECTORY_MODELS:
        if model != FitSettings.model:
            command_lines += [f"{system} --model {model}" for system in PAPER_SYSTEMS]
    command_lines += [f"brusselator {options}" for options in NETWORK_OPTIONS]

    cases = [FitCase(f"`{line}`", line.split(), budget_seconds=20) for line in command_lines]
    print_fit_table(cases, seed_count=1)


def print_file_table(paths: Iterable[Path], recipe: str) -> None:
    cases = []
    for path in paths:
        fast_budget_seconds = 60 if path.stem in STIFF_SYSTEMS else 30
        budget_seconds = fast_budget_seconds if recipe == "fast" else FULL_BUDGET_SECONDS
        cases.append(FitCase(path.stem, [path, "--recipe", recipe], budget_seconds))
    print_fit_table(cases, seed_count=1)


def benchmark_other_systems(recipe: str) -> None:
    """Fit the systems on which the recipes were developed."""
    builtin_paths = sorted(REPOSITORY_ROOT.glob("assets/systems/*.ode"))
    paths = [path for path in builtin_paths if path.stem not in PAPER_SYSTEMS]
    paths += sorted(REPOSITORY_ROOT.glob("benchmarks/systems/*.ode"))
    print_file_table(paths, recipe)


def benchmark_held_out_systems(recipe: str) -> None:
    """Fit the systems on which the recipes were not developed."""
    print_file_table(sorted(REPOSITORY_ROOT.glob("benchmarks/systems/held-out/*.ode")), recipe)


def benchmark_full_paper_systems() -> None:
    cases = [FitCase(system, [system, "--recipe", "full"], FULL_BUDGET_SECONDS) for system in PAPER_SYSTEMS]
    print_fit_table(cases, seed_count=2)


def benchmark_full_steepness() -> None:
    cases = []
    for b in (2, 4, 6, 7, 8):
        arguments = ["brusselator", "--recipe", "full", "--set", f"B={b}", "--t-end", 25]
        cases.append(FitCase(f"B = {b}, T = 25", arguments, FULL_BUDGET_SECONDS))
    print_fit_table(cases, seed_count=1)


def write_ring_system(cell_count: int) -> Path:
    """Write ring.ode: `cell_count` Brusselators with different initial values, coupled by the diffusion of X."""
    lines = ["t_end = 15"]
    for i in range(cell_count):
        diffusion = f"0.2*(X{(i - 1) % cell_count} - 2*X{i} + X{(i + 1) % cell_count})"
        lines.append(f"X{i}' = 1 - 4*X{i} + X{i}^2*Y{i} + {diffusion}")
        lines.append(f"Y{i}' = 3*X{i} - X{i}^2*Y{i}")
        lines.append(f"X{i}(0) = {0.5 + 0.1 * i:.1f}")
        lines.append(f"Y{i}(0) = 2")

    path = Path("ring.ode")
    path.write_text("\n".join(lines))
    return path


def benchmark_large_problems() -> None:
    cases = [
        FitCase("30 coupled states", [write_ring_system(15), "--recipe", "full"], budget_seconds=60),
        FitCase("20 periods", ["brusselator", "--t-end", 143, "--recipe", "full"], budget_seconds=60),
    ]
    print_fit_table(cases, seed_count=1)


def build_fit_task(settings: FitSettings) -> FitTask:
    return FitTask(create_run(settings), torch.device("cpu"))


def benchmark_paper_step() -> None:
    """Time a step of the paper recipe with our wavelet layer, and with one that uses ptwt's full transforms."""
    from tests.helpers.reference_wavelets import apply_reference_wavelet_layer

    task = build_fit_task(FitSettings(recipe="paper"))
    reference_task = build_fit_task(FitSettings(recipe="paper"))
    for module in reference_task.model.modules():
        if isinstance(module, WaveletLayer):
            module.forward = functools.partial(apply_reference_wavelet_layer, module)  # type: ignore[method-assign]

    with use_thread_count(1):
        seconds, reference_seconds = measure_median_seconds(
            lambda: task.trainer.step(0), lambda: reference_task.trainer.step(0), repeat_count=100
        )

    row = [1000 * seconds, 1000 * reference_seconds, reference_seconds / seconds]
    print_table(["Our step (ms)", "On ptwt (ms)", "Ratio"], [row])


PARTS: dict[str, Callable[[], None]] = {
    "paper_systems": benchmark_paper_systems,
    "steepness": benchmark_steepness,
    "models": benchmark_models,
    "other_systems": functools.partial(benchmark_other_systems, "fast"),
    "held_out": functools.partial(benchmark_held_out_systems, "fast"),
    "full_paper_systems": benchmark_full_paper_systems,
    "full_steepness": benchmark_full_steepness,
    "full_other_systems": functools.partial(benchmark_other_systems, "full"),
    "full_held_out": functools.partial(benchmark_held_out_systems, "full"),
    "full_large": benchmark_large_problems,
    "paper_step": benchmark_paper_step,
}

if __name__ == "__main__":
    run_parts(__doc__, PARTS)
