"""The error of a network's output, estimated from its residual by a few Newton corrections, and its loss."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from core.tasks.ode_fit.physics.radau import STAGE_COUNT, NodeValues
from core.tasks.ode_fit.physics.window import Window
from core.utils.progress import check_cancellation

MAX_CORRECTION_COUNT = 3
LINEAR_TOLERANCE = 3e-3  # A relative correction below this leaves a negligible error of second order.
MAX_CORRECTION_FACTOR = 10.0  # For a logarithmic state, which one correction must not make negative.
MAX_SENSITIVITY = 30.0

MAX_TRAINED_UNCERTAINTY = 1.0
HUBER_THRESHOLD = 0.3
EXTRAPOLATION_NODE_COUNT = 16
EXTRAPOLATION_WEIGHT = 0.3


@dataclass(frozen=True)
class ErrorEstimate:
    """The estimated error of the output u at the nodes of a window. Tensors have the shape (nodes, states).

    Attributes:
        corrected_output: u minus its error.
        sensitivities: The derivative of `relative_errors` by u.
        relative_errors: The error of u, relative to each state's error scale.
        uncertainties: The largest relative size of the last correction up to the end of each interval, of shape
            (intervals,). It bounds the error of the estimate.
    """

    corrected_output: Tensor
    sensitivities: Tensor
    relative_errors: Tensor
    uncertainties: np.ndarray

    def count_certain_intervals(self, tolerance: float) -> int:
        """Return the number of leading intervals whose uncertainty is below `tolerance`."""
        return int((self.uncertainties < tolerance).sum())

    def count_accurate_intervals(self, tolerance: float) -> int:
        """Return the number of leading intervals whose relative errors are all below `tolerance`."""
        node_errors = self.relative_errors.abs().amax(dim=1).cpu().numpy()
        return int((_accumulate_by_interval(node_errors) < tolerance).sum())


def estimate_error(window: Window, u: NodeValues, *, keeps_linearization: bool) -> ErrorEstimate:
    """Estimate the error of the network's output `u`, of shape (nodes, states), at the nodes of `window`.

    The weighted residual is the error to first order. Its remainder is small, but can delay a steep front by more than
    the front's width. While the error is large, the weighted residual of the corrected output is therefore added.

    Args:
        window: The mesh and the equations. It is left at the last output whose residual was evaluated.
        u: The output.
        keeps_linearization: Whether every correction uses the Jacobian that `window` already has.
    """
    window.set_output(u, keeps_linearization=keeps_linearization)
    output_sensitivities = _compute_sensitivities(window, window.y)
    corrected_output = _correct_output(window)

    for _ in range(MAX_CORRECTION_COUNT - 1):
        if window.compute_relative_errors().max() < LINEAR_TOLERANCE:
            break
        check_cancellation()
        window.set_output(corrected_output, keeps_linearization=keeps_linearization)
        corrected_output = _correct_output(window)

    # A logarithmic state that is far below its error scale has no sensitivity, unless the output puts it above.
    corrected_sensitivities = _compute_sensitivities(window, window.scales.to_states(corrected_output))
    sensitivities = torch.maximum(output_sensitivities.clamp_max(1), corrected_sensitivities)
    relative_errors = (sensitivities * (u - corrected_output)).nan_to_num(0)

    uncertainties = _accumulate_by_interval(window.compute_relative_errors())
    return ErrorEstimate(corrected_output, sensitivities, relative_errors, uncertainties)


def compute_loss(u: Tensor, estimate: ErrorEstimate, *, extrapolates: bool) -> tuple[float, Tensor]:
    """Evaluate the loss over the leading intervals in which `estimate` is usable.

    Args:
        u: The network's output, of shape (nodes, states).
        estimate: Its error.
        extrapolates: Whether to draw the later nodes toward a continuation of those intervals. The residual there can
            be linearized only once the output is near the solution.

    Returns:
        The mean square of the clipped relative errors, and the normalized gradient of the loss by `u`.
    """
    node_count = 1 + STAGE_COUNT * estimate.count_certain_intervals(MAX_TRAINED_UNCERTAINTY)
    clipped_errors = estimate.relative_errors[:node_count].clamp(-HUBER_THRESHOLD, HUBER_THRESHOLD)
    gradient = torch.zeros_like(u)
    gradient[:node_count] = clipped_errors * estimate.sensitivities[:node_count]

    if extrapolates:
        last_output = estimate.corrected_output[node_count - 1]
        slope = (last_output - estimate.corrected_output[max(node_count - 1 - STAGE_COUNT, 0)]) / STAGE_COUNT
        distances = torch.arange(1, len(u) - node_count + 1, device=u.device)[:, None] / EXTRAPOLATION_NODE_COUNT
        continuation = last_output + slope * EXTRAPOLATION_NODE_COUNT * distances.tanh()
        deviations = (u[node_count:] - continuation).clamp(-HUBER_THRESHOLD, HUBER_THRESHOLD)
        gradient[node_count:] = EXTRAPOLATION_WEIGHT * deviations

    return float(clipped_errors.square().mean()), gradient / gradient.norm().clamp_min(1e-300)


def _correct_output(window: Window) -> Tensor:
    """Return the output for which the states are `window.y - window.error`."""
    scales = window.scales
    output_errors = window.error / scales.compute_derivative(window.y)
    factors = (1 - scales.unit * output_errors).clamp(1 / MAX_CORRECTION_FACTOR, MAX_CORRECTION_FACTOR)
    return window.u + torch.where(scales.is_logarithmic, factors.log() / scales.unit, -output_errors)


def _compute_sensitivities(window: Window, y: NodeValues) -> Tensor:
    sensitivities = window.scales.compute_derivative(y) / window.scales.compute_error_scales(y)
    return sensitivities.nan_to_num(0).clamp_max(MAX_SENSITIVITY)


def _accumulate_by_interval(node_values: np.ndarray) -> np.ndarray:
    """Return the largest of `node_values`, of shape (nodes,), up to the end of each interval."""
    return np.maximum.accumulate(node_values)[STAGE_COUNT::STAGE_COUNT]
