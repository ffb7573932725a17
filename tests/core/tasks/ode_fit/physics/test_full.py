import copy

import numpy as np
import torch

import core
from core.execution.launch import create_run
from core.tasks.ode_fit.settings import FitSettings
from core.tasks.ode_fit.task import FitTask


def test_full_trainer_resumes_exactly_after_extending_grid(monkeypatch):
    monkeypatch.setattr("core.tasks.ode_fit.validation.MIN_INITIAL_GRID_SIZE", 96)
    run = create_run(FitSettings(recipe="full", wavelet="db2", blocks=2, points=64))
    task = FitTask(run, torch.device("cpu"))
    resumed_task = FitTask(run, torch.device("cpu"))

    for _ in range(15):
        task.trainer.step(0)
    assert len(task.model.grid) > len(resumed_task.model.grid)

    resumed_task.model.load_state_dict(task.model.state_dict())
    resumed_task.trainer.load_state_dict(copy.deepcopy(task.trainer.state_dict()))
    for _ in range(5):
        assert resumed_task.trainer.step(0.5) == task.trainer.step(0.5)


def test_full_trainer_refit_lowers_error(write_equations):
    path = write_equations("x' = cos(t)", "x(0) = 2", "t_end = 1")

    errors = []
    for refit_output in (False, True):
        run = core.fit(path, recipe="full", model="fno", blocks=1, steps=100, refit_output=refit_output, progress=False)
        t, y, _ = core.predict(run)
        errors.append(np.linalg.norm(y[:, 0] - 2 - np.sin(t)))

    assert errors[1] < errors[0] / 2
