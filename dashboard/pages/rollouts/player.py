"""The player, which animates the rollouts in the browser without requests to the server."""

import numpy as np
import param
from panel.custom import JSComponent

from core.plots.wavelets import MAGNITUDE_RANGE
from core.utils.files import read_web_asset
from dashboard.components.html_view import STYLESHEET
from dashboard.components.layout import FULL_WIDTH
from dashboard.pages.rollouts.charts import map_profile_lines
from dashboard.pages.rollouts.scene import Scene

# These plots have the data's time on their x axis. The heatmaps also have the position on their y axis.
HEATMAP_NAMES = ("truth", "rollout-a", "rollout-b", "error-a", "error-b")
TIME_PLOT_NAMES = (*HEATMAP_NAMES, "gate")
# These plots have the time since the start of the rollout on their x axis.
LEAD_TIME_PLOT_NAMES = ("correlation",)

STICKY_STYLES = {"position": "sticky", "top": "0", "z-index": "9", "background": "var(--mui-palette-background-paper)"}


class Player(JSComponent):
    """Moves a cursor along every time axis, and shows its frame in the profile and in the wavelet heatmaps."""

    timeline = param.Dict({}, doc="The times of the frames, and the names of the plots to update.")
    wavelets_a = param.Bytes(b"", doc="The wavelet heatmaps of side A: float32, of shape (frames, levels, columns).")
    wavelets_b = param.Bytes(b"", doc="The wavelet heatmaps of side B.")
    lead_time = param.Number(0.0, doc="The cursor's time since the first frame, which the browser sends when it stops.")
    version = param.Integer(0, doc="A change makes the browser show the cursor's frame again.")

    _esm = read_web_asset("player.js")
    _stylesheets = [STYLESHEET]

    def __init__(self) -> None:
        super().__init__(styles=STICKY_STYLES, **FULL_WIDTH)

    def load_scene(self, scene: Scene) -> None:
        """Send `scene` to the browser."""
        self.wavelets_a = _encode_magnitudes(scene.wavelet_magnitudes.get("a"))
        self.wavelets_b = _encode_magnitudes(scene.wavelet_magnitudes.get("b"))
        self.timeline = {
            "frame_count": 0 if scene.truth is None else len(scene.truth),
            "t_start": scene.t_start,
            "frame_spacing": scene.frame_spacing,
            "profile_heatmaps": list(map_profile_lines(scene).values()),
            "time_plots": list(TIME_PLOT_NAMES),
            "lead_time_plots": list(LEAD_TIME_PLOT_NAMES),
        }

    def redraw_cursor(self) -> None:
        """Make the browser show the cursor's frame again, which is necessary after a plot has been replaced."""
        self.version += 1


def _encode_magnitudes(magnitudes: np.ndarray | None) -> bytes:
    if magnitudes is None:
        return b""
    return magnitudes.clip(*MAGNITUDE_RANGE).astype(np.float32).tobytes()
