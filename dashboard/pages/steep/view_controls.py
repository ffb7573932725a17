"""The menus that select the state, the model and the block in the lower plots."""

from typing import NamedTuple

from panel.viewable import Viewable

from core import registry
from core.tasks.ode_fit.settings import FitSettings
from core.utils.wavelet_levels import PAPER_LEVEL_COUNT, get_max_level_count
from dashboard.components.controls import Controls
from dashboard.components.layout import make_grid
from dashboard.components.widgets import SelectOptions, make_select
from dashboard.pages.steep.scene import FAMILY_LABEL

VIEW_KEYS = ("state", "shown", "signal", "block")
MODELS_BY_LABEL = {registry.get_title(model): model for model in registry.TRAJECTORY_MODELS}
FIRST_MODEL = "first"
FAMILY_MODEL = "family"
NO_STATE_OPTIONS = {"–": 1}


class ViewOptions(NamedTuple):
    """What the phase portrait and the heatmaps show.

    Attributes:
        state_index: The index of the state.
        model_label: The label of the model, or None for the first fit that has a trajectory, or else the family.
        show_output: Whether the model's wavelet heatmap shows its output instead of its error.
        block_number: The block of the network, counted from 1.
        wavelet: The basis of the wavelet heatmaps.
        level_count: Their number of levels.
    """

    state_index: int
    model_label: str | None
    show_output: bool
    block_number: int
    wavelet: str
    level_count: int


class ViewControls:
    """The selects whose keys are `VIEW_KEYS`.

    Attributes:
        layout: The row of selects.
    """

    def __init__(self, controls: Controls) -> None:
        self._controls = controls
        self._settings = FitSettings()

        controls.defer_query_keys("state")
        models = {"The first fit, or the family": FIRST_MODEL, FAMILY_LABEL: FAMILY_MODEL} | MODELS_BY_LABEL
        signals = ["error", "output"]
        _, max_block_count = FitSettings.get_declarations()["blocks"].bounds
        blocks = _make_block_options(max_block_count)

        add_select = self._add_select
        self.layout = make_grid(
            add_select("state", "State", NO_STATE_OPTIONS, "The state in the heatmaps, and across the phase portrait."),
            add_select("shown", "Model", models, "The model in the three heatmaps beside the reference's."),
            add_select("signal", "Signal", signals, "Whether the model's error or its output is decomposed."),
            add_select("block", "Block", blocks, "The block of the network whose activations are shown."),
            columns="1fr 1fr 1fr 1fr",
            margin=(8, 0, 0, 0),
        )

    def set_state_names(self, names: list[str]) -> None:
        """List the states `names` in the State menu."""
        state_numbers = {name: number for number, name in enumerate(names, start=1)}
        self._controls.set_options("state", state_numbers or NO_STATE_OPTIONS)

    def use_settings(self, settings: FitSettings) -> None:
        """Take the number of blocks, the wavelet and its levels from the resolved `settings`."""
        self._settings = settings
        self._controls.set_options("block", _make_block_options(settings.blocks))

    def get_options(self) -> ViewOptions:
        """Return the values of the selects, and the wavelet settings from the last call of `use_settings`."""
        shown_model = self._controls.get_value("shown")
        if shown_model == FIRST_MODEL:
            model_label = None
        elif shown_model == FAMILY_MODEL:
            model_label = FAMILY_LABEL
        else:
            model_label = registry.get_title(shown_model)

        return ViewOptions(
            state_index=self._controls.get_value("state") - 1,
            model_label=model_label,
            show_output=self._controls.get_value("signal") == "output",
            block_number=self._controls.get_value("block"),
            wavelet=self._settings.wavelet,
            level_count=_get_heatmap_level_count(self._settings),
        )

    def _add_select(self, key: str, label: str, options: SelectOptions, description: str) -> Viewable:
        return self._controls.add_widget(key, make_select(label, description=description, options=options))


def _get_heatmap_level_count(settings: FitSettings) -> int:
    """Return the levels of the heatmaps, whose grid is uniform. Those of an adaptive grid do not carry over to it."""
    if not settings.has_adaptive_grid:
        return settings.levels
    max_level_count = get_max_level_count(settings.points, settings.wavelet)
    return min(max(max_level_count, 1), PAPER_LEVEL_COUNT)


def _make_block_options(block_count: int) -> dict[str, int]:
    return {str(number): number for number in range(1, block_count + 1)}
