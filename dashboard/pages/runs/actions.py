"""The buttons that act on the ticked runs."""

import io
from collections.abc import Callable, Collection
from html import escape
from pathlib import Path

import panel_material_ui as ui

from core.execution.launch import request_stop, requeue_runs
from core.tracking.archive import import_archive
from core.tracking.run import Run
from core.tracking.run_format import ACTIVE_STATUSES, RESUMABLE_STATUSES, RunStatus, StatusRecord
from core.tracking.store import write_archive
from dashboard.components.button import Button
from dashboard.components.html_view import HtmlView
from dashboard.components.layout import FULL_WIDTH, make_grid
from dashboard.components.page import Page
from dashboard.components.training_panel import STOP_DESCRIPTION
from dashboard.components.upload import UploadButton
from dashboard.components.widgets import make_text_input
from dashboard.services import run_cache

MAX_ARCHIVE_BYTES = 4 * 10**9


class RunActions:
    """Stops, resumes, downloads, deletes, renames and imports runs.

    Args:
        page: The page that shows errors, and is drawn after each action.
        on_new_runs: Called with the runs that were imported or renamed.

    Attributes:
        layout: The buttons.
        delete_dialog: Asks before runs are deleted. It takes no space on the page.
        is_read_only: Whether some selected run cannot be renamed or deleted.
    """

    def __init__(self, page: Page, *, on_new_runs: Callable[[list[Run]], None]) -> None:
        self.is_read_only = False
        self._on_new_runs = on_new_runs
        self._selection: dict[Run, StatusRecord] = {}
        self._runs_to_delete: list[Run] = []

        self._stop_button = page.make_action_button("Stop", description=STOP_DESCRIPTION, action=self._stop_runs)
        self._resume_button = page.make_action_button(
            "Resume", description="Train for the rest of the budget.", action=self._resume_runs
        )
        self._download_button = ui.FileDownload(
            label="Download", callback=self._create_archive, filename="runs.zip", variant="outlined", **FULL_WIDTH
        )
        self._delete_button = Button(
            "Delete", description="Delete for good, after asking.", on_click=self._open_delete_dialog, variant="danger"
        )
        self._name_input = make_text_input("New name")
        self._rename_button = page.make_action_button(
            "Rename", description="Give the run the name beside this button.", action=self._rename_run
        )
        import_button = UploadButton(
            page,
            label="Import",
            description="Add the runs of a downloaded zip archive.",
            suffixes=[".zip"],
            max_bytes=MAX_ARCHIVE_BYTES,
            on_upload=self._import_runs,
        )
        self._confirmation_view = HtmlView()
        self.delete_dialog = self._build_delete_dialog(page)

        buttons = (self._stop_button, self._resume_button, self._delete_button, self._download_button, import_button)
        self.layout = make_grid(
            make_grid(*buttons, columns="1fr 1fr 1fr 124px 1fr", gap="8px"),
            make_grid(self._name_input, self._rename_button, columns="1fr 96px", gap="8px"),
        )

    def set_selection(self, selection: dict[Run, StatusRecord]) -> None:
        """Make the buttons act on `selection`, and enable those that apply to it."""
        self._selection = selection
        has_active_run = bool(self._filter_selection(ACTIVE_STATUSES))
        self.is_read_only = has_active_run or any(run.is_shipped for run in selection)

        self._stop_button.disabled = not has_active_run
        self._resume_button.disabled = not self._filter_selection(RESUMABLE_STATUSES)
        self._rename_button.disabled = self.is_read_only or len(selection) != 1
        self._delete_button.disabled = self.is_read_only or not selection
        self._download_button.disabled = not selection

    def _build_delete_dialog(self, page: Page) -> ui.Dialog:
        cancel_button = Button("Keep", description="Close without deleting.", on_click=self._close_delete_dialog)
        confirm_button = page.make_action_button(
            "Delete for good", description="This cannot be undone.", action=self._delete_runs, variant="danger"
        )
        button_row = make_grid(cancel_button, confirm_button, columns="1fr 1fr")
        return ui.Dialog(make_grid(self._confirmation_view, button_row, width=360), title="Delete?", margin=0)

    def _filter_selection(self, statuses: Collection[RunStatus]) -> list[Run]:
        return [run for run, record in self._selection.items() if record["status"] in statuses]

    def _stop_runs(self) -> None:
        for run in self._filter_selection(ACTIVE_STATUSES):
            request_stop(run)

    def _resume_runs(self) -> None:
        requeue_runs(self._filter_selection(RESUMABLE_STATUSES))

    def _rename_run(self) -> None:
        run = next(iter(self._selection))
        renamed_run = run.rename(self._name_input.value_input.strip())
        self._name_input.value = ""
        self._on_new_runs([renamed_run])

    def _import_runs(self, file_name: str, path: Path) -> None:
        self._on_new_runs(import_archive(path, file_name))

    def _open_delete_dialog(self) -> None:
        self._runs_to_delete = list(self._selection)
        names = ", ".join(run.name for run in self._runs_to_delete)
        self._confirmation_view.html = f"<p>{escape(names)}</p><p>This cannot be undone.</p>"
        self.delete_dialog.open = True

    def _close_delete_dialog(self) -> None:
        self.delete_dialog.open = False

    def _delete_runs(self) -> None:
        self._close_delete_dialog()
        for run in self._runs_to_delete:
            run.delete()
        run_cache.invalidate_scan()

    def _create_archive(self) -> io.BytesIO:
        archive = io.BytesIO()
        write_archive(list(self._selection), archive)
        archive.seek(0)
        return archive
