"""Sample random windows of consecutive training frames, as spectra on the model's grid."""

import itertools
import math

import torch
from jaxtyping import Complex, Float
from torch import Tensor

from core.data.datasets.base import Dataset
from core.operators.stepper_config import StepperConfig
from core.tasks.pde_stepper.spectral_analysis import Trajectories, count_energetic_modes
from core.utils.fourier import compute_spectrum, count_resolved_modes

MAX_CPU_POOL_BYTES = 400 * 2**20
MAX_GPU_POOL_BYTES = 4 * 2**30
MAX_READ_VALUE_COUNT = 2**24
UNIFORM_SAMPLING_WEIGHT = 0.3  # Added to each increment's norm, relative to the mean norm.

# Double precision, so that the transforms add no error to the data's own rounding.
SPECTRUM_DTYPE = torch.complex128

WindowSpectra = Complex[Tensor, "windows frames fields modes"]


class WindowSampler:
    """Samples windows of frames, randomly shifted and reflected if the data has those symmetries.

    The spectra of as many trajectories as fit in memory form a pool. If there are several pools, they are loaded in
    rotation, each for as many windows as it has frames.

    Args:
        dataset: The data, of which only the training split is read.
        config: The model's grid.
        trajectory_count: The number of training trajectories to use.
        sample: Some of those trajectories, on the data's grid, from which the energy spectrum is estimated.
        stride: The number of data frames between consecutive frames of a window.
        favors_transients: Draw a window in proportion to the norm of its first predicted increment, plus a constant.
            Otherwise a short transient, on which all later frames depend, is a negligible part of the batches.
        device: The device of the pool and of the windows.

    Attributes:
        wavenumbers: Shape (modes,): 0, 1, 2, ...
        energetic_mode_count: The number of lowest modes that hold nearly all of the data's variance.
        sampled_window_count: The number of windows sampled so far, which determines the current pool.
    """

    def __init__(
        self,
        dataset: Dataset,
        config: StepperConfig,
        *,
        trajectory_count: int,
        sample: Trajectories,
        stride: int,
        favors_transients: bool,
        device: torch.device,
    ) -> None:
        self.dataset = dataset
        self.config = config
        self.stride = stride
        self.favors_transients = favors_transients
        self.device = device
        self.symmetries = dataset.symmetries
        self.energetic_mode_count = count_energetic_modes(config.drop_repeated_point(sample))
        self.sampled_window_count = 0

        mode_count = self._count_modes(config.point_count)
        self.wavenumbers = torch.arange(mode_count, dtype=torch.float64, device=device)
        # Multiplying a conjugated spectrum by these phases reverses the order of the grid points.
        self.reversal_phases = torch.exp(2j * math.pi / config.point_count * self.wavenumbers)
        reflection_center = torch.tensor(dataset.reflection_center or [0.0], dtype=torch.float64, device=device)
        self.center_spectrum = reflection_center[:, None] * (self.wavenumbers == 0)

        trajectory_shape = (dataset.get_frame_count("train"), dataset.field_count, mode_count)
        self.pools = _split_into_pools(trajectory_count, trajectory_shape, device)
        self.loaded_pool = range(0)
        max_pool_size = max(len(pool) for pool in self.pools)
        self.pool_spectra = torch.zeros(max_pool_size, *trajectory_shape, dtype=SPECTRUM_DTYPE, device=device)
        self._load_current_pool()

    def sample_windows(
        self, window_count: int, frame_count: int
    ) -> tuple[WindowSpectra, Float[Tensor, "windows columns"]]:
        """Sample `window_count` windows of `frame_count` frames each.

        Returns:
            The spectra (windows, frames, fields, modes), and each window's conditioning (windows, columns).
        """
        self._load_current_pool()
        self.sampled_window_count += window_count

        trajectory_indices, start_indices = self._sample_starts(window_count, frame_count)
        frame_indices = start_indices + self.stride * torch.arange(frame_count, device=self.device)

        spectra = self._augment_windows(self.pool_spectra[trajectory_indices, frame_indices])
        return spectra, self.pool_conditioning[trajectory_indices[:, 0]]

    @property
    def max_window_frame_count(self) -> int:
        """The number of frames in the longest possible window."""
        return (self.pool_spectra.shape[1] - 1) // self.stride + 1

    def _sample_starts(self, window_count: int, frame_count: int) -> tuple[Tensor, Tensor]:
        """Return the index in the pool and the first frame of each window, both of shape (windows, 1)."""
        start_count = self.pool_spectra.shape[1] - (frame_count - 1) * self.stride
        if not self.favors_transients:
            trajectory_indices = torch.randint(len(self.loaded_pool), (window_count, 1), device=self.device)
            return trajectory_indices, torch.randint(start_count, (window_count, 1), device=self.device)

        draws = torch.rand(window_count, 1, dtype=torch.float64, device=self.device)
        flat_indices = torch.searchsorted(self.cumulative_probabilities, draws)

        # A window that would pass the end of its trajectory is moved back, so that it still covers the drawn increment.
        increment_count = self.pool_spectra.shape[1] - self.config.history * self.stride
        return flat_indices // increment_count, (flat_indices % increment_count).clamp_max(start_count - 1)

    def _compute_cumulative_probabilities(self) -> Tensor:
        """Return the distribution function over the pool's (trajectory, first frame) pairs, flattened."""
        increment_std = torch.tensor(self.config.increment_std, dtype=torch.float64, device=self.device)[:, None]
        first_target_index = self.config.history * self.stride

        norms = []
        for spectra in self.pool_spectra[: len(self.loaded_pool)]:
            increments = spectra[first_target_index:] - spectra[first_target_index - self.stride : -self.stride]
            norms.append(torch.view_as_real(increments / increment_std).flatten(1).norm(dim=1))

        weights = torch.cat(norms)
        weights += UNIFORM_SAMPLING_WEIGHT * weights.mean() + torch.finfo(weights.dtype).tiny
        cumulative_weights = weights.cumsum(0)
        return cumulative_weights / cumulative_weights[-1]

    def _augment_windows(self, spectra: WindowSpectra) -> WindowSpectra:
        """Shift each window by a random fraction of the domain, and reflect it with probability 1/2."""
        shifts, reflection_draws = torch.rand(2, len(spectra), 1, 1, 1, dtype=torch.float64, device=self.device)
        if self.config.learns_nyquist_mode:
            shifts = (shifts * self.config.point_count).floor() / self.config.point_count
        if self.symmetries.shift:
            spectra = spectra * torch.exp(2j * math.pi * shifts * self.wavenumbers)

        if self.symmetries.reflection:
            centered_reversal = spectra.conj() * self.reversal_phases - self.center_spectrum
            reflected = self.symmetries.reflection * centered_reversal + self.center_spectrum
            spectra = torch.where(reflection_draws < 0.5, reflected, spectra)
        return spectra

    def _load_current_pool(self) -> None:
        pool_size, frame_count, _, _ = self.pool_spectra.shape
        rotation_count = self.sampled_window_count // (pool_size * frame_count)
        pool = self.pools[rotation_count % len(self.pools)]
        if pool == self.loaded_pool:
            return

        self.loaded_pool = pool
        self.pool_conditioning = torch.tensor(self.dataset.get_conditioning("train", pool), device=self.device)

        read_size = len(self.dataset.get_leading_indices("train", len(pool), max_value_count=MAX_READ_VALUE_COUNT))
        for offset in range(0, len(pool), read_size):
            trajectories = self.dataset.read_trajectories("train", pool[offset : offset + read_size])
            self._store_spectra(torch.from_numpy(trajectories), offset)

        if self.favors_transients:
            self.cumulative_probabilities = self._compute_cumulative_probabilities()

    def _store_spectra(self, trajectories: Trajectories, offset: int) -> None:
        """Write the spectra of `trajectories` to the pool from index `offset`, one at a time to bound the memory."""
        trajectories = self.config.drop_repeated_point(trajectories)
        mode_count = min(len(self.wavenumbers), self._count_modes(trajectories.shape[-1]))
        for index, trajectory in enumerate(trajectories, start=offset):
            spectra = compute_spectrum(trajectory.to(self.device).double())
            self.pool_spectra[index, ..., :mode_count] = spectra[..., :mode_count]

    def _count_modes(self, point_count: int) -> int:
        """Smooth periodic data omits the Nyquist mode, which has no phase. Other data must keep every grid value."""
        if self.config.omits_nyquist_mode:
            return count_resolved_modes(point_count)
        return point_count // 2 + 1


def _split_into_pools(trajectory_count: int, trajectory_shape: tuple[int, ...], device: torch.device) -> list[range]:
    """Split the trajectory indices into the fewest nearly equal ranges whose spectra fit in a pool."""
    max_pool_bytes = MAX_GPU_POOL_BYTES if device.type == "cuda" else MAX_CPU_POOL_BYTES
    total_bytes = trajectory_count * math.prod(trajectory_shape) * SPECTRUM_DTYPE.itemsize
    pool_count = min(math.ceil(total_bytes / max_pool_bytes), trajectory_count)

    boundaries = [trajectory_count * index // pool_count for index in range(pool_count + 1)]
    return [range(start, stop) for start, stop in itertools.pairwise(boundaries)]
