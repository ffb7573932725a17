"""Short training runs for the tests of time steppers."""

import core


def train_stepper(data, *, steps=3, **settings):
    return core.train(data, steps=steps, progress=False, **settings)
