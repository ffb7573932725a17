"""A very small FNO that repeats one bilinear layer with tied weights, as a fixed-point iteration does."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from core.operators.backbone import Backbone, BackboneSpec, SpectralLossWeighting
from core.operators.layers.fourier import build_fourier_matrices
from core.operators.layers.smooth_multiplier import SmoothMultiplier
from core.operators.layers.types import Field

# Parities under reflection.
EVEN = 0
ODD = 1

# The parities of the two factors of each product. The pattern repeats if there are more products.
FACTOR_PARITIES = ((ODD, ODD), (EVEN, EVEN), (ODD, ODD), (EVEN, ODD))

MULTIPLIER_GAIN = 0.5
FEEDBACK_SCALE = 0.1  # Small, so that the iteration is a contraction at initialization.
OUTPUT_INIT_SCALE = 0.02

ITERATION_COUNT = 7
HALF_STEP_ITERATION_COUNT = 5
MAX_SINGLE_STEP_INCREMENT_SCALE = 0.08  # For a larger increment, two half steps are more accurate than one step.


class _MultiplierMatrices(NamedTuple):
    """The matrices of each multiplier, computed once per forward pass."""

    from_input: Tensor
    feedback: Tensor
    direct: Tensor
    readout: Tensor


class TiedFNO(nn.Module):
    """Iterate h ← a · b with (a, b) = W(k) [u, h], and return V(k) [u, h], for Fourier multipliers W and V.

    It maps (batch, in_channels, points) to (batch, out_channels, points), on a periodic grid. The architecture
    encodes the symmetries of the data, but nothing else about its equation.

    Args:
        in_channels: The number of input channels.
        out_channels: The number of output channels.
        points: The size of the grid, which is fixed.
        width: The number of products, which are the channels of h.
        iteration_count: The number of iterations.
        term_count: The number of series terms in each entry of W. V has twice as many.
        reflection_sign: With s = ±1, the network commutes with u(x) → s·u(-x). With 0, it is unconstrained.
        increment_scales: If not empty, the network takes two half steps and sums their outputs. Between them, the
            last len(increment_scales) outputs, times these factors, are added to the last inputs.
    """

    half_step_matrix: Tensor | None  # Maps the output of the first half step to the change of the input.

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        points: int,
        *,
        width: int = 4,
        iteration_count: int = ITERATION_COUNT,
        term_count: int = 12,
        reflection_sign: int = 0,
        increment_scales: Sequence[float] = (),
    ) -> None:
        super().__init__()
        self.iteration_count = iteration_count
        field_parity = ODD if reflection_sign == -1 else EVEN

        # A constant is even, so it acts as a bias only for even fields.
        self.has_constant_channel = field_parity == EVEN
        input_parities = [field_parity] * in_channels
        if self.has_constant_channel:
            input_parities.append(EVEN)
        output_parities = [field_parity] * out_channels
        factor_parities, product_parities = _list_hidden_parities(width)

        build_multiplier = functools.partial(SmoothMultiplier, point_count=points, is_equivariant=reflection_sign != 0)
        build_hidden_multiplier = functools.partial(build_multiplier, term_count=term_count)
        build_output_multiplier = functools.partial(build_multiplier, term_count=2 * term_count, gain=MULTIPLIER_GAIN)

        # W and V are each split into the columns that act on u and those that act on h.
        feedback_gain = MULTIPLIER_GAIN * FEEDBACK_SCALE
        self.from_input = build_hidden_multiplier(input_parities, factor_parities, gain=MULTIPLIER_GAIN)
        self.feedback = build_hidden_multiplier(product_parities, factor_parities, gain=feedback_gain)
        self.direct = build_output_multiplier(input_parities, output_parities)
        self.readout = build_output_multiplier(product_parities, output_parities)
        self.direct.weight.data *= OUTPUT_INIT_SCALE
        self.readout.weight.data *= OUTPUT_INIT_SCALE

        half_step_matrix = None
        if increment_scales:
            field_count = len(increment_scales)
            field_rows = slice(in_channels - field_count, in_channels)
            half_step_matrix = torch.zeros(len(input_parities), out_channels)
            half_step_matrix[field_rows, -field_count:] = torch.tensor(increment_scales).diag()
        self.register_buffer("half_step_matrix", half_step_matrix, persistent=False)

    def forward(self, u: Field) -> Field:
        batch_size, _, point_count = u.shape
        mode_count = point_count // 2 + 1
        analysis, synthesis = build_fourier_matrices(point_count, mode_count, True, u.dtype, u.device)

        if self.has_constant_channel:
            u = torch.cat([u, torch.ones_like(u[:, :1])], dim=1)
        spectra = (analysis @ u.permute(2, 1, 0).flatten(1)).view(mode_count, -1, batch_size)

        matrices = _MultiplierMatrices(
            from_input=self.from_input.compute_matrices(),
            feedback=self.feedback.compute_matrices(),
            direct=self.direct.compute_matrices(),
            readout=self.readout.compute_matrices(),
        )
        output_spectra = self._compute_step(spectra, matrices, analysis, synthesis)

        if self.half_step_matrix is not None:
            input_change = self.half_step_matrix @ output_spectra.view(2 * mode_count, -1, batch_size)
            midpoint_spectra = spectra + input_change.view_as(spectra)
            output_spectra = output_spectra + self._compute_step(midpoint_spectra, matrices, analysis, synthesis)

        output = synthesis @ output_spectra.view(2 * mode_count, -1)
        return output.view(point_count, -1, batch_size).permute(2, 1, 0)

    def _compute_step(
        self, spectra: Tensor, matrices: _MultiplierMatrices, analysis: Tensor, synthesis: Tensor
    ) -> Tensor:
        """Run the iteration, from (modes, 2 · inputs, batch) to (modes, 2 · outputs, batch)."""
        input_factors = self.from_input(spectra, matrices.from_input)
        products = _multiply_factors(input_factors, analysis, synthesis)

        for _ in range(self.iteration_count - 1):
            factors = input_factors + self.feedback(products, matrices.feedback)
            products = _multiply_factors(factors, analysis, synthesis)

        return self.direct(spectra, matrices.direct) + self.readout(products, matrices.readout)


def _multiply_factors(factor_spectra: Tensor, analysis: Tensor, synthesis: Tensor) -> Tensor:
    """Multiply the two halves of the channels on the grid, and return the spectra of the products."""
    mode_count, _, batch_size = factor_spectra.shape
    factors = synthesis @ factor_spectra.view(2 * mode_count, -1)
    first_factors, second_factors = factors.chunk(2, dim=1)
    return (analysis @ (first_factors * second_factors)).view(mode_count, -1, batch_size)


def _list_hidden_parities(product_count: int) -> tuple[list[int], list[int]]:
    """Return the parities of the factors, all first factors before all second ones, and those of the products."""
    first_parities = []
    second_parities = []
    product_parities = []

    for index in range(product_count):
        first_parity, second_parity = FACTOR_PARITIES[index % len(FACTOR_PARITIES)]
        first_parities.append(first_parity)
        second_parities.append(second_parity)
        product_parities.append(EVEN if first_parity == second_parity else ODD)

    return first_parities + second_parities, product_parities


def _build_network(spec: BackboneSpec, term_count: int) -> TiedFNO:
    """Build the network, whose size is set by the number of series terms instead of a width."""
    uses_half_steps = max(spec.increment_scales) > MAX_SINGLE_STEP_INCREMENT_SCALE
    default_iteration_count = HALF_STEP_ITERATION_COUNT if uses_half_steps else ITERATION_COUNT
    return TiedFNO(
        spec.in_channels,
        spec.out_channels,
        spec.points,
        iteration_count=spec.depth or default_iteration_count,
        term_count=term_count,
        reflection_sign=spec.reflection_sign,
        increment_scales=spec.increment_scales if uses_half_steps else (),
    )


BACKBONE = Backbone(
    _build_network,
    size=600,
    precision=1e-6,
    loss_weighting=SpectralLossWeighting(knee=1.0, order=8, floor=0.04),
    optimizer="gauss-newton",
    is_reflection_equivariant=True,
)
