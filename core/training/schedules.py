"""Learning-rate schedules.

Each is a pure function. A time budget has no step count known in advance, so torch's schedulers cannot follow it,
and a function has no state to store in a checkpoint.
"""

from torch.optim import Optimizer


def set_learning_rate(optimizer: Optimizer, learning_rate: float) -> None:
    """Set the learning rate of every parameter group of `optimizer`."""
    for group in optimizer.param_groups:
        group["lr"] = learning_rate


def compute_polynomial_decay(
    base_rate: float, *, step: int, warmup_step_count: int, progress: float, power: float
) -> float:
    """Return base_rate · min(1, step / warmup_step_count) · (1 - progress)^power.

    Args:
        base_rate: The learning rate without warm-up and decay.
        step: The number of the step to be taken, counted from 1.
        warmup_step_count: The length of the linear warm-up.
        progress: The fraction of the budget that has been used, in [0, 1].
        power: The exponent of the decay. 1 is linear.
    """
    warmup_factor = min(1, step / warmup_step_count)
    decay_factor = (1 - progress) ** power
    return base_rate * warmup_factor * decay_factor


def compute_step_decay(base_rate: float, *, step: int, halving_step_count: int) -> float:
    """Return base_rate · 0.5^⌊step / halving_step_count⌋.

    Args:
        base_rate: The learning rate at step 0.
        step: The number of steps taken so far.
        halving_step_count: The number of steps between halvings of the rate.
    """
    halving_count = step // halving_step_count
    return base_rate * 0.5**halving_count


def compute_inverse_time_decay(base_rate: float, *, step: int, decay_step_count: int) -> float:
    """Return base_rate / (1 + step / decay_step_count).

    Args:
        base_rate: The learning rate at step 0.
        step: The number of steps taken so far.
        decay_step_count: The step at which the rate is half of `base_rate`.
    """
    decay_factor = 1 / (1 + step / decay_step_count)
    return base_rate * decay_factor
