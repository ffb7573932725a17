"""The controls of the steep trajectories page, and the runs that match them."""

import dataclasses
import time
from collections.abc import Callable

import panel as pn
import panel_material_ui as ui
from bokeh.models import Range1d
from panel.viewable import Viewable

from core.plots.wavelets import render_wavelet_svg
from core.systems.ode.mathml import render_equations
from core.systems.ode.system import ODESystem
from core.tasks.ode_common.system import load_run_system
from core.tasks.ode_fit.settings import FitSettings
from core.tasks.ode_fit.validation import resolve_fit_settings
from core.tracking.run import Run
from core.utils.files import read_web_asset
from core.utils.html import render_details
from dashboard.components.controls import SLIDER_KEY_PREFIX
from dashboard.components.html_view import HtmlView
from dashboard.components.layout import FULL_WIDTH, make_accordion, make_grid
from dashboard.components.page import Navigator, Page
from dashboard.components.plot_view import PlotView
from dashboard.components.query import Query
from dashboard.components.run_markup import render_repeat_section
from dashboard.components.training_panel import TrainingPanel
from dashboard.pages.steep.activations import build_activation_plots
from dashboard.pages.steep.editor import EquationEditor
from dashboard.pages.steep.plots import NO_MODEL_MESSAGE, build_empty_plots, build_scene_plots
from dashboard.pages.steep.prefetch import Prefetcher
from dashboard.pages.steep.scene import Scene, SceneRequest, compute_scene, find_family_end_time, find_family_runs
from dashboard.pages.steep.scoreboard import format_fit_message, render_scoreboard
from dashboard.pages.steep.view_controls import MODELS_BY_LABEL, VIEW_KEYS, ViewControls
from dashboard.services import background

ADVANCED_SETTINGS = ("t_end", "points", "blocks", "width", "seed", "grid", "ramps")
CONTROLLED_SETTINGS = ("wavelet", "levels", "recipe", "seconds", *ADVANCED_SETTINGS)
# A run matches the controls if it has these settings and the same system, whatever its budget.
MATCHED_SETTINGS = ("model", "wavelet", "levels", "recipe", *ADVANCED_SETTINGS)

DEFAULT_MODELS = ("mawno", "wno")
DEFAULT_RECIPE = "full"
DEFAULT_BUDGET_SECONDS = 20
RECIPES = ("full", "fast", "paper")
VISIBLE_SLIDER_COUNT = 3
MAX_SLIDER_COUNT = 400

SETTLING_SECONDS = 0.5

INVALID_CONTROLS_MESSAGE = "Nothing is solved until the error is corrected."
# The editor, which is below the equations and the scoreboard, would otherwise move while the text is incomplete.
MIN_HEADER_HEIGHT = "170px"
INITIAL_PLOT_HEIGHT = 310
DEFERRED_PLOT_HEIGHT = 240
DEFERRED_PLOT_NAMES = ("error", "convergence", "reference-wavelets", "model-wavelets", "block", "attention")
# These plots share their time axis.
TIME_PLOT_NAMES = ("trajectories", "error", "reference-wavelets", "model-wavelets")


