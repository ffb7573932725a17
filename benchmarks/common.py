"""Shared by the benchmarks: running `oplab` as a user would, timing functions, and printing tables."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from core.utils.resources import build_module_command

REPOSITORY_ROOT = Path(__file__).absolute().parent.parent
PAPER_SYSTEMS = ("brusselator", "mpf", "goodwin")

# A process inherits its parent's peak memory, so the measured command is the child of this small process.
MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

Row = Sequence[object]

# Some benchmarks import `tests.helpers`, which is not part of the installed package.
sys.path.append(str(REPOSITORY_ROOT))


@contextmanager
def use_empty_home() -> Iterator[Path]:
    """Make a temporary directory both OPLAB_HOME and the working directory: no cached data, and no user's runs."""
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        os.environ["OPLAB_HOME"] = directory
        yield Path(directory)


def build_oplab_command(*arguments: object) -> list[str]:
    """Return the command line that runs `oplab` with `arguments` in this Python."""
    return build_module_command("core.cli", *[str(argument) for argument in arguments])


def run_oplab(*arguments: object) -> dict[str, Any]:
    """Run `oplab` with `arguments` and `--json` in a new process.

    Returns:
        The command's JSON, if that is an object, and "wall_seconds" from start to exit and "peak_megabytes".
    """
    command = build_oplab_command(*arguments, "--json")
    output_lines = subprocess.check_output([sys.executable, "-c", MEASUREMENT_SCRIPT, *command]).splitlines()

    wall_seconds, peak_kilobytes = output_lines[-1].split()
    costs = {"wall_seconds": float(wall_seconds), "peak_megabytes": float(peak_kilobytes) / 1024}

    result = json.loads(output_lines[-2])
    return result | costs if isinstance(result, dict) else costs


def write_chain_system(state_count: int) -> Path:
    """Write chain-N.ode, in which each of N = `state_count` states relaxes toward the previous one."""
    lines = []
    for index in range(state_count):
        target = f"x{index - 1}" if index else "sin(t) + 2"
        lines.append(f"x{index}' = k*({target} - x{index})")
        lines.append(f"x{index}(0) = 1")

    path = Path(f"chain-{state_count}.ode")
    path.write_text("\n".join([*lines, "k = 1", "t_end = 10"]))
    return path


def measure_seconds(function: Callable[[], object]) -> float:
    """Return the wall time of one call of `function`."""
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_median_seconds(*functions: Callable[[], object], repeat_count: int) -> list[float]:
    """Return each function's median wall time after one warm-up call.

    The calls are interleaved, so that a change in the machine's load affects all functions equally.
    """
    for function in functions:
        function()

    durations_by_function: list[list[float]] = [[] for _ in functions]
    for _ in range(repeat_count):
        for function, durations in zip(functions, durations_by_function):
            durations.append(measure_seconds(function))
    return [statistics.median(durations) for durations in durations_by_function]


def print_table(columns: Sequence[str], rows: Iterable[Row]) -> None:
    """Print a Markdown table. Each row is printed as soon as `rows` yields it."""
    print()
    _print_row(columns)
    print("|" + "---|" * len(columns), flush=True)
    for row in rows:
        _print_row(row)


def _print_row(row: Row) -> None:
    cells = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row]
    print("| " + " | ".join(cells) + " |", flush=True)


def run_parts(description: str | None, parts: Mapping[str, Callable[[], None]]) -> None:
    """Run the `parts` that the command line names, or else all, each in its own empty home directory."""
    part_names = ", ".join(parts)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=part_names)

    selected_names = parser.parse_args().parts or list(parts)
    for name in selected_names:
        if name not in parts:
            parser.error(f"Unknown part {name!r}. Choose from: {part_names}.")

    for name in selected_names:
        with use_empty_home():
            parts[name]()
