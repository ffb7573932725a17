"""The last step of the `full` recipe: least squares for the weights of the output layer."""

import torch
from torch import Tensor

from core.operators.gridded_trajectory import GriddedTrajectoryNetwork, interpolate_cubic
from core.tasks.ode_fit.physics.error_estimate import ErrorEstimate, estimate_error
from core.tasks.ode_fit.physics.window import Window

RIDGES = (1e-8, 1e-10, 1e-12)  # Relative to the mean diagonal entry. The smallest may amplify float32 rounding errors.


@torch.no_grad()
def refit_output_layer(model: GriddedTrajectoryNetwork, window: Window) -> None:
    """Minimize the estimated error in `window` over the output layer of `model`, in place.

    The head's features are nearly collinear, so SOAP leaves part of this linear problem unsolved. Of the current
    weights and the solution for each of RIDGES, those with the smallest estimated error are kept.
    """
    t = model.t.new_tensor(window.t)

    def estimate_with(weights: Tensor) -> ErrorEstimate:
        set_output_weights(model, weights)
        return estimate_error(window, model.evaluate_operator(t), keeps_linearization=False)

    grid_features = model.operator.compute_features(model.compute_lifted_input())[:, 0].double()
    features = interpolate_cubic(model.grid, torch.nn.functional.pad(grid_features, (0, 1), value=1), t)

    weights = get_output_weights(model)
    estimate = estimate_with(weights)
    candidates = [weights - _solve_change(features, estimate, ridge) for ridge in RIDGES]

    best_norm = estimate.relative_errors.norm()
    for candidate in candidates:
        norm = estimate_with(candidate).relative_errors.norm()
        if candidate.isfinite().all() and norm < best_norm:
            weights = candidate
            best_norm = norm
    set_output_weights(model, weights)


def get_output_weights(model: GriddedTrajectoryNetwork) -> Tensor:
    """Return a copy of the output layer's matrix, with its bias as a last column, of shape (states, features + 1)."""
    layer = model.operator.output
    return torch.cat([layer.weight, layer.bias[:, None]], dim=1).detach()


@torch.no_grad()
def set_output_weights(model: GriddedTrajectoryNetwork, weights: Tensor) -> None:
    """Invert `get_output_weights`."""
    model.operator.output.weight.copy_(weights[:, :-1])
    model.operator.output.bias.copy_(weights[:, -1])


def _solve_change(features: Tensor, estimate: ErrorEstimate, ridge: float) -> Tensor:
    """Return the weights, (states, features), with which `features`, (nodes, features), best explain the errors."""
    changes = []
    for sensitivities, errors in zip(estimate.sensitivities.T, estimate.relative_errors.T):
        design = features * sensitivities[:, None]
        gram = design.T @ design
        gram.diagonal().add_(ridge * gram.diagonal().mean())
        changes.append(torch.linalg.solve_ex(gram, design.T @ errors).result)
    return torch.stack(changes)
