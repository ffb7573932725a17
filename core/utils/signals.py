"""Handling of Ctrl-C and SIGTERM, so that neither leaves a partial file or loses training."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

EXIT_TERMINATED = 143  # 128 + SIGTERM, by shell convention.

SignalHandler = Callable[[int, FrameType | None], None]


@contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """Make SIGTERM raise `SystemExit` in the block, so that cleanup code runs. An application's handler is kept."""
    if signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return

    with _use_handler(signal.SIGTERM, _raise_system_exit):
        yield


@contextmanager
def stop_on_signal(request_stop: Callable[[], None]) -> Iterator[None]:
    """Make Ctrl-C and SIGTERM call `request_stop` in the block, which must then end by itself.

    A second Ctrl-C raises `KeyboardInterrupt`. SIGTERM is delivered again after the block, and so ends the process.
    """
    received_signals: set[int] = set()

    def handle_signal(signal_number: int, frame: FrameType | None) -> None:
        if signal_number == signal.SIGINT and received_signals:
            raise KeyboardInterrupt
        received_signals.add(signal_number)
        request_stop()

    with exit_on_sigterm():
        try:
            with _use_handler(signal.SIGINT, handle_signal), _use_handler(signal.SIGTERM, handle_signal):
                yield
        finally:
            if signal.SIGTERM in received_signals:
                signal.raise_signal(signal.SIGTERM)


def _raise_system_exit(signal_number: int, frame: FrameType | None) -> None:
    raise SystemExit(EXIT_TERMINATED)


@contextmanager
def _use_handler(signal_number: signal.Signals, handler: SignalHandler) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield  # Only the main thread can install a signal handler.
        return

    previous_handler = signal.signal(signal_number, handler)
    try:
        yield
    finally:
        signal.signal(signal_number, previous_handler)
