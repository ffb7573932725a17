"""Fourth-order exponential time differencing (ETDRK4, by Cox and Matthews) for a batch of periodic fields."""

import math
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Complex, Float
from torch import Tensor

from core.systems.pde import PDE
from core.utils.fourier import compute_spectrum, count_resolved_modes, resize_spectrum, synthesize_field
from core.utils.progress import advance_progress, check_cancellation

Spectrum = Complex[Tensor, "batch fields modes"]

CONTOUR_POINT_COUNT = 32
SUBSTEP_COUNT_TOLERANCE = 1e-9  # Keeps rounding error in dt / max_substep from adding a substep.

COARSE_WARM_UP_SUBSTEP = 0.2
MAX_FINE_WARM_UP_DURATION = 2.0


class _Coefficients(NamedTuple):
    """The multipliers of one substep of length h, each of shape (fields, modes).

    With L the linear multiplier, the propagators are exp(hL) and exp(hL/2). The weights multiply the spectrum of
    `PDE.product` at the four stages, and include h, the nonlinear multiplier and the scale of the FFT.
    """

    full_propagator: Tensor
    half_propagator: Tensor
    stage_weight: Tensor
    start_weight: Tensor
    midpoint_weight: Tensor
    end_weight: Tensor


class ETDRK4:
    """Advances the spectra of a PDE's fields by a fixed time, in complex128.

    Args:
        equation: The PDE.
        point_count: The size of the grid on which the nonlinear term is evaluated.
        dt: The time by which `step` advances.
        max_substep: The upper bound on the length of the equal substeps into which `dt` is divided.
        device: The device of the spectra.
    """

    def __init__(self, equation: PDE, *, point_count: int, dt: float, max_substep: float, device: torch.device) -> None:
        self.equation = equation
        self.point_count = point_count
        self.substep_count = math.ceil(dt / max_substep - SUBSTEP_COUNT_TOLERANCE)
        self._coefficients = _compute_coefficients(equation, point_count, dt / self.substep_count, device)

    def step(self, spectrum: Spectrum) -> Spectrum:
        """Advance by `dt`.

        Args:
            spectrum: The result of `compute_spectrum`, shape (batch, fields, point_count // 2 + 1). It is not modified.

        Returns:
            The spectrum `dt` later, of the same shape.
        """
        for _ in range(self.substep_count):
            check_cancellation()
            spectrum = self._take_substep(spectrum)
        return spectrum

    def _take_substep(self, spectrum: Tensor) -> Tensor:
        """Evaluate the stages a, b and c and combine them, reusing intermediate tensors in place."""
        coefficients = self._coefficients
        product_start = self._compute_product_spectrum(spectrum)

        # a = exp(hL/2) v + Q N(v), where Q is the stage weight.
        half_propagated = coefficients.half_propagator * spectrum
        stage_a = torch.addcmul(half_propagated, coefficients.stage_weight, product_start)
        product_a = self._compute_product_spectrum(stage_a)

        # b = exp(hL/2) v + Q N(a)
        stage_b = half_propagated.addcmul_(coefficients.stage_weight, product_a)
        product_b = self._compute_product_spectrum(stage_b)

        # c = exp(hL/2) a + Q (2 N(b) - N(v))
        stage_c = stage_a.mul_(coefficients.half_propagator)
        stage_c.addcmul_(coefficients.stage_weight, product_b, value=2)
        stage_c.addcmul_(coefficients.stage_weight, product_start, value=-1)
        product_c = self._compute_product_spectrum(stage_c)

        next_spectrum = coefficients.full_propagator * spectrum
        next_spectrum.addcmul_(coefficients.start_weight, product_start)
        next_spectrum.addcmul_(coefficients.midpoint_weight, product_a.add_(product_b))
        next_spectrum.addcmul_(coefficients.end_weight, product_c)
        return next_spectrum

    def _compute_product_spectrum(self, spectrum: Tensor) -> Tensor:
        """Return N(v), the FFT of `PDE.product`. It is unscaled, because the weights include 1 / point_count."""
        u = torch.fft.irfft(spectrum, self.point_count, norm="forward")
        return torch.fft.rfft(self.equation.product(u))


