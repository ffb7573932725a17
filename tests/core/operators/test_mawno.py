import pytest
import torch
from torch import nn

from core.operators import MAWNO
from core.operators.parameters import count_parameters
from tests.helpers.random_tensors import sample_normal


def test_detail_attention_matches_scaled_dot_product_attention():
    attention = MAWNO(1, 1, 512, width=4).double().blocks[0].spectral.on_detail
    detail = sample_normal(9, 1, 4)

    query, key, value = attention.query_key_value(detail[:, 0]).chunk(3, dim=1)
    expected = nn.functional.gelu(nn.functional.scaled_dot_product_attention(query, key, value))

    torch.testing.assert_close(attention(detail)[:, 0], expected)


def test_mawno_parameter_count_matches_paper():
    assert count_parameters(MAWNO(1, 2, 8192)) == pytest.approx(105_000, rel=0.01)
