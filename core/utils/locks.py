"""A lock on a directory that also holds between the nodes of a network file system.

On some NFS and Lustre mounts a file lock excludes only the processes of one node. The holder therefore also keeps a
lease: a file that names it, and whose modification time it renews.
"""

import functools
import json
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import psutil
from filelock import FileLock, Timeout

LOCK_FILE = "lock"
LEASE_FILE = "lease"
LEASE_SECONDS = 60.0  # It also allows for clock skew between nodes.
RENEWAL_INTERVAL_SECONDS = 5.0
POLL_INTERVAL_SECONDS = 0.05
BOOT_ID_PATH = Path("/proc/sys/kernel/random/boot_id")  # Distinguishes nodes that have the same host name.


class LeaseHolder(NamedTuple):
    """The content of a lease file. `start_time` distinguishes the process from a later one with the same `pid`."""

    host: str
    boot_id: str
    pid: int
    start_time: float


UNKNOWN_HOLDER = LeaseHolder("another node", "", 0, 0.0)  # Of a lease file that is still being written.


class DirectoryLock:
    """An exclusive lock, which is not reentrant.

    If its holder is killed, it is free immediately on the holder's node, and after `LEASE_SECONDS` on any other.

    Args:
        directory: The existing directory that contains the lock file and the lease file.
        timeout_seconds: How long `acquire` waits.
    """

    def __init__(self, directory: Path, timeout_seconds: float = 0) -> None:
        self._file_lock = FileLock(directory / LOCK_FILE, timeout=0, thread_local=False)
        self._lease_path = directory / LEASE_FILE
        self._timeout_seconds = timeout_seconds
        self._is_released = threading.Event()

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.release()

    def acquire(self) -> None:
        """Take the lock, or raise `filelock.Timeout` if another holder keeps it for `timeout_seconds`."""
        deadline = time.monotonic() + self._timeout_seconds
        while not self._try_acquire():
            if time.monotonic() >= deadline:
                raise Timeout(self._file_lock.lock_file)
            time.sleep(POLL_INTERVAL_SECONDS)

        self._is_released = threading.Event()
        threading.Thread(target=self._renew_lease, args=(self._is_released,), daemon=True).start()

    def release(self) -> None:
        """Give up the lock."""
        self._is_released.set()
        with suppress(OSError):  # The lease then expires.
            if self._read_holder() == _identify_process(os.getpid()):
                self._lease_path.unlink()
        self._file_lock.release()

    def is_held(self) -> bool:
        """Return whether any process holds the lock. One that cannot be tested, as on a read-only disk, is held."""
        try:
            with self._file_lock:
                return self._read_holder() is not None
        except OSError:
            return True

    def get_remote_host(self) -> str | None:
        """Return the name of the holder's node, if that is not this node."""
        holder = self._read_holder()
        if holder is None or _is_on_this_node(holder):
            return None
        return holder.host

    def _try_acquire(self) -> bool:
        try:
            self._file_lock.acquire()
        except Timeout:
            return False

        has_lease = False
        try:
            has_lease = self._try_create_lease()
        finally:
            if not has_lease:
                self._file_lock.release()
        return has_lease

    def _try_create_lease(self) -> bool:
        if self._lease_path.exists() and self._read_holder() is None:
            self._lease_path.unlink(missing_ok=True)

        content = json.dumps(_identify_process(os.getpid())._asdict())
        try:
            with self._lease_path.open("x", encoding="utf-8") as file:  # Exclusive creation is atomic across nodes.
                file.write(content)
        except FileExistsError:
            return False
        except OSError:
            self._lease_path.unlink(missing_ok=True)
            raise
        return True

    def _renew_lease(self, is_released: threading.Event) -> None:
        while not is_released.wait(RENEWAL_INTERVAL_SECONDS):
            with suppress(OSError):  # The file server may be unavailable until the next renewal.
                os.utime(self._lease_path)

    def _read_holder(self) -> LeaseHolder | None:
        """Return the holder of the lease, or None if there is none, it has expired, or its process has ended."""
        try:
            with self._lease_path.open("rb") as file:  # Opening a file refreshes the attributes that NFS caches.
                age_seconds = time.time() - os.fstat(file.fileno()).st_mtime
                holder = LeaseHolder(**json.load(file))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):
            holder = UNKNOWN_HOLDER

        if age_seconds > LEASE_SECONDS:
            return None
        if _is_on_this_node(holder) and not _is_process_alive(holder):
            return None
        return holder


@functools.cache
def _identify_process(pid: int) -> LeaseHolder:
    boot_id = BOOT_ID_PATH.read_text().strip() if BOOT_ID_PATH.exists() else ""
    return LeaseHolder(socket.gethostname(), boot_id, pid, psutil.Process(pid).create_time())


def _is_on_this_node(holder: LeaseHolder) -> bool:
    this_process = _identify_process(os.getpid())
    return holder.host == this_process.host and holder.boot_id == this_process.boot_id


def _is_process_alive(holder: LeaseHolder) -> bool:
    try:
        process = psutil.Process(holder.pid)
        return process.create_time() == holder.start_time and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
