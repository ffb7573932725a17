"""The right-hand side f(t, y) of an ODE system dy/dt = f(t, y), and its Jacobian, on tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from core.systems.language.compiler import CompiledFunction
from core.systems.ode.events import Event
from core.systems.ode.system import ODESystem
from core.tasks.ode_fit.physics.jump_schedule import JumpSchedule

Times = Float[Tensor, "points"]
States = Float[Tensor, "points states"]
Jacobians = Float[Tensor, "points states states"]


class TensorRHS:
    """Evaluates the right-hand side of `system` at many points at once, differentiably, and applies its events.

    Every time that a trainer uses is measured from the system's start time.

    Args:
        system: The equations.
        output_times: The times at which the fit is evaluated, from the start time, of shape (points,).
        device: The device of all tensors.
        dtype: The type of all tensors.

    Attributes:
        jumps: The known jumps of the states and of the right-hand side.
        initial_state: y(0), after any events at the start, of shape (states,).
    """

    def __init__(
        self, system: ODESystem, output_times: np.ndarray, device: torch.device, dtype: torch.dtype = torch.float64
    ) -> None:
        self.system = system
        self.state_count = system.state_count
        self.jumps = JumpSchedule.from_system(system, output_times)
        self._constants = torch.tensor(list(system.constants.values()), dtype=dtype, device=device).unbind()
        self._event_functions: dict[tuple[object, ...], CompiledFunction] = {}

        # At the edge of a jump, the right-hand side is then the one before the jump.
        self._time_offset = system.t_start - 2 * self.jumps.margin

        state = torch.tensor(system.initial_state, dtype=dtype, device=device)[None]
        for time, event in self.jumps.initial_events:
            state, _ = self.linearize_event(event, time, state)
        self.initial_state = state[0]

    def __call__(self, t: Times, y: States) -> States:
        """Return f(t, y) at each point."""
        compiled_rhs = self.system.compile_rhs(torch)
        return _stack_columns(compiled_rhs(t + self._time_offset, *y.unbind(1), *self._constants), t)

    def linearize(self, t: Times, y: States) -> tuple[States, Jacobians]:
        """Return f(t, y) and the Jacobian ∂f/∂y at each point.

        A non-finite entry of the Jacobian, such as the derivative of √y at 0, is replaced by 0.
        """
        return self._linearize_function(self.system.compile_rhs(torch, with_jacobian=True), t + self._time_offset, y)

    def linearize_event(self, event: Event, time: float, y: States) -> tuple[States, Jacobians]:
        """Return the states after `event` at the system's own `time`, for each row of `y`, and their Jacobians."""
        key = tuple(event.assignments.items())
        if key not in self._event_functions:
            self._event_functions[key] = self.system.compile_event(event, torch, with_jacobian=True)

        return self._linearize_function(self._event_functions[key], y.new_full((len(y),), time), y)

    def apply_events(self, edges: np.ndarray, y: States) -> tuple[States, dict[int, Tensor]]:
        """Execute the events of each interval of a mesh on the states at that interval's start.

        Args:
            edges: The increasing edges of the mesh, of shape (intervals + 1,). An event at an edge belongs to the
                interval after it.
            y: The states at `edges[:-1]`, of shape (intervals, states).

        Returns:
            The states after the events, of the same shape, and their derivative by the states before, of shape
            (states, states), for the index of each interval that has an event.
        """
        derivatives: dict[int, Tensor] = {}
        interval_indices = np.searchsorted(edges, self.jumps.event_times, side="right") - 1

        for (time, event), index in zip(self.jumps.events, interval_indices.tolist()):
            if 0 <= index < len(y):
                states, jacobians = self.linearize_event(event, time, y[index : index + 1])
                y = y.slice_scatter(states, start=index, end=index + 1)
                derivatives[index] = jacobians[0] @ derivatives[index] if index in derivatives else jacobians[0]
        return y, derivatives

    def _linearize_function(self, function: CompiledFunction, t: Times, y: States) -> tuple[States, Jacobians]:
        entries = function(t, *y.unbind(1), *self._constants)
        values = _stack_columns(entries[: self.state_count], t)

        # Most entries of a large system's Jacobian are the number 0.
        jacobian_entries = t.new_zeros(self.state_count**2, len(t))
        for index, entry in enumerate(entries[self.state_count :]):
            if isinstance(entry, Tensor) or entry != 0:
                jacobian_entries[index] = entry

        jacobians = jacobian_entries.nan_to_num_(nan=0.0, posinf=0.0, neginf=0.0).T.contiguous()
        return values, jacobians.unflatten(1, (self.state_count, self.state_count))


def _stack_columns(entries: Sequence[Any], t: Times) -> Tensor:
    """Return one column per entry, each of which is a number or a tensor that broadcasts to `t`."""
    columns = []
    for entry in entries:
        if isinstance(entry, Tensor):
            columns.append(entry.expand_as(t))
        else:
            columns.append(torch.full_like(t, entry))
    return torch.stack(columns, dim=1)
