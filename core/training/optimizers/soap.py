"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each parameter's gradient covariances."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypedDict, overload

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.optimizer import ParamsT

BASIS_UPDATE_INTERVAL = 20  # In steps.
EARLY_STEP_LIMIT = 10  # Below this step, the bases are updated on every step.
MAX_PRECONDITIONED_AXIS_LENGTH = 512
EPSILON = 1e-12

# torch decorates this method so that its first call imports torch._dynamo and SymPy, which would delay the first
# training step by a second or more. The decorator only matters inside torch.compile.
_add_param_group_without_dynamo = inspect.unwrap(Optimizer.add_param_group)


class StackState(TypedDict):
    """The optimizer state of one stack. Axis 0 of every tensor indexes the parameters of the stack.

    Attributes:
        step: The number of calls to `SOAP.step`.
        exp_avg: The moving average of the gradient, in the eigenbasis.
        exp_avg_sq: The moving average of the squared gradient, in the eigenbasis.
        covariances: For each axis of the parameter, the moving average of the gradient's covariance along it, of
            shape (stack size, axis length, axis length), or None if the axis is not preconditioned.
        bases: The approximate eigenvectors of `covariances`, as columns, in order of decreasing eigenvalue.
    """

    step: int
    exp_avg: Tensor
    exp_avg_sq: Tensor
    covariances: list[Tensor | None]
    bases: list[Tensor | None]


class SOAP(Optimizer):
    """The SOAP optimizer, batched over parameters of equal shape.

    For a matrix with gradient G, let Q_L and Q_R be the eigenvectors of the moving averages of G Gᵀ and Gᵀ G. The
    update is Q_L · adam(Q_Lᵀ G Q_R) · Q_Rᵀ, and other ranks have one such basis per axis. The first call to `step`
    only initializes the bases.

    Within a parameter group, parameters with equal shape, dtype and device form a stack, which is updated by batched
    operations; otherwise Python overhead dominates the step of a small network. `state` holds one `StackState` per
    stack, under the stack's first parameter.

    The steps equal those of `pytorch_optimizer.SOAP` with weight_decay=0, eps=1e-12, precondition_1d=True,
    precondition_frequency=20 and max_precondition_dim=512, except for these deliberate differences:

    - A covariance starts as G Gᵀ of the first gradient, not as (1 - beta2) times that.
    - The bases are also updated on each of the first 9 steps, since one gradient determines them poorly.
    - The QR decomposition is computed in the parameter's dtype, not in float32.
    - An entry whose gradient is exactly zero is not updated. A missing gradient counts as zero.
    - A complex parameter is supported, as a real one with a last axis of length 2.

    Args:
        params: The parameters, or dictionaries that define parameter groups.
        lr: The learning rate.
        betas: The decay rates of the first moment, and of the second moment and the covariances.
    """

    def __init__(self, params: ParamsT, lr: float = 3e-3, *, betas: tuple[float, float] = (0.95, 0.99)) -> None:
        if lr < 0:
            raise ValueError(f"lr must be at least 0; got {lr}.")
        if not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"betas must be in [0, 1); got {betas}.")

        self._stacks_by_group: list[list[list[Tensor]]] = []
        super().__init__(params, {"lr": lr, "betas": betas})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._stacks_by_group = [_group_into_stacks(group["params"]) for group in self.param_groups]

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add a parameter group. Its parameters are stacked only with each other."""
        _add_param_group_without_dynamo(self, param_group)
        self._stacks_by_group.append(_group_into_stacks(param_group["params"]))

    def get_stacks(self) -> list[list[Tensor]]:
        """Return the parameters of each stack, in the order of the stacks' first parameters."""
        return [stack for stacks in self._stacks_by_group for stack in stacks]

    @overload
    def step(self, closure: None = None) -> None: ...

    @overload
    def step(self, closure: Callable[[], float]) -> float: ...

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> float | None:
        """Update the parameters from their gradients.

        Args:
            closure: Computes the loss and the gradients before the update.

        Returns:
            The result of `closure`, or None.
        """
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()

        for group, stacks in zip(self.param_groups, self._stacks_by_group):
            gradients = [_stack_gradients(stack) for stack in stacks]
            for stack, gradient in zip(stacks, gradients):
                state = self.state.get(stack[0])
                if state:
                    _update_stack(stack, gradient, state, group["lr"], group["betas"])
                else:
                    self.state[stack[0]] = _initialize_state(gradient)

        return loss


def _group_into_stacks(parameters: Iterable[Tensor]) -> list[list[Tensor]]:
    stacks = defaultdict(list)
    for parameter in parameters:
        stacks[parameter.shape, parameter.dtype, parameter.device].append(parameter)
    return list(stacks.values())


def _stack_gradients(stack: list[Tensor]) -> Tensor:
    gradients = [torch.zeros_like(parameter) if parameter.grad is None else parameter.grad for parameter in stack]
    return _view_as_real(torch.stack(gradients))


