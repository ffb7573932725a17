"""A trajectory network whose operator acts on a time grid of its own, which need not be uniform."""

from collections.abc import Callable

import torch
from jaxtyping import Float
from torch import Tensor, nn

from core.operators.blocks import BlockOperator
from core.operators.trajectory import TrajectoryNetwork

INPUT_HALF_RANGE = 3.0  # The operator reads the times from 0 to t_end as -3 to 3.
STENCIL_SIZE = 4  # Cubic interpolation.


class GriddedTrajectoryNetwork(TrajectoryNetwork):
    """Applies a float32 operator to the times `grid`, and interpolates its output to the times `t`, in float64.

    Args:
        build_operator: Returns an untrained operator for a grid of the given size.
        t_end: The last time of `t`.
        point_count: The size of `t`.
        grid_size: The initial size of `grid`.

    Attributes:
        grid: The increasing times at which the operator is evaluated. They start at 0, and may continue past `t_end`.
        origin: For each state, the value for which the operator's output is 0; of its logarithm, if it is logarithmic.
        unit: For each state, the change of that value per unit of the operator's output.
    """

    grid: Tensor

    def __init__(
        self, build_operator: Callable[[int], BlockOperator], t_end: float, point_count: int, *, grid_size: int
    ) -> None:
        super().__init__(build_operator(grid_size), t_end, point_count)
        self._build_operator = build_operator
        self.grid = nn.Buffer(torch.linspace(0, t_end, grid_size, dtype=torch.float64))

        self.shift = nn.Buffer(self.shift.double())
        self.origin = nn.Buffer(torch.zeros_like(self.shift))
        self.unit = nn.Buffer(torch.ones_like(self.shift))
        self.register_load_state_dict_pre_hook(_resize_grid_before_loading)

    @torch.no_grad()
    def set_grid(self, grid: Tensor) -> None:
        """Replace `grid`. If its size changes, `operator` is rebuilt, and keeps the weights that both sizes have."""
        if len(grid) != len(self.grid):
            operator = self._build_operator(len(grid)).to(self.t.device)
            for weight, old_weight in zip(operator.parameters(), self.operator.parameters()):
                overlap = tuple(slice(min(lengths)) for lengths in zip(weight.shape, old_weight.shape))
                weight[overlap] = old_weight[overlap]
            self.operator = operator

        self.grid = grid.to(self.t, copy=True)

    def compute_lifted_input(self) -> Float[Tensor, "grid 1 width"]:
        """Return the input of the operator's first block: the lifted times of `grid`."""
        inputs = INPUT_HALF_RANGE * (2 * self.grid / self.t_end - 1)
        return self.operator.lift(inputs.float()[:, None, None])

    def evaluate_operator(self, t: Float[Tensor, "times"]) -> Float[Tensor, "times states"]:
        """Return the operator's output at the times `t`, with `steps` but without `origin` and `unit`."""
        grid_outputs = self.operator.forward_lifted(self.compute_lifted_input())[:, 0]
        outputs = interpolate_cubic(self.grid, grid_outputs.double(), t)
        return outputs if self.steps is None else outputs + self.steps(t)

    def compute_outputs(self) -> Float[Tensor, "points states"]:
        return self.origin + self.unit * self.evaluate_operator(self.t)


def interpolate_cubic(
    grid: Float[Tensor, "grid"], values: Float[Tensor, "grid channels"], t: Float[Tensor, "times"]
) -> Float[Tensor, "times channels"]:
    """Evaluate, at each time, the cubic through the four nearest points. It is differentiable by `values`.

    Args:
        grid: Increasing times, of shape (grid,).
        values: The values at `grid`, of shape (grid, channels).
        t: The times to interpolate to, of shape (times,).

    Returns:
        Shape (times, channels).
    """
    first_indices = (torch.searchsorted(grid, t) - STENCIL_SIZE // 2).clamp(0, len(grid) - STENCIL_SIZE)
    indices = first_indices[:, None] + torch.arange(STENCIL_SIZE, device=grid.device)
    nodes = grid[indices]

    # The Lagrange weight of node j is the product over k ≠ j of (t - nodeₖ) / (nodeⱼ - nodeₖ).
    factors = (t[:, None] - nodes)[:, None, :] / (nodes[:, :, None] - nodes[:, None, :])
    factors.diagonal(dim1=1, dim2=2).fill_(1)
    weights = factors.prod(dim=2)
    return torch.bmm(weights[:, None].to(values), values[indices])[:, 0]


def _resize_grid_before_loading(
    network: GriddedTrajectoryNetwork, state_dict: dict[str, Tensor], prefix: str, *_: object
) -> None:
    """Adopt the size of the stored grid, because `load_state_dict` requires equal shapes."""
    network.set_grid(state_dict[f"{prefix}grid"])
