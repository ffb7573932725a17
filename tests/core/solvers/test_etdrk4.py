"""The PDE solver, and the trajectories that are generated with it."""

import h5py
import numpy as np
import pytest
import torch

import core
from core import registry
from core.data.datasets.simulated import SimulatedDataset, load_equation
from core.solvers.etdrk4 import ETDRK4


def advance_with_substep(equation, u, *, duration, substep):
    """Advance the fields `u`, of shape (batch, fields, points), on their own grid."""
    point_count = u.shape[-1]
    spectrum = torch.fft.rfft(torch.as_tensor(u).double(), norm="forward")
    solver = ETDRK4(equation, point_count=point_count, dt=duration, max_substep=substep, device=spectrum.device)
    return torch.fft.irfft(solver.step(spectrum), point_count, norm="forward").numpy()


def test_etdrk4_convergence_order():
    equation = load_equation("ks", {})
    initial_state = equation.start(np.random.default_rng(0), 64)[None]
    reference = advance_with_substep(equation, initial_state, duration=2.0, substep=2**-10)

    errors = []
    for substep in (2**-4, 2**-5, 2**-6):
        final_state = advance_with_substep(equation, initial_state, duration=2.0, substep=substep)
        errors.append(np.abs(final_state - reference).max())

    observed_orders = np.log2(np.divide(errors[:-1], errors[1:]))
    assert observed_orders == pytest.approx(4, abs=0.25)


@pytest.mark.parametrize("name", registry.EQUATIONS)
def test_generate_matches_solution_with_fine_substep(name):
    u = core.generate(name, trajectories=2, seed=0, t_end=6, progress=False).reshape(2, 31, -1, 256)

    expected = advance_with_substep(load_equation(name, {}), u[:, 25], duration=1.0, substep=0.002)

    assert np.linalg.norm(u[:, 30] - expected) < 1e-6 * np.linalg.norm(expected)


def test_generate_writes_lpsda_layout(ks_file):
    with h5py.File(ks_file) as file:
        shapes = {name: dataset.shape for name, dataset in file["train"].items()}

        assert shapes == {"pde_81-256": (10, 81, 256), "x": (10, 256), "t": (10, 81), "dx": (10,), "dt": (10,)}
        assert file["train/dt"][0] == 0.2
        assert file["train/dx"][0] == 0.25


def test_generate_is_determined_by_seed():
    def generate_with_seed(seed):
        return core.generate("burgers", trajectories=1, t_end=1, seed=seed, progress=False)

    trajectories = generate_with_seed(1)

    assert np.array_equal(trajectories, generate_with_seed(1))
    assert not np.allclose(trajectories, generate_with_seed(2))


def test_simulated_dataset_splits_have_different_initial_states():
    dataset = SimulatedDataset("burgers", {"nu": 2})

    train_trajectories = dataset.read_trajectories("train", range(2))
    valid_trajectories = dataset.read_trajectories("valid", range(2))

    assert not np.allclose(train_trajectories[:, 0], valid_trajectories[:, 0])
