"""The terms that the memory estimates of `solve`, fits and families share.

The byte counts here and in each kind's spec are fitted to the peaks that `benchmarks/limits.py memory` measures.
"""

from core import registry
from core.tasks.ode_common.settings import NetworkSettings
from core.utils.resources import check_memory

SOLUTION_BYTES_PER_VALUE = 32
FOURIER_MODE_COUNT = 64


def estimate_solution_bytes(point_count: int, state_count: int) -> int:
    """Estimate the memory that the reference solver needs for `state_count` states at `point_count` times."""
    return SOLUTION_BYTES_PER_VALUE * point_count * state_count


def check_solve_memory(point_count: int, state_count: int) -> None:
    """Raise an `InputError` if a reference solution of this size does not fit in memory."""
    subject = f"Solving {state_count} states at {point_count:,} times"
    check_memory(estimate_solution_bytes(point_count, state_count), subject, "use fewer $points")


def count_band_positions(settings: NetworkSettings, point_count: int) -> int:
    """Return the approximate length of the coarsest wavelet band on `point_count` points, or 0 without wavelets."""
    if settings.model not in registry.WAVELET_MODELS:
        return 0
    return point_count // 2**settings.levels


def count_spectral_weights(settings: NetworkSettings, point_count: int) -> int:
    """Return the approximate number of weights in the wavelet or Fourier layers, on a grid of `point_count` points."""
    is_fourier = settings.model == "fno"
    position_count = FOURIER_MODE_COUNT if is_fourier else count_band_positions(settings, point_count)

    # Each position has two matrices: one per band, or a real and an imaginary part.
    return 2 * settings.blocks * position_count * settings.width**2
