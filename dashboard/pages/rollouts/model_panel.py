"""The controls that define the two models, the sides "a" and "b", and their training."""

import math
from typing import Any

from panel.viewable import Viewable

from core import registry
from core.data.datasets.base import Dataset
from core.errors import InputError
from core.settings import parse_number
from core.tasks.pde_stepper.formatting import format_model_title
from core.tasks.pde_stepper.recipe import MAX_UNET_DEPTH
from core.tasks.pde_stepper.settings import MAX_HISTORY, TrainSettings
from core.tasks.pde_stepper.validation import resolve_settings
from dashboard.components.controls import Controls
from dashboard.components.html_view import HtmlView
from dashboard.components.layout import make_accordion, make_grid
from dashboard.components.query import Query, format_query_value
from dashboard.components.training_panel import TrainingPanel
from dashboard.services import run_cache

SIDES = ("a", "b")
# Each side has its own controls for these settings, with keys such as "a.model".
SIDE_SETTINGS = ("model", "history", "depth", "mixing", "scheme")
ADVANCED_SETTINGS = ("prediction", "experts", "size", "unroll", "wavelet", "seed")
SHARED_SETTINGS = ("dt", "seconds", *ADVANCED_SETTINGS)
ADVANCED_DESCRIPTIONS = {"wavelet": "The wavelet of the error's detail heatmaps, and of WNO and MAWNO."}

DEFAULT_HISTORIES = {"a": 1, "b": 4}
AUTOMATIC_DEPTH = "auto"
DEPTH_OPTIONS = [AUTOMATIC_DEPTH, *range(1, MAX_UNET_DEPTH + 1)]
DEFAULT_BUDGET_SECONDS = 60
# The options for the models' step, as multiples of the data's frame spacing.
STRIDES = (1, 2, 4, 8)
NO_STEP_LABEL = "none"
MIXINGS_BY_LABEL = {"MoNO": "mono", "stacked": "stack"}


