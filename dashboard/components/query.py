"""Conversion between the values of widgets and the text in the URL's query string."""

from collections.abc import Iterable

import panel_material_ui as ui
from panel.widgets import WidgetBase

from core.errors import InputError, make_unknown_name_error
from core.settings import parse_number

Query = dict[str, str]


def format_query_value(value: object) -> str:
    """Return `value` as text: a list comma-separated, a whole float without ".0", and None as ""."""
    if value is None:
        return ""
    if isinstance(value, list):
        return ",".join(value)
    return str(value).removesuffix(".0")


def parse_query_value(widget: WidgetBase, name: str, text: str) -> object:
    """Return the value of `widget` that `text` denotes.

    Raises:
        InputError: The widget cannot take that value. The message refers to it as `name`.
    """
    if isinstance(widget, ui.TextInput):
        return text
    if isinstance(widget, ui.FloatSlider):
        return _parse_bounded_number(name, text, low=widget.start, high=widget.end)
    if isinstance(widget, ui.Checkbox):
        return _parse_choice(name, text, [True, False])
    if isinstance(widget.value, list):
        return [_parse_choice(name, item, widget.values) for item in text.split(",") if item]
    return _parse_choice(name, text, widget.values)


def _parse_bounded_number(name: str, text: str, *, low: float, high: float) -> float:
    value = parse_number(text)
    if isinstance(value, str) or not low <= value <= high:
        raise InputError(f"{name} must be between {low:g} and {high:g}; got {text!r}.")
    return value


def _parse_choice(name: str, text: str, choices: Iterable[object]) -> object:
    choices_by_text = {format_query_value(choice): choice for choice in choices}
    if text not in choices_by_text:
        raise make_unknown_name_error(name, text, choices_by_text)
    return choices_by_text[text]
