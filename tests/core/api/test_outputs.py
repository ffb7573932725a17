"""`out` never replaces an input, or a file that a run needs."""

from pathlib import Path

import numpy as np
import pytest

import core
from core.api.outputs import resolve_output_path
from core.execution.launch import create_run
from core.tasks.pde_stepper.settings import TrainSettings
from tests.helpers.stored_runs import copy_stored_run
from tests.helpers.studies import DECAY_EQUATIONS, write_study_file


@pytest.fixture
def start_path(wave_trajectories):
    """The file start.npy, which symbolic.npy, hard.npy and the directory `linked` also lead to."""
    path = Path("start.npy")
    np.save(path, wave_trajectories)
    Path("symbolic.npy").symlink_to(path)
    Path("hard.npy").hardlink_to(path)
    Path("linked").symlink_to(Path.cwd())
    Path("child").mkdir()
    return path


@pytest.mark.parametrize("out", ["start.npy", "child/../start.npy", "symbolic.npy", "hard.npy", "linked/start.npy"])
def test_rollout_refuses_to_overwrite_start(start_path, run_cli, out):
    exit_code, _, stderr = run_cli(f"rollout ks-unet --start start.npy --steps 2 --out {out}")
    assert exit_code == 2
    assert "--out would overwrite the input" in stderr


def test_rollout_refuses_to_overwrite_mapped_start(start_path):
    start = np.asarray(np.load(start_path, mmap_mode="r"))[:2]
    with pytest.raises(core.InputError, match="would overwrite the input"):
        core.rollout("ks-unet", start=start, steps=2, out="hard.npy")


def test_generate_refuses_to_overwrite_data_of_run(ks_file):
    create_run(TrainSettings(data=ks_file, steps=1), name="mine")
    Path("linked.h5").symlink_to(ks_file)
    with pytest.raises(core.InputError, match="which run 'mine' needs"):
        core.generate("ks", trajectories=1, out="linked.h5")


def test_solve_refuses_to_overwrite_file_of_unlisted_run():
    directory = copy_stored_run("fit", "elsewhere")
    with pytest.raises(core.InputError, match="which run 'elsewhere' needs"):
        core.solve("mpf", out=Path(directory) / "snapshot.npz")


def test_study_refuses_to_overwrite_its_input():
    Path("results.csv").write_text(DECAY_EQUATIONS)
    Path("linked.ode").symlink_to("results.csv")
    path = write_study_file('steps = 1\nbase = {system = "linked.ode"}')
    with pytest.raises(core.InputError, match="would overwrite the input"):
        core.study(path, out=".")


def test_resolve_output_path_accepts_earlier_output(start_path):
    np.save("earlier.npy", np.zeros(1))
    assert resolve_output_path("earlier.npy", (".npy",), inputs=[start_path]) == Path("earlier.npy")
