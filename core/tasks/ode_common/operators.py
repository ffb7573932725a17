"""Construction of the operator inside a fit's or a family's network."""

from core import registry
from core.operators.blocks import BlockOperator
from core.tasks.ode_common.settings import NetworkSettings


def build_operator(
    settings: NetworkSettings, *, in_channels: int, out_channels: int, point_count: int, head_width: int
) -> BlockOperator:
    """Build the untrained operator that `settings.model` names.

    Args:
        settings: Resolved settings.
        in_channels: The number of input channels.
        out_channels: The number of output channels.
        point_count: The size of the grid on which the operator acts.
        head_width: The number of features that its output layer reads.
    """
    operator_class = registry.load_entry(registry.TRAJECTORY_MODELS, settings.model, "model")

    keywords = {"width": settings.width, "blocks": settings.blocks, "head": head_width}
    if settings.model in registry.WAVELET_MODELS:
        keywords |= {"points": point_count, "wavelet": settings.wavelet, "level_count": settings.levels}
    return operator_class(in_channels, out_channels, **keywords)
