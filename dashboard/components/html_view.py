"""A component that shows HTML, and the paragraphs that pages show in it."""

import re
from html import escape

import param
from panel.custom import JSComponent

from core.utils.files import read_web_asset
from dashboard.components.layout import FULL_WIDTH

STYLESHEET = read_web_asset("style.css")
NEGATIVE_EXPONENT_PATTERN = re.compile(r"[\d.]+e-\d+")


class HtmlView(JSComponent):
    """Shows `html`, in which the caller must have escaped all user input.

    Unlike Panel's HTML pane, it updates without a new layout of every plot, and it keeps the keyboard focus.
    """

    html = param.String()

    _esm = read_web_asset("html_view.js")
    _stylesheets = [STYLESHEET]

    def __init__(self, html: str = "", *, styles: dict[str, str] | None = None, stylesheet: str = "") -> None:
        stylesheets = [stylesheet] if stylesheet else []
        super().__init__(html=html, styles=styles or {}, stylesheets=stylesheets, **FULL_WIDTH)


def render_alert(message: str) -> str:
    """Return the plain text `message` as an error paragraph, which screen readers announce."""
    html = NEGATIVE_EXPONENT_PATTERN.sub(r'<span class="number">\g<0></span>', escape(message))
    return f'<p class="alert" role="alert">{html}</p>'


def render_hint(html: str) -> str:
    """Return `html` as a paragraph in the secondary text color."""
    return f'<p class="quiet">{html}</p>'


def render_placeholder(text: str) -> str:
    """Return the plain `text` in the secondary text color, for a table cell that has no value."""
    return f'<span class="quiet">{escape(text)}</span>'
