"""A network that maps the values of an ODE's parameters to the trajectory that they produce."""

import math
from collections.abc import Mapping, Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn

from core.errors import InputError
from core.operators.blocks import BlockOperator
from core.operators.chebyshev import evaluate_chebyshev, evaluate_chebyshev_products, list_multi_indices
from core.operators.family_config import FamilyConfig
from core.operators.interpolation import interpolate_lagrange

Values = Float[Tensor, "batch parameters"]
# The values of the varied parameters, with each range mapped to [-1, 1].
Coordinates = Float[Tensor, "batch parameters"]
Features = Float[Tensor, "batch points features"]
Outputs = Float[Tensor, "batch points channels"]

POSITION_HARMONICS = (1, 2, 4, 8)
INPUT_POLYNOMIAL_DEGREE = 3

# Bounds on the logarithm of a time step, which is a fraction of its segment's duration.
MIN_LOG_TIME_STEP = -30
MAX_LOG_TIME_STEP = 3

TIME_TOLERANCE = 1e-12  # A time that precedes a jump by less than this fraction of the time span counts as after it.


def count_input_channels(config: FamilyConfig) -> int:
    """Return the number of input channels of the operator."""
    position_channel_count = _build_position_encoding(config).shape[1]
    return position_channel_count + len(config.has_log_scale) * INPUT_POLYNOMIAL_DEGREE


