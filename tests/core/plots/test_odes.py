import numpy as np

from core import plots
from core.plots.elements import get_axis_ranges
from core.plots.metadata import get_metadata


def test_phase_portrait_omits_non_finite_and_overflowing_values():
    y = np.array([[1, 2], [2, 1], [np.inf, 1e300], [np.nan, np.nan]])

    plot = plots.phase_portrait({"Reference": (np.arange(4.0), y)}, ["x", "y"])

    _, (_, y_limit) = get_axis_ranges(plot)
    assert y_limit >= 2
    assert y_limit < 4
    np.testing.assert_array_equal(plot.values()[0]["y"], [2, 1, np.nan, np.nan])


def test_trajectories_gives_every_curve_its_own_style():
    curve = (np.arange(3.0), np.ones((3, 20)))
    names = [f"x{index}" for index in range(20)]

    plot = plots.trajectories(dict.fromkeys(["Reference", "MAWNO", "FNO"], curve), names)

    assert len({get_metadata(element).style for element in plot}) == 60


def test_error_over_time_shows_errors_above_the_default_range():
    plot = plots.error_over_time({"FNO": (np.arange(2.0), np.array([[1e-12], [500]]))}, np.ones(1), 1)

    _, (_, y_limit) = get_axis_ranges(plot)
    assert y_limit > 500
    np.testing.assert_array_equal(plot.values()[0]["y"], [1e-12, 500])
