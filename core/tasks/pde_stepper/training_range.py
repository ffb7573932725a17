"""Detect start frames and parameters that lie far outside the values on which a stepper was trained."""

import numpy as np
from jaxtyping import Float

from core.errors import InputError
from core.operators.stepper_config import StepperConfig

RANGE_MARGIN = 0.2  # On each side, as a fraction of the training range's width.
ASSUMED_RANGE_STD_COUNT = 3  # On each side of the mean, for a run of format 1, which stores no range.


def describe_range_excess(config: StepperConfig, frames: Float[np.ndarray, "trajectories frames fields points"]) -> str:
    """Return a warning about the first field in which `frames` lie far outside the training range, or ""."""
    for field_index in range(config.field_count):
        low, high = _get_training_range(config, field_index)
        margin = RANGE_MARGIN * (high - low)
        minima = frames[:, :, field_index].min(axis=(1, 2))
        maxima = frames[:, :, field_index].max(axis=(1, 2))

        outside_count = np.count_nonzero((minima < low - margin) | (maxima > high + margin))
        if outside_count:
            subject = "their values span" if config.field_count == 1 else f"field {field_index} spans"
            return (
                f"{outside_count} of {len(frames)} rollouts start far outside the training range, so they may be "
                f"inaccurate: {subject} {minima.min():.5g} to {maxima.max():.5g}, against {low:.5g} to {high:.5g}."
            )
    return ""


def check_parameter_ranges(config: StepperConfig, parameters: Float[np.ndarray, "trajectories parameters"]) -> str:
    """Return a warning about the first of `parameters` that lies far outside its training range, or "".

    Raises:
        InputError: If the model takes the logarithm of a parameter that is not positive.
    """
    warnings = []
    for scale, values in zip(config.parameter_scales, parameters.T):
        training_range = f"the training range of {scale.low:.5g} to {scale.high:.5g}"
        if scale.is_logarithmic and values.min() <= 0:
            raise InputError(f"{scale.name} must be positive, like {training_range}; got {values.min():g}.")

        transform = np.log if scale.is_logarithmic else np.asarray
        low, high = transform([scale.low, scale.high])
        is_outside = np.abs(transform(values) - (low + high) / 2) > (0.5 + RANGE_MARGIN) * (high - low)
        if is_outside.any():
            warnings.append(
                f"{scale.name} = {values[is_outside][0]:.5g} is far outside {training_range}, so the rollouts may be "
                "inaccurate."
            )
    return warnings[0] if warnings else ""


def _get_training_range(config: StepperConfig, field_index: int) -> list[float]:
    if config.value_ranges:
        return config.value_ranges[field_index]

    mean = config.mean[field_index]
    half_width = ASSUMED_RANGE_STD_COUNT * config.std[field_index]
    return [mean - half_width, mean + half_width]
