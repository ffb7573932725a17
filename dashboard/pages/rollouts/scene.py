"""The arrays that the heatmaps and the player show: one field of the example trajectory, and its rollouts."""

import numpy as np

from core.data.datasets.base import Dataset
from core.plots.wavelets import compute_detail_magnitudes
from core.systems.pde.boundary import NONPERIODIC
from core.tasks.pde_stepper.examples import Example

WAVELET_LEVEL_COUNT = 5
WAVELET_COLUMN_COUNT = 32
DEFAULT_FIELD_NAME = "u"


class Scene:
    """One field of the example trajectory, and the rollouts of the two sides, "a" and "b".

    Args:
        example: The trajectory and its rollouts, or None for empty plots.
        model_labels: The label of each side's model.
        dataset: The data that the trajectory belongs to, or None if it cannot be opened.
        field_index: The field to show.
        wavelet: The basis in which the errors are decomposed.

    Attributes:
        truth: The true field, of shape (frames, points), or None.
        t_start: The time of the first frame.
        frame_spacing: The time between the frames.
        t_end: The time of the last frame.
        x_start: The position of the first point.
        domain_length: The number of points times their spacing.
        value_range: The limits of the color scale.
        amplitude: Half the width of `value_range`.
        gates: The gate weights of each MoNO, of shape (frames, history), by model label.
        errors: Prediction minus truth, of shape (frames, points), for each side that has a trained model.
        rollouts: The predictions, of shape (frames, points), by side.
        wavelet_magnitudes: The errors' detail relative to `amplitude`, of shape (frames, levels, columns), by side.
    """

    def __init__(
        self,
        example: Example | None,
        *,
        model_labels: dict[str, str],
        dataset: Dataset | None,
        field_index: int,
        wavelet: str,
    ) -> None:
        self.model_labels = model_labels
        self.wavelet = wavelet
        self.field_name = DEFAULT_FIELD_NAME if dataset is None else dataset.field_names[field_index]

        self.truth: np.ndarray | None = None
        self.t_start = 0.0
        self.frame_spacing = 1.0
        self.t_end = 1.0
        self.x_start = 0.0
        self.domain_length = 1.0
        self.value_range = (-1.0, 1.0)
        self.gates: dict[str, np.ndarray] = {}
        self.errors: dict[str, np.ndarray] = {}
        self.rollouts: dict[str, np.ndarray] = {}
        self.wavelet_magnitudes: dict[str, np.ndarray] = {}

        if example is not None and dataset is not None:
            self._add_example(example, dataset, field_index)

    @property
    def amplitude(self) -> float:
        low, high = self.value_range
        return (high - low) / 2

    def find_frame_index(self, time: float) -> int:
        """Return the index of the frame that is nearest to `time`."""
        time = min(max(time, self.t_start), self.t_end)
        return round((time - self.t_start) / self.frame_spacing)

    def _add_example(self, example: Example, dataset: Dataset, field_index: int) -> None:
        truth = example.truth[:, field_index]
        self.truth = truth
        self.t_start = example.t_start
        self.frame_spacing = example.dt
        self.t_end = example.t_start + example.dt * (len(truth) - 1)
        self.x_start = example.x_start
        self.domain_length = example.length
        self.value_range = _compute_value_range(truth, is_odd=dataset.symmetries.reflection == -1)
        self.gates = example.gates

        for side, label in self.model_labels.items():
            if label not in example.errors:
                continue
            error = example.errors[label][:, field_index]
            magnitudes = compute_detail_magnitudes(
                error,
                self.wavelet,
                WAVELET_LEVEL_COUNT,
                column_count=WAVELET_COLUMN_COUNT,
                periodic=dataset.boundary != NONPERIODIC,
            )
            self.errors[side] = error
            self.rollouts[side] = truth + error
            self.wavelet_magnitudes[side] = magnitudes / self.amplitude


def _compute_value_range(truth: np.ndarray, *, is_odd: bool) -> tuple[float, float]:
    """Return a non-empty range that contains `truth`, centered on zero if the field changes sign under reflection."""
    low = float(truth.min())
    high = float(truth.max())
    if low == high:
        return low - 1, high + 1
    if is_odd and low < 0 < high:
        limit = max(high, -low)
        return -limit, limit
    return low, high
