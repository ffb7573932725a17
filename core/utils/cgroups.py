"""The limits that Linux control groups, of version 1 or 2, set on this process. Containers and SLURM use them."""

import functools
import math
from pathlib import Path, PurePosixPath

PROCESS_DIRECTORY = Path("/proc/self")
MEMORY_LIMIT_FILES = ("memory.max", "memory.limit_in_bytes")  # Of version 2 and of version 1.
CPU_QUOTA_FILES = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")  # Version 2 has both numbers in one file.


@functools.cache
def read_memory_limit() -> float:
    """Return the lowest memory limit, in bytes, of this process's groups and their ancestors; infinity if none."""
    limits = [math.inf]
    for directory in _list_group_directories("memory"):
        for file_name in MEMORY_LIMIT_FILES:
            limits.extend(_read_numbers(directory / file_name))
    return min(limits)


@functools.cache
def read_cpu_quota() -> float:
    """Return the lowest CPU quota, in cores, of this process's groups and their ancestors; infinity if none."""
    quotas = [math.inf]
    for directory in _list_group_directories("cpu"):
        values = []
        for file_name in CPU_QUOTA_FILES:
            values.extend(_read_numbers(directory / file_name))
        if values:
            quota, period = values
            quotas.append(quota / period)
    return min(quotas)


def _list_group_directories(controller: str) -> list[Path]:
    """Return the directories of this process's groups for `controller`, and of their ancestors that are mounted."""
    group_paths = _read_group_paths(controller)

    directories: list[Path] = []
    for line in _read_text(PROCESS_DIRECTORY / "mountinfo").splitlines():
        mount_fields, _, file_system_fields = line.partition(" - ")
        mount_root, mount_point = mount_fields.split()[3:5]
        file_system_type = file_system_fields.split()[0]
        if file_system_type not in group_paths:
            continue

        # A container may mount only its own part of the hierarchy.
        group_path = group_paths[file_system_type]
        relative_path = group_path.relative_to(mount_root) if group_path.is_relative_to(mount_root) else PurePosixPath()
        directories.extend(Path(mount_point, path) for path in [relative_path, *relative_path.parents])
    return directories


def _read_group_paths(controller: str) -> dict[str, PurePosixPath]:
    """Return the path of this process's group for `controller`, by file system type: "cgroup" or "cgroup2"."""
    group_paths = {}
    for line in _read_text(PROCESS_DIRECTORY / "cgroup").splitlines():
        _, controllers, path = line.split(":", maxsplit=2)
        if not controllers:
            group_paths["cgroup2"] = PurePosixPath(path)
        elif controller in controllers.split(","):
            group_paths["cgroup"] = PurePosixPath(path)
    return group_paths


def _read_numbers(path: Path) -> list[float]:
    """Return the numbers in a file, or none if it is absent. "max" and -1, which mean no limit, are infinity."""
    return [int(word) if word.isdecimal() else math.inf for word in _read_text(path).split()]


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
