"""A container that reports clicks on the links, buttons and checkboxes in its content's HTML."""

from collections.abc import Callable
from typing import TypedDict

from panel.custom import Child, JSComponent
from panel.viewable import Viewable

from core.utils.files import read_web_asset
from dashboard.components.layout import FULL_WIDTH


class Command(TypedDict):
    """A clicked element's attributes `data-command` and `data-value`, and its state if it is a checkbox."""

    name: str
    value: str
    is_checked: bool


class CommandRegion(JSComponent):
    """Reports clicks by value, so that a table may change between the click and its arrival on the server.

    An element with an id keeps the keyboard focus when the content is rebuilt.

    Args:
        content: A table or an `HtmlView`.
        on_command: Called for each click on an element that has the attribute `data-command`.
    """

    content = Child()

    _esm = read_web_asset("command_region.js")

    def __init__(self, content: Viewable, *, on_command: Callable[[Command], None]) -> None:
        super().__init__(content=content, **FULL_WIDTH)
        self._on_command = on_command

    def _handle_msg(self, command: Command) -> None:
        self._on_command(command)
