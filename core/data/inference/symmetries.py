"""Inference of the symmetries of periodic data, and their text form.

The data is tested through a linear regression on windows of three frames. In each Fourier mode, the increment from
the second frame to the third is regressed on the first two frames and on quadratic and cubic products of all three.
For a polynomial equation this is an implicit multistep formula, which is accurate to many digits.

The regression does not depend on the position, so an accurate fit shows shift invariance. If the same coefficients
fit the reflected data as accurately, the data has that reflection symmetry. Without an accurate fit, neither
symmetry is inferred.

A source that is constant in time cancels from such a formula, so it is sought with one that lacks the first frame. A
source that varies in space rules out the shifts, and a uniform one rules out the odd reflection.

If the trajectories differ in parameters, the coefficients are polynomials in those. The reflected data keeps its
parameters, so a parameter that a reflection would change, such as a velocity, rules that reflection out.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from core.errors import make_invalid_choice_error
from core.systems.pde.base import Symmetries
from core.utils.progress import check_cancellation

SYMMETRY_NAMES = ("shift", "even", "odd", "mean", "none")
EVEN_SIGN = 1
ODD_SIGN = -1

MAX_MEAN_DRIFT = 1e-5  # Relative to the standard deviation.

WINDOW_FRAME_COUNT = 3
MAX_WINDOW_COUNT = 1000
MIN_WINDOWS_PER_FIELD_PAIR = 100
MAX_FIELD_COUNT = 3
MIN_INCREMENT_STD = 0.05  # Between the frames of a window, relative to the standard deviation.
MIN_STRIDED_FRAME_COUNT = 8

FLUCTUATING_MODES = slice(1, 33)
MEAN_MODE = slice(0, 1)
COUPLED_MODE_OFFSETS = (-3, -2, -1, 1, 2, 3)
SINGULAR_VALUE_CUTOFF = 1e-9
MAX_PARAMETER_DEGREE = 3
MIN_WINDOWS_PER_FEATURE = 4

# Errors are relative to the norm of the increments.
MAX_ERROR = 3e-3
ROUNDING_ERROR = 1e-6
MAX_ERROR_RATIO = 1.5  # Two fits whose errors differ by a smaller factor count as equally accurate.
MIN_SOURCE_ERROR_RATIO = 3  # Of the error without a source term to that with one.


class RegressionProblem(NamedTuple):
    """One least-squares problem per Fourier mode."""

    features: np.ndarray  # (modes, windows, features)
    increments: np.ndarray  # (modes, windows, fields)

    def expand_features(self, monomials: np.ndarray) -> "RegressionProblem":
        """Return the problem whose features are the products with each of `monomials`, of shape (windows, terms)."""
        products = self.features[..., None] * monomials[:, None]
        return RegressionProblem(products.reshape(*self.features.shape[:2], -1), self.increments)

    def fit_coefficients(self) -> np.ndarray:
        """Return the least-squares coefficients, of shape (modes, features, fields)."""
        check_cancellation()
        return np.linalg.pinv(self.features, rcond=SINGULAR_VALUE_CUTOFF) @ self.increments

    def compute_error(self, coefficients: np.ndarray, increment_norm: float) -> float:
        """Return the residual norm of `coefficients` relative to `increment_norm`, plus `ROUNDING_ERROR`."""
        residual = self.features @ coefficients - self.increments
        return float(np.linalg.norm(residual) / increment_norm + ROUNDING_ERROR)


def parse_symmetries(text: str) -> Symmetries:
    """Parse the setting `symmetries`: any of `SYMMETRY_NAMES`, separated by commas or spaces."""
    names = text.replace(",", " ").lower().split()
    for name in names:
        if name not in SYMMETRY_NAMES:
            raise make_invalid_choice_error("symmetries", name, SYMMETRY_NAMES)

    reflection_sign = 0
    if "even" in names:
        reflection_sign += EVEN_SIGN
    if "odd" in names:
        reflection_sign += ODD_SIGN
    return Symmetries(shift="shift" in names, reflection=reflection_sign, conserves_mean="mean" in names)


def format_symmetries(symmetries: Symmetries) -> str:
    """Format `symmetries` as a value of the setting `symmetries`."""
    names = []
    if symmetries.shift:
        names.append("shift")
    if symmetries.reflection == EVEN_SIGN:
        names.append("even")
    if symmetries.reflection == ODD_SIGN:
        names.append("odd")
    if symmetries.conserves_mean:
        names.append("mean")
    return ", ".join(names) or "none"


@np.errstate(all="ignore")
def infer_symmetries(u: np.ndarray, reflection_center: np.ndarray, parameters: np.ndarray) -> Symmetries:
    """Infer the symmetries of periodic trajectories.

    Args:
        u: Trajectories with equal spacings and no repeated point, of shape (trajectories, frames, fields, points).
        reflection_center: For each field, the value c of the odd reflection u(x) -> 2c - u(-x); shape (fields,).
        parameters: The parameters of each trajectory, of shape (trajectories, parameters).

    Returns:
        The symmetries that the data demonstrates.
    """
    field_std = u.std(axis=(0, 1, 3), dtype=float)
    u = np.nan_to_num((u - reflection_center[:, None]) / field_std[:, None])

    mean_drift = np.ptp(u.mean(axis=-1), axis=1).max()
    conserves_mean = bool(mean_drift < MAX_MEAN_DRIFT)

    sample = _sample_windows(u)
    if sample is None:
        return Symmetries(conserves_mean=conserves_mean)

    windows, trajectory_indices = sample
    has_shift, reflection_sign = _infer_spatial_symmetries(windows, parameters[trajectory_indices])
    return Symmetries(shift=has_shift, reflection=reflection_sign, conserves_mean=conserves_mean)


def _choose_stride(u: np.ndarray) -> int:
    """Double the frame stride until the increments reach `MIN_INCREMENT_STD`, or too few frames would remain."""
    frame_count = u.shape[1]
    stride = 1
    while 2 * stride * MIN_STRIDED_FRAME_COUNT < frame_count:
        increments = np.diff(u[:, ::stride], axis=1)
        if np.std(increments) >= MIN_INCREMENT_STD:
            break
        stride *= 2
    return stride


def _sample_windows(u: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return random windows (windows, 3, fields, points) and their trajectories, or None if `u` has too few."""
    trajectory_count, frame_count, field_count, _ = u.shape
    stride = _choose_stride(u)
    frame_offsets = stride * np.arange(WINDOW_FRAME_COUNT)
    windows_per_trajectory = max(frame_count - int(frame_offsets[-1]), 0)
    window_count = trajectory_count * windows_per_trajectory
    if field_count > MAX_FIELD_COUNT or window_count < MIN_WINDOWS_PER_FIELD_PAIR * field_count**2:
        return None

    window_indices = np.random.default_rng(0).permutation(window_count)[:MAX_WINDOW_COUNT]
    trajectory_indices, first_frames = np.divmod(window_indices, windows_per_trajectory)
    return u[trajectory_indices[:, None], first_frames[:, None] + frame_offsets], trajectory_indices


