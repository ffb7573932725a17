import numpy as np

import core
from tests.helpers.steppers import train_stepper


def test_stepper_learns_decay_of_nyquist_mode():
    """Explicit diffusion of steps on the grid, whose Nyquist mode shrinks to a fifth in each frame."""
    generator = np.random.default_rng(0)
    positions = np.arange(32) - generator.integers(32, size=(40, 1))
    frames = [(positions % 32 < 2 * generator.integers(3, 12, size=(40, 1)) + 1).astype(float)]
    for _ in range(3):
        u = frames[-1]
        frames.append(u + 0.2 * (np.roll(u, 1, axis=-1) - 2 * u + np.roll(u, -1, axis=-1)))
    trajectories = np.stack(frames, axis=1)

    run = train_stepper(trajectories, dt=1.0, periodic="yes", symmetries="shift", size=600, depth=1, steps=150)

    signs = (-1.0) ** np.arange(32)
    predicted = core.rollout(run, start=trajectories[-4:, :1], steps=1)[:, 0]
    np.testing.assert_allclose(predicted.reshape(4, 32) @ signs, trajectories[-4:, 1] @ signs, atol=0.05)