class ModelPanel:
    """The controls of both sides, the step, the budget, the training buttons and the advanced settings.

    Args:
        controls: The page's controls.
        query: The page's query.
        training: Provides the buttons and the progress display.

    Attributes:
        items: The components, for the sidebar.
    """

    def __init__(self, controls: Controls, query: Query, training: TrainingPanel[TrainSettings]) -> None:
        self._controls = controls
        self._requested_dt = parse_number(query.get("dt", ""))
        self._data_dt: float | None = None

        backbones = _list_backbones()
        self.items: list[Viewable] = []
        for side in SIDES:
            self.items += self._build_side_controls(side, backbones)

        controls.defer_query_keys("dt")
        self._dt_select = controls.add_setting("dt", options={NO_STEP_LABEL: 1.0})
        budget_input = controls.add_setting("seconds", label="Budget (s)", default=DEFAULT_BUDGET_SECONDS)
        advanced_widgets = []
        for name in ADVANCED_SETTINGS:
            advanced_widgets.append(controls.add_setting(name, description=ADVANCED_DESCRIPTIONS.get(name)))

        self.items += [
            make_grid(self._dt_select, budget_input, columns="1fr 1fr"),
            training.button_row,
            training.progress_view,
            make_accordion("Advanced", advanced_widgets),
        ]

    def get_model_labels(self) -> dict[str, str]:
        """Return the title of each side's model."""
        return {side: format_model_title(self._get_side_values(side)) for side in SIDES}

    def to_query(self) -> Query:
        """Return the step, unless it is the data's frame spacing, and a depth: an empty query opens a preset."""
        query = {"a.depth": format_query_value(self._controls.get_value("a.depth"))}
        if self._data_dt is not None and self._dt_select.value != _round_step(self._data_dt):
            query["dt"] = format_query_value(self._dt_select.value)
        return query

    def reset_step(self, requested_text: str = "") -> None:
        """Make the next `update_step_options` select the step `requested_text`, or else the data's frame spacing."""
        self._data_dt = None
        self._requested_dt = parse_number(requested_text)

    def reset_depths(self, *, changed_key: str) -> None:
        """Select the backbone's own depth on each side whose data or backbone the control `changed_key` sets."""
        for side in SIDES:
            if changed_key in ("data", f"{side}.model"):
                self._controls.widgets[f"{side}.depth"].value = AUTOMATIC_DEPTH

    def clear_step_options(self) -> None:
        """Disable the step while no dataset is open."""
        self._dt_select.param.update(options={NO_STEP_LABEL: self._dt_select.value}, disabled=True)

    def update_step_options(self, data_dt: float) -> None:
        """Offer multiples of the frame spacing `data_dt`. After its correction, the same multiple is selected."""
        dt = data_dt
        if self._data_dt is not None:
            dt = data_dt * self._dt_select.value / self._data_dt
        elif not isinstance(self._requested_dt, str) and 0 < self._requested_dt < math.inf:
            dt = self._requested_dt

        self._data_dt = data_dt
        options = {_round_step(data_dt * stride) for stride in STRIDES} | {_round_step(dt)}
        self._dt_select.param.update(options=sorted(options), value=_round_step(dt), disabled=False)

    def enable_applicable_controls(self) -> None:
        """Disable the controls that have no effect on the selected models."""
        has_mono = False
        for side in SIDES:
            values = self._get_side_values(side)
            has_history = values["history"] > 1
            has_mono |= has_history and values["mixing"] == "mono"
            self._controls.set_enabled(f"{side}.mixing", has_history, disabled_reason="Needs history")
        self._controls.set_enabled("experts", has_mono, disabled_reason="For MoNO only")

    def resolve_model_settings(self, dataset: Dataset, data_values: dict[str, Any]) -> dict[str, TrainSettings]:
        """Return the settings of each distinct model by its label, for the data that `data_values` describe.

        Raises:
            ControlError: If a control is invalid.
        """
        shared_values = self._controls.get_values(SHARED_SETTINGS) | data_values
        model_settings = {}
        for side, label in self.get_model_labels().items():
            try:
                settings = TrainSettings(**shared_values, **self._get_side_values(side))
                model_settings[label] = resolve_settings(settings, dataset)
            except InputError as error:
                # Only here is it known whether `history` is the control "History A" or "History B".
                raise self._controls.locate_error(error, key_prefix=f"{side}.") from error
        return model_settings

    def _get_side_values(self, side: str) -> dict[str, Any]:
        values = self._controls.get_values(SIDE_SETTINGS, key_prefix=f"{side}.")
        if values["depth"] == AUTOMATIC_DEPTH:
            values["depth"] = None
        return values

    def _build_side_controls(self, side: str, backbones: dict[str, str]) -> list[Viewable]:
        add_setting = self._controls.add_setting
        side_name = side.upper()
        key_prefix = f"{side}."

        backbone_select = add_setting("model", key_prefix=key_prefix, label=f"Backbone {side_name}", options=backbones)
        history_select = add_setting(
            "history",
            key_prefix=key_prefix,
            label=f"History {side_name}",
            default=DEFAULT_HISTORIES[side],
            options=list(range(1, MAX_HISTORY + 1)),
        )
        mixing_select = add_setting(
            "mixing", key_prefix=key_prefix, label=f"Mixing {side_name}", options=MIXINGS_BY_LABEL
        )
        depth_select = add_setting(
            "depth", key_prefix=key_prefix, label=f"Depth {side_name}", default=AUTOMATIC_DEPTH, options=DEPTH_OPTIONS
        )
        scheme_select = add_setting("scheme", key_prefix=key_prefix, label=f"Scheme {side_name}")
        return [
            HtmlView(f"<h2>Model {side_name}</h2>"),
            backbone_select,
            make_grid(history_select, depth_select, columns="1fr 1fr"),
            make_grid(mixing_select, scheme_select, columns="1fr 1fr"),
        ]


def _round_step(dt: float) -> float:
    """Remove the rounding error of a product of `dt`."""
    return float(f"{dt:.12g}")


def _list_backbones() -> dict[str, str]:
    """Return the registered backbones, and the unregistered ones that existing runs use, by label."""
    backbones = {registry.get_title(model): model for model in registry.BACKBONES}
    for run in run_cache.scan_runs().records:
        model = run.settings["model"]
        if registry.is_custom_model(model):
            backbones[f"{registry.get_title(model)} (yours)"] = model
    return backbones
