"""The wavelet neural operator, and the wavelet layer that it shares with MAWNO."""

from torch import nn

from core.operators.backbone import Backbone, BackboneSpec
from core.operators.blocks import DEFAULT_BLOCK_COUNT, BlockOperator
from core.operators.layers.activation import Activation
from core.operators.layers.convolution import CircularConv
from core.operators.layers.position_mixing import PositionMixing
from core.operators.layers.types import Hidden
from core.operators.layers.wavelets import CoarseBands

PERIODIC_KERNEL_SIZE = 5


class WaveletLayer(nn.Module):
    """Mix the channels of the two coarsest wavelet bands, and leave the finer bands unchanged.

    Because only two bands change, the layer is x + synthesize(new bands - old bands). Each position of a band has its
    own mixing matrix. A periodic grid has no distinguished position, so it uses a short convolution instead. The input
    and the output have the shape (points, batch, width).

    Args:
        bands: The wavelet transform.
        width: The number of channels.
        on_detail: Applied to the detail band before it is mixed.
    """

    def __init__(self, bands: CoarseBands, width: int, on_detail: nn.Module) -> None:
        super().__init__()
        self.bands = bands
        self.on_detail = on_detail
        self.mix_approximation = _build_mixing_layer(bands, width)
        self.mix_detail = _build_mixing_layer(bands, width)

    def forward(self, x: Hidden) -> Hidden:
        approximation, detail = self.bands.analyze(x)
        approximation_change = self.mix_approximation(approximation) - approximation
        detail_change = self.mix_detail(self.on_detail(detail)) - detail
        return x + self.bands.synthesize(approximation_change, detail_change)


def _build_mixing_layer(bands: CoarseBands, width: int) -> CircularConv | PositionMixing:
    if bands.periodic:
        return CircularConv(width, width, PERIODIC_KERNEL_SIZE)
    return PositionMixing(bands.position_count, width, width)


class WNO(BlockOperator):
    """A `BlockOperator` whose non-local layer is a `WaveletLayer`.

    It maps (batch, in_channels, points) to (batch, out_channels, points).

    Args:
        in_channels: The number of input channels.
        out_channels: The number of output channels.
        points: The size of the grid, which is fixed.
        width: The number of channels in the blocks.
        blocks: The number of blocks.
        head: The number of hidden units in the head. With 0, the head is linear.
        wavelet: The name of a discrete wavelet in PyWavelets.
        level_count: The depth of the wavelet transform. The default is 1 if `periodic`, and otherwise as many levels
            as the grid supports, up to 8.
        periodic: Whether the input is periodic.
        activation: See `apply_activation`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        points: int,
        *,
        width: int = 16,
        blocks: int = DEFAULT_BLOCK_COUNT,
        head: int = 128,
        wavelet: str = "sym9",
        level_count: int | None = None,
        periodic: bool = False,
        activation: Activation = "gelu",
    ) -> None:
        def build_layer() -> WaveletLayer:
            bands = CoarseBands(points, wavelet, level_count, periodic=periodic)
            return WaveletLayer(bands, width, self.build_detail_layer(width))

        super().__init__(in_channels, out_channels, build_layer, width, blocks, head, activation)

    @staticmethod
    def build_detail_layer(width: int) -> nn.Module:
        """Return the module that a wavelet layer applies to its detail band. A subclass may override this."""
        return nn.Identity()

    @classmethod
    def from_backbone_spec(cls, spec: BackboneSpec, width: int) -> "WNO":
        """Build the periodic variant that is trained as a time stepper."""
        return cls(
            spec.in_channels,
            spec.out_channels,
            spec.points,
            width=2 * width,  # A multiplicative activation requires an even number of channels.
            blocks=spec.depth or DEFAULT_BLOCK_COUNT,
            head=0,
            wavelet=spec.wavelet,
            periodic=True,
            activation=spec.activation,
        )


BACKBONE = Backbone(WNO.from_backbone_spec)
