"""The controls that select the data: an equation with its parameters, or a trajectory file."""

from collections.abc import Mapping
from html import escape
from typing import Any

from core import registry
from core.data.datasets.base import Dataset
from core.data.datasets.simulated import load_equation
from core.errors import InputError
from dashboard.components.html_view import HtmlView
from dashboard.components.layout import make_accordion, make_grid
from dashboard.components.page import Page
from dashboard.components.query import Query, parse_query_value
from dashboard.pages.rollouts.upload_panel import UploadPanel
from dashboard.services import data_files

# The settings that override what is inferred from a file, and the text of each when it overrides nothing.
DEFAULT_CORRECTIONS = {
    "data_dt": "",
    "axes": "",
    "fields": "",
    "periodic": "auto",
    "symmetries": "",
    "split": "",
    "condition_on": "",
}
FILE_SETTINGS = tuple(DEFAULT_CORRECTIONS)
# The settings that show a model less than an equation's data has.
DEGRADATION_SETTINGS = ("fields", "grid")
EQUATION_KEY_PREFIX = "equation."
EQUATIONS_BY_LABEL = {registry.get_title(name): name for name in registry.EQUATIONS}


class DataPanel:
    """The data select, with the equation's formula and sliders or the file's properties, and the upload buttons.

    Args:
        page: The page whose controls these are.
        query: The page's query. If it has any of `FILE_SETTINGS`, those replace the file's saved corrections.

    Attributes:
        items: The components, for the sidebar.
    """

    def __init__(self, page: Page, query: Query) -> None:
        self._page = page
        self._controls = page.controls
        self._paths_by_key = data_files.find_data_files()

        file_widgets = [self._controls.add_setting(name) for name in FILE_SETTINGS]
        self._file_section = make_accordion("Correct what was inferred", file_widgets)
        self._degradation_widgets = []
        for name in DEGRADATION_SETTINGS:
            self._degradation_widgets.append(self._controls.add_setting(name, key_prefix=EQUATION_KEY_PREFIX))
        self._degradation_row = make_grid(*self._degradation_widgets, columns="1fr 1fr")
        self._description_view = HtmlView()
        self._source_controls = make_grid(gap="2px")
        self._upload_panel = UploadPanel(page, on_change=self._handle_file_change)

        source_select = self._controls.add_setting(
            "data", label="Equation or file", description="What to learn from.", options=self._get_source_options()
        )
        self.items = [source_select, self._description_view, self._source_controls, self._upload_panel.layout]
        self._has_query_corrections = any(name in query for name in FILE_SETTINGS)

    @property
    def is_file_selected(self) -> bool:
        return self._source_key in self._paths_by_key

    @property
    def _source_key(self) -> str:
        return self._controls.get_value("data")

    def show_source_controls(self) -> None:
        """Show the formula and the sliders of the selected equation, or the corrections of the selected file."""
        key = self._source_key
        self._upload_panel.select_upload(self._paths_by_key[key] if data_files.is_upload(key) else None)
        keeps_corrections = self._has_query_corrections
        self._has_query_corrections = False

        if self.is_file_selected:
            self._controls.replace_sliders({})
            self._source_controls.objects = [self._file_section]
            if not keeps_corrections:
                self._show_corrections(data_files.load_corrections(key))
            return

        equation = load_equation(key, {})
        self._description_view.html = f'<p style="font: 16px math, serif">{equation.formula}</p>'
        sliders = self._controls.replace_sliders(equation.parameters)
        self._source_controls.objects = [*sliders.values(), self._degradation_row]
        self._show_corrections({})

    def reset_degradation(self) -> None:
        """Select all fields and the full grid."""
        for widget in self._degradation_widgets:
            widget.value = ""

    def save_corrections(self) -> None:
        """Save the values of `FILE_SETTINGS` with the selected file."""
        corrections = {name: text for name, text in self._controls.to_query().items() if name in FILE_SETTINGS}
        data_files.save_corrections(self._source_key, corrections)

    def get_setting_values(self) -> dict[str, Any]:
        """Return the values of the settings that describe the selected data."""
        values = {"data": self._source_key, "parameters": self._controls.get_parameter_overrides()}
        if self.is_file_selected:
            values["data"] = str(self._paths_by_key[self._source_key])
            values |= self._controls.get_values(FILE_SETTINGS)
        else:
            values |= self._controls.get_values(DEGRADATION_SETTINGS, key_prefix=EQUATION_KEY_PREFIX)
        return values

    def open_dataset(self) -> Dataset:
        """Open the selected data. For a file, also show its inferred properties."""
        if not self.is_file_selected:
            try:
                return data_files.open_cached_dataset(self.get_setting_values())
            except InputError as error:
                raise self._controls.locate_error(error, key_prefix=EQUATION_KEY_PREFIX, default_key="data") from error

        self._description_view.html = ""  # It stays empty if the file cannot be opened.
        dataset = data_files.open_cached_dataset(self.get_setting_values())
        self._description_view.html = _render_properties(dataset)
        return dataset

    def _show_corrections(self, corrections: Mapping[str, str]) -> None:
        for name, default_text in DEFAULT_CORRECTIONS.items():
            widget = self._controls.widgets[name]
            widget.value = parse_query_value(widget, name, corrections.get(name, default_text))

    def _get_source_options(self) -> dict[str, str]:
        return EQUATIONS_BY_LABEL | {key: key for key in self._paths_by_key}

    def _handle_file_change(self, uploaded_key: str | None) -> None:
        previous_key = self._source_key
        self._paths_by_key = data_files.find_data_files()
        self._controls.set_options("data", self._get_source_options())
        if uploaded_key in self._paths_by_key:
            self._controls.widgets["data"].value = uploaded_key

        # A metadata file is not selectable, but it can change how the selected file is read.
        if self.is_file_selected and self._source_key == previous_key:
            self._page.dispatch_change("data")


def _render_properties(dataset: Dataset) -> str:
    entries = []
    for name, description in dataset.get_description().items():
        entries.append(f"<dt>{name.capitalize()}</dt><dd>{escape(description)}</dd>")
    return f'<dl class="facts" aria-label="What was inferred">{"".join(entries)}</dl>'
