import shutil
from pathlib import Path

import numpy as np
import pytest

import core
from core import plots
from core.plots.elements import has_data
from core.plots.runs import build_run_plots

STORED_RUNS_DIRECTORY = Path(__file__).parents[2] / "data" / "format-1"


@pytest.mark.parametrize("run_name", ["brusselator-fit", "brusselator-family", "ks-mono"])
def test_plot_functions_accept_a_run(run_name):
    run = core.show(run_name)
    function_names = set(run.task_spec.load_plots().builders)
    if run.settings.get("recipe") == "fast":
        function_names.remove("attention")

    for function_name in function_names:
        assert has_data(getattr(plots, function_name)(run)), function_name


def test_trajectories_of_a_fit_are_its_prediction():
    run = core.show("brusselator-fit")
    t, y, names = core.predict(run)

    curves = {curve.label: curve for curve in plots.trajectories(run)}

    np.testing.assert_allclose(curves[f"MAWNO: {names[1]}"].array(), np.column_stack([t, y[:, 1]]), rtol=1e-5)


def test_plot_function_rejects_another_kind_of_run():
    with pytest.raises(core.InputError, match="is a fit, which has no spectra plot; use one of: trajectories"):
        plots.spectra(core.show("brusselator-fit"))


def test_build_run_plots_needs_no_data_file(tmp_path):
    directory = shutil.copytree(STORED_RUNS_DIRECTORY / "train", tmp_path / "train")
    expected_rollout = build_run_plots(core.show(directory))["rollout"]
    (directory / "data.npy").unlink()

    rollout = build_run_plots(core.show(directory))["rollout"]

    np.testing.assert_array_equal(rollout.data, expected_rollout.data)
