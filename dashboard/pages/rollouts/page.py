"""The long rollouts page: it connects the controls, the runs that match them, and the plots."""

from collections.abc import Iterator
from contextlib import contextmanager

from panel.viewable import Viewable

from core import registry
from core.data.datasets.base import Dataset
from core.data.datasets.simulated import SimulatedDataset, load_equation
from core.tasks.pde_stepper.settings import TrainSettings
from core.tracking.run import Run
from core.tracking.run_format import ACTIVE_STATUSES
from core.utils.files import read_web_asset
from core.utils.html import render_details
from dashboard.components.html_view import HtmlView
from dashboard.components.page import Navigator, Page
from dashboard.components.query import Query, parse_query_value
from dashboard.components.run_markup import render_repeat_section
from dashboard.components.training_panel import TrainingPanel
from dashboard.pages.rollouts.data_panel import FILE_SETTINGS, DataPanel
from dashboard.pages.rollouts.example_loader import ExampleLoader, ExampleRequest
from dashboard.pages.rollouts.example_panel import ExamplePanel
from dashboard.pages.rollouts.figures import Figures
from dashboard.pages.rollouts.model_panel import SIDE_SETTINGS, ModelPanel
from dashboard.pages.rollouts.presets import SHALLOW_PRESET, Preset, PresetPanel
from dashboard.pages.rollouts.scene import Scene
from dashboard.pages.rollouts.scoreboard import render_scoreboard
from dashboard.services import data_files

SHELL_QUERY_KEYS = {"page", "theme"}
DATA_SETTINGS = ("data", "fields", "grid", "noise")
# A run matches the controls if it has these settings and the same data, whatever its budget.
MATCHED_SETTINGS = (*DATA_SETTINGS, *SIDE_SETTINGS, "dt", "prediction", "experts", "unroll", "wavelet", "seed")


