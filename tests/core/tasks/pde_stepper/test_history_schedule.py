import pytest
import torch
from torch import nn

from core.operators.mono import MoNO
from core.operators.stacked import Stacked
from core.tasks.pde_stepper.history_schedule import MAX_TRIAL_STEP_COUNT, HistorySchedule


def record_weights(schedule, step_indices, step_count):
    weights = []
    for index in step_indices:
        schedule.update_weight(index / step_count)
        weights.append(schedule.network.history_weight)
    return weights


def make_schedule(grow, error):
    return HistorySchedule(Stacked(nn.Identity()), grow, lambda: error)


@pytest.mark.parametrize(
    ("grow", "error", "step_count", "expected_first_step"),
    [
        pytest.param(None, 0.01, 2000, 1401, id="one frame suffices"),
        pytest.param(None, 0.1, 2000, MAX_TRIAL_STEP_COUNT, id="trial ends by steps"),
        pytest.param(None, 0.1, 100, 25, id="trial ends by budget"),
        pytest.param(0.0, 0.01, 100, 0, id="explicit zero"),
        pytest.param(0.5, 0.1, 100, 51, id="explicit fraction"),
    ],
)
def test_history_schedule_first_step_with_history(grow, error, step_count, expected_first_step):
    weights = record_weights(make_schedule(grow, error), range(step_count), step_count)

    assert weights.count(0) == expected_first_step
    assert weights[-1] == 1


@pytest.mark.parametrize("error", [0.01, 0.1])
@pytest.mark.parametrize("stop_index", [10, 400])
def test_history_schedule_resumes_from_state_dict(error, stop_index):
    expected = record_weights(make_schedule(None, error), range(2000), 2000)
    stopped = make_schedule(None, error)
    record_weights(stopped, range(stop_index), 2000)

    resumed = make_schedule(None, error)
    resumed.load_state_dict(stopped.state_dict())

    assert record_weights(resumed, range(stop_index, 2000), 2000) == expected[stop_index:]


@pytest.mark.parametrize(("error", "expected_logit"), [(0.01, 3.0), (0.1, 1.0)])
def test_history_schedule_favors_newest_expert_only_after_long_single_frame_training(error, expected_logit):
    mono = MoNO(nn.Conv1d(1, 2, 1), history=2)
    record_weights(HistorySchedule(mono, None, lambda: error), range(200), 200)

    weights = mono.compute_gate_weights(torch.zeros(1, 2, 1, 8))

    torch.testing.assert_close(weights[0], torch.tensor([0.0, expected_logit]).softmax(dim=0))
