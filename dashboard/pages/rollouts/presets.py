"""Comparisons that have shipped runs, and the buttons that select them."""

import functools
from collections.abc import Callable
from html import escape
from typing import NamedTuple

from dashboard.components.html_view import HtmlView
from dashboard.components.layout import make_grid
from dashboard.components.page import Page
from dashboard.components.query import Query, format_query_value

# Every control that a preset sets, with its text unless the preset has another.
BASE_QUERY: Query = {
    "data": "ks",
    "equation.fields": "",
    "equation.grid": "",
    "a.model": "unet",
    "a.history": "1",
    "a.depth": "5",
    "a.mixing": "mono",
    "a.scheme": "one-step",
    "b.model": "unet",
    "b.history": "4",
    "b.depth": "5",
    "b.mixing": "mono",
    "b.scheme": "one-step",
    "dt": "0.2",
    "prediction": "residual",
    "experts": "shared",
    "size": "",
    "unroll": "1",
    "wavelet": "sym9",
    "seed": "0",
}


class Preset(NamedTuple):
    """A comparison: its button's label, why it is of interest, and the text of each control."""

    label: str
    explanation: str
    query: Query


SHALLOW_PRESET = Preset(
    "Shallow pair",
    "Both models are shallow, with one residual block. Past frames stand in for depth, as a multistep method's past "
    "values stand in for Runge-Kutta stages.",
    BASE_QUERY | {"a.depth": "1", "b.depth": "1"},
)
PRESETS = (
    SHALLOW_PRESET,
    Preset(
        "Deep pair",
        "With five residual blocks, one frame is enough to compute the next, and history has little to add. This "
        "MoNO read its older frames only in the last 30% of its training.",
        BASE_QUERY,
    ),
    Preset(
        "Stacked history",
        "One shallow network that reads four frames as channels, against a shallow MoNO that gives each frame to an "
        "expert.",
        SHALLOW_PRESET.query | {"a.history": "4", "a.mixing": "stack"},
    ),
    Preset(
        "Coarse grid",
        "On 25 points, one frame no longer determines the next. Past frames carry what the short waves did, which "
        "lowers the one-step error, though not always the long-term one.",
        BASE_QUERY | {"equation.grid": "25", "dt": "0.8"},
    ),
    Preset(
        "Hidden field",
        "The models see the Brusselator's X without its Y, which only past frames reveal. Recovering Y takes products "
        "of frames, so each of this MoNO's experts reads two consecutive ones.",
        BASE_QUERY | {"data": "brusselator-pde", "equation.fields": "X", "dt": "0.8"},
    ),
)


class PresetPanel:
    """A button for each preset, and the explanation of the one that the controls are at.

    Args:
        page: The page whose controls the presets set.
        on_select: Called with the preset whose button was pressed.

    Attributes:
        items: The components, for the main area.
        active_preset: The preset that the controls were at when `draw` was last called, or None.
    """

    def __init__(self, page: Page, on_select: Callable[[Preset], None]) -> None:
        self.active_preset: Preset | None = None
        self._controls = page.controls
        self._explanation_view = HtmlView()

        buttons = []
        for preset in PRESETS:
            action = functools.partial(on_select, preset)
            buttons.append(page.make_action_button(preset.label, description=preset.explanation, action=action))

        button_row = make_grid(*buttons, columns=f"repeat({len(buttons)}, 1fr)", gap="6px", margin=(10, 0, 0, 0))
        self.items = [button_row, self._explanation_view]

    def draw(self) -> None:
        """Show the explanation of the preset that the controls are at, if any."""
        query = {key: format_query_value(self._controls.get_value(key)) for key in BASE_QUERY}
        self.active_preset = None
        self._explanation_view.html = ""
        for preset in PRESETS:
            if preset.query == query and not self._controls.get_parameter_overrides():
                self.active_preset = preset
                self._explanation_view.html = f"<p><b>{preset.label}.</b> {escape(preset.explanation)}</p>"
