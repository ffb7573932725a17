"""The mixture of neural operators: one expert per past frame, and a gate that weights their outputs."""

import itertools
from collections import deque
from collections.abc import Iterable, Sequence
from typing import cast

import torch
from jaxtyping import Float
from torch import Tensor, nn

from core.operators.history import HistoryNetwork, StepFunction
from core.operators.layers.types import Field, Frames

# The other logits start at 0. A larger value saturates the softmax, and the older experts then get no gradient.
INITIAL_NEWEST_FRAME_LOGIT = 1.0
# After training on one frame, the initial logit would halve the output of the only trained expert.
FADE_IN_NEWEST_FRAME_LOGIT = 3.0


class Gate(nn.Module):
    """A softmax over the frames, from a pointwise MLP of all frames whose hidden layer is averaged over the grid.

    It maps (batch, history, fields, points) to weights of shape (batch, history).
    """

    def __init__(self, history: int, field_count: int, hidden_width: int = 4) -> None:
        super().__init__()
        self.hidden = nn.Linear(history * field_count, hidden_width)
        self.logits = nn.Linear(hidden_width, history)

        nn.init.zeros_(self.logits.weight)
        nn.init.zeros_(self.logits.bias)
        self.logits.bias.data[-1] = INITIAL_NEWEST_FRAME_LOGIT

    def forward(self, frames: Frames) -> Float[Tensor, "batch history"]:
        values_by_point = frames.flatten(1, 2).mT
        features = nn.functional.gelu(self.hidden(values_by_point)).mean(dim=1)
        return self.logits(features).softmax(dim=1)