class FamilyNetwork(nn.Module):
    """A differentiable map from parameter values and times to states. It is a family's `run.model`; see `forward`.

    The known jumps divide a trajectory into segments. The operator predicts each at points that are evenly spaced in
    arc length. Its output channels are the states, or their logarithms, followed by the logarithm of the time step
    between points.

    Args:
        operator: Has `count_input_channels(config)` input channels, and one output channel more than states.
        config: The layout of the curves, and the degree of the Chebyshev series.
        ranges: (low, high) of each varied parameter or initial value, by name.
        t_start: The start time of the trajectories.
        t_end: The end time of the trajectories.

    Attributes:
        origin: The mean of each output channel.
        unit: The scale of each output channel.
        logarithmic: For each state, whether its logarithm is predicted.
        correction: For each point and channel, the coefficients of a Chebyshev series in the coordinates that is added
            to the operator's output, and last the fraction of that output to discard. Its shape is
            (terms + 1, points, channels). See also `FamilyConfig.corrects_features`.
        segment_ends: The end time of each segment, as a Chebyshev series in the values, of shape (terms, segments).
            It is None without jumps.
    """

    def __init__(
        self,
        operator: BlockOperator,
        config: FamilyConfig,
        *,
        ranges: Mapping[str, Sequence[int | float]],
        t_start: float,
        t_end: int | float,
    ) -> None:
        super().__init__()
        self.operator = operator
        self.config = config
        self.ranges = {name: (float(low), float(high)) for name, (low, high) in ranges.items()}
        self.t_start = t_start
        self.t_end = t_end

        bounds = torch.tensor(list(self.ranges.values()), dtype=torch.float64).T
        self.bounds = nn.Buffer(bounds, persistent=False)
        self.has_log_scale = nn.Buffer(torch.tensor(config.has_log_scale), persistent=False)
        self.position_encoding = nn.Buffer(_build_position_encoding(config), persistent=False)

        channel_count, feature_count = operator.output.weight.shape
        self.origin = nn.Buffer(torch.zeros(channel_count))
        self.unit = nn.Buffer(torch.ones(channel_count))
        self.logarithmic = nn.Buffer(torch.zeros(config.state_count, dtype=torch.bool))

        term_count = len(list_multi_indices(len(ranges), config.degree, config.total_degree))
        correction_shape = (term_count + 1, config.point_count, channel_count)
        if config.corrects_features:
            correction_shape = (term_count, feature_count + 1, config.state_count)
        self.correction = nn.Parameter(torch.zeros(correction_shape))

        segment_ends = torch.zeros(term_count, config.segment_count) if config.segment_count > 1 else None
        self.segment_ends: Tensor | None
        self.register_buffer("segment_ends", segment_ends)

    def forward(self, values: Tensor, t: Tensor) -> Tensor:
        """Predict one trajectory per row of `values`, differentiably in `values` and `t` on their closed ranges.

        Args:
            values: The varied parameters and initial values, in their own units and in the order of `ranges`, of
                shape (batch, parameters).
            t: Times from `t_start` to `t_end`, in any order, of shape (times,). At the time of an event, the result
                is the state after it.

        Returns:
            The states in the order of their equations, of shape (batch, times, states), in the network's dtype.

        Raises:
            InputError: If a shape is wrong, or a value or a time is outside its range.
        """
        values, t = self._validate_inputs(values, t)

        nodes, curves = self.to_curves(self.compute_outputs(self.to_coordinates(values)))

        segment_indices, local_times = self._locate_times(values, t)
        u = interpolate_lagrange(nodes, curves, local_times.clamp(max=nodes[:, -1, -1:]), segment_indices)

        # Masking before exp prevents an overflow in the other states.
        exponentiated = (u * self.logarithmic).exp()
        return torch.where(self.logarithmic, exponentiated, u)

    def to_coordinates(self, values: Values) -> Coordinates:
        """Map each range to [-1, 1], linearly in the value or in its logarithm."""
        return _normalize_values(self._apply_log_scale(values), self._apply_log_scale(self.bounds))

    def compute_features(self, coordinates: Coordinates) -> Features:
        """Compute the input of the operator's output layer.

        Args:
            coordinates: The parameters on [-1, 1], of shape (batch, parameters).

        Returns:
            Shape (batch, points, features).
        """
        parameter_encoding = evaluate_chebyshev(coordinates, INPUT_POLYNOMIAL_DEGREE)[..., 1:].flatten(1)

        shape = (len(self.position_encoding), len(coordinates), -1)
        inputs = torch.cat([self.position_encoding[:, None].expand(shape), parameter_encoding.expand(shape)], dim=2)
        return self.operator.compute_features(self.operator.lift(inputs)).transpose(0, 1)

    def compute_chebyshev_basis(self, coordinates: Coordinates) -> Float[Tensor, "batch terms"]:
        """Evaluate the basis of `correction` at `coordinates`, of shape (batch, parameters), as (batch, terms)."""
        config = self.config
        return evaluate_chebyshev_products(coordinates, degree=config.degree, total_degree=config.total_degree)

    def compute_segment_basis(self, values: Values) -> Float[Tensor, "batch terms"]:
        """Evaluate the basis of `segment_ends`. It is a polynomial in `values`, so a sum of them is exact."""
        return self.compute_chebyshev_basis(_normalize_values(values, self.bounds))

    def compute_outputs(self, coordinates: Coordinates) -> Outputs:
        """Return the operator's outputs plus the correction, in their own units, as (batch, points, channels)."""
        features = self.compute_features(coordinates)
        outputs = self.operator.output(features)
        basis = self.compute_chebyshev_basis(coordinates)

        if self.config.corrects_features:
            layer = torch.tensordot(basis, self.correction, dims=1)
            corrections = nn.functional.pad(features @ layer[:, :-1] + layer[:, -1:], (0, 1))
        else:
            corrections = torch.tensordot(basis, self.correction[:-1], dims=1) - self.correction[-1] * outputs
        return self.origin + self.unit * (outputs + corrections)

    def to_curves(
        self, outputs: Outputs
    ) -> tuple[Float[Tensor, "batch segments nodes"], Float[Tensor, "batch segments nodes states"]]:
        """Split the result of `compute_outputs` into segments, and sum their time steps.

        Returns:
            The time of each point as a fraction of its segment's duration, of shape (batch, segments, points), and
            the states or their logarithms, of shape (batch, segments, points, states).
        """
        outputs = outputs.unflatten(1, (self.config.segment_count, -1))

        time_steps = outputs[..., -1].clamp(MIN_LOG_TIME_STEP, MAX_LOG_TIME_STEP).exp()
        local_times = time_steps.cumsum(dim=2) - time_steps[..., :1]
        if not self.config.has_overrun:
            local_times = local_times / local_times[..., -1:]
        return local_times, outputs[..., :-1]

    def _apply_log_scale(self, values: Values) -> Values:
        positive_values = torch.where(self.has_log_scale, values, 1)  # Otherwise the unused gradient could be NaN.
        return torch.where(self.has_log_scale, positive_values.log(), values)

    def _locate_times(self, values: Values, t: Tensor) -> tuple[Tensor, Tensor]:
        """Return the segment of each time, and the fraction of that segment that has passed, both as (batch, times)."""
        duration = self.t_end - self.t_start
        t = t.expand(len(values), -1)
        if self.segment_ends is None:
            return torch.zeros_like(t, dtype=torch.long), (t - self.t_start) / duration

        ends = self.compute_segment_basis(values) @ self.segment_ends
        starts = nn.functional.pad(ends[:, :-1], (1, 0), value=self.t_start)
        lengths = (ends - starts).clamp_min(TIME_TOLERANCE * duration)

        tolerance = TIME_TOLERANCE * max(duration, abs(self.t_end))
        segment_indices = (t[..., None] + tolerance >= starts[:, None, 1:]).sum(dim=2)
        return segment_indices, (t - starts.gather(1, segment_indices)) / lengths.gather(1, segment_indices)

    def _validate_inputs(self, values: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        """Return the arguments of `forward` in the network's dtype, or raise the error that it documents."""
        if values.ndim != 2 or values.shape[1] != len(self.ranges):
            raise InputError(
                f"values must have the shape (batch, {len(self.ranges)}), with one column for each of "
                f"{', '.join(self.ranges)}; got {tuple(values.shape)}."
            )
        if t.ndim != 1:
            raise InputError(f"t must have the shape (times,); got {tuple(t.shape)}.")

        for (name, (low, high)), column in zip(self.ranges.items(), values.T):
            _check_range(name, column, low, high)
        _check_range("t", t, self.t_start, self.t_end)
        return values.to(self.origin.dtype), t.to(self.origin.dtype)


def _check_range(name: str, values: Tensor, low: float, high: float) -> None:
    """Raise unless every value is in [low, high]. The bounds are rounded to the floating-point type of `values`."""
    is_inside = (values >= low) & (values <= high)
    if not is_inside.all():
        value = values[~is_inside][0].item()
        raise InputError(
            f"The family was trained on {name} from {low:g} to {high:g}; got {name} = {value:.9g}. "
            "Stay in that range, or train a family on a wider one."
        )


def _normalize_values(values: Tensor, bounds: Tensor) -> Tensor:
    low, high = bounds
    return 2 * (values - low) / (high - low) - 1


def _build_position_encoding(config: FamilyConfig) -> Tensor:
    """Return (points, channels): the arc length in the segment on [-2, 2], its harmonics, and any one-hot segment."""
    arc_length = torch.linspace(0, 1, config.segment_point_count, dtype=torch.float64)[:, None]
    angles = 2 * math.pi * arc_length * torch.tensor(POSITION_HARMONICS)
    encoding = torch.cat([4 * arc_length - 2, angles.sin(), angles.cos()], dim=1)
    if config.segment_count == 1:
        return encoding

    one_hot = torch.eye(config.segment_count, dtype=torch.float64).repeat_interleave(len(encoding), dim=0)
    return torch.cat([encoding.repeat(config.segment_count, 1), one_hot], dim=1)
