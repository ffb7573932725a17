"""Computes the plots for a slider's neighboring values while the user pauses, so that a step only sends them."""

import contextlib
import time

from core.errors import InputError
from dashboard.components.controls import Controls
from dashboard.pages.steep.plots import build_scene_plots
from dashboard.pages.steep.scene import Scene, compute_scene
from dashboard.pages.steep.view_controls import ViewOptions
from dashboard.services import background

NEIGHBOR_STEP_COUNTS = (1, -1)
# The current step's data is sent in this time, and a drag leaves no such pause.
MIN_PAUSE_SECONDS = 0.06
# The work runs in the server's thread, so a slower system would delay the user's next action.
MAX_SOLVER_SECONDS = 0.25


class Prefetcher:
    """Fills the caches of `compute_scene` and `build_scene_plots` for the values beside those of `controls`."""

    def __init__(self, controls: Controls) -> None:
        self._controls = controls
        self._pending_overrides: list[dict[str, float]] = []
        self._schedule_time = 0.0

    def schedule_neighbors(self, slider_keys: list[str]) -> None:
        """Replace the pending values with those one step from each of the sliders `slider_keys`."""
        self._schedule_time = time.monotonic()
        self._pending_overrides = []
        for key in slider_keys:
            self._pending_overrides += self._controls.list_neighboring_overrides(key, NEIGHBOR_STEP_COUNTS)

    def compute_next(self, scene: Scene, options: ViewOptions) -> None:
        """Compute the plots of one pending value, with the other settings of the current `scene` and `options`."""
        has_paused = time.monotonic() > self._schedule_time + MIN_PAUSE_SECONDS
        is_affordable = scene.solver_seconds < MAX_SOLVER_SECONDS and background.is_torch_ready()
        if not (self._pending_overrides and has_paused and is_affordable):
            return

        overrides = self._pending_overrides.pop(0)
        request = scene.request._replace(overrides=frozenset(overrides.items()))
        with contextlib.suppress(InputError):  # It is reported if the user selects that value.
            build_scene_plots(compute_scene(request), {}, options)
