import pytest
import torch
from torch import nn

from core.operators import MoNO, TiedFNO, UNet
from tests.helpers.random_tensors import sample_normal


@pytest.mark.parametrize(
    ("build_expert", "is_grouped"),
    [
        pytest.param(lambda: UNet(1, 1, width=4), True, id="unet"),
        pytest.param(lambda: TiedFNO(1, 1, 32), True, id="tied-fno"),
        pytest.param(lambda: nn.Conv1d(1, 1, 1), False, id="conv1d"),
    ],
)
def test_mono_equals_gated_sum_of_experts(build_expert, is_grouped):
    mono = MoNO([build_expert() for _ in range(3)]).double()
    nn.init.normal_(mono.gate.logits.weight)
    frames = sample_normal(2, 3, 1, 32)

    weights = mono.compute_gate_weights(frames)
    expected = 0
    for index, expert in enumerate(mono.experts):
        expected = expected + weights[:, index, None, None] * expert(frames[:, index])

    assert mono.is_grouped == is_grouped
    torch.testing.assert_close(weights.sum(dim=1), torch.ones(2, dtype=torch.float64))
    torch.testing.assert_close(mono(frames), expected)


def test_mono_does_not_group_experts_with_different_structure():
    mono = MoNO([TiedFNO(1, 1, 32, iteration_count=2), TiedFNO(1, 1, 32, iteration_count=3)])

    assert not mono.is_grouped


def test_mono_with_pairs_equals_gated_sum_of_experts():
    mono = MoNO([UNet(2, 1, width=4) for _ in range(2)], reads_pairs=True).double()
    frames = sample_normal(2, 3, 1, 32)

    weights = mono.compute_gate_weights(frames)
    expected = 0
    for index, expert in enumerate(mono.experts, start=1):
        pair = torch.cat([frames[:, index - 1] - frames[:, index], frames[:, index]], dim=1)
        expected = expected + weights[:, index, None, None] * expert(pair)

    assert not weights[:, 0].any()
    torch.testing.assert_close(mono(frames), expected)


def build_shared_mono(reads_pairs):
    experts = UNet(4, 4) if reads_pairs else UNet(2, 6)
    return MoNO(experts, field_count=2, history=3, reads_pairs=reads_pairs).double()


@pytest.mark.parametrize("reads_pairs", [False, True])
def test_mono_rollout_step_matches_forward(reads_pairs):
    mono = build_shared_mono(reads_pairs)
    trajectory = sample_normal(2, 7, 2, 16)
    predict_next_frame = mono.make_rollout_step()

    for start in range(5):
        frames = trajectory[:, start : start + 3]
        torch.testing.assert_close(predict_next_frame(frames), mono(frames))


@pytest.mark.parametrize("reads_pairs", [False, True])
def test_mono_forward_consecutive_matches_forward(reads_pairs):
    mono = build_shared_mono(reads_pairs)
    nn.init.normal_(mono.gate.logits.weight)
    frames = sample_normal(2, 6, 2, 16).unfold(1, 3, 1).movedim(-1, 2).flatten(0, 1)

    torch.testing.assert_close(mono.forward_consecutive(frames, run_length=4), mono(frames))