def _infer_spatial_symmetries(windows: np.ndarray, parameters: np.ndarray) -> tuple[bool, int]:
    """Return whether the windows are shift invariant, and their reflection sign (0 for none)."""
    training_windows, test_windows = np.array_split(windows, 2)
    training_problem = _build_regression_problem(training_windows)
    test_problem = _build_regression_problem(test_windows)
    increment_norm = float(np.linalg.norm(training_problem.increments))

    _, window_count, feature_count = training_problem.features.shape
    monomials = _compute_monomials(parameters, max_count=window_count // (MIN_WINDOWS_PER_FEATURE * feature_count))
    training_monomials, test_monomials = np.array_split(monomials, 2)

    coefficients = training_problem.expand_features(training_monomials).fit_coefficients()
    error = test_problem.expand_features(test_monomials).compute_error(coefficients, increment_norm)

    positional_training_problem = _add_position_features(training_problem).expand_features(training_monomials)
    positional_test_problem = _add_position_features(test_problem).expand_features(test_monomials)
    positional_coefficients = positional_training_problem.fit_coefficients()
    positional_error = positional_test_problem.compute_error(positional_coefficients, increment_norm)

    is_shift_invariant = error < min(MAX_ERROR, MAX_ERROR_RATIO * positional_error)
    if not is_shift_invariant or _has_source(windows, monomials, FLUCTUATING_MODES, increment_norm):
        return False, 0

    signs = [EVEN_SIGN] if _has_source(windows, monomials, MEAN_MODE, increment_norm) else [ODD_SIGN, EVEN_SIGN]
    for sign in signs:
        reflected_problem = _build_regression_problem(sign * test_windows[..., ::-1]).expand_features(test_monomials)
        if reflected_problem.compute_error(coefficients, increment_norm) < MAX_ERROR_RATIO * error:
            return True, sign
    return True, 0


def _has_source(windows: np.ndarray, monomials: np.ndarray, modes: slice, increment_norm: float) -> bool:
    """Return whether a constant term in each of `modes` improves the regression without the first frame's values."""
    problem = _build_regression_problem(windows, modes)
    field_count = problem.increments.shape[-1]
    features = problem.features[..., field_count:]
    features_with_source = np.concatenate([features, np.ones_like(features[..., :1])], axis=-1)

    errors = []
    for candidate_features in (features, features_with_source):
        candidate = RegressionProblem(candidate_features, problem.increments).expand_features(monomials)
        errors.append(candidate.compute_error(candidate.fit_coefficients(), increment_norm))
    return errors[0] > MIN_SOURCE_ERROR_RATIO * errors[1]


def _compute_monomials(parameters: np.ndarray, *, max_count: int) -> np.ndarray:
    """Return the monomials of the standardized `parameters` as (windows, terms), in at most `max_count` terms."""
    varying_parameters = parameters[:, np.ptp(parameters, axis=0) > 0]
    columns = ((varying_parameters - varying_parameters.mean(axis=0)) / varying_parameters.std(axis=0)).T

    monomials = [np.ones(len(parameters))]
    for degree in range(1, MAX_PARAMETER_DEGREE + 1):
        if math.comb(len(columns) + degree, degree) > max_count:
            break
        for factors in itertools.combinations_with_replacement(columns, degree):
            monomials.append(np.prod(factors, axis=0))
    return np.stack(monomials, axis=1)


def _build_regression_problem(windows: np.ndarray, modes: slice = FLUCTUATING_MODES) -> RegressionProblem:
    """Build the regression of the module docstring. The linear terms are the first features."""
    # Each frame is a list with one array of shape (windows, points) per field.
    frames = [list(frame) for frame in windows.transpose(1, 2, 0, 3)]
    first_frame, second_frame, third_frame = frames

    terms = first_frame + second_frame
    for factors in itertools.combinations_with_replacement(first_frame + second_frame + third_frame, 2):
        terms.append(np.prod(factors, axis=0))
    for frame in frames:
        for cubic_factors in itertools.combinations_with_replacement(frame, 3):
            terms.append(np.prod(cubic_factors, axis=0))

    increments = [after - before for before, after in zip(second_frame, third_frame)]
    return RegressionProblem(_stack_spectra(terms, modes), _stack_spectra(increments, modes))


def _stack_spectra(terms: list[np.ndarray], modes: slice) -> np.ndarray:
    """Transform arrays of shape (windows, points) to their Fourier `modes`, stacked as (modes, windows, terms)."""
    spectra = [np.fft.rfft(term, norm="forward")[:, modes].T for term in terms]
    return np.stack(spectra, axis=-1)


def _add_position_features(problem: RegressionProblem) -> RegressionProblem:
    """Add the features of a position-dependent equation.

    A position-dependent source is a constant in each mode, and a position-dependent coefficient couples the linear
    terms of adjacent modes.
    """
    field_count = problem.increments.shape[-1]
    linear_features = problem.features[..., : 2 * field_count]

    constant_feature = np.ones_like(problem.features[..., :1])
    coupled_features = [np.roll(linear_features, offset, axis=0) for offset in COUPLED_MODE_OFFSETS]
    features = np.concatenate([problem.features, constant_feature, *coupled_features], axis=-1)
    return RegressionProblem(features, problem.increments)
