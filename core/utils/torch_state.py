"""Isolation of this library's work from torch's global state, and from its other calls in the same process.

Random generators, the default dtype and the precision and determinism flags belong to the whole process. One thread
at a time owns them, under a lock, and the caller's values are restored whenever that thread gives the lock up.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

CPU = torch.device("cpu")
TIME_SLICE_SECONDS = 0.05  # For how long a thread keeps the lock although another one waits.

# Each has an attribute `fp32_precision`. TF32 and bfloat16 keep 3 digits or fewer, and the models need 6 or more.
PRECISION_BACKENDS = (
    torch.backends.cuda.matmul,
    torch.backends.cudnn.conv,  # type: ignore[attr-defined]
    torch.backends.mkldnn.matmul,  # type: ignore[attr-defined]
    torch.backends.mkldnn.conv,  # type: ignore[attr-defined]
)
FULL_PRECISION = "ieee"


@dataclass(frozen=True, kw_only=True)
class _GlobalState:
    """The process-wide values of torch that affect a result. `gpu_rng_states` is empty until CUDA is initialized."""

    cpu_rng_state: Tensor
    gpu_rng_states: list[Tensor]
    default_dtype: torch.dtype
    thread_count: int
    precisions: list[str]
    is_deterministic: bool
    is_warn_only: bool
    benchmarks_convolutions: bool

    @classmethod
    def read(cls) -> Self:
        return cls(
            cpu_rng_state=torch.get_rng_state(),
            gpu_rng_states=[generator.get_state() for generator in torch.cuda.default_generators],
            default_dtype=torch.get_default_dtype(),
            thread_count=torch.get_num_threads(),
            precisions=[backend.fp32_precision for backend in PRECISION_BACKENDS],
            is_deterministic=torch.are_deterministic_algorithms_enabled(),
            is_warn_only=torch.is_deterministic_algorithms_warn_only_enabled(),
            benchmarks_convolutions=torch.backends.cudnn.benchmark,
        )

    def apply(self) -> None:
        torch.set_rng_state(self.cpu_rng_state)
        for generator, rng_state in zip(torch.cuda.default_generators, self.gpu_rng_states):
            generator.set_state(rng_state)

        torch.set_default_dtype(self.default_dtype)
        torch.backends.cudnn.benchmark = self.benchmarks_convolutions
        for backend, precision in zip(PRECISION_BACKENDS, self.precisions):
            backend.fp32_precision = precision

        # These setters are slow: one rebuilds a thread pool, and the other imports torch's compiler.
        current = self.read()
        if self.thread_count != current.thread_count:
            torch.set_num_threads(self.thread_count)
        if (self.is_deterministic, self.is_warn_only) != (current.is_deterministic, current.is_warn_only):
            torch.use_deterministic_algorithms(self.is_deterministic, warn_only=self.is_warn_only)


class _StateLock:
    """Ownership of the global state. A waiting thread holds `_turnstile`, so an owner that yields queues behind it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._turnstile = threading.Lock()
        self._owner_id: int | None = None
        self._acquisition_time = 0.0
        self._caller_state: _GlobalState

    def is_owned_by_current_thread(self) -> bool:
        return self._owner_id == threading.get_ident()

    def is_time_slice_over(self) -> bool:
        return self._turnstile.locked() and time.perf_counter() > self._acquisition_time + TIME_SLICE_SECONDS

    def acquire(self) -> None:
        with self._turnstile:
            self._lock.acquire()
        self._owner_id = threading.get_ident()
        self._acquisition_time = time.perf_counter()
        self._caller_state = _GlobalState.read()

    def release(self) -> None:
        try:
            self._caller_state.apply()
        finally:
            self._owner_id = None
            self._lock.release()


_STATE_LOCK = _StateLock()


@contextmanager
def isolate_torch_state(device: torch.device = CPU, *, seed: int = 0) -> Iterator[None]:
    """Run the block in a fixed torch state, so that its result does not depend on the caller or on other threads.

    In the block, the generators are seeded, gradients are enabled, new tensors are float32 on the CPU, and float32
    arithmetic has full precision. Afterwards the caller's state is as it was. Blocks may be nested, but a thread that
    the block waits for must not enter one. A long block calls `yield_torch_state` regularly.

    Args:
        device: If it is a GPU, it becomes the current one, and deterministic algorithms fix the order of sums.
        seed: The seed of torch's default generators.
    """
    is_gpu = device.type == "cuda"

    with ExitStack() as stack:
        if is_gpu:
            torch.cuda.init()
            stack.enter_context(torch.cuda.device(device))

        if _STATE_LOCK.is_owned_by_current_thread():
            stack.callback(_GlobalState.read().apply)
        else:
            _STATE_LOCK.acquire()
            stack.callback(_release_if_owned)

        _build_fixed_state(seed, is_gpu=is_gpu).apply()
        stack.enter_context(_use_default_modes(device))
        yield


def yield_torch_state() -> None:
    """Inside `isolate_torch_state`, let a waiting thread take its turn if this one has used its time slice."""
    if not (_STATE_LOCK.is_owned_by_current_thread() and _STATE_LOCK.is_time_slice_over()):
        return

    own_state = _GlobalState.read()
    _STATE_LOCK.release()
    _STATE_LOCK.acquire()
    own_state.apply()


def _release_if_owned() -> None:
    """The lock is not owned if KeyboardInterrupt was raised while this thread waited for its next turn."""
    if _STATE_LOCK.is_owned_by_current_thread():
        _STATE_LOCK.release()


def _build_fixed_state(seed: int, *, is_gpu: bool) -> _GlobalState:
    gpu_generators = [torch.Generator(generator.device) for generator in torch.cuda.default_generators]
    return replace(
        _GlobalState.read(),
        cpu_rng_state=torch.Generator().manual_seed(seed).get_state(),
        gpu_rng_states=[generator.manual_seed(seed).get_state() for generator in gpu_generators],
        default_dtype=torch.float32,
        precisions=[FULL_PRECISION] * len(PRECISION_BACKENDS),
        is_deterministic=is_gpu,
        is_warn_only=is_gpu,
        benchmarks_convolutions=False,
    )


@contextmanager
def _use_default_modes(device: torch.device) -> Iterator[None]:
    """Reset the modes that torch keeps per thread."""
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))  # This also enables gradients.
        for device_type in {CPU.type, device.type}:
            stack.enter_context(torch.autocast(device_type, enabled=False))

        # A device context slows down every torch call, so it is entered only to override another one.
        if torch.get_default_device() != CPU:
            stack.enter_context(CPU)
        yield
