"""Error metrics and the high-correlation time. A metric that is undefined is None, so that it is valid JSON."""

import math

import numpy as np
from jaxtyping import Float

States = Float[np.ndarray, "points states"]
Correlations = Float[np.ndarray, "trajectories steps"]

CORRELATION_THRESHOLDS = (0.9, 0.8)
BOOTSTRAP_SAMPLE_COUNT = 1000
BOOTSTRAP_QUANTILES = (0.025, 0.975)
BOOTSTRAP_SEED = 0
TIME_DECIMALS = 10  # Rounding removes the floating-point error of step_index * dt.


def to_finite_or_none(value: float) -> float | None:
    """Return `value` as a Python float, or None if it is NaN or infinite."""
    return float(value) if math.isfinite(value) else None


@np.errstate(all="ignore")
def compute_relative_l2(prediction: States, truth: States) -> float | None:
    """Compute the relative L2 error of the worst state: max_i ‖prediction_i - truth_i‖ / ‖truth_i‖.

    For a state that is zero throughout, the denominator is the largest norm of any state. If all are zero, the
    result is the root-mean-square error.

    Args:
        prediction: Shape (points, states).
        truth: Shape (points, states).

    Returns:
        The error, or None if it is not finite.
    """
    truth_norms = np.linalg.norm(truth, axis=0)
    fallback_norm = truth_norms.max() or math.sqrt(len(truth))
    denominators = np.where(truth_norms > 0, truth_norms, fallback_norm)

    error_norms = np.linalg.norm(prediction - truth, axis=0)
    return to_finite_or_none((error_norms / denominators).max())


@np.errstate(all="ignore")
def compute_nmse(prediction: States, truth: States, offset: float = 0.0) -> float | None:
    """Compute the normalized mean squared error: mean((prediction - truth)² / (truth + offset)²).

    Args:
        prediction: Shape (points, states).
        truth: Shape (points, states).
        offset: Added to the denominator, to move it away from zero.

    Returns:
        The error, or None if it is not finite or any state of `truth + offset` touches or crosses zero.
    """
    shifted_truth = truth + offset
    has_constant_sign = shifted_truth.min(axis=0) * shifted_truth.max(axis=0) > 0
    if not has_constant_sign.all():
        return None

    relative_errors = (prediction - truth) / shifted_truth
    return to_finite_or_none(np.mean(relative_errors**2))


def compute_high_correlation_time(correlations: Correlations, dt: float, threshold: float) -> float | None:
    """Compute how long the correlation, averaged over trajectories, stays at or above `threshold`.

    Args:
        correlations: The correlation of each rollout with the truth, shape (trajectories, steps).
        dt: The time per step.
        threshold: The lowest correlation that counts as high.

    Returns:
        The time, or None if the mean correlation is still high at the last step.
    """
    mean_curve = correlations.mean(axis=0, keepdims=True)
    return to_finite_or_none(_compute_crossing_times(mean_curve, dt, threshold)[0])


def compute_bootstrap_interval(correlations: Correlations, dt: float, threshold: float) -> list[float | None]:
    """Compute the 95% bootstrap interval of `compute_high_correlation_time`, resampling the trajectories.

    Returns:
        The lower and the upper bound. A bound is None if it lies beyond the last step.
    """
    trajectory_count = len(correlations)
    probabilities = np.full(trajectory_count, 1 / trajectory_count)
    generator = np.random.default_rng(BOOTSTRAP_SEED)
    draw_counts = generator.multinomial(trajectory_count, probabilities, BOOTSTRAP_SAMPLE_COUNT)

    mean_curves = (draw_counts / trajectory_count) @ correlations
    times = _compute_crossing_times(mean_curves, dt, threshold)
    bounds = np.quantile(times, BOOTSTRAP_QUANTILES, method="nearest")
    return [to_finite_or_none(bound) for bound in bounds]


def _compute_crossing_times(curves: np.ndarray, dt: float, threshold: float) -> np.ndarray:
    """Return, for each row of `curves`, dt times its first index below `threshold`, or infinity if it has none."""
    is_below = curves < threshold
    crossing_times = np.round(is_below.argmax(axis=1) * dt, TIME_DECIMALS)
    return np.where(is_below.any(axis=1), crossing_times, np.inf)
