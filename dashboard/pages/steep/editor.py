"""The System menu and the equation editor: select, type or upload equations, and save them under a name."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from core.errors import InputError
from core.systems.language.statements import MAX_CHARACTERS, LineError
from core.systems.ode.catalog import (
    MAX_FILE_BYTES,
    find_saved_systems,
    load_system,
    parse_system_cached,
    read_system,
    save_system,
)
from core.systems.ode.ignored_settings import describe_ignored_settings
from core.systems.ode.system import ODESystem
from core.tasks.ode_fit.settings import FitSettings
from core.tasks.ode_fit.validation import resolve_fit_settings
from dashboard.components.html_view import HtmlView, render_alert, render_hint
from dashboard.components.layout import make_accordion, make_grid
from dashboard.components.page import Page
from dashboard.components.query import Query
from dashboard.components.text_area import NO_LINE, NumberedTextArea
from dashboard.components.upload import UploadButton
from dashboard.components.widgets import make_text_input
from dashboard.pages.steep.workspace import UPLOAD_SUFFIX, Workspace

SYNTAX_HINT = render_hint(
    "Write equations as <b>dx/dt = -k x</b> or <b>x'' + x = 0</b>, starts as <b>x(0) = 1</b>, a slider's range as "
    "<b>k = 2 in [0, 5]</b>, and events as <b>at t = 5: x = x + 1</b> or <b>when x &lt; 0: x = 1</b>."
)
DEFAULT_END_TIME_LINE = "t_end = 100   # the model names no end time; choose one\n"
SYSTEM_FILE_SUFFIXES = (".ode", ".txt", ".xml", ".sbml", ".ant")


class EquationEditor:
    """The control "system", and a collapsed section with a text area and buttons to upload, discard and save.

    Args:
        page: The page that shows the editor.
        query: The page's query.
        on_change: Called after `system` has changed, with whether it is another system and not an edit.

    Attributes:
        select: The System menu.
        layout: The collapsed section.
        system: The parsed text, or None while it is invalid or the last upload was refused.
    """

    def __init__(self, page: Page, query: Query, *, on_change: Callable[[bool], None]) -> None:
        self.system: ODESystem | None = None
        self._page = page
        self._on_change = on_change
        self._workspace = Workspace(query, selected_name=query.get("system", FitSettings.system))
        self._name = ""
        self._text = ""
        self._name_to_replace = ""

        page.controls.query_errors += self._workspace.query_errors
        self.select = page.controls.add_setting("system", options=self._workspace.list_names())
        self._text_area = NumberedTextArea(max_length=MAX_CHARACTERS, on_edit=self._handle_edit)
        self._message_view = HtmlView()
        self._name_input = make_text_input("Save as")

        upload_button = UploadButton(
            page,
            label="Open a file",
            description="Equations, SBML or Antimony.",
            suffixes=SYSTEM_FILE_SUFFIXES,
            max_bytes=MAX_FILE_BYTES,
            on_upload=self._open_file,
            on_error=self._refuse_upload,
        )
        self._discard_button = page.make_action_button(
            "Discard edits", description="Forget this system's unsaved text.", action=self._discard_draft
        )
        save_button = page.make_action_button(
            "Save", description="List these equations among the systems.", action=self._save_system
        )
        self._replace_button = page.make_action_button(
            "Replace", description="Overwrite the saved system.", action=self._replace_system, variant="danger"
        )
        self._replace_button.visible = False

        buttons = (upload_button, self._discard_button, self._name_input, save_button)
        button_row = make_grid(*buttons, columns="120px 120px 1fr 90px")
        message_row = make_grid(self._message_view, self._replace_button, columns="1fr auto", gap="0")
        self.layout = make_accordion("Edit the equations, or open your own", [self._text_area, message_row, button_row])

    def get_source(self) -> str:
        """Return the value of the setting `system`: the path of the unsaved text, or else the selected name."""
        return self._workspace.get_source(self._name)

    def to_query(self) -> Query:
        """Return the query that restores the unsaved text of every system."""
        return self._workspace.to_query(selected_name=self._name)

    def open_selected_system(self) -> None:
        """Show the system that the menu has, with its unsaved text, unless it is already shown."""
        if self.select.value != self._name:
            self._open_system(self.select.value)

    def dismiss_refusal(self) -> None:
        """Return to the selected system after a refused upload."""
        if self.system is None:
            self._parse_text()

    def _open_system(self, name: str) -> None:
        self._select_name(name)
        is_own_system = name in find_saved_systems() or name.endswith(UPLOAD_SUFFIX)
        suggested_name = name.removesuffix(UPLOAD_SUFFIX) if is_own_system else ""
        self._name_input.param.update(value=suggested_name, value_input=suggested_name)
        self._load_text()
        self._on_change(True)

    def _select_name(self, name: str) -> None:
        self._name = name  # It is set first, so that the menu's change opens nothing.
        self.select.param.update(options=self._workspace.list_names(), value=name)

    def _load_text(self) -> None:
        try:
            self._text = self._workspace.read_text(self._name)
        except InputError as error:
            self._text = ""
            self._set_system(None, error)
        else:
            self._parse_text()
        self._text_area.load_text(self._text)

    def _parse_text(self) -> None:
        try:
            self._validate_text()
            self._set_system(load_system(self.get_source()))
        except InputError as error:
            self._set_system(None, error)

    def _validate_text(self) -> None:
        """Raise an `InputError` if the page cannot show the text. It can show events that a fit refuses."""
        system = parse_system_cached(self._text)
        resolve_fit_settings(FitSettings(), dataclasses.replace(system, events=()))

    def _set_system(self, system: ODESystem | None, error: InputError | None = None) -> None:
        """Set `system`, and show `error` or the syntax hint below the text area."""
        self.system = system
        self._text_area.marked_line = error.line_number if isinstance(error, LineError) else NO_LINE
        warnings = describe_ignored_settings(system) if system else []
        self._show_message(self._page.controls.format_error(error) if error else " ".join(warnings))

        has_draft = self._workspace.has_draft(self._name)
        self._discard_button.disabled = not has_draft
        hint = "With your edits" if has_draft and not self._name.endswith(UPLOAD_SUFFIX) else ""
        if warnings:
            hint = "See the warning in the editor"
        self._page.controls.set_hint("system", "See the error in the editor" if error else hint)

    def _show_message(self, message: str, *, name_to_replace: str = "") -> None:
        self._message_view.html = render_alert(message) if message else SYNTAX_HINT
        self._name_to_replace = name_to_replace
        self._replace_button.visible = bool(name_to_replace)

    def _handle_edit(self, text: str) -> None:
        self._page.run_action(lambda: self._apply_edit(text))

    def _apply_edit(self, text: str) -> None:
        self._text = text
        try:
            self._workspace.store_draft(self._name, text)
        except InputError as error:
            self._set_system(None, error)
        else:
            self._parse_text()
        self._on_change(False)

    def _discard_draft(self) -> None:
        self._workspace.discard_draft(self._name)
        if self._name in self._workspace.list_names():
            self._load_text()
            self._on_change(False)
        else:
            self._open_system(FitSettings.system)

    def _open_file(self, file_name: str, path: Path) -> None:
        system = read_system(path.read_bytes(), file_name)
        text = system.text
        if system.t_end is None:
            text += "\n" + DEFAULT_END_TIME_LINE
        self._open_system(self._workspace.add_upload(Path(file_name).stem, text))

    def _refuse_upload(self, error: InputError) -> None:
        # The error's line number refers to the file, not to the text area.
        self._set_system(None, InputError(self._page.controls.format_error(error)))
        self._on_change(False)

    def _save_system(self) -> None:
        name = self._name_input.value_input.strip()
        if name != self._name and name in find_saved_systems():
            message = f"A saved system named {name!r} exists. Press Replace to overwrite it, or choose another name."
            self._show_message(message, name_to_replace=name)
        else:
            self._write_system(name, overwrite=name == self._name)

    def _replace_system(self) -> None:
        if self._name_to_replace == self._name_input.value_input.strip():
            self._write_system(self._name_to_replace, overwrite=True)
        else:
            self._save_system()

    def _write_system(self, name: str, *, overwrite: bool) -> None:
        try:
            self._validate_text()
            save_system(name, self._text, overwrite=overwrite)
        except InputError as error:
            self._show_message(f"Not saved. {self._page.controls.format_error(error)}")
            return

        self._workspace.discard_draft(self._name)
        self._workspace.discard_draft(name)
        self._select_name(name)
        self._parse_text()
        self._on_change(False)
