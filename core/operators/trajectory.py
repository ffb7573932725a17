"""A network whose output is one trajectory: an operator applied to the time grid."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from core.operators.blocks import BlockOperator
from core.operators.ramps import sum_ramps


class OutputSteps(nn.Module):
    """A piecewise constant function of the time, with which a continuous operator can follow a system's events.

    Args:
        times: The times after which the steps apply, of shape (steps,).
        state_count: The number of states.

    Attributes:
        heights: The height of each step, of shape (steps, states).
    """

    def __init__(self, times: Tensor, state_count: int) -> None:
        super().__init__()
        self.times = nn.Buffer(times, persistent=False)
        self.heights = nn.Parameter(torch.zeros(len(times), state_count))

    def forward(self, t: Float[Tensor, "times"]) -> Float[Tensor, "times states"]:
        return (t[:, None] > self.times).to(self.heights) @ self.heights


class TrajectoryNetwork(nn.Module):
    """A module without arguments whose output, of shape (points, states), is the trajectory at the times `t`.

    Args:
        operator: Maps one input channel, the time, to one output channel per state.
        t_end: The last time of the grid. All times are measured from the system's start time.
        point_count: The number of times.

    Attributes:
        t: The uniform time grid from 0 to `t_end`.
        reached: The time up to which the fit is valid. After it, the output is NaN.
        logarithmic: For each state, whether the operator predicts log(state + shift) instead of the state.
        shift: For each logarithmic state, the offset inside the logarithm.
        ramp_shapes: The ramps, of shape (ramps, 3), that are further inputs of the lifting layer. The `fast` recipe
            adds them where the solution changes faster than the operator can represent.
        ramp_weight: The lifting weights of the ramps, of shape (ramps, width).
        steps: What is added to the operator's output after each event, or None.
    """

    ramp_shapes: Tensor

    def __init__(self, operator: BlockOperator, t_end: float, point_count: int) -> None:
        super().__init__()
        self.operator = operator
        self.t_end = t_end
        self.t = nn.Buffer(torch.linspace(0, t_end, point_count, dtype=torch.float64), persistent=False)
        self.reached = nn.Buffer(torch.tensor(torch.inf, dtype=torch.float64))

        state_count = operator.output.out_features
        self.logarithmic = nn.Buffer(torch.zeros(state_count, dtype=torch.bool))
        self.shift = nn.Buffer(torch.zeros(state_count))

        self.ramp_shapes = nn.Buffer(torch.zeros(0, 3))
        self.ramp_weight = nn.Parameter(torch.zeros(0, operator.lift.out_features))
        self.steps: OutputSteps | None = None
        self.register_load_state_dict_pre_hook(_resize_ramps_before_loading)

    def set_ramps(self, shapes: Tensor, weight: Tensor) -> None:
        """Replace the ramps with copies of `shapes`, (ramps, 3), and `weight`, (ramps, width)."""
        self.ramp_shapes = shapes.to(self.t, copy=True)
        self.ramp_weight.data = weight.to(self.t, copy=True)

    def compute_lifted_input(self) -> Float[Tensor, "points 1 width"]:
        """Return the input of the operator's first block: the lifted time plus the weighted ramps."""
        x = self.operator.lift(self.t[:, None])
        if len(self.ramp_shapes):
            x = x + sum_ramps(self.t, self.ramp_shapes, self.ramp_weight)
        return x[:, None]

    def compute_outputs(self) -> Float[Tensor, "points states"]:
        """Return the states at the times `t`, with log(state + shift) in place of each logarithmic one."""
        outputs = self.operator.forward_lifted(self.compute_lifted_input())[:, 0]
        return outputs if self.steps is None else outputs + self.steps(self.t)

    def forward(self) -> Float[Tensor, "points states"]:
        outputs = self.compute_outputs()

        # Masking before exp prevents an overflow in the other states, which would make the gradient NaN.
        exponentiated = (outputs * self.logarithmic).exp() - self.shift
        states = torch.where(self.logarithmic, exponentiated, outputs)
        return torch.where(self.t[:, None] <= self.reached, states, torch.nan)


def _resize_ramps_before_loading(
    network: TrajectoryNetwork, state_dict: dict[str, Tensor], prefix: str, *_: object
) -> None:
    """Adopt the stored number of ramps, because `load_state_dict` requires equal shapes."""
    network.set_ramps(state_dict[f"{prefix}ramp_shapes"], state_dict[f"{prefix}ramp_weight"])
