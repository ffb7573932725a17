"""HTML fragments that describe runs. These functions escape all user input."""

from collections.abc import Iterable
from html import escape

from core.execution.repetition import format_run_command, format_run_python
from core.tracking.run import Run
from core.tracking.run_format import RunStatus, StatusRecord
from core.utils.html import render_details


def render_legend_entry(label: str, color: str, *, note: str = "") -> str:
    """Return a dot in the plot color `color`, followed by `label` and by `note` in small print."""
    swatch = f'<span class="swatch" style="background: {color}"></span>'
    return f"{swatch}{escape(label)} <small>{escape(note)}</small>"


def render_progress_bar(record: StatusRecord, *, css_class: str = "") -> str:
    """Return a bar that shows the spent fraction of a run's budget."""
    return f'<progress class="{css_class}" aria-label="Progress" value="{record["progress"]:.2f}"></progress>'


def render_status(record: StatusRecord) -> str:
    """Return a run's status, with a progress bar while it is running."""
    status = record["status"]
    css_class = status.replace(" ", "-")
    html = f'<span class="status {css_class}">{status}</span>'
    if status == RunStatus.RUNNING:
        html += " " + render_progress_bar(record)
    return html


def render_repeat_commands(runs: Iterable[Run]) -> str:
    """Return the shell command and the Python call that repeat each of `runs`."""
    sections = []
    for run in runs:
        command = format_run_command(run)
        python_call = format_run_python(run)
        sections.append(f"<p><b>{escape(run.name)}</b></p><pre>{escape(command)}\n{escape(python_call)}</pre>")
    return "".join(sections)


def render_repeat_section(runs: Iterable[Run], *, empty_message: str) -> str:
    """Return the commands that repeat `runs` in a collapsed section, or `empty_message` in it if there are none."""
    return render_details("Repeat these runs", render_repeat_commands(runs) or empty_message)
