import re

import pytest

from core.tasks.pde_stepper.formatting import format_comparison


@pytest.mark.parametrize(
    ("correlation_time", "interval", "pattern"),
    [
        (90, [85, 95], "^B lasted longer than A.* 90 against 70.*exceeds"),
        (72, [67, 77], "^B lasted longer than A.*within"),
        (50, [45, 55], "^A lasted longer than B.*exceeds"),
        (None, [None, None], "^B lasted longer than A.*over 200"),
        (70, [65, 75], "^Neither lasted longer.* 70"),
    ],
)
def test_format_comparison_follows_metrics(correlation_time, interval, pattern):
    metrics_a = {"hct_0.9": 70, "hct_0.9_interval": [65, 75], "horizon": 200, "trajectories": 10}
    metrics_b = {"hct_0.9": correlation_time, "hct_0.9_interval": interval, "horizon": 200, "trajectories": 10}
    assert re.search(pattern, format_comparison({"A": metrics_a, "B": metrics_b}))


@pytest.mark.parametrize("trajectory_count", [1, 9])
def test_format_comparison_omits_uncertainty_for_few_trajectories(trajectory_count):
    common_metrics = {"horizon": 200, "trajectories": trajectory_count}
    metrics_a = {"hct_0.9": 70, "hct_0.9_interval": [70, 70], **common_metrics}
    metrics_b = {"hct_0.9": 90, "hct_0.9_interval": [90, 90], **common_metrics}
    text = format_comparison({"A": metrics_a, "B": metrics_b})

    assert "uncertainty" not in text
    assert text.endswith(f"at least 10 test trajectories, and this data has {trajectory_count}.")


@pytest.mark.parametrize("correlation_time", [18, None])
def test_format_comparison_names_no_winner_beyond_common_horizon(correlation_time):
    metrics_a = {"hct_0.9": correlation_time, "hct_0.9_interval": [18, None], "horizon": 20, "trajectories": 10}
    metrics_b = {"hct_0.9": None, "hct_0.9_interval": [None, None], "horizon": 17, "trajectories": 10}
    assert re.search("^Neither lasted longer.*horizon of 17", format_comparison({"A": metrics_a, "B": metrics_b}))