class SteepPage(Page):
    """Compares the fits and the family of an ODE system with the solver's solution."""

    title = "Steep trajectories"
    settings_class = FitSettings
    initial_plot_names = ("trajectories", "phase")

    def __init__(self, query: Query, navigate: Navigator) -> None:
        super().__init__(query, navigate)
        self._system: ODESystem | None = None  # The system that the sliders belong to.
        self._scene: Scene | None = None  # It is None while the controls are invalid.
        self._is_running_action = False
        self._has_applied_query = False
        self._slider_change_time = 0.0

        self._training = TrainingPanel(self, query, is_match=self._is_matching_run, format_message=format_fit_message)
        self._editor = EquationEditor(self, query, on_change=self._handle_system_change)
        self._view_controls = ViewControls(self.controls)
        self._prefetcher = Prefetcher(self.controls)

        self._equations_view = HtmlView(styles={"min-height": MIN_HEADER_HEIGHT})
        self._scoreboard_view = HtmlView()
        self._repeat_view = HtmlView()
        self._wavelet_view = HtmlView()
        self._visible_sliders = make_grid(gap="2px")
        self._collapsed_sliders = make_grid(gap="2px")

        sidebar = self._build_sidebar()
        self._create_plot_views()
        self.run_action(self._editor.open_selected_system)

        main = [
            make_grid(self._equations_view, self._scoreboard_view, columns="1fr 2fr"),
            self._editor.layout,
            self.make_plot_row(*self.initial_plot_names, columns="5fr 3fr"),
        ]
        self.set_layout(sidebar=sidebar, main=main)

    def build_deferred_content(self) -> list[Viewable]:
        return [
            self.make_plot_row("error", "convergence"),
            self._view_controls.layout,
            self.make_plot_row("reference-wavelets", "model-wavelets"),
            self.make_plot_row("block", "attention"),
            HtmlView(render_details("What am I looking at?", read_web_asset("steep_glossary.html"))),
            self._repeat_view,
        ]

    def run_action(self, action: Callable[[], None]) -> None:
        was_running_action = self._is_running_action
        self._is_running_action = True
        try:
            super().run_action(action)
        finally:
            self._is_running_action = was_running_action

    def dispatch_change(self, key: str) -> None:
        # An action that sets several controls applies them once, at its end.
        if not self._is_running_action:
            super().dispatch_change(key)

    def handle_change(self, key: str) -> None:
        if key == "system":
            self._editor.open_selected_system()
            return
        if key in VIEW_KEYS and self._scene is not None:
            return

        self._editor.dismiss_refusal()
        self._handle_system_change(is_new_system=False)
        if key.startswith(SLIDER_KEY_PREFIX):
            self._slider_change_time = time.monotonic()
            self._prefetcher.schedule_neighbors([key])

    def to_query(self) -> Query:
        return super().to_query() | self._training.to_query() | self._editor.to_query()

    def refresh(self) -> None:
        super().refresh()
        if self._scene is not None and not self._is_running_action:
            self._prefetcher.compute_next(self._scene, self._view_controls.get_options())

    def poll_state(self) -> object:
        return self._training.poll_state(), background.is_torch_ready(), self._is_slider_moving

    def draw(self) -> None:
        self._training.draw()
        self._scoreboard_view.html = render_scoreboard(self._scene, self._training)
        if self._scene is None:
            self._draw_empty_plots()
            self._repeat_view.html = render_repeat_section([], empty_message=NO_MODEL_MESSAGE)
            return

        fit_runs = self._training.runs
        options = self._view_controls.get_options()
        is_slider_moving = self._is_slider_moving
        plots = build_scene_plots(self._scene, fit_runs, options)
        # The activations need a forward pass, so they are not updated while a slider is being dragged.
        if self.is_loaded and not is_slider_moving:
            plots = plots | build_activation_plots(self._scene, fit_runs, options)

        # Bokeh lists the document's models again after each streamed plot, or else once at the end of a freeze.
        with pn.io.hold(freeze=not is_slider_moving):
            for name, (plot, empty_message) in plots.items():
                self.show_plot(name, plot, empty_message=empty_message, direct=is_slider_moving)

        shown_runs = self._scene.list_shown_runs(fit_runs)
        self._repeat_view.html = render_repeat_section(shown_runs.values(), empty_message=NO_MODEL_MESSAGE)

    @property
    def _is_slider_moving(self) -> bool:
        return time.monotonic() < self._slider_change_time + SETTLING_SECONDS

    def _draw_empty_plots(self) -> None:
        self.clear_plots(INVALID_CONTROLS_MESSAGE)
        for name, plot in build_empty_plots().items():
            if self.plot_views[name].plot is None:
                self.show_plot(name, plot, INVALID_CONTROLS_MESSAGE)

    def _create_plot_views(self) -> None:
        time_range = Range1d()
        for name in (*self.initial_plot_names, *DEFERRED_PLOT_NAMES):
            height = INITIAL_PLOT_HEIGHT if name in self.initial_plot_names else DEFERRED_PLOT_HEIGHT
            x_range = time_range if name in TIME_PLOT_NAMES else None
            self.plot_views[name] = PlotView(name, height=height, x_range=x_range)

    def _build_sidebar(self) -> list[Viewable]:
        add_setting = self.controls.add_setting
        model_buttons = ui.CheckButtonGroup(
            label="Models to fit",
            description="Train fits each of these.",
            options=MODELS_BY_LABEL,
            value=list(DEFAULT_MODELS),
            size="small",
            variant="outlined",
            **FULL_WIDTH,
        )
        recipe_buttons = ui.RadioButtonGroup(
            label="Recipe",
            options=list(RECIPES),
            value=DEFAULT_RECIPE,
            size="small",
            variant="outlined",
            **FULL_WIDTH,
        )
        reset_button = self.make_action_button(
            "Reset values", description="Back to the system's own values.", action=self._reset_sliders
        )
        advanced_widgets = [add_setting(name) for name in ADVANCED_SETTINGS]
        return [
            self._editor.select,
            self._visible_sliders,
            make_accordion("Initial values and more", [self._collapsed_sliders, reset_button]),
            self.controls.add_widget("models", model_buttons),
            self.controls.add_widget("recipe", recipe_buttons),
            HtmlView(read_web_asset("steep_recipes.html"), styles={"padding-bottom": "10px"}),
            make_grid(add_setting("wavelet"), self._wavelet_view, columns="1fr 80px"),
            make_grid(add_setting("levels"), add_setting("seconds", default=DEFAULT_BUDGET_SECONDS), columns="1fr 1fr"),
            self._training.button_row,
            self._training.progress_view,
            make_accordion("Advanced", advanced_widgets),
        ]

    def _handle_system_change(self, is_new_system: bool) -> None:
        """Make the controls follow the editor's system, and apply them."""
        system = self._editor.system
        previous_system = self._system

        is_switch = is_new_system and self._has_applied_query
        has_new_end_time = system and previous_system and system.t_end != previous_system.t_end
        self._has_applied_query = True

        if is_switch or has_new_end_time:
            self.controls.widgets["t_end"].param.update(value="", value_input="")

        # An invalid edit leaves the sliders as they are, for when the text is valid again.
        if system is None:
            self._equations_view.html = ""
            if is_switch:
                self._use_system(None, keep_values=False)
        elif is_new_system or previous_system is None or system.text != previous_system.text:
            self._use_system(system, keep_values=not is_new_system)
        elif not self._equations_view.html:
            self._show_equations(system)
        self._apply_controls()

    def _reset_sliders(self) -> None:
        self._use_system(self._system, keep_values=False)
        self._handle_system_change(is_new_system=False)

    def _use_system(self, system: ODESystem | None, *, keep_values: bool) -> None:
        """Show the sliders, the states and the typeset equations of `system`."""
        self._system = system
        quantities = system.quantities if system else {}
        # Quantities that have a label of their own, such as "steepness", come first.
        names = sorted(quantities, key=lambda name: not quantities[name].comment)[:MAX_SLIDER_COUNT]
        parameters = {name: quantities[name].to_parameter() for name in names}
        sliders = self.controls.replace_sliders(parameters, keep_values=keep_values)

        parameter_names = [name for name in names if system and name in system.parameters]
        visible_names = parameter_names[:VISIBLE_SLIDER_COUNT]
        self._visible_sliders.objects = [sliders[name] for name in visible_names]
        self._collapsed_sliders.objects = [sliders[name] for name in names if name not in visible_names]
        self._prefetcher.schedule_neighbors([SLIDER_KEY_PREFIX + name for name in visible_names])

        self._view_controls.set_state_names(system.states if system else [])
        if system is not None:
            self._show_equations(system)

    def _show_equations(self, system: ODESystem) -> None:
        equations = "".join(render_equations(system))
        self._equations_view.html = f'<div class="equations" tabindex="0">{equations}</div>'

    def _apply_controls(self) -> None:
        """Solve the system at the controls' values, and derive the settings of each selected model."""
        self._scene = None
        self._training.model_settings = {}
        self._wavelet_view.html = render_wavelet_svg(self.controls.get_value("wavelet"))
        self.controls.widgets["ramps"].disabled = self.controls.get_value("recipe") != "fast"
        self.controls.widgets["grid"].disabled = self.controls.get_value("recipe") != "full"

        with self.report_invalid_controls():
            if self._editor.system is not None:
                self._solve_system(self._editor.system)

    def _solve_system(self, system: ODESystem) -> None:
        values = self.controls.get_values(CONTROLLED_SETTINGS)
        values["system"] = self._editor.get_source()
        values["parameters"] = self.controls.get_parameter_overrides()

        family_runs = find_family_runs(system)
        default_end_time = find_family_end_time(system, family_runs) or system.t_end
        self.controls.set_hint("t_end", f"{default_end_time:g} if blank")
        if values["t_end"] is None:
            values["t_end"] = default_end_time

        # The solver handles events that a fit does not. Train reports those, and the reference is drawn regardless.
        event_free_system = dataclasses.replace(system, events=()) if system.state_dependent_events else system
        settings = resolve_fit_settings(FitSettings(**values), event_free_system)
        model_settings = self._resolve_model_settings(settings, event_free_system)
        overrides = frozenset(settings.parameters.items())
        self._scene = compute_scene(SceneRequest(system, overrides, settings.t_end, settings.points, family_runs))
        self._view_controls.use_settings(settings)
        self._training.model_settings = model_settings

    def _resolve_model_settings(self, settings: FitSettings, system: ODESystem) -> dict[str, FitSettings]:
        """Return `settings` for each selected model, by label."""
        selected_models = self.controls.get_value("models")
        model_settings = {}
        for label, model in MODELS_BY_LABEL.items():
            if model not in selected_models:
                continue
            if model == settings.model:
                model_settings[label] = settings
            else:
                model_settings[label] = resolve_fit_settings(settings.replace(model=model), system)
        return model_settings

    def _is_matching_run(self, settings: FitSettings, run: Run) -> bool:
        if self._scene is None or not run.has_same_settings(settings, MATCHED_SETTINGS):
            return False
        return load_run_system(run).is_equivalent_to(self._scene.system)
