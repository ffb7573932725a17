"""Cooperative cancellation and progress reports for long computations, in any layer.

A loop calls `check_cancellation` or `advance_progress`. The caller that can be stopped, or that shows progress, wraps
the computation in `cancel_when` or `observe_progress`; without one, those calls do nothing. The state is held in
context variables, so a thread takes part if it runs in a copy of the context, as those of `map_in_parallel` do.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

POLL_INTERVAL_SECONDS = 0.05
REPORT_INTERVAL_SECONDS = 0.25

# Receives the description of a phase, and the fraction of it that is complete.
ProgressObserver = Callable[[str, float], None]
Value = TypeVar("Value")


class Cancelled(BaseException):
    """The computation was asked to stop. Like `KeyboardInterrupt`, it passes through `except Exception`."""


class _CancellationScope:
    """Polls a predicate at most once per `POLL_INTERVAL_SECONDS`, and stays cancelled once that is true."""

    def __init__(self, is_requested: Callable[[], bool]) -> None:
        self._is_requested = is_requested
        self._is_cancelled = False
        self._next_poll_time = 0.0

    def is_cancelled(self) -> bool:
        current_time = time.monotonic()
        if current_time >= self._next_poll_time:
            self._next_poll_time = current_time + POLL_INTERVAL_SECONDS
            if self._is_requested():
                self._is_cancelled = True
        return self._is_cancelled


class _Phase:
    """Counts the completed units of work of any number of threads, and calls the observer from one at a time."""

    def __init__(self, description: str, total: float, observer: ProgressObserver) -> None:
        self._description = description
        self._total = max(total, 1)
        self._observer = observer
        self._completed = 0.0
        self._lock = threading.Lock()
        self._next_report_time = time.monotonic() + REPORT_INTERVAL_SECONDS  # A short phase is never reported.

    def advance(self, amount: float) -> None:
        with self._lock:
            self._completed += amount
            if time.monotonic() >= self._next_report_time:
                self._observer(self._description, min(self._completed / self._total, 1.0))
                self._next_report_time = time.monotonic() + REPORT_INTERVAL_SECONDS


_SCOPES: ContextVar[tuple[_CancellationScope, ...]] = ContextVar("cancellation_scopes", default=())
_OBSERVER: ContextVar[ProgressObserver | None] = ContextVar("progress_observer", default=None)
_PHASE: ContextVar[_Phase | None] = ContextVar("progress_phase", default=None)


def check_cancellation() -> None:
    """Raise `Cancelled` if the predicate of an enclosing `cancel_when` is true. An inner loop can afford it."""
    for scope in _SCOPES.get():
        if scope.is_cancelled():
            raise Cancelled


def advance_progress(amount: float = 1) -> None:
    """Add `amount` units of work to the innermost `track_progress` block, and call `check_cancellation`."""
    phase = _PHASE.get()
    if phase is not None:
        phase.advance(amount)
    check_cancellation()


@contextmanager
def track_progress(description: str, total: float) -> Iterator[None]:
    """Declare the block to be a phase of `total` units of work, which it reports with `advance_progress`.

    Args:
        description: Display text, such as "Generating data".
        total: The expected sum of the amounts, in any unit.
    """
    observer = _OBSERVER.get()
    phase = None if observer is None else _Phase(description, total, observer)
    with _set_variable(_PHASE, phase):
        yield


@contextmanager
def cancel_when(is_requested: Callable[[], bool]) -> Iterator[None]:
    """Make `check_cancellation` raise in the block once `is_requested()` is true. Enclosing blocks still apply."""
    scopes = (*_SCOPES.get(), _CancellationScope(is_requested))
    with _set_variable(_SCOPES, scopes):
        yield


@contextmanager
def observe_progress(observer: ProgressObserver) -> Iterator[None]:
    """Pass the progress of each phase in the block to `observer`, at most once per `REPORT_INTERVAL_SECONDS`."""
    with _set_variable(_OBSERVER, observer):
        yield


@contextmanager
def _set_variable(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