class RolloutsPage(Page):
    """Compares the rollouts of two time steppers, the sides "a" and "b", with the true trajectory."""

    title = "Long rollouts"
    settings_class = TrainSettings
    initial_plot_names = ("truth", "profile")

    def __init__(self, query: Query, navigate: Navigator) -> None:
        if query.keys() <= SHELL_QUERY_KEYS:
            query = SHALLOW_PRESET.query | query

        super().__init__(query, navigate)
        self._dataset: Dataset | None = None
        self._is_updating_controls = False
        self._scene_inputs: object = None

        self._training = TrainingPanel(self, query, is_match=_is_matching_run)
        self._example_loader = ExampleLoader()
        self._scoreboard_view = HtmlView()
        self._repeat_view = HtmlView()

        self._data_panel = DataPanel(self, query)
        self._model_panel = ModelPanel(self.controls, query, self._training)
        self._example_panel = ExamplePanel(self.controls)
        self._preset_panel = PresetPanel(self, self._apply_preset)
        self._figures = Figures(self, self._training, self._build_scene())

        self.run_action(lambda: self._apply_controls(is_new_source=True))
        self.set_layout(
            sidebar=[*self._data_panel.items, *self._model_panel.items, *self._example_panel.items],
            main=[
                *self._preset_panel.items,
                self._scoreboard_view,
                self._figures.player,
                self.make_plot_row(*self.initial_plot_names),
            ],
        )

    def build_deferred_content(self) -> list[Viewable]:
        return [
            self.make_plot_row("rollout-a", "rollout-b"),
            self.make_plot_row("correlation", "gate"),
            self.make_plot_row("rollout-error", columns="1fr"),
            self.make_plot_row("error-a", "error-b"),
            self.make_plot_row("wavelets-a", "wavelets-b"),
            self.make_plot_row("spectra", "loss"),
            HtmlView(render_details("What am I looking at?", read_web_asset("rollouts_glossary.html"))),
            self._repeat_view,
        ]

    def dispatch_change(self, key: str) -> None:
        if not self._is_updating_controls:
            super().dispatch_change(key)

    def handle_change(self, key: str) -> None:
        # A preset's depth was chosen for its data and backbone.
        if self._preset_panel.active_preset is not None:
            with self._ignore_control_changes():
                self._model_panel.reset_depths(changed_key=key)

        if key == "data":
            self._model_panel.reset_step()
            with self._ignore_control_changes():
                self._data_panel.reset_degradation()
        self._apply_controls(is_new_source=key == "data")
        if key in FILE_SETTINGS and self._dataset is not None:
            self._data_panel.save_corrections()

    def to_query(self) -> Query:
        query = super().to_query()
        query.pop("dt", None)  # Its default depends on the data, which `Controls` does not know.
        return query | self._model_panel.to_query() | self._training.to_query()

    def poll_state(self) -> object:
        training_state = self._training.poll_state()
        request = None
        if self._dataset is not None and self._training.model_settings:
            trajectory_key = self.controls.get_value("trajectory")
            request = ExampleRequest(self._dataset, trajectory_key, self.controls.get_value("dt"))

        active_runs = self._training.filter_runs(ACTIVE_STATUSES)
        self._example_loader.update_example(request, self._training.runs, active_runs=active_runs)
        return training_state, self._example_loader.version

    def draw(self) -> None:
        runs = self._training.runs
        self._training.draw()
        self._preset_panel.draw()
        self._scoreboard_view.html = render_scoreboard(self._training)
        self._repeat_view.html = render_repeat_section(runs.values(), empty_message="Press Train first.")

        # The progress changes several times per second, and the example far less often.
        scene_inputs = (self._example_loader.version, self.controls.to_query(), self.is_loaded)
        if scene_inputs != self._scene_inputs:
            self._scene_inputs = scene_inputs
            self._figures.show_scene(self._build_scene())
        self._figures.show_statistics(self.controls.get_value("dt"))

    def _build_scene(self) -> Scene:
        return Scene(
            self._example_loader.example,
            model_labels=self._model_panel.get_model_labels(),
            dataset=self._dataset,
            field_index=self.controls.get_value("field"),
            wavelet=self.controls.get_value("wavelet"),
        )

    def _apply_preset(self, preset: Preset) -> None:
        with self._ignore_control_changes():
            for key, text in preset.query.items():
                if key != "dt":  # Its options depend on the data.
                    widget = self.controls.widgets[key]
                    widget.value = parse_query_value(widget, key, text)

        self._model_panel.reset_step(preset.query["dt"])
        self._apply_controls(is_new_source=True)

    def _apply_controls(self, *, is_new_source: bool) -> None:
        """Open the selected data, and derive the settings of both sides. After an error there are none."""
        self._training.model_settings = {}
        self._dataset = None
        with self._ignore_control_changes():
            with self.report_invalid_controls(default_key="data"):
                self._model_panel.enable_applicable_controls()
                if is_new_source:
                    self._data_panel.show_source_controls()
                self._use_dataset(self._data_panel.open_dataset())

            if self._dataset is None:
                self._example_panel.clear_options()
                self._model_panel.clear_step_options()

    def _use_dataset(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._example_panel.update_options(dataset, allow_random=isinstance(dataset, SimulatedDataset))
        self._model_panel.update_step_options(dataset.dt)

        data_values = self._data_panel.get_setting_values()
        self._training.model_settings = self._model_panel.resolve_model_settings(dataset, data_values)

    @contextmanager
    def _ignore_control_changes(self) -> Iterator[None]:
        """Let the block set the values of controls without drawing the page in an intermediate state."""
        self._is_updating_controls = True
        try:
            yield
        finally:
            self._is_updating_controls = False


def _is_matching_run(settings: TrainSettings, run: Run) -> bool:
    is_file = settings.data not in registry.EQUATIONS
    names = list(MATCHED_SETTINGS)
    if settings.size:  # A blank control matches every size.
        names.append("size")
    if not run.has_same_settings(settings, names):
        return False

    if is_file and run.settings["reader"] != settings.reader:
        return data_files.has_same_reading(settings, run)
    if is_file:
        return run.has_same_settings(settings, FILE_SETTINGS)

    # A parameter that is explicitly set to its default equals one that is not set.
    run_equation = load_equation(settings.data, run.settings["parameters"])
    selected_equation = load_equation(settings.data, settings.parameters)
    return run_equation.values == selected_equation.values
