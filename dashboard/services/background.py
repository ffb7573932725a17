"""A background thread for slow work. It never modifies a page: pages poll for its results."""

import functools
import gc
import importlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from core.execution.queue import start_workers

# The modules that import torch and that the pages need for inference.
PRELOADED_MODULES = ("core.tasks.ode_family.task", "core.tasks.pde_stepper.task", "core.operators.probe")

Result = TypeVar("Result")

_executor = ThreadPoolExecutor(max_workers=1)


def submit_job(job: Callable[[], Result]) -> Future[Result]:
    """Run `job` in the background thread, after torch has been imported."""
    start_warm_up()
    return _executor.submit(job)


@functools.cache
def start_warm_up() -> Future[None]:
    """Import torch and start the workers, once per process. Call it after the first plots have been sent."""
    return _executor.submit(_warm_up)


def is_torch_ready() -> bool:
    """Return whether the warm-up has finished, without starting it."""
    has_started = start_warm_up.cache_info().currsize > 0
    return has_started and start_warm_up().done()


def _warm_up() -> None:
    torch = importlib.import_module("torch")
    torch.set_num_threads(1)
    for module_name in PRELOADED_MODULES:
        importlib.import_module(module_name)

    # Otherwise every full garbage collection traverses all of torch's objects, which stalls the pages.
    gc.freeze()
    start_workers()
