"""A network that receives past frames as additional channels."""

import torch
from torch import nn

from core.operators.history import HistoryNetwork
from core.operators.layers.types import Field, Frames


class Stacked(HistoryNetwork):
    """backbone([w · (u₁ - uₙ), ..., w · (uₙ₋₁ - uₙ), uₙ]) for frames u₁ to uₙ, where w is `history_weight`.

    It maps (batch, history, fields, points), oldest frame first, to (batch, fields, points).

    Args:
        backbone: A module from (batch, history · fields, points) to (batch, fields, points).
    """

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, frames: Frames) -> Field:
        if frames.shape[1] > 1:
            newest_frame = frames[:, -1:]
            differences = frames[:, :-1] - newest_frame
            frames = torch.cat([self.history_weight * differences, newest_frame], dim=1)

        return self.backbone(frames.flatten(1, 2))
