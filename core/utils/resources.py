"""This machine's cores and memory, and the processes that share a run. Nothing here imports torch."""

import ctypes
import math
import os
import platform
import sys

import psutil

from core.errors import SettingError, format_bytes
from core.utils import cgroups

BYTES_PER_GIGABYTE = 1e9

# Parameter numbers of glibc's mallopt, from malloc.h, and the sizes in bytes that `configure_allocator` sets.
M_TRIM_THRESHOLD = -1
M_TOP_PAD = -2
M_MMAP_THRESHOLD = -3
ALLOCATOR_OPTIONS = {M_TRIM_THRESHOLD: 2**28, M_TOP_PAD: 2**26, M_MMAP_THRESHOLD: 2**25}


def get_core_count() -> int:
    """Return the number of cores that this process may use: OPLAB_CORES, or else its affinity and CPU quota."""
    override = os.environ.get("OPLAB_CORES", "")
    if override.isdecimal():
        return max(int(override), 1)

    core_count = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        core_count = len(os.sched_getaffinity(0))
    return math.ceil(min(core_count, cgroups.read_cpu_quota()))


def get_memory_limit() -> int:
    """Return the bytes that this process may use: OPLAB_MEMORY (in GB), or else the machine's or cgroup's limit."""
    override = os.environ.get("OPLAB_MEMORY", "")
    if override.replace(".", "", 1).isdecimal():
        return int(float(override) * BYTES_PER_GIGABYTE)

    return int(min(psutil.virtual_memory().total, cgroups.read_memory_limit()))


def check_memory(required_bytes: float, subject: str, remedy: str, *, gpu_bytes: int | None = None) -> None:
    """Raise a `SettingError` if `required_bytes` exceeds the available memory. Call it before allocating.

    Args:
        required_bytes: The estimated peak memory.
        subject: What needs the memory, as the subject of a sentence.
        remedy: How to need less, as a `SettingError` template without fields, such as "use fewer $points".
        gpu_bytes: The memory of the GPU, if the work runs on one. It replaces the machine's limit.
    """
    available_bytes = gpu_bytes or get_memory_limit()
    if required_bytes > available_bytes:
        raise SettingError(
            "{subject} needs about {required} of memory, and {owner} has {available}; " + remedy + ".",
            subject=subject,
            required=format_bytes(required_bytes),
            owner="its GPU" if gpu_bytes else "this machine",
            available=format_bytes(available_bytes),
        )


def get_world_size() -> int:
    """Return the number of processes that torchrun started, or 1 without torchrun."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return 1
    return int(os.environ.get("WORLD_SIZE", 1))


def is_main_process() -> bool:
    """Return whether this is rank 0, which writes the run directory and tracks the budget. Other ranks only compute."""
    return get_world_size() <= 1 or os.environ["RANK"] == "0"


def build_module_command(module: str, *arguments: str) -> list[str]:
    """Return the command that runs `module` in a new interpreter.

    -P keeps the working directory off the import path, where a user's own core.py would shadow this package.
    """
    return [sys.executable, "-P", "-m", module, *arguments]


def lower_process_priority(increment: int) -> None:
    """Add `increment` to this process's niceness, on platforms that have one."""
    if hasattr(os, "nice"):
        os.nice(increment)


def configure_allocator() -> None:
    """Make glibc keep freed memory for reuse.

    By default it returns each large tensor to the system, and page faults then take a third of a training step.
    """
    if platform.libc_ver()[0] != "glibc":
        return

    libc = ctypes.CDLL(None)
    for option, byte_count in ALLOCATOR_OPTIONS.items():
        libc.mallopt(option, byte_count)
