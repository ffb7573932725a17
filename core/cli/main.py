"""The entry point of `oplab`. Slow imports are deferred, so that `--help` and usage errors appear immediately."""

import atexit
import functools
import gc
import inspect
import signal
import sys
from typing import Any

import core
from core.cli.parser import parse_arguments
from core.errors import InputError
from core.utils.signals import exit_on_sigterm

EXIT_SUCCESS = 0
EXIT_FAILURE = 1  # The result failed, diverged or did not converge, or the operating system reported an error.
EXIT_INVALID_INPUT = 2
EXIT_INTERRUPTED = 130  # 128 + SIGINT, by shell convention.

GC_THRESHOLD = 100_000  # Allocations between collections of the youngest generation.


def main(argv: list[str] | None = None) -> int:
    """Run one command.

    Args:
        argv: The arguments after `oplab`; by default those of this process.

    Returns:
        The exit code.
    """
    try:
        command, keywords = parse_arguments(sys.argv[1:] if argv is None else argv)
        return _run_command(command, keywords)
    except InputError as error:
        print(f"oplab: {error}", file=sys.stderr)
        return EXIT_INVALID_INPUT
    except (OSError, MemoryError) as error:
        print(f"oplab: {error}", file=sys.stderr)
        return EXIT_FAILURE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def _run_command(command: str, keywords: dict[str, Any]) -> int:
    from core.api.progress import show_phase_progress
    from core.cli.display import build_output
    from core.utils.resources import is_main_process

    prints_json = keywords.pop("json", False)
    _configure_process(command)

    shows_own_progress = "progress" in inspect.signature(getattr(core, command)).parameters
    with exit_on_sigterm(), show_phase_progress(command, enabled=not shows_own_progress):
        result = _call_function(command, keywords)
    if result is None or not is_main_process():
        return EXIT_SUCCESS

    output = build_output(command, result, keywords)
    if prints_json:
        output.print_json()
    else:
        output.print_text()
    return EXIT_FAILURE if output.is_unsuccessful else EXIT_SUCCESS


def _configure_process(command: str) -> None:
    from core.utils.resources import configure_allocator

    if command == "serve":
        # SIGTERM then raises KeyboardInterrupt, so that the server subprocess is terminated too.
        signal.signal(signal.SIGTERM, signal.default_int_handler)

    configure_allocator()

    # Garbage collection during the import of torch and at exit would take half a second.
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)


def _call_function(command: str, keywords: dict[str, Any]) -> object:
    """Call the function `command` of `core`. An `InputError` is raised again with command-line names for settings."""
    from core.cli.options import format_setting_name

    try:
        return getattr(core, command)(**keywords)
    except InputError as error:
        message = error.format_message(functools.partial(format_setting_name, command))
        raise InputError(message) from error
