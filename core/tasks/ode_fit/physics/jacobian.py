"""Products with the Jacobian J = ∂u/∂θ of a `PointwiseNetwork`, which is never formed as a matrix."""

import functools
import math
from dataclasses import replace

import torch
from torch import Tensor

from core.tasks.ode_fit.physics.pointwise import Activations, NetworkInputs, PointwiseNetwork
from core.tasks.ode_fit.physics.weights import Weights
from core.training.linear_algebra import run_tiles

# A dense matrix is parameterized as MATRIX_GAIN · θ, so that it moves less than a bias or a ramp.
MATRIX_GAIN = 0.3
# The kernel is built in tiles of about this many rows: a tile fits in the cache, and symmetry supplies the upper half.
TILE_ROW_COUNT = 160


class NetworkJacobian:
    """The Jacobian J of the network's output by its weights θ. Its rows are ordered by (point, state).

    Let aₗ(p) be what layer l multiplies its weights by at point p, and gₗ(p, s) the derivative of the output's
    state s by that layer's output. The part of row (p, s) that belongs to layer l is aₗ(p) ⊗ gₗ(p, s), so

        (J Jᵀ)[(p, s), (q, r)] = Σₗ (aₗ(p) · aₗ(q)) (gₗ(p, s) · gₗ(q, r)):

    a sum over the layers of elementwise products of two Gram matrices.

    Args:
        network: The network.
        weights: The weights at which the derivative is taken.
        inputs: The inputs at the points.
        activations: The result of `network(inputs, weights)`.
        ramps_only: Whether θ is only the weights of the trainable ramps, rather than every weight.
    """

    def __init__(
        self,
        network: PointwiseNetwork,
        weights: Weights,
        inputs: NetworkInputs,
        activations: Activations,
        *,
        ramps_only: bool,
    ) -> None:
        self._network = network
        self._weights = weights
        self._inputs = inputs
        self._ramps_only = ramps_only
        self._point_count, self._state_count = activations.output.shape
        self._gelu_derivatives = [
            torch.ops.aten.gelu_backward(torch.ones_like(z), z) for z in activations.preactivations
        ]

        # What multiplies the matrix and the bias of each dense layer.
        self._dense_features = [inputs.time_features]
        if not ramps_only:
            ones = inputs.time_features[:, 1:]
            for layer_input in activations.layer_inputs:
                self._dense_features.append(torch.cat([MATRIX_GAIN * layer_input, ones], dim=1))

    def _backpropagate(self, output_cotangent: Tensor) -> list[Tensor]:
        """Return the cotangent at the output of each dense layer, from the lift to the output layer."""
        layers = self._weights.dense_layers

        cotangents = [output_cotangent]
        for next_layer, gelu_derivative in zip(reversed(layers[2:]), reversed(self._gelu_derivatives)):
            cotangents.append((cotangents[-1] @ next_layer[:-1].T) * gelu_derivative)

        # The lift has no activation function.
        cotangents.append(cotangents[-1] @ layers[1][:-1].T)
        return cotangents[::-1]

    def compute_kernel(self) -> Tensor:
        """Return J Jᵀ, of shape (points · states, points · states)."""
        template = self._inputs.basis_values
        identity = torch.eye(self._state_count, dtype=template.dtype, device=template.device)
        sensitivities = self._backpropagate(identity[:, None])  # gₗ: (states, points, channels)

        row_count = self._point_count * self._state_count
        tile_count = math.ceil(row_count / TILE_ROW_COUNT)
        tile_size = math.ceil(self._point_count / tile_count)

        kernel = template.new_empty(row_count, row_count)
        fill_tile = functools.partial(self._fill_tile, kernel, self._collect_features(), sensitivities, tile_size)
        largest_tiles_first = reversed(range(0, self._point_count, tile_size))
        run_tiles(fill_tile, largest_tiles_first, kernel)
        return kernel

    def _collect_features(self) -> list[Tensor]:
        """Return aₗ for each trained layer, without the basis functions of the blocks after the first."""
        inputs = self._inputs
        if self._ramps_only:
            return [inputs.ramp_values]

        time_features, first_block_features, *later_features = self._dense_features
        first_block_basis = inputs.basis_values * self._network.trainable_mask[:, 0]
        return [
            torch.cat([time_features, inputs.ramp_values], dim=1),
            torch.cat([first_block_features, first_block_basis], dim=1),
            *later_features,
        ]

    def _fill_tile(
        self, kernel: Tensor, features: list[Tensor], sensitivities: list[Tensor], tile_size: int, start: int
    ) -> None:
        """Write the rows of `tile_size` points from `start`, up to the diagonal, and their transpose."""
        stop = min(start + tile_size, self._point_count)
        basis_values = self._inputs.basis_values
        output_layer_index = len(sensitivities) - 1

        # The blocks after the first train every basis function, so they share one Gram matrix.
        basis_gram = None if self._ramps_only else basis_values[start:stop] @ basis_values[:stop].T

        # The axes are (row state, row point, column state, column point).
        tile = kernel.new_zeros(self._state_count, stop - start, self._state_count, stop)
        for layer_index, (layer_features, sensitivity) in enumerate(zip(features, sensitivities)):
            feature_gram = layer_features[start:stop] @ layer_features[:stop].T
            if basis_gram is not None and 1 < layer_index <= self._network.block_count:
                feature_gram += basis_gram

            if layer_index == output_layer_index:
                # Its sensitivities are the identity.
                tile.diagonal(dim1=0, dim2=2).add_(feature_gram[..., None])
            else:
                row_sensitivities = sensitivity[:, start:stop].flatten(0, 1)
                column_sensitivities = sensitivity[:, :stop].flatten(0, 1)
                sensitivity_gram = (row_sensitivities @ column_sensitivities.T).view_as(tile)
                tile.addcmul_(sensitivity_gram, feature_gram[:, None])

        kernel_by_point = kernel.view(self._point_count, self._state_count, self._point_count, self._state_count)
        kernel_by_point[start:stop, :, :stop] = tile.permute(1, 0, 3, 2)
        kernel_by_point[:start, :, start:stop] = tile[..., :start].permute(3, 2, 1, 0)

    def apply_step(self, cotangent: Tensor) -> Weights:
        """Return the weights at θ + Jᵀ cotangent, for a `cotangent` of shape (points · states,).

        To first order, this changes the output by J Jᵀ cotangent.
        """
        weights = self._weights
        inputs = self._inputs
        cotangents = self._backpropagate(cotangent.view(self._point_count, -1))

        ramp_changes = inputs.ramp_values.T @ cotangents[0]
        ramp_weights = weights.ramp_weights.index_add(0, inputs.trainable_ramp_indices, ramp_changes)
        if self._ramps_only:
            return replace(weights, ramp_weights=ramp_weights)

        dense_layers = []
        for layer_index, layer in enumerate(weights.dense_layers):
            change = self._dense_features[layer_index].T @ cotangents[layer_index]
            if layer_index > 0:
                change[:-1] *= MATRIX_GAIN
            dense_layers.append(change.add_(layer))

        block_cotangents = torch.cat(cotangents[1 : 1 + self._network.block_count], dim=1)
        correction_changes = (inputs.basis_values.T @ block_cotangents).view_as(weights.corrections)
        corrections = torch.addcmul(weights.corrections, correction_changes, self._network.trainable_mask[..., None])
        return replace(weights, dense_layers=dense_layers, corrections=corrections, ramp_weights=ramp_weights)
