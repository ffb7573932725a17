"""The scale of each state, which sets its absolute tolerance, so that the accuracy is the same in any units."""

import math
from dataclasses import dataclass

import numpy as np

MIN_SCALE = 1e-280
MAX_RECORDED_POINTS = 256  # Of one piece of a trajectory. Magnitudes need no finer sampling.


@dataclass(frozen=True)
class Tolerances:
    """The accuracy of an integration. A state's absolute tolerance is `relative` times its scale.

    Attributes:
        relative: The relative tolerance.
        scales: The initial scale of each state, shape (states,).
        peak_fractions: A scale grows to this fraction of the state's largest magnitude so far, shape (states,).
    """

    relative: float
    scales: np.ndarray
    peak_fractions: np.ndarray


class ScaleTracker:
    """Follows the magnitudes of the states along a trajectory.

    Attributes:
        scales: The current scales, which are powers of two, shape (states,).
        peaks: The largest magnitude of each state so far, shape (states,).
        troughs: The smallest magnitude to which each state has fallen from its scale and from which it has grown
            back, within one segment, or infinity, shape (states,).
    """

    def __init__(self, tolerances: Tolerances) -> None:
        self._tolerances = tolerances
        self.scales = tolerances.scales
        self.peaks = np.zeros(len(self.scales))
        self.troughs = np.full(len(self.scales), math.inf)
        self.start_segment()

    def start_segment(self) -> None:
        """Forget the recent past, because the states or their rates may jump here."""
        self._lows = np.full(len(self.scales), math.inf)

    def record(self, states: np.ndarray) -> None:
        """Record a piece of the trajectory, shape (points, states)."""
        stride = math.ceil(len(states) / MAX_RECORDED_POINTS)
        magnitudes = np.abs(states[::stride])
        self.peaks = np.maximum(self.peaks, magnitudes.max(axis=0))

        is_resolved = magnitudes >= self.scales
        was_resolved = np.logical_or.accumulate(is_resolved) | (self._lows < math.inf)
        lows = np.minimum(np.minimum.accumulate(np.where(was_resolved, magnitudes, math.inf)), self._lows)
        self.troughs = np.minimum(self.troughs, lows.min(axis=0, where=is_resolved, initial=math.inf))
        self._lows = lows[-1]

    def update(self, states: np.ndarray) -> None:
        """Choose `scales` for a window that starts from `states`."""
        self.peaks = np.maximum(self.peaks, np.abs(states))
        scales = np.maximum(self._tolerances.scales, self._tolerances.peak_fractions * self.peaks)
        self.scales = np.ldexp(0.5, np.frexp(np.maximum(scales, MIN_SCALE))[1])
