"""A push button."""

from collections.abc import Callable
from typing import Literal

import panel as pn
import param

from dashboard.components.layout import FULL_WIDTH
from dashboard.components.widgets import WIDGET_STYLESHEET

ButtonVariant = Literal["plain", "primary", "danger"]


class Button(pn.widgets.Button):
    """A button whose accessible name is its label. Material UI's button gives screen readers its tooltip instead.

    Args:
        label: The button's text.
        description: The tooltip.
        on_click: Called on each click, unless the button is disabled.
        variant: The CSS class.
    """

    # Panel's own tooltip stays on screen if the button is disabled while the pointer is over it.
    html_attributes = param.Dict(doc="The attributes of the HTML element.")

    def __init__(
        self, label: str, *, description: str, on_click: Callable[[], None], variant: ButtonVariant = "plain"
    ) -> None:
        super().__init__(
            label=label,
            html_attributes={"title": description},
            css_classes=[variant],
            stylesheets=[WIDGET_STYLESHEET],
            **FULL_WIDTH,
        )
        self._action = on_click
        self.on_click(self._handle_click)

    def _handle_click(self, _event: object) -> None:
        # The button can have been disabled while the click was in transit.
        if not self.disabled:
            self._action()
