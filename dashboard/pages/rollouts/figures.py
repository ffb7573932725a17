"""The plot views of the long rollouts page, and the player that animates them."""

import functools
import time

from bokeh.models import Range1d

from core import plots
from core.plots import Plot
from core.tasks.pde_stepper.settings import TrainSettings
from core.tracking.run_format import ACTIVE_STATUSES
from dashboard.components.page import Page
from dashboard.components.plot_view import PlotView
from dashboard.components.training_panel import TrainingPanel
from dashboard.pages.rollouts import charts
from dashboard.pages.rollouts.player import HEATMAP_NAMES, LEAD_TIME_PLOT_NAMES, TIME_PLOT_NAMES, Player
from dashboard.pages.rollouts.scene import Scene
from dashboard.services import run_cache

CURSOR_PLOT_NAMES = ("profile", "wavelets-a", "wavelets-b")
PLOT_NAMES = (*TIME_PLOT_NAMES, *LEAD_TIME_PLOT_NAMES, *CURSOR_PLOT_NAMES, "rollout-error", "spectra", "loss")
TALL_PLOT_NAMES = ("correlation", "gate", "spectra", "loss")
TALL_PLOT_HEIGHT = 260
PLOT_HEIGHT = 225
LOSS_UPDATES_PER_SECOND = 2

INVALID_MESSAGE = "Correct the invalid setting."
COMPUTING_MESSAGE = "Computing…"
UNTRAINED_MESSAGE = "Not trained: press Train."
UNSCORED_MESSAGE = "Shown once a model is scored on the test trajectories."
NO_GATE_MESSAGE = "Only a trained MoNO has a gate."


class Figures:
    """Creates the page's plot views, and updates each only when its inputs have changed.

    Args:
        page: The page to whose `plot_views` the views are added.
        training: Has the runs that match the controls.
        scene: The initial, empty scene.

    Attributes:
        player: The time slider and the Play button.
    """

    def __init__(self, page: Page, training: TrainingPanel[TrainSettings], scene: Scene) -> None:
        self.player = Player()
        self._page = page
        self._scene = scene
        self._training = training
        self._loss_inputs: object = None
        self._statistics_inputs: object = None

        time_range = Range1d()
        position_range = Range1d()
        for name in PLOT_NAMES:
            is_animated = name in ("truth", "profile", "rollout-a", "rollout-b")
            page.plot_views[name] = PlotView(
                name,
                height=TALL_PLOT_HEIGHT if name in TALL_PLOT_NAMES else PLOT_HEIGHT,
                x_range=time_range if name in TIME_PLOT_NAMES else None,
                y_range=position_range if name in HEATMAP_NAMES else None,
                has_cursor=name in (*TIME_PLOT_NAMES, *LEAD_TIME_PLOT_NAMES),
                get_export_plot=functools.partial(self._build_cursor_plot, name) if name in CURSOR_PLOT_NAMES else None,
                get_animation=(lambda: charts.build_animation(self._scene)) if is_animated else None,
            )

    def show_scene(self, scene: Scene) -> None:
        """Draw the example trajectory."""
        self._scene = scene
        scene_plots = charts.build_time_plots(scene) | charts.build_cursor_plots(scene, self._get_cursor_index())

        messages = {"truth": COMPUTING_MESSAGE, "profile": COMPUTING_MESSAGE, "gate": NO_GATE_MESSAGE}
        for side, label in scene.model_labels.items():
            for prefix in ("rollout", "error", "wavelets"):
                messages[f"{prefix}-{side}"] = COMPUTING_MESSAGE if label in self._training.runs else UNTRAINED_MESSAGE

        for name, plot in scene_plots.items():
            self._show_plot(name, plot, empty_message=messages[name])
        if self._page.is_loaded:
            self.player.load_scene(scene)
            self.player.redraw_cursor()

    def show_statistics(self, dt: float) -> None:
        """Draw the loss, and the statistics over all trajectories, of the matching runs, whose step is `dt`."""
        if not self._page.is_loaded:
            return

        runs = self._training.runs
        message = COMPUTING_MESSAGE if runs else UNTRAINED_MESSAGE
        common_inputs = (list(runs.items()), bool(self._training.model_settings), self._is_training)

        interval_index = int(time.monotonic() * LOSS_UPDATES_PER_SECOND)
        if (common_inputs, interval_index) != self._loss_inputs:
            self._loss_inputs = (common_inputs, interval_index)
            self._show_plot("loss", plots.convergence(run_cache.load_logs(runs), "loss"), empty_message=message)

        horizon = self._scene.t_end - self._scene.t_start
        snapshot_versions = [run_cache.get_snapshot_version(run) for run in runs.values()]
        if (common_inputs, snapshot_versions, horizon) != self._statistics_inputs:
            self._statistics_inputs = (common_inputs, snapshot_versions, horizon)
            for name, plot in charts.build_statistics_plots(runs, dt=dt, horizon=horizon).items():
                is_final_only = bool(runs) and name == "rollout-error"
                self._show_plot(name, plot, empty_message=UNSCORED_MESSAGE if is_final_only else message)
            self.player.redraw_cursor()

    @property
    def _is_training(self) -> bool:
        return bool(self._training.filter_runs(ACTIVE_STATUSES))

    def _show_plot(self, name: str, plot: Plot, *, empty_message: str) -> None:
        if not self._training.model_settings:
            empty_message = INVALID_MESSAGE
        # Streaming every live update would take processor time from training.
        self._page.show_plot(name, plot, empty_message, direct=self._is_training or name in CURSOR_PLOT_NAMES)

    def _get_cursor_index(self) -> int:
        return self._scene.find_frame_index(self._scene.t_start + self.player.lead_time)

    def _build_cursor_plot(self, name: str) -> Plot:
        return charts.build_cursor_plots(self._scene, self._get_cursor_index())[name]
