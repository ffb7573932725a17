"""The multiscale attention wavelet neural operator."""

import torch
from torch import Tensor, nn

from core.operators.backbone import Backbone
from core.operators.layers.types import Hidden
from core.operators.wno import WNO


class DetailAttention(nn.Module):
    """gelu(softmax(Q Kᵀ / √width) V): single-head self-attention across the positions of a detail band.

    The input and the output have the shape (positions, batch, width).
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query_key_value = nn.Linear(width, 3 * width, bias=False)

    def compute_attention(self, detail: Hidden) -> tuple[Tensor, Tensor]:
        """Compute the two factors of the attention output.

        Args:
            detail: Of shape (positions, batch, width).

        Returns:
            The attention weights, of shape (batch, positions, positions), and V, of shape (batch, positions, width).
        """
        query, key, value = self.query_key_value(detail.transpose(0, 1)).chunk(3, dim=-1)
        width = query.shape[-1]
        scores = query @ key.mT / width**0.5
        return scores.softmax(dim=-1), value

    def forward(self, detail: Hidden) -> Hidden:
        attention_weights, value = self.compute_attention(detail)
        attended = torch.bmm(attention_weights, value)
        return nn.functional.gelu(attended).transpose(0, 1)


class MAWNO(WNO):
    """A `WNO` that applies self-attention to the coarsest detail band before mixing it. It has the same arguments."""

    @staticmethod
    def build_detail_layer(width: int) -> nn.Module:
        return DetailAttention(width)


BACKBONE = Backbone(MAWNO.from_backbone_spec)
