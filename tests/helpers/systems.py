"""Helpers for the tests of ODE systems, PDEs and their solvers."""

import hypothesis
import numpy as np
import torch

from core.solvers.etdrk4 import solve_pde
from core.tasks.ode_fit.physics.rhs import TensorRHS

QUICK_HYPOTHESIS_SETTINGS = hypothesis.settings(derandomize=True, max_examples=60, deadline=None, database=None)


def evaluate_rhs(system, t, y):
    """Return the right-hand side of `system` at the time `t` and the state `y`, computed with NumPy."""
    return system.compile_rhs(np)(t, *y, *system.constants.values())


def linearize_at_start(system):
    """Return the right-hand side and its Jacobian at t = 0 and the initial state, computed with torch."""
    rhs = TensorRHS(system, np.array([0.0, 1.0]), torch.device("cpu"))
    t = torch.zeros(1, dtype=torch.float64)
    return rhs.linearize(t, rhs.initial_state[None])


def advance_pde(equation, initial_state, duration):
    """Return the solution at the time `duration`. It and `initial_state` have shape (fields, points)."""
    frames = solve_pde(equation, torch.tensor(initial_state)[None], frame_count=2, dt=duration)
    return frames[0, 1].numpy()
