"""The Fourier neural operator."""

from core.operators.backbone import Backbone, BackboneSpec
from core.operators.blocks import DEFAULT_BLOCK_COUNT, BlockOperator
from core.operators.layers.activation import Activation
from core.operators.layers.fourier import FourierLayer


class FNO(BlockOperator):
    """A `BlockOperator` whose non-local layer is a `FourierLayer`.

    It maps (batch, in_channels, points) to (batch, out_channels, points), on a grid of any size.

    Args:
        in_channels: The number of input channels.
        out_channels: The number of output channels.
        width: The number of channels in the blocks.
        blocks: The number of blocks.
        head: The number of hidden units in the head. With 0, the head is linear.
        mode_count: The number of Fourier modes that each layer keeps.
        term_count: If given, each layer's matrices are a series in the wavenumber with this many terms.
        periodic: Whether the input is periodic. If not, it is zero-padded.
        activation: See `apply_activation`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        width: int = 16,
        blocks: int = DEFAULT_BLOCK_COUNT,
        head: int = 128,
        mode_count: int = 64,
        term_count: int | None = None,
        periodic: bool = False,
        activation: Activation = "gelu",
    ) -> None:
        def build_layer() -> FourierLayer:
            return FourierLayer(width, mode_count, periodic=periodic, term_count=term_count)

        super().__init__(in_channels, out_channels, build_layer, width, blocks, head, activation)


def _build_network(spec: BackboneSpec, width: int) -> FNO:
    return FNO(
        spec.in_channels,
        spec.out_channels,
        width=2 * width,  # A multiplicative activation requires an even number of channels.
        blocks=spec.depth or DEFAULT_BLOCK_COUNT,
        head=0,
        mode_count=spec.points // 2,
        term_count=4,
        periodic=True,
        activation=spec.activation,
    )


def _build_paper_network(spec: BackboneSpec, width: int) -> FNO:
    return FNO(spec.in_channels, spec.out_channels, width=width, blocks=8, mode_count=32, periodic=True)


BACKBONE = Backbone(_build_network, build_paper=_build_paper_network)
