"""Conversion of optimizer state to and from the form that a run's checkpoint stores."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from core.training.optimizers.soap import SOAP, StackState


def serialize_optimizer_state(optimizer: Optimizer) -> dict[str, Any]:
    """Return the state of `optimizer` in format 1. The tensors are not copied.

    Returns:
        For `SOAP`, {"steps", "stacks"}, which has one step count, so every parameter group must have been added
        before the first step. For any other optimizer, its `state_dict()`: {"state", "param_groups"}.
    """
    if isinstance(optimizer, SOAP):
        return _serialize_soap_state(optimizer)
    return optimizer.state_dict()


def restore_optimizer_state(optimizer: Optimizer, stored: Mapping[str, Any]) -> None:
    """Load the result of `serialize_optimizer_state`, moving each tensor to its parameter's device.

    Args:
        optimizer: An optimizer of the same type, over parameters of the same shapes and order.
        stored: The stored state. If it has no "param_groups", the optimizer keeps its hyperparameters.
    """
    if isinstance(optimizer, SOAP):
        _restore_soap_state(optimizer, stored)
        return

    # JSON turns the parameter indices into strings.
    state = {int(index): parameter_state for index, parameter_state in stored["state"].items()}
    param_groups = stored.get("param_groups") or optimizer.state_dict()["param_groups"]
    optimizer.load_state_dict({"state": state, "param_groups": param_groups})


def _serialize_soap_state(optimizer: SOAP) -> dict[str, Any]:
    step_count = 0
    stored_stacks = []

    for stack in optimizer.get_stacks():
        state = optimizer.state.get(stack[0])
        if not state:
            continue

        step_count = state["step"]
        stored_stack = {
            "mean": state["exp_avg"],
            "square": state["exp_avg_sq"],
            "covariances": list(state["covariances"]),
            "bases": list(state["bases"]),
        }
        stored_stacks.append(stored_stack)

    return {"steps": step_count, "stacks": stored_stacks}


def _restore_soap_state(optimizer: SOAP, stored: Mapping[str, Any]) -> None:
    optimizer.state.clear()

    for stack, stored_stack in zip(optimizer.get_stacks(), stored["stacks"]):
        device = stack[0].device
        optimizer.state[stack[0]] = StackState(
            step=stored["steps"],
            exp_avg=stored_stack["mean"].to(device),
            exp_avg_sq=stored_stack["square"].to(device),
            covariances=_move_matrices(stored_stack["covariances"], device),
            bases=_move_matrices(stored_stack["bases"], device),
        )


def _move_matrices(matrices: list[Tensor | None], device: torch.device) -> list[Tensor | None]:
    return [None if matrix is None else matrix.to(device) for matrix in matrices]
