"""Limits of control groups, read from a tree like that of /proc and /sys."""

import math
import os

import pytest

from core.utils import cgroups, resources

VERSION_1_UNLIMITED = "9223372036854771712"


@pytest.fixture
def write_groups(tmp_path, monkeypatch):
    """A function that writes the process's memberships, the mounts as (root, directory, type), and limit files."""
    monkeypatch.setattr(cgroups, "PROCESS_DIRECTORY", tmp_path)
    monkeypatch.setattr(cgroups, "read_memory_limit", cgroups.read_memory_limit.__wrapped__)
    monkeypatch.setattr(cgroups, "read_cpu_quota", cgroups.read_cpu_quota.__wrapped__)
    monkeypatch.delenv("OPLAB_CORES", raising=False)
    monkeypatch.delenv("OPLAB_MEMORY", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)

    def write_files(memberships, mounts, limits):
        (tmp_path / "cgroup").write_text("\n".join(memberships))
        lines = [f"1 2 0:3 {root} {tmp_path / name} rw shared:9 - {kind} cgroup rw" for root, name, kind in mounts]
        (tmp_path / "mountinfo").write_text("\n".join(lines))
        for name, text in limits.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    return write_files


def test_version_2_limits_come_from_ancestors(write_groups):
    limits = {
        "v2/job/step/memory.max": "max",
        "v2/job/step/cpu.max": "max 100000",
        "v2/job/memory.max": "5000000",
        "v2/job/cpu.max": "250000 100000",
        "v2/other/memory.max": "1000",
    }
    write_groups(["0::/job/step"], [("/", "v2", "cgroup2")], limits)

    assert resources.get_memory_limit() == 5_000_000
    assert resources.get_core_count() == 3


def test_version_1_limits_apply_inside_container(write_groups):
    limits = {
        "memory/memory.limit_in_bytes": VERSION_1_UNLIMITED,
        "memory/task/memory.limit_in_bytes": "7000000",
        "cpu/cpu.cfs_quota_us": "50000",
        "cpu/cpu.cfs_period_us": "100000",
        "cpu/task/cpu.cfs_quota_us": "-1",
        "cpu/task/cpu.cfs_period_us": "100000",
    }
    mounts = [("/docker/abc", "memory", "cgroup"), ("/docker/abc", "cpu", "cgroup")]
    write_groups(["5:memory:/docker/abc/task", "3:cpu,cpuacct:/docker/abc/task"], mounts, limits)

    assert resources.get_memory_limit() == 7_000_000
    assert resources.get_core_count() == 1


def test_limits_are_absent_without_cgroups(write_groups):
    assert cgroups.read_memory_limit() == math.inf
    assert resources.get_core_count() == 64
