"""Input widgets in the dashboard's compact style."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import panel as pn
import panel_material_ui as ui
import param
from bokeh.models import PrintfTickFormatter, Tooltip

from core.systems.parameter import Parameter
from core.utils.files import read_web_asset
from dashboard.components.layout import FULL_WIDTH

WIDGET_STYLESHEET = read_web_asset("widgets.css")
MIN_SLIDER_STEP_COUNT = 100
# The animation of a slider's thumb would take rendering time from the plots.
SLIDER_STYLES = {"& *": {"transition": "none"}}
# These give a text input the height of a select.
TEXT_INPUT_STYLES = {"& input": {"padding": "6px 14px"}, "& [data-shrink=false]": {"top": "-3px"}}

# The values of a select, or its values by label.
SelectOptions = Sequence[Any] | Mapping[str, Any]


class Select(pn.widgets.Select):
    """The browser's own menu, with a line of text below it. Material UI's menu does not open from the keyboard."""

    description = param.ClassSelector(class_=Tooltip, doc="A tooltip of plain text. A string would be Markdown.")
    helper_text = param.String(doc="The plain text below the menu.")
    error_state = param.Boolean(doc="Whether the menu and `helper_text` have the error color.")

    _rename = {"helper_text": None, "error_state": None}

    @param.depends("helper_text", "error_state", watch=True)
    def _update_styles(self) -> None:
        styles = {}
        if self.helper_text:
            code_points = "".join(f"\\{ord(character):06x}" for character in self.helper_text)
            styles["--helper-text"] = f'"{code_points}"'
        if self.error_state:
            styles["--state-color"] = "var(--mui-palette-error-main)"
        self.styles = styles


def join_exponents(text: str) -> str:
    """Insert a word joiner into each number such as 5e-07, which a line could otherwise break after its sign."""
    return re.sub(r"(?<=\de-)(?=\d)", "\N{WORD JOINER}", text)


def make_text_input(label: str, *, description: str = "", value: str = "", placeholder: str = "") -> ui.TextInput:
    """Return a single-line text input. `description` is its tooltip."""
    return ui.TextInput(
        label=label,
        description=description,
        value=value,
        placeholder=placeholder,
        size="small",
        sx=TEXT_INPUT_STYLES,
        **FULL_WIDTH,
    )


def make_select(label: str, *, description: str, options: SelectOptions, value: object = None) -> Select:
    """Return a drop-down menu that starts at `value`, or else at the first of `options`."""
    return Select(
        label=label,
        description=Tooltip(content=description, position="right") if description else None,
        options=options,
        value=value,
        stylesheets=[WIDGET_STYLESHEET],
        **FULL_WIDTH,
    )


def make_slider(name: str, parameter: Parameter) -> ui.FloatSlider:
    """Return a slider for the parameter or the initial value `name`, such as "k" or "x(0)"."""
    category = "initial value" if name.endswith("(0)") else "parameter"
    value_format = f"{name} = %.4g" if parameter.label else "%.4g"
    return ui.FloatSlider(
        label=parameter.label or name,
        description=f"The {category} {name}, {parameter.value:.4g} by default.",
        value=parameter.value,
        start=parameter.low,
        end=parameter.high,
        step=_compute_slider_step(parameter.high - parameter.low),
        format=PrintfTickFormatter(format=value_format),
        size="small",
        sx=SLIDER_STYLES,
        **FULL_WIDTH,
    )


def _compute_slider_step(range_width: float) -> float:
    """Return the largest 10^n or 5 * 10^n that divides `range_width` into `MIN_SLIDER_STEP_COUNT` steps or more."""
    max_step = range_width / MIN_SLIDER_STEP_COUNT
    step = 10.0 ** math.floor(math.log10(max_step))
    if 5 * step <= max_step:
        step *= 5
    return float(f"{step:.1g}")  # Removes the rounding error.
