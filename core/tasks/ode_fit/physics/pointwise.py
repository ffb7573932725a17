"""A `TrajectoryNetwork` in the form in which the `fast` recipe trains it: a function of a single time."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from core.operators.ramps import evaluate_ramps, sum_ramps
from core.operators.trajectory import TrajectoryNetwork
from core.tasks.ode_fit.physics.corrections import make_correction_basis
from core.tasks.ode_fit.physics.scales import StateScales
from core.tasks.ode_fit.physics.weights import Weights

# The basis functions are multiplied by MAX_BASIS_GAIN, or by less if their roughness is above ROUGHNESS_THRESHOLD.
MAX_BASIS_GAIN = 0.4
ROUGHNESS_THRESHOLD = 2e-3
ROUGHNESS_INTERVAL_COUNT = 64
ROUGHNESS_SAMPLE_COUNT = 24  # Per interval.
ROUGHNESS_DEGREE = 6

INITIAL_BIAS_STD = 0.3
INITIAL_BLOCK_DIAGONAL = 0.9
INITIAL_CORRECTION_STD = 0.03  # Times the peak of the basis function.
PEAK_SAMPLE_COUNT = 256


@dataclass(frozen=True)
class NetworkInputs:
    """Everything that a `PointwiseNetwork` reads at a set of times.

    Attributes:
        time_features: The time, mapped to [-1, 1], and a column of ones for the bias, of shape (points, 2).
        basis_values: The basis functions of the corrections, of shape (points, basis functions).
        ramp_values: The trainable ramps, of shape (points, trainable ramps).
        frozen_lift: What the other ramps add to the lift, of shape (points, width).
        trainable_ramp_indices: The index of each trainable ramp in `Weights`, of shape (trainable ramps,).
    """

    time_features: Tensor
    basis_values: Tensor
    ramp_values: Tensor
    frozen_lift: Tensor
    trainable_ramp_indices: Tensor

    def select_points(self, indices: Tensor) -> Self:
        """Return the inputs at the points with the given `indices`."""
        return replace(
            self,
            time_features=self.time_features[indices],
            basis_values=self.basis_values[indices],
            ramp_values=self.ramp_values[indices],
            frozen_lift=self.frozen_lift[indices],
        )


@dataclass(frozen=True)
class Activations:
    """The values that a forward pass computes. Each tensor has the shape (points, channels).

    Attributes:
        layer_inputs: The input of each block, of the head and of the output layer.
        preactivations: The argument of the GELU in each block and in the head.
        output: The network's output u.
    """

    layer_inputs: list[Tensor]
    preactivations: list[Tensor]
    output: Tensor

    def select_points(self, indices: Tensor) -> "Activations":
        """Return the activations at the points with the given `indices`."""
        return Activations(
            layer_inputs=[x[indices] for x in self.layer_inputs],
            preactivations=[z[indices] for z in self.preactivations],
            output=self.output[indices],
        )


class PointwiseNetwork:
    """The output u(t; weights) of `model` at any time t, on its grid or between its points.

        x₀ = lift(t) + ramps(t) @ ramp_weights
        xₖ₊₁ = GELU(xₖ @ Wₖ + bₖ + basis(t) @ correctionsₖ)      for each block k
        u = output(GELU(head(x)))

    The weights are passed to each call. Only `export_weights` changes `model`.

    Attributes:
        trainable_mask: 1 where a correction can be trained and otherwise 0, of shape (basis functions, blocks).
    """

    def __init__(self, model: TrajectoryNetwork) -> None:
        self._model = model
        self._last_grid_index = len(model.t) - 1
        self._width = model.operator.lift.out_features
        self.block_count = len(model.operator.blocks)

        self._basis = make_correction_basis(model.operator.blocks[0].spectral, len(model.t))
        self._basis_gain = MAX_BASIS_GAIN * ROUGHNESS_THRESHOLD / max(self._measure_roughness(), ROUGHNESS_THRESHOLD)

        masks = [self._basis.get_trainable_mask(block_index) for block_index in range(self.block_count)]
        self.trainable_mask = self.to_tensor(np.transpose(masks))

    def to_tensor(self, array: np.ndarray) -> Tensor:
        """Convert `array` to float64 on the model's device."""
        return torch.as_tensor(array, dtype=torch.float64, device=self._model.t.device)

    def _measure_roughness(self) -> float:
        """Return the RMS distance of the basis from polynomials, on sample intervals of a typical mesh.

        The quadrature cannot integrate a rough basis, such as Haar's steps, so its coefficients must move less.
        """
        edges = np.linspace(0, self._last_grid_index, ROUGHNESS_INTERVAL_COUNT + 1)
        positions = np.linspace(edges[:-1], edges[1:], ROUGHNESS_SAMPLE_COUNT)[:, 1::8]  # Every eighth interval.
        values = self._basis.evaluate(positions.ravel()).reshape(ROUGHNESS_SAMPLE_COUNT, -1)

        monomials = np.vander(np.linspace(-1, 1, ROUGHNESS_SAMPLE_COUNT), ROUGHNESS_DEGREE + 1)
        polynomial_basis, _ = np.linalg.qr(monomials)
        deviations = values - polynomial_basis @ (polynomial_basis.T @ values)
        return float(np.linalg.norm(deviations)) / math.sqrt(positions.size)

    def initialize_weights(self) -> Weights:
        """Draw random weights with u(0) = 0 and no ramps, from torch's global generator."""
        width = self._width
        state_count, head_width = self._model.operator.output.weight.shape

        # Blocks start near the identity, so that every channel of the lift can influence every state.
        blocks = [self._draw_layer(width, width, gain=0.3, bias_mean=0.5) for _ in range(self.block_count)]
        for block in blocks:
            block.diagonal().add_(INITIAL_BLOCK_DIAGONAL)

        lift = self._draw_layer(1, width, gain=0.6, bias_mean=0.3)
        head = self._draw_layer(width, head_width)
        output_layer = self._draw_layer(head_width, state_count)
        weights = Weights(
            dense_layers=[lift, *blocks, head, output_layer],
            corrections=self._draw_corrections(),
            ramp_weights=lift.new_zeros(0, width),
            ramp_shapes=lift.new_zeros(0, 3),
        )

        output_at_zero = self(self.build_inputs(np.zeros(1), weights), weights).output[0]
        output_layer[-1] -= output_at_zero
        return weights

    def _draw_normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, dtype=torch.float64, device=self._model.t.device)

    def _draw_layer(self, input_count: int, output_count: int, *, gain: float = 1.0, bias_mean: float = 0.0) -> Tensor:
        matrix = gain / math.sqrt(input_count) * self._draw_normal(input_count, output_count)
        bias = bias_mean + INITIAL_BIAS_STD * self._draw_normal(1, output_count)
        return torch.cat([matrix, bias])

    def _draw_corrections(self) -> Tensor:
        """Draw small nonzero coefficients, so that later blocks have a detail band for their matrices to act on."""
        positions = np.linspace(0, self._last_grid_index, PEAK_SAMPLE_COUNT)
        peaks = np.abs(self._basis.evaluate(positions)).max(axis=0)
        std = INITIAL_CORRECTION_STD * self.trainable_mask * self.to_tensor(peaks)[:, None]
        return std[..., None] * self._draw_normal(*std.shape, self._width)

    def build_inputs(self, t: np.ndarray, weights: Weights, *, trainable_from: float = math.inf) -> NetworkInputs:
        """Evaluate what the network reads at the times `t`.

        Args:
            t: Increasing times, of shape (points,).
            weights: Supplies the ramps. The result stays valid while only trainable weights change.
            trainable_from: Ramps that start at this time or later are trainable, and the others are frozen.
        """
        times = self.to_tensor(t)
        time_fractions = t / self._model.t_end
        is_trainable = weights.ramp_shapes[:, 0] >= trainable_from

        time_features = np.stack([2 * time_fractions - 1, np.ones_like(t)], axis=1)
        basis_values = self._basis_gain * self._basis.evaluate(time_fractions * self._last_grid_index)
        return NetworkInputs(
            time_features=self.to_tensor(time_features),
            basis_values=self.to_tensor(basis_values),
            ramp_values=evaluate_ramps(times, weights.ramp_shapes[is_trainable]),
            frozen_lift=sum_ramps(times, weights.ramp_shapes[~is_trainable], weights.ramp_weights[~is_trainable]),
            trainable_ramp_indices=is_trainable.nonzero()[:, 0],
        )

    def __call__(self, inputs: NetworkInputs, weights: Weights) -> Activations:
        """Run the forward pass. The result's `output` is u, of shape (points, states)."""
        lift, *hidden_layers, output_layer = weights.dense_layers
        corrections = (inputs.basis_values @ weights.corrections.flatten(1)).chunk(self.block_count, dim=1)

        x = torch.addmm(inputs.frozen_lift, inputs.time_features, lift)
        x.addmm_(inputs.ramp_values, weights.ramp_weights[inputs.trainable_ramp_indices])

        layer_inputs = [x]
        preactivations = []
        for layer_index, layer in enumerate(hidden_layers):
            z = torch.addmm(layer[-1], x, layer[:-1])
            if layer_index < self.block_count:
                z.add_(corrections[layer_index])
            x = nn.functional.gelu(z)
            preactivations.append(z)
            layer_inputs.append(x)

        output = torch.addmm(output_layer[-1], x, output_layer[:-1])
        return Activations(layer_inputs, preactivations, output)

    @torch.no_grad()
    def export_weights(self, weights: Weights, scales: StateScales) -> None:
        """Write ordinary weights into the model, so that its own forward pass returns `scales.to_states(u)`."""
        model = self._model
        operator = model.operator
        lift, *block_layers, head, output_layer = weights.dense_layers

        # The model's lift reads t, where this one reads 2 t / t_end - 1.
        _write_linear(operator.lift, matrix=2 * lift[:1] / model.t_end, bias=lift[1] - lift[0])
        model.set_ramps(weights.ramp_shapes, weights.ramp_weights)

        _write_linear(operator.head[0], matrix=head[:-1], bias=head[-1])
        _write_linear(
            operator.output, matrix=scales.unit * output_layer[:-1], bias=scales.origin + scales.unit * output_layer[-1]
        )
        model.logarithmic.copy_(scales.is_logarithmic)
        model.shift.copy_(scales.shift)

        # A non-local layer's weights depend on its input, so the blocks are written in order.
        x = model.compute_lifted_input()
        identity = torch.eye(self._width, dtype=x.dtype, device=x.device)
        for block, layer, coefficients in zip(operator.blocks, block_layers, weights.corrections.unbind(1)):
            matrix = layer[:-1] - identity if self._basis.has_skip_connection else layer[:-1]
            _write_linear(block.pointwise, matrix=matrix, bias=layer[-1])
            self._basis.write_weights(block.spectral, x, self._basis_gain * coefficients)
            x = block(x)


def _write_linear(linear: nn.Module, *, matrix: Tensor, bias: Tensor) -> None:
    """Make `linear` compute x @ matrix + bias."""
    linear.load_state_dict({"weight": matrix.T, "bias": bias})
