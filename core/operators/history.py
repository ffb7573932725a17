"""The base class of networks that predict from several past frames."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor, nn

from core.operators.layers.types import Field, Frames

StepFunction = Callable[[Frames], Field]


class HistoryNetwork(nn.Module, ABC):
    """A network from (batch, history, fields, points), oldest frame first, to (batch, fields, points).

    Attributes:
        history_weight: The influence of the older frames, from 0 to 1. At 0 only the newest frame is used, so
            raising it during training turns a single-step model into one with history. It is in the `state_dict`.
    """

    history_weight: float = 1.0

    @abstractmethod
    def forward(self, frames: Frames) -> Field: ...

    def make_rollout_step(self) -> StepFunction:
        """Return a function that equals `forward`, provided that the frames advance by one between its calls.

        A subclass may override this to reuse work from earlier calls.
        """
        return self

    def prepare_fade_in(self) -> None:
        """Adapt a network that was trained on the newest frame alone, before `history_weight` rises from 0."""

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.history_weight, dtype=torch.float64, device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        self.history_weight = float(state)
