"""The input widgets of a page, which are derived from a settings class and stored in the URL."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import panel_material_ui as ui
import param
from panel.widgets import WidgetBase

from core import registry
from core.errors import InputError, make_unknown_name_error
from core.settings import Settings, parse_number
from core.systems.parameter import Parameter
from dashboard.components.layout import FULL_WIDTH
from dashboard.components.query import Query, format_query_value, parse_query_value
from dashboard.components.widgets import SelectOptions, join_exponents, make_select, make_slider, make_text_input

# The key of a slider is this prefix and the name of its parameter.
SLIDER_KEY_PREFIX = "set."


class ControlError(InputError):
    """An error whose message uses the controls' labels, and belongs below the control `key`, if that is given."""

    def __init__(self, message: str, *, key: str | None) -> None:
        super().__init__(message)
        self.key = key


class Controls:
    """The input widgets of one page, each under its key in the URL's query string.

    Args:
        query: The initial values. An invalid one leaves its widget at the default.
        settings_class: Declares the settings for `add_setting`.
        on_change: Called with the key of a widget whose value has changed.

    Attributes:
        widgets: The widgets by key.
        query_errors: A message for each invalid value in `query`.
    """

    def __init__(self, query: Query, *, settings_class: type[Settings], on_change: Callable[[str], None]) -> None:
        self.widgets: dict[str, WidgetBase] = {}
        self.query_errors: list[str] = []
        self._declarations = settings_class.get_declarations()
        self._on_change = on_change
        self._unread_query = dict(query)
        self._deferred_query: Query = {}
        self._defaults: dict[str, object] = {}
        self._string_keys: set[str] = set()
        self._hints: dict[str, str] = {}
        self._invalid_key: str | None = None

    def add_widget(self, key: str, widget: WidgetBase) -> WidgetBase:
        """Register `widget` under `key`, give it its value from the query, and return it."""
        self.widgets[key] = widget
        self._defaults[key] = self.get_value(key)

        if key in self._unread_query:
            text = self._unread_query.pop(key)
            try:
                widget.value = parse_query_value(widget, key.removeprefix(SLIDER_KEY_PREFIX), text)
            except InputError as error:
                self._record_query_error(error)

        widget.param.watch(lambda _event: self._on_change(key), "value")
        return widget

    def add_setting(
        self,
        name: str,
        *,
        key_prefix: str = "",
        label: str | None = None,
        description: str | None = None,
        default: object = None,
        options: SelectOptions | None = None,
    ) -> WidgetBase:
        """Create, register and return the widget for the setting `name`.

        Args:
            name: The setting's name in the settings class.
            key_prefix: Precedes `name` in the key, on a page that has several widgets for one setting.
            label: Replaces the declared label.
            description: Replaces the declared documentation as the tooltip.
            default: Replaces the declared default.
            options: Makes the widget a select with these options.
        """
        key = key_prefix + name
        declaration = self._declarations[name]
        label = label or declaration.label
        description = description or declaration.doc or ""
        if default is None:
            default = declaration.default
        if options is None and isinstance(declaration, param.Selector):
            options = {registry.get_title(choice): choice for choice in declaration.objects}

        if options is not None:
            widget = make_select(label, description=description, options=options, value=default)
        elif isinstance(declaration, param.Boolean):
            widget = ui.Checkbox(label=label, description=description, value=default, size="small", **FULL_WIDTH)
        else:
            text = format_query_value(default)
            widget = make_text_input(label, description=description, value=text, placeholder="automatic")

        if isinstance(declaration, param.String):
            self._string_keys.add(key)
        return self.add_widget(key, widget)

    def replace_sliders(
        self, parameters: Mapping[str, Parameter], *, keep_values: bool = False
    ) -> dict[str, WidgetBase]:
        """Replace all sliders with one for each of `parameters`, and return the new ones by parameter name.

        Args:
            parameters: The default and the range of each slider, by parameter name.
            keep_values: Whether a slider keeps its value, if that is in its new range and its default is unchanged.
        """
        if keep_values:
            self._unread_query |= self._get_retained_values(parameters)
        for key in _filter_slider_keys(self.widgets):
            del self.widgets[key]

        sliders = {}
        for name, parameter in parameters.items():
            sliders[name] = self.add_widget(SLIDER_KEY_PREFIX + name, make_slider(name, parameter))

        for key in _filter_slider_keys(self._unread_query):
            del self._unread_query[key]
            name = key.removeprefix(SLIDER_KEY_PREFIX)
            self._record_query_error(make_unknown_name_error("parameter", name, parameters))
        return sliders

    def defer_query_keys(self, *keys: str) -> None:
        """Leave the query's values for `keys` unread until `set_options` gives those selects their options."""
        for key in keys:
            if key in self._unread_query:
                self._deferred_query[key] = self._unread_query.pop(key)

    def get_requested_text(self, key: str) -> str:
        """Return the deferred query value for `key`, or else the widget's value as text."""
        current_text = format_query_value(self.widgets[key].value)
        return self._deferred_query.get(key, current_text)

    def set_options(self, key: str, options: SelectOptions) -> None:
        """Replace a select's options. It takes the requested value if that is among them, or else its default."""
        widget = self.widgets[key]
        requested_text = self.get_requested_text(key)
        self._deferred_query.pop(key, None)
        if widget.options == options and requested_text == format_query_value(widget.value):
            return

        values = list(options.values() if isinstance(options, Mapping) else options)
        if self._defaults[key] not in values:
            self._defaults[key] = values[0]

        values_by_text = {format_query_value(value): value for value in values}
        widget.param.update(options=options, value=values_by_text.get(requested_text, self._defaults[key]))

    def set_enabled(self, key: str, is_enabled: bool, *, disabled_reason: str) -> None:
        """Enable a widget, or disable it and show `disabled_reason` below it."""
        self.widgets[key].disabled = not is_enabled
        self.set_hint(key, "" if is_enabled else disabled_reason)

    def set_hint(self, key: str, text: str) -> None:
        """Show `text` below a select or a text input, whenever it has no error."""
        self._hints[key] = text
        if key != self._invalid_key:
            self.widgets[key].helper_text = text

    def mark_error(self, error: ControlError | None) -> None:
        """Show `error` below its control, and remove the previous error."""
        key = error.key if error else None
        if self._invalid_key not in (None, key):
            hint = self._hints.get(self._invalid_key, "")
            self.widgets[self._invalid_key].param.update(error_state=False, helper_text=hint)

        self._invalid_key = key
        if key is not None:
            self.widgets[key].param.update(error_state=True, helper_text=join_exponents(str(error)))

    def get_value(self, key: str) -> Any:
        """Return a widget's value. A blank text input gives None, and the settings class validates other text."""
        widget = self.widgets[key]
        if isinstance(widget, ui.FloatSlider):
            return _round_slider_value(widget.value)
        if not isinstance(widget, ui.TextInput):
            return widget.value

        text = widget.value.strip()
        if not text:
            return None
        return text if key in self._string_keys else parse_number(text)

    def get_values(self, names: Iterable[str], *, key_prefix: str = "") -> dict[str, Any]:
        """Return the values of the widgets whose keys are `key_prefix` and one of `names`, by name."""
        return {name: self.get_value(key_prefix + name) for name in names}

    def get_parameter_overrides(self) -> dict[str, float]:
        """Return the values of the sliders that are not at their defaults, by parameter name."""
        changed_keys = _filter_slider_keys(self.to_query())
        return {key.removeprefix(SLIDER_KEY_PREFIX): self.get_value(key) for key in changed_keys}

    def list_neighboring_overrides(self, key: str, step_counts: Iterable[int]) -> list[dict[str, float]]:
        """Return what `get_parameter_overrides` would be after moving the slider `key` by each of `step_counts`."""
        slider = self.widgets[key]
        name = key.removeprefix(SLIDER_KEY_PREFIX)
        neighbors = []
        for step_count in step_counts:
            value = _round_slider_value(slider.value + step_count * slider.step)
            overrides = self.get_parameter_overrides() | {name: min(max(value, slider.start), slider.end)}
            if overrides[name] == self._defaults[key]:
                del overrides[name]
            neighbors.append(overrides)
        return neighbors

    def to_query(self) -> Query:
        """Return the values that differ from their defaults, as text."""
        query = {}
        for key in self.widgets:
            value = self.get_value(key)
            if value != self._defaults[key]:
                query[key] = format_query_value(value)
        return query

    def format_error(self, error: Exception, *, key_prefix: str = "") -> str:
        """Return the message of `error`, with each setting under the label of its widget.

        A setting without a widget appears under its declared label. Where a setting has several widgets, `key_prefix`
        selects one, as in `add_setting`.
        """
        if not isinstance(error, InputError):
            return str(error)
        return error.format_message(lambda name: self._get_setting_label(name, key_prefix))

    def locate_error(self, error: Exception, *, key_prefix: str = "", default_key: str | None = None) -> ControlError:
        """Return `error` as `format_error` words it, at the first control that it names, or else at `default_key`."""
        if isinstance(error, ControlError):
            return error

        message = self.format_error(error, key_prefix=key_prefix)
        setting_names = error.setting_names if isinstance(error, InputError) else []
        for name in setting_names:
            key = self._find_setting_key(name, key_prefix)
            if key is not None and "helper_text" in self.widgets[key].param:
                return ControlError(message, key=key)
        return ControlError(message, key=default_key)

    def _get_retained_values(self, parameters: Mapping[str, Parameter]) -> Query:
        query = {}
        for name, value in self.get_parameter_overrides().items():
            key = SLIDER_KEY_PREFIX + name
            parameter = parameters.get(name)
            if parameter is None or _round_slider_value(parameter.value) != self._defaults[key]:
                continue
            if parameter.low <= value <= parameter.high:
                query[key] = format_query_value(value)
        return query

    def _find_setting_key(self, name: str, key_prefix: str) -> str | None:
        for key in (key_prefix + name, name):
            if key in self.widgets:
                return key
        return None

    def _get_setting_label(self, name: str, key_prefix: str) -> str:
        key = self._find_setting_key(name, key_prefix)
        if key is not None:
            return self.widgets[key].label
        if name in self._declarations:
            return self._declarations[name].label
        return name

    def _record_query_error(self, error: InputError) -> None:
        self.query_errors.append(f"In the address: {error}")


def _round_slider_value(value: float) -> float:
    """Remove the rounding error that a slider accumulates by summing its steps, as in 3.4499999999999984."""
    return float(f"{value:.12g}")


def _filter_slider_keys(keys: Iterable[str]) -> list[str]:
    return [key for key in keys if key.startswith(SLIDER_KEY_PREFIX)]
