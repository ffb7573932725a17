"""The buttons that upload a trajectory file and remove an upload."""

from collections.abc import Callable
from pathlib import Path

from core.data.io.paths import FILE_SUFFIXES
from dashboard.components.html_view import HtmlView, render_alert
from dashboard.components.layout import make_grid
from dashboard.components.page import Page
from dashboard.components.upload import UploadButton
from dashboard.services import data_files

MAX_LISTED_RUNS = 4


class UploadPanel:
    """The upload button and, while an upload is selected, a button that removes it after a confirmation.

    Args:
        page: The page that shows the panel.
        on_change: Called with the key of the stored file after an upload, and with None after a removal.

    Attributes:
        layout: The components, for the sidebar.
    """

    def __init__(self, page: Page, *, on_change: Callable[[str | None], None]) -> None:
        self._on_change = on_change
        self._selected_path: Path | None = None

        self._upload_button = UploadButton(
            page,
            label="Upload trajectories",
            description=f"{', '.join(FILE_SUFFIXES)}, or APEBench's .json.",
            suffixes=data_files.UPLOAD_SUFFIXES,
            max_bytes=data_files.MAX_UPLOAD_BYTES,
            on_upload=self._store_upload,
            on_error=lambda error: self._show_message(str(error)),
        )
        self._remove_button = page.make_action_button(
            "Remove this upload", description="Delete the selected file from the server.", action=self._ask_confirmation
        )
        confirm_button = page.make_action_button(
            "Remove", description="Delete the file.", action=self._remove_upload, variant="danger"
        )
        cancel_button = page.make_action_button("Keep", description="Keep the file.", action=self._reset_layout)
        self._confirmation_row = make_grid(confirm_button, cancel_button, columns="1fr 1fr", gap="6px")
        self._message_view = HtmlView()
        self.layout = make_grid(self._upload_button, gap="6px")

    def select_upload(self, path: Path | None) -> None:
        """Offer to remove the upload `path`, or nothing if it is None."""
        self._selected_path = path
        self._reset_layout()

    def _reset_layout(self) -> None:
        removal_items = [] if self._selected_path is None else [self._remove_button]
        self.layout.objects = [self._upload_button, *removal_items]

    def _show_message(self, message: str) -> None:
        self._reset_layout()
        self._message_view.html = render_alert(message)
        self.layout.append(self._message_view)

    def _store_upload(self, file_name: str, temporary_path: Path) -> None:
        self._on_change(data_files.store_upload(file_name, temporary_path))

    def _ask_confirmation(self) -> None:
        if self._selected_path is not None:
            self._show_message(_format_removal_question(self._selected_path))
            self.layout.append(self._confirmation_row)

    def _remove_upload(self) -> None:
        if self._selected_path is not None:
            data_files.remove_upload(self._selected_path)
            self._on_change(None)


def _format_removal_question(path: Path) -> str:
    question = f"Remove {path.name}?"
    run_names = [run.name for run in data_files.find_dependent_runs(path)]
    if not run_names:
        return question

    names = ", ".join(run_names[:MAX_LISTED_RUNS])
    if len(run_names) > MAX_LISTED_RUNS:
        names += f" and {len(run_names) - MAX_LISTED_RUNS} more"
    return (
        f"{question} These runs were trained on it: {names}. They keep their weights and scores, but cannot be "
        "resumed, evaluated or shown on this page until you upload the same file again."
    )
