"""The energy spectrum of the training data, and the grid and loss scale that follow from it."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

Trajectories = Float[Tensor, "trajectories frames fields points"]

MAX_SPECTRUM_TRAJECTORY_COUNT = 64
SPECTRUM_FRAME_COUNT = 32  # Approximately, from each trajectory.
MIN_TOTAL_ENERGY = 1e-300

# A spectrum ends in white noise if its last two quarters have nearly equal energy. That of a shock keeps falling.
MAX_FLAT_TAIL_RATIO = 1.15
MIN_PEAK_TO_NOISE_RATIO = 10
MIN_SIGNAL_TO_NOISE_RATIO = 2

# Data is stationary if, from its first frame to its last, the mean amplitude of no resolved mode changes by more.
MAX_STATIONARY_AMPLITUDE_RATIO = 4
MIN_RESOLVED_ENERGY_FRACTION = 1e-8
SPECTRUM_BAND_COUNT = 8

ENERGETIC_FRACTION = 0.98
POINT_COUNT_MULTIPLE = 16
MIN_POINT_COUNT = 32
MAX_NEGLIGIBLE_NYQUIST_AMPLITUDE = 1e-4  # Relative to the standard deviation.


def compute_mode_energies(trajectories: Trajectories) -> Float[Tensor, "modes"]:
    """Return the fraction of the variance in each Fourier mode from 1 up, averaged over the fields.

    If the spectrum ends in white noise, the modes at the noise floor get zero.
    """
    frame_stride = max(trajectories.shape[1] // SPECTRUM_FRAME_COUNT, 1)
    sample = trajectories[:MAX_SPECTRUM_TRAJECTORY_COUNT, ::frame_stride].double()
    field_energies = torch.fft.rfft(sample)[..., 1:].abs().square().mean(dim=(0, 1))
    total_energies = field_energies.sum(dim=1, keepdim=True).clamp_min(MIN_TOTAL_ENERGY)
    energies = (field_energies / total_energies).mean(dim=0)

    _, _, third_quarter, last_quarter = energies.tensor_split(4)
    noise_floor = last_quarter.median()
    has_flat_tail = third_quarter.median() < MAX_FLAT_TAIL_RATIO * noise_floor
    has_peak = energies.max() > MIN_PEAK_TO_NOISE_RATIO * noise_floor
    if not (has_flat_tail and has_peak):
        return energies

    is_signal = energies > MIN_SIGNAL_TO_NOISE_RATIO * noise_floor
    return energies * is_signal / energies[is_signal].sum()


def count_energetic_modes(trajectories: Trajectories) -> int:
    """Return the number of lowest modes, including mode 0, that hold `ENERGETIC_FRACTION` of the variance."""
    cumulative_energies = compute_mode_energies(trajectories).cumsum(0)
    highest_mode = 1 + int((cumulative_energies < ENERGETIC_FRACTION).sum())
    return highest_mode + 1


def has_stationary_spectrum(trajectories: Trajectories) -> bool:
    """Return whether the first and the last frames have similar spectra, as those of a chaotic attractor have."""
    end_frames = trajectories[:, [0, -1]].double()
    energies = torch.fft.rfft(end_frames)[..., 1:].abs().square().mean(dim=0)
    bands = energies.tensor_split(SPECTRUM_BAND_COUNT, dim=-1)
    band_energies = torch.stack([band.sum(dim=-1) for band in bands], dim=-1)

    floor = MIN_RESOLVED_ENERGY_FRACTION * band_energies.amax(dim=(0, 2), keepdim=True) + MIN_TOTAL_ENERGY
    first_energies, last_energies = band_energies + floor
    log_amplitude_ratios = (last_energies / first_energies).log() / 2
    return bool(log_amplitude_ratios.abs().max() < math.log(MAX_STATIONARY_AMPLITUDE_RATIO))


def has_nyquist_mode(trajectories: Trajectories) -> bool:
    """Return whether periodic `trajectories` on an even grid have a Nyquist mode that is neither tiny nor noise."""
    return bool(compute_mode_energies(trajectories)[-1].sqrt() > MAX_NEGLIGIBLE_NYQUIST_AMPLITUDE)


def choose_point_count(trajectories: Trajectories, precision: float) -> int:
    """Return the size of the smallest grid that represents periodic `trajectories` to `precision` or to their noise.

    Args:
        trajectories: Shape (trajectories, frames, fields, points).
        precision: The tolerated truncation error, relative to the data's standard deviation.
    """
    truncation_errors = compute_mode_energies(trajectories).flip(0).cumsum(0).flip(0).sqrt()
    mode_count = 1 + int((truncation_errors > precision / 2).sum())
    point_count = min(2 * mode_count, trajectories.shape[-1])
    rounded_point_count = POINT_COUNT_MULTIPLE * math.ceil(point_count / POINT_COUNT_MULTIPLE)
    return max(rounded_point_count, MIN_POINT_COUNT)
