"""A text area with line numbers."""

from collections.abc import Callable

import param
from panel.custom import JSComponent

from core.utils.files import read_web_asset
from dashboard.components.html_view import STYLESHEET
from dashboard.components.layout import FULL_WIDTH

NO_LINE = 0


class NumberedTextArea(JSComponent):
    """A text area with line numbers, one of which can be marked.

    Args:
        max_length: A longer text is truncated to `max_length + 1` characters before it is sent to the server.
        on_edit: Called with the text whenever the user pauses typing.
    """

    loaded = param.Dict({"text": "", "revision": 0}, doc="The text that the server last loaded, and its revision.")
    edited = param.Dict({}, doc="The edited text, and the revision of the loaded text that it started from.")
    marked_line = param.Integer(NO_LINE, doc="The number of the marked line, counted from 1.")
    max_length = param.Integer()

    _esm = read_web_asset("editor.js")
    _stylesheets = [STYLESHEET]

    def __init__(self, *, max_length: int, on_edit: Callable[[str], None]) -> None:
        super().__init__(max_length=max_length, **FULL_WIDTH)
        self._on_edit = on_edit

    def load_text(self, text: str) -> None:
        """Replace the content with `text`."""
        revision = self.loaded["revision"] + 1
        self.loaded = {"text": text, "revision": revision}

    @param.depends("edited", watch=True)
    def _handle_edit(self) -> None:
        # An edit of an earlier revision was in transit while the server loaded another text.
        if self.edited["revision"] == self.loaded["revision"]:
            self._on_edit(str(self.edited["text"]))
