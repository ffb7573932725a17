"""A reference implementation of the wavelet layer, with a full ptwt transform in each direction, as in the paper."""

import ptwt
import torch


def apply_reference_wavelet_layer(layer, x):
    """Compute `layer(x)` for a non-periodic `WaveletLayer` and `x` of shape (points, batch, width)."""
    wavelet = layer.bands.wavelet
    signal = x.permute(1, 2, 0)
    approximation, detail, *finer_details = ptwt.wavedec(signal, wavelet, mode="zero", level=layer.bands.level_count)

    detail = layer.on_detail(detail.permute(2, 0, 1)).permute(1, 2, 0)
    mixed_approximation = torch.einsum("bip,pio->bop", approximation, layer.mix_approximation.weight)
    mixed_detail = torch.einsum("bip,pio->bop", detail, layer.mix_detail.weight)

    reconstruction = ptwt.waverec([mixed_approximation, mixed_detail, *finer_details], wavelet)
    return reconstruction[..., : len(x)].permute(2, 0, 1)
