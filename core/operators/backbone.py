"""What a network declares so that it can be trained as a time stepper."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from torch import Tensor, nn

from core.operators.layers.activation import Activation

FloatOrTensor = TypeVar("FloatOrTensor", float, Tensor)


@dataclass(frozen=True)
class BackboneSpec:
    """The problem for which a backbone is built.

    Attributes:
        in_channels: The number of input channels.
        out_channels: The number of output channels.
        points: The size of the network's periodic grid.
        reflection_sign: The sign s of the data's symmetry u(x) → s·u(-x), or 0 if it has none.
        wavelet: The wavelet, for networks that use one.
        increment_scales: For each field, the standard deviation of the predicted increment divided by that of the
            input. It is 0 if the network predicts the next frame directly.
        depth: The number of blocks, or None for the backbone's own.
        activation: The activation of the blocks.
    """

    in_channels: int
    out_channels: int
    points: int
    reflection_sign: int
    wavelet: str
    increment_scales: list[float]
    depth: int | None = None
    activation: Activation = "product"


@dataclass(frozen=True)
class SpectralLossWeighting:
    """Loss weight per Fourier mode: w(r) = floor + (1 - floor) / (1 + (r / knee)^order), with r = k / k_energetic.

    k_energetic is the highest wavenumber that holds a significant part of the data's energy.

    Attributes:
        knee: The value of r at which the weight is halfway between 1 and `floor`.
        order: The steepness of the decay.
        floor: The weight of the highest wavenumbers.
    """

    knee: float
    order: int
    floor: float

    def __call__(self, relative_wavenumber: FloatOrTensor) -> FloatOrTensor:
        """Return w(r) for r = `relative_wavenumber`."""
        attenuation = 1 + (relative_wavenumber / self.knee) ** self.order
        return self.floor + (1 - self.floor) / attenuation


DEFAULT_LOSS_WEIGHTING = SpectralLossWeighting(knee=0.27, order=2, floor=0.01)

NetworkBuilder = Callable[[BackboneSpec, int], nn.Module]


@dataclass(frozen=True)
class Backbone:
    """A family of periodic networks of different sizes, with the training choices that suit it.

    Attributes:
        build: `build(spec, width)` returns a module from (batch, spec.in_channels, spec.points) to
            (batch, spec.out_channels, spec.points). Its parameter count must increase with `width`.
        size: The default parameter count. None means that `build` ignores `width`, as for a user's factory.
        precision: The error, relative to the data's standard deviation, that the network can reach. It determines
            how fine the model's grid is.
        loss_weighting: The weight of each Fourier mode in the loss.
        optimizer: The default training algorithm.
        is_reflection_equivariant: Whether the network commutes with the reflection of `spec.reflection_sign` by
            construction.
        build_paper: Like `build`, for the architecture of the MoNO paper, or None if the paper has no such network.
    """

    build: NetworkBuilder
    size: int | None = 28_000
    precision: float = 2e-5
    loss_weighting: SpectralLossWeighting = DEFAULT_LOSS_WEIGHTING
    optimizer: Literal["soap", "gauss-newton"] = "soap"
    is_reflection_equivariant: bool = False
    build_paper: NetworkBuilder | None = None
