"""The frame from which the rollouts of a trajectory start. This module does not import torch."""

from core.tasks.pde_stepper.settings import MAX_HISTORY

COMMON_START_INDEX = MAX_HISTORY - 1
MIN_COMMON_START_FRAME_COUNT = 4 * MAX_HISTORY


def choose_start_index(frame_count: int, history: int) -> int:
    """Return the index of the last true frame that a rollout is given.

    It is the same for every `history`, so that models are comparable, unless `frame_count` is too small for that.
    """
    if frame_count >= MIN_COMMON_START_FRAME_COUNT:
        return COMMON_START_INDEX
    return history - 1