def _compute_coefficients(equation: PDE, point_count: int, substep: float, device: torch.device) -> _Coefficients:
    mode_indices = np.arange(point_count // 2 + 1)
    wavenumbers = 2 * math.pi / equation.length * mode_indices
    linear = substep * equation.linear(wavenumbers)

    # The Nyquist mode is masked, because its wavenumber has no sign and so it has no odd derivative.
    is_resolved = mode_indices < count_resolved_modes(point_count)
    nonlinear = substep * equation.nonlinear(wavenumbers) * is_resolved / point_count

    # These functions of z = hL suffer cancellation near 0, so each is evaluated as its mean over a unit circle around
    # z (Kassam and Trefethen).
    unit_circle = np.exp(2j * math.pi * (np.arange(CONTOUR_POINT_COUNT) + 0.5) / CONTOUR_POINT_COUNT)
    z = linear[..., None] + unit_circle
    stage_function = (np.exp(z / 2) - 1) / z
    start_function = (np.exp(z) * (4 - 3 * z + z**2) - 4 - z) / z**3
    midpoint_function = 2 * (np.exp(z) * (z - 2) + 2 + z) / z**3
    end_function = (np.exp(z) * (4 - z) - 4 - 3 * z - z**2) / z**3

    def to_tensor(multiplier: np.ndarray) -> Tensor:
        return torch.tensor(multiplier, dtype=torch.complex128, device=device)

    return _Coefficients(
        full_propagator=to_tensor(np.exp(linear)),
        half_propagator=to_tensor(np.exp(linear / 2)),
        stage_weight=to_tensor(nonlinear * stage_function.mean(axis=-1)),
        start_weight=to_tensor(nonlinear * start_function.mean(axis=-1)),
        midpoint_weight=to_tensor(nonlinear * midpoint_function.mean(axis=-1)),
        end_weight=to_tensor(nonlinear * end_function.mean(axis=-1)),
    )


@torch.inference_mode()
def solve_pde(
    equation: PDE,
    initial_state: Float[Tensor, "batch fields _points"],
    *,
    frame_count: int,
    dt: float,
    warm_up: float = 0.0,
) -> Float[Tensor, "batch frames fields points"]:
    """Solve a PDE in float64 at the resolution that it declares, on the device of `initial_state`.

    It reports one unit of progress per frame and trajectory.

    Args:
        equation: The PDE.
        initial_state: The fields on a uniform grid of any size, shape (batch, fields, points).
        frame_count: The number of frames to return.
        dt: The time between frames.
        warm_up: The time from `initial_state` to the first frame.

    Returns:
        The frames in float32, shape (batch, frame_count, fields, equation.points).
    """
    point_count, max_substep = equation.resolution()
    device = initial_state.device

    if warm_up:
        spectrum = _run_warm_up(equation, initial_state.double(), warm_up)
    else:
        spectrum = compute_spectrum(initial_state.double(), point_count)

    batch_size, field_count, _ = initial_state.shape
    frames = torch.empty(batch_size, frame_count, field_count, equation.points, dtype=torch.float32, device=device)
    solver = ETDRK4(equation, point_count=point_count, dt=dt, max_substep=max_substep, device=device)
    for frame_index in range(frame_count):
        if frame_index > 0:
            spectrum = solver.step(spectrum)
        frames[:, frame_index] = synthesize_field(spectrum, equation.points)
        advance_progress(batch_size)
    return frames


def _run_warm_up(equation: PDE, initial_state: Tensor, duration: float) -> Tensor:
    """Return the spectrum after `duration`. It need only reach the attractor, so all but the end is solved coarsely."""
    point_count, max_substep = equation.resolution()
    device = initial_state.device
    fine_duration = min(duration / 2, MAX_FINE_WARM_UP_DURATION)

    coarse_point_count = 2 * (point_count // 3)
    coarse_solver = ETDRK4(
        equation,
        point_count=coarse_point_count,
        dt=duration - fine_duration,
        max_substep=COARSE_WARM_UP_SUBSTEP,
        device=device,
    )
    spectrum = coarse_solver.step(compute_spectrum(initial_state, coarse_point_count))

    fine_solver = ETDRK4(equation, point_count=point_count, dt=fine_duration, max_substep=max_substep, device=device)
    return fine_solver.step(resize_spectrum(spectrum, point_count))
