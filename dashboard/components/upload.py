"""A button that uploads a file in chunks, directly to disk."""

import base64
import functools
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict

import param
from panel.custom import JSComponent

from core.errors import InputError
from core.utils.files import (
    check_disk_space,
    get_home_directory,
    make_directory,
    read_web_asset,
    translate_write_errors,
)
from dashboard.components.html_view import STYLESHEET
from dashboard.components.layout import FULL_WIDTH
from dashboard.components.page import Page

BYTES_PER_MEGABYTE = 10**6


class Chunk(TypedDict):
    """A message from upload.js. `file_size` and `offset` are in bytes."""

    file_name: str
    file_size: int
    offset: int
    base64: str


class UploadButton(JSComponent):
    """A button that accepts a selected or dropped file.

    Args:
        page: The page that shows errors.
        label: The button's text.
        description: The tooltip, to which the size limit is appended.
        suffixes: The file types that the file dialog offers.
        max_bytes: The size limit.
        on_upload: Called with the file's name and the path of a temporary copy, which it may move.
        on_error: Called with the error of a refused upload, which is otherwise shown at the top of the page.
    """

    label = param.String()
    description = param.String()
    accept = param.String()

    _esm = read_web_asset("upload.js")
    _stylesheets = [STYLESHEET]

    def __init__(
        self,
        page: Page,
        *,
        label: str,
        description: str,
        suffixes: Iterable[str],
        max_bytes: int,
        on_upload: Callable[[str, Path], None],
        on_error: Callable[[InputError], None] | None = None,
    ) -> None:
        description = f"{description} Up to {_format_megabytes(max_bytes)}."
        super().__init__(label=label, description=description, accept=",".join(suffixes), **FULL_WIDTH)
        self._page = page
        self._max_bytes = max_bytes
        self._on_upload = on_upload
        self._on_error = on_error
        # The directory of an unfinished upload is deleted when this widget is garbage collected.
        self._directory: tempfile.TemporaryDirectory[str] | None = None

    def _handle_msg(self, chunk: Chunk) -> None:
        next_offset = None
        with self._page.report_errors(), self._report_refusal():
            next_offset = self._receive_chunk(chunk)
        self._send_msg({"next_offset": next_offset})

    @contextmanager
    def _report_refusal(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if self._on_error is None:
                raise
            self._page.run_action(functools.partial(self._on_error, error))

    def _finish_upload(self, file_name: str, path: Path) -> None:
        with self._report_refusal():
            self._on_upload(file_name, path)

    def _receive_chunk(self, chunk: Chunk) -> int | None:
        """Append `chunk` to the temporary file. Return the next chunk's offset, or None after the last chunk."""
        file_name = str(chunk["file_name"])
        file_size = chunk["file_size"]
        if file_size > self._max_bytes:
            limit = _format_megabytes(self._max_bytes)
            raise InputError(f"{file_name} exceeds the upload limit of {limit}; use the command line.")

        if self._directory is None or chunk["offset"] == 0:
            self._directory = _create_upload_directory(file_name, file_size)

        path = Path(self._directory.name) / "file"
        with translate_write_errors(get_home_directory()), path.open("ab") as file:
            file.write(base64.b64decode(chunk["base64"]))

        received_bytes = path.stat().st_size
        if received_bytes < file_size:
            return received_bytes

        self._page.run_action(lambda: self._finish_upload(file_name, path))
        self._directory.cleanup()
        self._directory = None
        return None


def _format_megabytes(byte_count: int) -> str:
    return f"{byte_count // BYTES_PER_MEGABYTE:,} MB"


def _create_upload_directory(file_name: str, file_size: int) -> tempfile.TemporaryDirectory[str]:
    home_directory = get_home_directory()
    check_disk_space(home_directory, file_size, file_name, "upload a smaller file")
    with translate_write_errors(home_directory):
        return tempfile.TemporaryDirectory(prefix=".upload-", dir=make_directory(home_directory))