class MoNO(HistoryNetwork):
    """Σᵢ gate(frames)ᵢ · expertᵢ(frameᵢ).

    It maps (batch, history, fields, points), oldest frame first, to (batch, fields, points).

    Args:
        experts: One module per frame, each from (batch, fields, points) to the same shape. If `history` is given,
            it is instead a single module with history · fields output channels, which represents experts that share
            all layers but the last.
        field_count: The number of fields.
        history: The number of frames, for shared experts only.
        reads_pairs: Give each expert two consecutive frames, as the channels [older - newer, newer]. There is then
            one expert fewer than there are frames. A sum of one term per frame cannot multiply frames, which
            recovering a hidden field may require.

    Attributes:
        is_shared: Whether one module represents all experts.
        is_grouped: Whether the experts run as one vectorized call. That requires built-in networks that differ only
            in their parameters.
    """

    def __init__(
        self,
        experts: Sequence[nn.Module] | nn.Module,
        field_count: int = 1,
        history: int | None = None,
        *,
        reads_pairs: bool = False,
    ) -> None:
        super().__init__()
        self.is_shared = history is not None
        self.reads_pairs = reads_pairs
        if self.is_shared:
            self.experts = nn.ModuleList([cast(nn.Module, experts)])
        else:
            self.experts = nn.ModuleList(cast(Iterable[nn.Module], experts))

        self.expert_count = len(self.experts) if history is None else count_experts(history, reads_pairs=reads_pairs)
        self.gate = Gate(self.expert_count, 2 * field_count if reads_pairs else field_count)
        self.is_grouped = not self.is_shared and _can_group_experts(list(self.experts))

    def place(self, devices: Sequence[torch.device | str]) -> "MoNO":
        """Move the experts to `devices`, in round-robin order, and return this module.

        The gate does not move. The input must be on the gate's device, and the output is returned there.
        """
        for expert, device in zip(self.experts, itertools.cycle(devices)):
            expert.to(device)
        self.is_grouped = False
        return self

    def forward(self, frames: Frames) -> Field:
        inputs = self._build_expert_inputs(frames)
        if self.history_weight == 0:
            # For shared experts, the last channels are those of the newest frame.
            field_count = frames.shape[2]
            output = _call_on_expert_device(self.experts[-1], inputs[:, -1])
            return output[:, -field_count:].to(frames.device)

        return self._mix_expert_outputs(inputs, self._compute_expert_outputs(inputs))

    def prepare_fade_in(self) -> None:
        self.gate.logits.bias.data[-1] = FADE_IN_NEWEST_FRAME_LOGIT

    def make_rollout_step(self) -> StepFunction:
        """Return a step function that evaluates shared experts on the newest frame only.

        One call of the shared module gives a frame's output for every position in the history, so it is cached.
        """
        if not self.is_shared or self.history_weight == 0:
            return self

        # For each frame, the outputs of all experts, of shape (batch, experts, fields, points).
        cached_outputs: deque[Tensor] = deque(maxlen=self.expert_count)

        def predict_next_frame(frames: Frames) -> Field:
            inputs = self._build_expert_inputs(frames)
            new_inputs = inputs[:, -1:] if cached_outputs else inputs
            for new_input in new_inputs.unbind(1):
                cached_outputs.append(self.experts[0](new_input).unflatten(1, (self.expert_count, -1)))

            expert_outputs = [outputs[:, index] for index, outputs in enumerate(cached_outputs)]
            return self._mix_expert_outputs(inputs, torch.stack(expert_outputs, dim=1))

        return predict_next_frame

    def forward_consecutive(self, frames: Frames, run_length: int) -> Field:
        """Return `forward(frames)` for shared experts, in experts + run_length - 1 passes per `run_length` samples.

        Args:
            frames: Of shape (batch, history, fields, points). Within each group of `run_length` samples, the frames
                advance by one from a sample to the next.
            run_length: The size of the groups, which divides the batch size.
        """
        if self.history_weight == 0:
            return self(frames)

        inputs = self._build_expert_inputs(frames)
        groups = inputs.unflatten(0, (-1, run_length))
        sequences = torch.cat([groups[:, 0, :-1], groups[:, :, -1]], dim=1)

        # The axes are (group, frame, expert, fields, points), and sample j uses expert i of frame j + i.
        outputs = self.experts[0](sequences.flatten(0, 1))
        outputs = outputs.unflatten(0, sequences.shape[:2]).unflatten(2, (self.expert_count, -1))
        expert_outputs = outputs.unfold(1, self.expert_count, 1).diagonal(dim1=2, dim2=5).movedim(-1, 2)
        return self._mix_expert_outputs(inputs, expert_outputs.flatten(0, 1))

    def compute_gate_weights(self, frames: Frames) -> Float[Tensor, "batch history"]:
        """Compute the weight of each expert.

        Args:
            frames: Of shape (batch, history, fields, points).

        Returns:
            Weights of shape (batch, history), whose rows sum to 1. `history_weight` interpolates between the newest
            frame alone and the gate's output. The weight of a pair is at the index of its newer frame.
        """
        weights = self._compute_expert_weights(self._build_expert_inputs(frames))
        return nn.functional.pad(weights, (frames.shape[1] - self.expert_count, 0))

    def _build_expert_inputs(self, frames: Frames) -> Tensor:
        """Return the input of each expert, of shape (batch, experts, channels, points)."""
        if not self.reads_pairs:
            return frames

        differences = frames[:, :-1] - frames[:, 1:]
        return torch.cat([self.history_weight * differences, frames[:, 1:]], dim=2)

    def _compute_expert_weights(self, inputs: Tensor) -> Tensor:
        weights = self.gate(inputs)
        if self.history_weight >= 1:
            return weights

        newest_frame_only = torch.eye(self.expert_count, dtype=weights.dtype, device=weights.device)[-1]
        return torch.lerp(newest_frame_only, weights, self.history_weight)

    def _mix_expert_outputs(self, inputs: Tensor, expert_outputs: Tensor) -> Field:
        weights = self._compute_expert_weights(inputs)
        return (weights[..., None, None] * expert_outputs).sum(dim=1)

    def _compute_expert_outputs(self, frames: Tensor) -> Tensor:
        """Apply expert i to `frames[:, i]`, which is a frame or a pair."""
        if self.is_shared:
            return self._run_shared_experts(frames)
        if self.is_grouped and not torch.compiler.is_compiling():  # vmap would fix an exported batch size.
            return self._run_grouped_experts(frames)
        return self._run_separate_experts(frames)

    def _run_shared_experts(self, frames: Tensor) -> Tensor:
        outputs = self.experts[0](frames.flatten(0, 1))

        # The axes are (batch, frame, expert, fields, points), and only expert i of frame i is used.
        outputs = outputs.unflatten(0, frames.shape[:2]).unflatten(2, (self.expert_count, -1))
        return outputs.diagonal(dim1=1, dim2=2).movedim(-1, 1)

    def _run_grouped_experts(self, frames: Tensor) -> Tensor:
        parameters_by_expert = [dict(expert.named_parameters()) for expert in self.experts]
        stacked_parameters = {}
        for name in parameters_by_expert[0]:
            stacked_parameters[name] = torch.stack([parameters[name] for parameters in parameters_by_expert])

        def run_expert(parameters: dict[str, Tensor], frame: Tensor) -> Tensor:
            return torch.func.functional_call(self.experts[0], parameters, frame, tie_weights=False)

        return torch.vmap(run_expert, in_dims=(0, 1), out_dims=1)(stacked_parameters, frames)

    def _run_separate_experts(self, frames: Tensor) -> Tensor:
        # Every expert is launched before any output is copied back, so that the devices work concurrently.
        outputs = [_call_on_expert_device(expert, frame) for expert, frame in zip(self.experts, frames.unbind(1))]
        return torch.stack([output.to(frames.device) for output in outputs], dim=1)


def count_experts(history: int, *, reads_pairs: bool) -> int:
    """Return the number of experts of a MoNO that reads `history` frames."""
    return history - 1 if reads_pairs else history


def _call_on_expert_device(expert: nn.Module, frame: Tensor) -> Tensor:
    first_parameter = next(expert.parameters(), None)
    if first_parameter is not None:
        frame = frame.to(first_parameter.device)
    return expert(frame)


def _can_group_experts(experts: list[nn.Module]) -> bool:
    """Return whether the experts differ only in their parameters, which is known only for built-in networks."""
    is_built_in = type(experts[0]).__module__.startswith("core.operators")
    if not is_built_in:
        return False

    structure = _describe_structure(experts[0])
    return all(_describe_structure(expert) == structure for expert in experts[1:])


def _describe_structure(expert: nn.Module) -> list[object]:
    """Return everything but parameter values: module types, scalar attributes, parameter shapes and buffers."""
    description: list[object] = []

    for module in expert.modules():
        scalars = {name: value for name, value in vars(module).items() if isinstance(value, bool | int | float | str)}
        description.append((type(module), scalars))

    description.extend(parameter.shape for parameter in expert.parameters())
    description.extend(buffer.tolist() for buffer in expert.buffers() if not buffer.is_meta)
    return description
