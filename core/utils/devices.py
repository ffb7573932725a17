"""Device selection and thread counts for torch."""

import contextvars
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

from core.errors import SettingError
from core.utils.progress import cancel_when
from core.utils.resources import get_core_count

Item = TypeVar("Item")
Result = TypeVar("Result")

CUDA_DEVICE_PATTERN = re.compile(r"cuda(:\d+)?")
CUDA_ARCHITECTURE_PATTERN = re.compile(r"sm_(?P<major>\d+)(?P<minor>\d)")


def list_usable_gpus() -> list[int]:
    """Return the indices of the GPUs on which this build of torch can compute.

    `torch.cuda.device_count` also counts GPUs whose driver is too old, and those for which the build has no kernels.
    """
    if not torch.cuda.is_available():
        return []

    compiled_capabilities = []
    for architecture in torch.cuda.get_arch_list():
        match = CUDA_ARCHITECTURE_PATTERN.match(architecture)
        if match:
            compiled_capabilities.append((int(match["major"]), int(match["minor"])))

    min_capability = min(compiled_capabilities, default=(0, 0))
    indices = range(torch.cuda.device_count())
    return [index for index in indices if torch.cuda.get_device_capability(index) >= min_capability]


def resolve_device(
    name: str, gpu_index: int = 0, *, benefits_from_gpu: bool = True, setting_name: str = "device"
) -> torch.device:
    """Return the torch device that `name` selects on this machine.

    Args:
        name: "cpu", "cuda", "cuda:N", or "auto", which is "cuda" if a GPU is usable and speeds the work up.
        gpu_index: Which of the usable GPUs "cuda" and "auto" select.
        benefits_from_gpu: Whether the work is faster on a GPU. It affects "auto" only.
        setting_name: The setting that `name` came from, for the error message.

    Raises:
        SettingError: If `name` is not a usable device of this machine.
    """
    if name == "cpu" or (name == "auto" and not benefits_from_gpu):
        return torch.device("cpu")

    usable_gpus = list_usable_gpus()
    available_names = _list_device_names(usable_gpus)
    if name not in available_names:
        raise _make_device_error(setting_name, name, available_names)

    if not usable_gpus:
        return torch.device("cpu")
    if name in ("auto", "cuda"):
        return torch.device("cuda", usable_gpus[gpu_index])
    return torch.device(name)


def _list_device_names(usable_gpus: list[int]) -> list[str]:
    names = ["auto", "cpu"]
    if usable_gpus:
        names.append("cuda")
    names.extend(f"cuda:{index}" for index in usable_gpus)
    return names


def _make_device_error(setting_name: str, name: str, available_names: list[str]) -> SettingError:
    if CUDA_DEVICE_PATTERN.fullmatch(name):
        cause = "$" + setting_name + " {name!r} is not available on this machine."
    else:
        cause = "Unknown $" + setting_name + " {name!r}."
    return SettingError(cause + " Choose from: {choices}.", name=name, choices=", ".join(available_names))


def get_gpu_memory(name: str) -> int | None:
    """Return the total memory in bytes of the device called `name`, or None if it is not a GPU."""
    device = resolve_device(name)
    if device.type != "cuda":
        return None
    return torch.cuda.get_device_properties(device).total_memory


@contextmanager
def use_thread_count(thread_count: int) -> Iterator[None]:
    """Run the block with `thread_count` intra-op threads, and with denormal numbers flushed to zero.

    Small tensors are fastest on one thread, which also makes results independent of the machine's load.
    """
    previous_thread_count = torch.get_num_threads()
    was_flushing_denormals = sys.float_info.min / 2 == 0  # torch has no getter for this flag.

    torch.set_num_threads(thread_count)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing_denormals)
        torch.set_num_threads(previous_thread_count)


def map_in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return `function` of each item, in order, computed by one single-threaded worker per core.

    The workers are threads, which run in parallel because torch releases the GIL while it computes. They share the
    caller's cancellation and progress, and are cancelled if the caller is interrupted or an item raises an exception.
    """
    has_ended = threading.Event()
    pool = ThreadPoolExecutor(get_core_count(), initializer=torch.set_num_threads, initargs=(1,))
    with use_thread_count(1), cancel_when(has_ended.is_set):
        try:
            futures = [pool.submit(contextvars.copy_context().run, function, item) for item in items]
            return [future.result() for future in futures]
        finally:
            has_ended.set()
            pool.shutdown(cancel_futures=True)
