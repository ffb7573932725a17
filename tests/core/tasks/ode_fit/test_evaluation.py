import numpy as np
import pytest

from core.solvers.ode import integrate_ode
from core.systems.ode.parser import parse_system
from core.tasks.ode_fit.evaluation import evaluate_trajectory


@pytest.mark.parametrize(
    ("errors", "expected_status", "expected_message"),
    [([1e-3, 0], "not converged", "The RMS error of T is 5.00% of its range."), ([1e-6, 1e-6], "finished", "")],
)
def test_evaluate_trajectory_judges_varying_states_by_their_range(errors, expected_status, expected_message):
    system = parse_system("T' = 0.01*cos(t)\nk' = 0\nT(0) = 300\nk(0) = 1")
    t = np.linspace(0, 2 * np.pi, 101)
    solution = integrate_ode(system, t)

    result = evaluate_trajectory(system, t, solution.y + errors, solution, reached_time=t[-1])

    assert result.status == expected_status
    assert result.message == expected_message
