"""Trajectories of PDEs that are not built in, on which the defaults of time steppers are chosen and checked.

Every problem has 128 points, and frames that are 0.2 apart. The `FRESH` problems took no part in any choice.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

FRAME_SPACING = 0.2
POINT_COUNT = 128
SUBSTEP_COUNT = 40

# Both take and return (trajectories, fields, points).
RightHandSide = Callable[[np.ndarray], np.ndarray]
StartTransform = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Problem:
    """∂u/∂t = L u + rhs(u), from random waves.

    Attributes:
        rhs: The part of the time derivative that is integrated explicitly.
        symbol: The Fourier symbol of L, as a function of the wavenumber.
        length: The length of the domain.
        mode_count: The number of random waves in a start.
        make_start: Maps the sum of those waves, whose peak is 1, to the initial state.
        field_count: The number of simulated fields.
        history: If above 1, only the first field is stored, and a model reads this many frames.
        offset: Added to the stored values.
        frame_count: The number of stored frames.
    """

    rhs: RightHandSide = np.zeros_like
    symbol: Callable[[np.ndarray], np.ndarray] = np.zeros_like
    length: float = 48.0
    mode_count: int = 6
    make_start: StartTransform = np.asarray
    field_count: int = 1
    history: int = 1
    offset: float = 0.0
    frame_count: int = 62


def get_wavenumbers(length: float) -> np.ndarray:
    return 2 * np.pi / length * np.arange(POINT_COUNT // 2 + 1)


def differentiate(u: np.ndarray, length: float, order: int) -> np.ndarray:
    return np.fft.irfft((1j * get_wavenumbers(length)) ** order * np.fft.rfft(u))


def compute_wave_rhs(state: np.ndarray) -> np.ndarray:
    """Two waves that travel in opposite directions, as their sum u and their difference."""
    return differentiate(state[:, ::-1], 2 * np.pi, 1)


def mix_opposite_waves(waves: np.ndarray) -> np.ndarray:
    return np.stack([waves[:, 0] + waves[:, 1], waves[:, 0] - waves[:, 1]], axis=1)


def compute_shock_rhs(u: np.ndarray) -> np.ndarray:
    """The inviscid Burgers equation, by the Engquist-Osher flux on cells of width 0.5."""
    flux = np.maximum(u, 0) ** 2 / 2 + np.minimum(np.roll(u, -1, axis=-1), 0) ** 2 / 2
    return (np.roll(flux, 1, axis=-1) - flux) / 0.5


def compute_sine_gordon_rhs(state: np.ndarray) -> np.ndarray:
    u = state[:, 0]
    return np.stack([state[:, 1], differentiate(u, 48, 2) - np.sin(u)], axis=1)


def compute_fitzhugh_nagumo_rhs(state: np.ndarray) -> np.ndarray:
    v = state[:, 0]
    w = state[:, 1]
    return np.stack([v - v**3 / 3 - w, 0.2 * (v + 0.3 - 0.8 * w)], axis=1)


def compute_dirichlet_rhs(u: np.ndarray) -> np.ndarray:
    """Advection, diffusion and a saturating source, by central differences, with u = 0 beyond both ends."""
    padded = np.pad(u, [(0, 0), (0, 0), (1, 1)])
    left = padded[..., :-2]
    right = padded[..., 2:]
    return 4 * (left - 2 * u + right) - (right - left) + 0.3 * np.tanh(u)


def taper_ends(waves: np.ndarray) -> np.ndarray:
    return waves * np.sin(np.pi * np.arange(1, POINT_COUNT + 1) / (POINT_COUNT + 1))


def compute_ginzburg_landau_rhs(state: np.ndarray) -> np.ndarray:
    amplitude = state[:, 0] + 1j * state[:, 1]
    rate = amplitude - (1 + 0.8j) * np.abs(amplitude) ** 2 * amplitude
    return np.stack([rate.real, rate.imag], axis=1)


DEVELOPMENT = {
    "heat": Problem(symbol=lambda k: -0.05 * k**2, length=2 * np.pi, mode_count=5, frame_count=200),
    "wave": Problem(
        rhs=compute_wave_rhs, mode_count=5, make_start=mix_opposite_waves, field_count=2, history=2, frame_count=80
    ),
    "allen_cahn": Problem(rhs=lambda u: -(u**3), symbol=lambda k: 1 - k**2, mode_count=8, frame_count=61),
    "swift_hohenberg": Problem(
        rhs=lambda u: u**2 - u**3,
        symbol=lambda k: 0.7 - (1 - k**2) ** 2,
        length=16 * np.pi,
        mode_count=12,
        frame_count=61,
    ),
    "sine_reaction": Problem(
        rhs=lambda u: np.sin(2 * u), symbol=lambda k: -(k**2), make_start=lambda waves: 3 * waves, frame_count=61
    ),
    # Growing: fronts from a small positive start.
    "fisher_kpp": Problem(
        rhs=lambda u: 0.5 * u * (1 - u), symbol=lambda k: -0.5 * k**2, make_start=lambda waves: 0.1 * waves**2
    ),
    # Discontinuous: shocks that are two cells wide.
    "shocks": Problem(rhs=compute_shock_rhs, mode_count=4),
    # Offset: a temperature near 300, whose conductivity depends on it exponentially.
    "conduction": Problem(rhs=lambda u: 0.3 * differentiate(np.exp(u), 48, 2), mode_count=8, offset=300.0),
    # Partly hidden and not polynomial: the velocity is not stored.
    "sine_gordon": Problem(
        rhs=compute_sine_gordon_rhs, make_start=lambda waves: waves * [[2.0], [0.5]], field_count=2, history=2
    ),
    # Two fields with different time scales.
    "fitzhugh_nagumo": Problem(
        rhs=compute_fitzhugh_nagumo_rhs,
        symbol=lambda k: -np.outer([1.0, 0.2], k**2),
        make_start=lambda waves: waves * [[2.0], [0.7]],
        field_count=2,
    ),
}

FRESH = {
    "cahn_hilliard": Problem(
        rhs=lambda u: differentiate(u**3, 96, 2), symbol=lambda k: k**2 - k**4, length=96.0, mode_count=12
    ),
    "dirichlet": Problem(rhs=compute_dirichlet_rhs, make_start=taper_ends),
    "ginzburg_landau": Problem(rhs=compute_ginzburg_landau_rhs, symbol=lambda k: -(k**2), field_count=2),
}

PROBLEMS = DEVELOPMENT | FRESH


def sample_waves(problem: Problem, trajectory_count: int, seed: int) -> np.ndarray:
    """Return sums of random waves with a peak of 1, of shape (trajectories, fields, points)."""
    generator = np.random.default_rng(seed)
    shape = (trajectory_count, problem.field_count, problem.mode_count)
    coefficients = generator.normal(size=shape) + 1j * generator.normal(size=shape)
    waves = np.fft.irfft(np.pad(coefficients, [(0, 0), (0, 0), (1, 0)]), POINT_COUNT)
    return waves / np.abs(waves).max(axis=-1, keepdims=True)


def solve_problem(problem: Problem, *, trajectory_count: int, seed: int, amplitude: float = 1.0) -> np.ndarray:
    """Integrate by Strang splitting of the exact linear flow and a classical Runge-Kutta step.

    Returns:
        float32 values of shape (trajectories, frames, fields, points).
    """
    step = FRAME_SPACING / SUBSTEP_COUNT
    half_step_factors = np.exp(step / 2 * problem.symbol(get_wavenumbers(problem.length)))

    def advance_state(u: np.ndarray) -> np.ndarray:
        u = np.fft.irfft(half_step_factors * np.fft.rfft(u))
        first = problem.rhs(u)
        second = problem.rhs(u + step / 2 * first)
        third = problem.rhs(u + step / 2 * second)
        fourth = problem.rhs(u + step * third)
        u = u + step / 6 * (first + 2 * second + 2 * third + fourth)
        return np.fft.irfft(half_step_factors * np.fft.rfft(u))

    state = amplitude * problem.make_start(sample_waves(problem, trajectory_count, seed))
    frames = [state]
    for _ in range(problem.frame_count - 1):
        for _ in range(SUBSTEP_COUNT):
            state = advance_state(state)
        frames.append(state)

    stored_field_count = 1 if problem.history > 1 else problem.field_count
    trajectories = np.stack(frames, axis=1)[:, :, :stored_field_count]
    return (trajectories + problem.offset).astype(np.float32)
