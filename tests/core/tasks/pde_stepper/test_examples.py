import numpy as np
import pytest

import core
from core.tasks.pde_stepper.data import open_dataset
from core.tasks.pde_stepper.examples import compute_example, read_example
from core.tasks.pde_stepper.settings import TrainSettings
from tests.helpers.steppers import train_stepper
from tests.helpers.trajectory_files import POSITIONS, TIMES, write_npz

VALIDATION_ROW = 10


def open_file(file_name, **settings):
    return open_dataset(TrainSettings(data=file_name, **settings))


@pytest.mark.parametrize("histories", [(1, 4), (4, 1)])
def test_examples_align_histories_on_short_trajectories(wave_trajectories, histories):
    u = wave_trajectories[:, :21]
    file_name = write_npz(u=u, t=5 + TIMES[:21])
    runs = {history: train_stepper(file_name, history=history) for history in histories}
    truth = u[VALIDATION_ROW]

    snapshots = {history: run.snapshot() for history, run in runs.items()}
    stored = read_example(open_file(file_name), dt=0.1, snapshots=snapshots)
    assert stored.t_start == pytest.approx(5)
    np.testing.assert_allclose(stored.truth[:, 0], truth, atol=1e-6)
    assert not stored.errors[4][:4].any()

    computed = compute_example(open_file(file_name), "valid", 0, dt=0.1, runs=runs)
    assert computed.t_start == pytest.approx(5.3)
    np.testing.assert_allclose(computed.errors[4], stored.errors[4][3:], atol=1e-5)
    np.testing.assert_allclose(computed.gates[4], stored.gates[4][3:], atol=1e-5)

    for history, run in runs.items():
        expected = core.rollout(run, start=truth[None, :4], steps=17)[0]
        rollout = computed.truth + computed.errors[history]
        np.testing.assert_allclose(rollout[1:, 0], expected, atol=1e-5)


def test_compute_example_accepts_fewer_frames_than_common_start(wave_trajectories):
    file_name = write_npz(u=wave_trajectories[:, :12], t=TIMES[:12])
    example = compute_example(open_file(file_name), "valid", 0, dt=0.4, runs={})
    np.testing.assert_array_equal(example.truth[:, 0], wave_trajectories[VALIDATION_ROW, :12:4])


def test_compute_example_has_full_resolution_of_downsampled_snapshot():
    run = core.show("ks-mono")
    dataset = open_file("ks")
    stored = read_example(dataset, dt=0.2, snapshots={"MoNO": run.snapshot()})
    computed = compute_example(dataset, "valid", 0, dt=0.2, runs={"MoNO": run})

    assert computed.truth.shape == (994, 1, 256)
    assert computed.t_start == pytest.approx(1.4)
    assert stored.t_start == pytest.approx(1.4)
    assert stored.dt == pytest.approx(0.6)
    np.testing.assert_allclose(computed.truth[:150:3, :, ::2], stored.truth[:50], atol=1e-3)
    np.testing.assert_allclose(computed.errors["MoNO"][:150:3, :, ::2], stored.errors["MoNO"][:50], atol=1e-3)


@pytest.mark.parametrize("direction", [1, -1])
def test_compute_example_uses_stored_coordinates(wave_trajectories, direction):
    positions = POSITIONS - np.pi
    file_name = write_npz(u=wave_trajectories[..., ::direction], t=100 + TIMES, x=positions[::direction])
    example = compute_example(open_file(file_name), "test", 0, dt=0.2, runs={})

    # The 20 frames at this step are too few for the common start.
    assert (example.t_start, example.dt) == pytest.approx((100, 0.2))
    assert (example.x_start, example.length) == pytest.approx((-np.pi, 2 * np.pi))
    np.testing.assert_array_equal(example.truth[:, 0], wave_trajectories[11, ::2])


def test_compute_example_offsets_times_of_split_in_time(wave_trajectories):
    file_name = write_npz(u=wave_trajectories[0], t=100 + TIMES, x=POSITIONS)
    example = compute_example(open_file(file_name), "test", 0, dt=0.1, runs={})
    assert example.t_start == pytest.approx(100 + TIMES[36])
