"""A Fourier multiplier that is a smooth function of the wavenumber, and can commute with reflection."""

import math
from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn

# For each mode, the real parts of all channels and then their imaginary parts.
Spectra = Float[Tensor, "modes _parts batch"]

TERM_DECAY_RATE = 2  # Term n is scaled by exp(-TERM_DECAY_RATE · n / term_count).
NYQUIST_ANGLE_TOLERANCE = 1e-9


class SmoothMultiplier(nn.Module):
    """Multiply each Fourier mode by a complex matrix whose entries are short trigonometric series in the wavenumber.

    If `is_equivariant`, an entry is a cosine series between channels of equal parity, and i times a sine series
    between channels of opposite parity, so the layer commutes with reflection. Otherwise cosine and sine terms
    alternate in every entry. The Nyquist mode is set to zero.

    Args:
        input_parities: For each input channel, 1 if it is odd under reflection and 0 if it is even.
        output_parities: The same for each output channel.
        point_count: The size of the periodic grid.
        term_count: The number of terms in each series.
        gain: The scale of the terms.
        is_equivariant: Whether the layer commutes with reflection.
    """

    def __init__(
        self,
        input_parities: Sequence[int],
        output_parities: Sequence[int],
        *,
        point_count: int,
        term_count: int,
        gain: float,
        is_equivariant: bool,
    ) -> None:
        super().__init__()
        changes_parity = torch.tensor(output_parities)[:, None] != torch.tensor(input_parities)
        series_basis = _build_series_basis(changes_parity, point_count, term_count, gain, is_equivariant)
        self.series_basis = nn.Buffer(series_basis, persistent=False)

        weight = torch.randn(len(output_parities), len(input_parities), term_count) / math.sqrt(term_count)
        self.weight = nn.Parameter(weight)

    def compute_matrices(self) -> Float[Tensor, "modes out_parts in_parts"]:
        """Return each mode's matrix A + iB in the real form [[A, -B], [B, A]]."""
        entries = self.series_basis @ self.weight[..., None]
        entries = entries.unflatten(2, (2, -1))[..., 0]  # (outputs, inputs, 2, modes)
        real, imaginary = entries.permute(2, 3, 0, 1)

        real_output_rows = torch.cat([real, -imaginary], dim=2)
        imaginary_output_rows = torch.cat([imaginary, real], dim=2)
        return torch.cat([real_output_rows, imaginary_output_rows], dim=1)

    def forward(self, x: Spectra, matrices: Tensor) -> Spectra:
        """Apply the result of `compute_matrices`, which is an argument so that repeated calls can share it."""
        return torch.bmm(matrices, x)

    def compute_sample_gradients(self, calls: list[tuple[Tensor, Tensor]]) -> list[Tensor]:
        """Compute the gradient of `weight` separately for each sample of the batch.

        Args:
            calls: For each call of `forward`, its input, of shape (modes, 2 · inputs, batch), and the cotangent of its
                output, of shape (modes, 2 · outputs, batch).

        Returns:
            A list with one tensor per parameter: here one, of shape (batch, outputs, inputs, term_count).
        """
        output_count, input_count, _ = self.weight.shape
        first_input, _ = calls[0]
        mode_count, _, batch_size = first_input.shape

        # The gradient of each matrix entry is cotangent · conj(input), summed over the calls.
        matrix_gradients = first_input.new_zeros(2, output_count, input_count, mode_count, batch_size)
        real_gradient, imaginary_gradient = matrix_gradients

        for x, cotangent in calls:
            x_parts = x.view(mode_count, 2, 1, input_count, batch_size)
            x_real, x_imaginary = x_parts.permute(1, 2, 3, 0, 4)
            cotangent_parts = cotangent.view(mode_count, 2, output_count, 1, batch_size)
            cotangent_real, cotangent_imaginary = cotangent_parts.permute(1, 2, 3, 0, 4)

            real_gradient.addcmul_(cotangent_real, x_real)
            real_gradient.addcmul_(cotangent_imaginary, x_imaginary)
            imaginary_gradient.addcmul_(cotangent_imaginary, x_real)
            imaginary_gradient.addcmul_(cotangent_real, x_imaginary, value=-1)

        basis_by_part = self.series_basis.unflatten(2, (2, -1)).movedim(2, 0).to(matrix_gradients.dtype)
        weight_gradients = (basis_by_part.mT @ matrix_gradients).sum(dim=0)
        return [weight_gradients.movedim(-1, 0)]


def _build_series_basis(
    changes_parity: Tensor, point_count: int, term_count: int, gain: float, is_equivariant: bool
) -> Tensor:
    """Return the terms of every entry, of shape (outputs, inputs, 2 · modes, terms), real parts first."""
    wavenumbers = torch.arange(point_count // 2 + 1, dtype=torch.float64)[:, None]
    angles = 2 * math.pi / point_count * wavenumbers
    term_indices = torch.arange(term_count)

    if is_equivariant:
        orders = term_indices
        is_sine = changes_parity[..., None, None]
    else:
        orders = term_indices // 2
        is_sine = (term_indices % 2 == 1).expand(*changes_parity.shape, 1, -1)

    real_parts = (angles * orders).cos() * ~is_sine
    imaginary_parts = (angles * (orders + 1)).sin() * is_sine
    terms = torch.stack([real_parts, imaginary_parts], dim=2)

    is_below_nyquist = angles < math.pi - NYQUIST_ANGLE_TOLERANCE
    scales = gain * torch.exp(-TERM_DECAY_RATE * term_indices / term_count) * is_below_nyquist
    return (terms * scales).flatten(2, 3).float()
