"""The built-in PDEs, compared with exact solutions and with the symmetries that they declare."""

import numpy as np
import pytest

import core
from core import registry
from core.data.datasets.simulated import load_equation
from tests.helpers.systems import advance_pde

POINT_COUNT = 256
GRID = np.linspace(0, 64, POINT_COUNT, endpoint=False)


def test_burgers_matches_cole_hopf_solution():
    viscosity = 0.4
    wavenumber = 2 * np.pi / 16

    def compute_exact_solution(t):
        amplitude = 0.9 * np.exp(-viscosity * wavenumber**2 * t)
        numerator = 2 * viscosity * wavenumber * amplitude * np.sin(wavenumber * GRID)
        denominator = 1 + amplitude * np.cos(wavenumber * GRID)
        return (numerator / denominator)[None]

    final_state = advance_pde(load_equation("burgers", {}), compute_exact_solution(0), 5.0)

    np.testing.assert_allclose(final_state, compute_exact_solution(5), atol=1e-6)


def test_kdv_matches_soliton_solution():
    speed = 0.5
    initial_position = 31

    def compute_exact_solution(t):
        offsets = GRID - initial_position - speed * t
        return (3 * speed / np.cosh(speed**0.5 / 2 * offsets) ** 2)[None]

    final_state = advance_pde(load_equation("kdv", {}), compute_exact_solution(0), 4.0)

    np.testing.assert_allclose(final_state, compute_exact_solution(4), atol=1e-6)


def test_brusselator_uniform_state_matches_ode():
    _, y, _ = core.solve("brusselator", t_end=8)
    initial_state = np.tile(y[0][:, None], POINT_COUNT)

    final_state = advance_pde(load_equation("brusselator-pde", {}), initial_state, 8.0)

    np.testing.assert_allclose(final_state[:, 7], y[-1], rtol=1e-5)


@pytest.mark.parametrize("name", registry.EQUATIONS)
def test_equation_has_exactly_its_declared_symmetries(name):
    equation = load_equation(name, {})
    initial_state = equation.start(np.random.default_rng(1), POINT_COUNT) + 0.1
    final_state = advance_pde(equation, initial_state, 1.0)

    for sign in (-1, 1):
        final_state_of_reflection = advance_pde(equation, sign * initial_state[:, ::-1].copy(), 1.0)
        is_equivariant = np.allclose(final_state_of_reflection, sign * final_state[:, ::-1], atol=1e-5)
        assert is_equivariant == (equation.symmetries.reflection == sign)

    conserves_mean = np.allclose(final_state.mean(axis=1), initial_state.mean(axis=1), atol=1e-6)
    assert conserves_mean == equation.symmetries.conserves_mean
