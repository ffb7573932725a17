"""The scale of each state, estimated first from the equations and later from the fit. No solver is involved."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from core.tasks.ode_fit.physics.radau import STAGE_COUNT, NodeValues
from core.tasks.ode_fit.physics.rhs import TensorRHS

LOGARITHMIC_UNIT = 3.0
AMPLITUDE_MARGIN = 3.0
# Of the amplitude. Errors are relative only above the shift, and a repressor acts far below its peak.
SHIFT_FRACTION = 0.1
# Of the initial value. A smaller amplitude would make the first steps needlessly short.
MIN_AMPLITUDE_FRACTION = 0.3
# Errors are relative to a state's current value, down to these fractions of its amplitude.
LOGARITHMIC_FLOOR = 1e-4
LINEAR_FLOOR = 0.1
MAX_AMPLITUDE_EXCESS = 10  # Over the range of a complete trajectory.
MIN_RELATIVE_RANGE = 1e-6  # A state whose range is a smaller fraction of its peak counts as constant.

MAX_INITIAL_SPAN_FRACTION = 1 / 16  # Of t_end.
MAX_SPAN_HALVINGS = 100
MAX_COUPLING_DEPTH = 12
POSITIVITY_SAMPLE_COUNT = 256
POSITIVITY_LOG_STD = 3


@dataclass(frozen=True)
class StateScales:
    """The map from the network's output u, which is of order 1, to the states y. Every field has shape (states,).

        y = origin + unit · u                   for a linear state,
        y = exp(origin + unit · u) - shift      for a logarithmic state.

    A state that must stay positive is logarithmic. Its errors are then relative, and it cannot go far below zero,
    where rate laws have their poles. Only one that starts at 0, or that an event changes, has a nonzero `shift`.
    `amplitude` estimates the largest distance of a state from its initial value.
    """

    is_logarithmic: Tensor
    origin: Tensor
    unit: Tensor
    amplitude: Tensor
    shift: Tensor

    def to_states(self, u: NodeValues) -> NodeValues:
        """Return the states y for the network's output `u`."""
        affine = torch.addcmul(self.origin, self.unit, u)
        return torch.where(self.is_logarithmic, affine.exp() - self.shift, affine)

    def compute_derivative(self, y: NodeValues) -> NodeValues:
        """Return dy/du at the states `y`, clamped so that it is safe to divide by."""
        return torch.where(self.is_logarithmic, y + self.shift, 1).clamp(1e-150, 1e150) * self.unit

    def compute_error_scales(self, y: NodeValues) -> NodeValues:
        """Return the magnitude by which the error at each node is divided to give a relative error."""
        magnitude = y.abs().nan_to_num(0)
        logarithmic_scales = magnitude + self.shift + LOGARITHMIC_FLOOR * self.amplitude

        # At a zero crossing, a linear state takes the magnitude that it has within one interval on either side.
        local_maximum = torch.nn.functional.max_pool1d(
            magnitude.T[None], kernel_size=2 * STAGE_COUNT + 1, stride=1, padding=STAGE_COUNT
        )
        linear_scales = local_maximum[0].T + LINEAR_FLOOR * self.amplitude

        scales = torch.where(self.is_logarithmic, logarithmic_scales, linear_scales)
        return torch.minimum(scales, self.amplitude)

    def expand_amplitude(self, y: NodeValues, initial_state: Tensor) -> Self:
        """Return a copy whose `amplitude` is at least the largest distance of `y` from `initial_state`."""
        observed_amplitude = (y - initial_state).abs().amax(dim=0)
        return replace(self, amplitude=torch.maximum(self.amplitude, observed_amplitude))

    def shrink_amplitude(self, y: NodeValues) -> Self:
        """Return a copy whose `amplitude` is not far above the range of `y`, except for constant states."""
        ranges = y.amax(dim=0) - y.amin(dim=0)
        is_varying = ranges > MIN_RELATIVE_RANGE * y.abs().amax(dim=0)
        max_amplitude = MAX_AMPLITUDE_EXCESS * ranges
        should_shrink = is_varying & (2 * max_amplitude < self.amplitude)  # So that a second call changes nothing.
        return replace(self, amplitude=torch.where(should_shrink, max_amplitude, self.amplitude))

    def expand_unit(self, u: NodeValues) -> Self:
        """Return a copy with a `unit` in which the output `u` lies within [-1, 1]."""
        return replace(self, unit=self.unit * u.abs().amax(dim=0).clamp_min(1))

    def to_dict(self) -> dict[str, Tensor]:
        """Return the stored form."""
        return {
            "logarithmic": self.is_logarithmic,
            "origin": self.origin,
            "unit": self.unit,
            "amplitude": self.amplitude,
            "shift": self.shift,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Tensor]) -> Self:
        """Invert `to_dict`."""
        return cls(
            is_logarithmic=stored["logarithmic"],
            origin=stored["origin"],
            unit=stored["unit"],
            amplitude=stored["amplitude"],
            shift=stored["shift"],
        )