def _view_as_real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def _matricize(stacked: Tensor, axis: int) -> Tensor:
    """Reshape to (stack size, length of `axis`, product of the other lengths)."""
    shape = stacked.shape
    return stacked.movedim(axis, 1).reshape(shape[0], shape[axis], -1)


def _initialize_state(gradient: Tensor) -> StackState:
    covariances: list[Tensor | None] = []
    bases: list[Tensor | None] = []

    for axis in range(1, gradient.dim()):
        if 1 < gradient.shape[axis] <= MAX_PRECONDITIONED_AXIS_LENGTH:
            rows = _matricize(gradient, axis)
            covariance = rows @ rows.mT
            covariances.append(covariance)
            bases.append(_compute_eigenbasis(covariance))
        else:
            covariances.append(None)
            bases.append(None)

    return StackState(
        step=1,
        exp_avg=torch.zeros_like(gradient),
        exp_avg_sq=torch.zeros_like(gradient),
        covariances=covariances,
        bases=bases,
    )


def _compute_eigenbasis(covariance: Tensor) -> Tensor:
    """Return the eigenvectors as columns, by decreasing eigenvalue. A non-finite entry does not raise an error."""
    eigenvectors = torch.linalg.eigh(covariance.double().nan_to_num()).eigenvectors
    return eigenvectors.flip(2).to(covariance.dtype).contiguous()  # As after a resume, so that the rounding is equal.


def _update_stack(
    stack: list[Tensor], gradient: Tensor, state: StackState, learning_rate: float, betas: tuple[float, float]
) -> None:
    beta1, beta2 = betas
    step = state["step"]  # The first update has step 1, because the call before it only initialized the state.
    state["step"] = step + 1

    rotated_gradient = _rotate(gradient, state["bases"])
    state["exp_avg"].lerp_(rotated_gradient, 1 - beta1)
    state["exp_avg_sq"].lerp_(rotated_gradient.square(), 1 - beta2)

    denominator = state["exp_avg_sq"].sqrt().add_(EPSILON)
    update = _rotate(state["exp_avg"] / denominator, state["bases"], inverse=True)
    update *= gradient.bool()  # Otherwise rounding in the rotations makes weights with zero gradient drift.

    step_size = learning_rate * (1 - beta2**step) ** 0.5 / (1 - beta1**step)
    real_parameters = [_view_as_real(parameter) for parameter in stack]
    torch._foreach_add_(real_parameters, update.unbind(), alpha=-step_size)

    _update_covariances(state, gradient, beta2)
    if step < EARLY_STEP_LIMIT or step % BASIS_UPDATE_INTERVAL == 0:
        _update_bases(state)


def _rotate(stacked: Tensor, bases: list[Tensor | None], *, inverse: bool = False) -> Tensor:
    """Transform into the eigenbasis along every axis, or back if `inverse`."""
    shape = stacked.shape

    # Each iteration moves one axis to the end, so after the last one the axes are in their original order.
    for axis_length, basis in zip(shape[1:], bases):
        stacked = stacked.reshape(shape[0], axis_length, -1).mT
        if basis is not None:
            stacked = torch.bmm(stacked, basis.mT if inverse else basis)

    return stacked.reshape(shape)


def _update_covariances(state: StackState, gradient: Tensor, decay: float) -> None:
    for axis, covariance in enumerate(state["covariances"], start=1):
        if covariance is not None:
            rows = _matricize(gradient, axis)
            covariance.baddbmm_(rows, rows.mT, beta=decay, alpha=1 - decay)


def _update_bases(state: StackState) -> None:
    """Apply one step of subspace iteration to each basis, and transfer the moments to the new bases."""
    bases = state["bases"]
    unrotated_exp_avg = _rotate(state["exp_avg"], bases, inverse=True)

    for index, (covariance, basis) in enumerate(zip(state["covariances"], bases)):
        if covariance is None or basis is None:
            continue

        power_iterate = covariance @ basis
        eigenvalues = (power_iterate * basis).sum(dim=1)
        order = eigenvalues.argsort(dim=1, descending=True)
        sorted_iterate = power_iterate.take_along_dim(order[:, None], dim=2)
        bases[index] = torch.linalg.qr(sorted_iterate).Q.contiguous()

        # The second moment cannot be rotated, so it only follows the new order of the eigenvectors.
        state["exp_avg_sq"] = _permute_along_axis(state["exp_avg_sq"], order, axis=index + 1)

    state["exp_avg"] = _rotate(unrotated_exp_avg, bases).contiguous()


def _permute_along_axis(stacked: Tensor, order: Tensor, *, axis: int) -> Tensor:
    """Reorder `axis` of each parameter by its own row of `order`, of shape (stack size, axis length)."""
    index_shape = [1] * stacked.dim()
    index_shape[0] = len(order)
    index_shape[axis] = -1
    return stacked.take_along_dim(order.view(index_shape), dim=axis)
