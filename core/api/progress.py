"""Progress output on standard error."""

import html
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from core.utils.progress import observe_progress

LOG_INTERVAL_SECONDS = 2.0
BAR_WIDTH = 24  # Characters.
REFRESHES_PER_SECOND = 4


class _NotebookBar:
    """A progress bar in the output of a notebook cell, which is updated in place."""

    def __init__(self, title: str) -> None:
        from IPython.display import DisplayHandle  # Installed wherever there is a notebook.

        self._title = title
        self._next_update_time = 0.0
        self._handle = DisplayHandle()
        self._handle.display(self._format_output(0, ""), raw=True)

    def update_progress(self, fraction: float, description: str) -> None:
        if time.monotonic() >= self._next_update_time:
            self._next_update_time = time.monotonic() + 1 / REFRESHES_PER_SECOND
            self._handle.update(self._format_output(fraction, description), raw=True)

    def clear(self) -> None:
        self._handle.update({"text/plain": ""}, raw=True)

    def _format_output(self, fraction: float, description: str) -> dict[str, str]:
        status = f"{fraction:.0%} {description}"
        bar = f'<progress value="{fraction:.3f}"></progress>'
        return {
            "text/plain": f"{self._title} {status}",
            "text/html": f"{html.escape(self._title)} {bar} {html.escape(status)}",
        }


class ProgressDisplay:
    """Shows a progress bar while it is entered as a context manager.

    A notebook gets an HTML bar, because Rich's would need ipywidgets. Outside a terminal or a notebook, it prints a
    line at most once per `LOG_INTERVAL_SECONDS` instead.

    Args:
        title: The text before the bar.
        enabled: If False, nothing is printed.
    """

    def __init__(self, title: str, *, enabled: bool) -> None:
        self._title = title
        self._console = Console(stderr=True, quiet=not enabled)
        self._has_bar = enabled and self._console.is_terminal and not self._console.is_jupyter
        self._notebook_bar = _NotebookBar(title) if enabled and self._console.is_jupyter else None
        self._next_log_time = 0.0

        self._bar = Progress(
            TextColumn(title, markup=False),
            BarColumn(BAR_WIDTH),
            TaskProgressColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            disable=not self._has_bar,
            refresh_per_second=REFRESHES_PER_SECOND,
        )
        self._task_id = self._bar.add_task("", total=1)

    def __enter__(self) -> Self:
        self._bar.__enter__()
        return self

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._bar.__exit__(error_type, error, traceback)
        if self._notebook_bar is not None:
            self._notebook_bar.clear()

    def update_progress(self, fraction: float, description: str) -> None:
        """Show that `fraction` of the work, from 0 to 1, is complete."""
        self._bar.update(self._task_id, completed=fraction, description=description)

        if self._notebook_bar is not None:
            self._notebook_bar.update_progress(fraction, description)
        elif not self._has_bar and time.monotonic() >= self._next_log_time:
            self._next_log_time = time.monotonic() + LOG_INTERVAL_SECONDS
            self.print_message(f"{self._title} {fraction:4.0%} {description}")

    def print_message(self, text: str) -> None:
        """Print `text` above the bar, or on its own if the bar is not shown."""
        self._console.out(text, highlight=False)


@contextmanager
def show_phase_progress(title: str, *, enabled: bool) -> Iterator[None]:
    """Show the phases that the block declares with `track_progress`. Nothing appears unless one of them is slow."""
    display: ProgressDisplay | None = None

    def show_phase(description: str, fraction: float) -> None:
        nonlocal display
        if display is None:
            display = stack.enter_context(ProgressDisplay(title, enabled=enabled))
        display.update_progress(fraction, description)

    with ExitStack() as stack, observe_progress(show_phase):
        yield