def estimate_initial_scales(
    rhs: TensorRHS, t_end: float, *, allow_logarithms: bool, min_amplitude_fraction: float = MIN_AMPLITUDE_FRACTION
) -> tuple[float, StateScales]:
    """Estimate the scales from the equations near the initial state.

    Args:
        rhs: The equations.
        t_end: The end time of the fit.
        allow_logarithms: Whether states that stay nonnegative become logarithmic.
        min_amplitude_fraction: The lower bound of a state's amplitude, as a fraction of its initial value.

    Returns:
        A time span from 0 over which the equations are nearly linear, and the scales for that span.
    """
    initial_state = rhs.initial_state
    event_results = torch.cat([initial_state[None], _apply_each_event(rhs, initial_state[None])])
    event_change = (event_results - initial_state).abs().nan_to_num(0).amax(dim=0)
    span, change = _find_linear_span(rhs, t_end, event_change)

    change = change.nan_to_num(nan=0, posinf=0, neginf=0)
    change = torch.maximum(change, min_amplitude_fraction / AMPLITUDE_MARGIN * initial_state.abs())
    change_at_rest = change[change > 0].min() if change.any() else 1.0
    amplitude = AMPLITUDE_MARGIN * torch.where(change > 0, change, change_at_rest)

    is_logarithmic = _find_nonnegative_states(rhs, t_end, amplitude) & allow_logarithms
    needs_shift = (initial_state == 0) | (event_change > 0)
    shift = torch.where(is_logarithmic & needs_shift, SHIFT_FRACTION * amplitude, 0)
    scales = StateScales(
        is_logarithmic=is_logarithmic,
        origin=torch.where(is_logarithmic, (initial_state + shift).log(), initial_state),
        unit=torch.where(is_logarithmic, LOGARITHMIC_UNIT, AMPLITUDE_MARGIN * amplitude),
        amplitude=amplitude,
        shift=shift,
    )
    return span, scales


def _find_linear_span(rhs: TensorRHS, t_end: float, event_change: Tensor) -> tuple[float, Tensor]:
    """Halve a span until span · |λ| < 2 for every eigenvalue λ of ∂f/∂y; return it and each state's change over it."""
    initial_state = rhs.initial_state
    span = MAX_INITIAL_SPAN_FRACTION * t_end

    for _ in range(MAX_SPAN_HALVINGS):
        span /= 2
        times = initial_state.new_tensor([0, span / 2, span])

        # A state at rest moves only once the states that drive it have moved, which takes one pass per link.
        change = event_change / AMPLITUDE_MARGIN
        for _ in range(min(rhs.state_count, MAX_COUPLING_DEPTH) + 1):
            rhs_values, jacobians = rhs.linearize(times, (initial_state + change).expand(len(times), -1))
            change = torch.where(change > 0, change, span * rhs_values.abs().amax(dim=0))

        if change.isfinite().all() and span * torch.linalg.eigvals(jacobians).abs().max() < 2:
            break

    return span, change


def _apply_each_event(rhs: TensorRHS, y: Tensor) -> Tensor:
    """Return the result of each event after the start on each row of `y`, of shape (events · rows, states)."""
    results = [rhs.linearize_event(event, time, y)[0] for time, event in rhs.jumps.events]
    return torch.cat([y[:0], *results])


def _find_nonnegative_states(rhs: TensorRHS, t_end: float, amplitude: Tensor) -> Tensor:
    """Return the mask of the largest set S of states with fᵢ ≥ 0 at yᵢ = 0, for i in S, wherever y ≥ 0 on S.

    The condition is tested at random points, from a private generator.
    """
    generator = torch.Generator().manual_seed(0)
    normal_samples = torch.randn(2, POSITIVITY_SAMPLE_COUNT, rhs.state_count, generator=generator).to(amplitude)
    magnitudes = (rhs.initial_state.abs() + amplitude) * (POSITIVITY_LOG_STD * normal_samples[0]).exp()
    signs = normal_samples[1].sign()
    times = t_end * torch.rand(POSITIVITY_SAMPLE_COUNT, generator=generator).to(amplitude)

    is_candidate = rhs.initial_state >= 0
    zeroing_masks = 1 - torch.eye(rhs.state_count).to(amplitude)
    while True:
        samples = torch.where(is_candidate, magnitudes, magnitudes * signs)

        results = []
        for state_index, zeroing_mask in enumerate(zeroing_masks):
            rhs_at_zero = rhs(times, samples * zeroing_mask)[:, state_index]
            results.append((rhs_at_zero >= 0).all())
        stays_nonnegative = torch.stack(results) & (_apply_each_event(rhs, samples) >= 0).all(dim=0)

        if stays_nonnegative[is_candidate].all():
            return is_candidate
        is_candidate = is_candidate & stays_nonnegative
