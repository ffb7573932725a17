"""Users' own models and data: SBML files, trajectories in other units or with parameters, and a large file."""

import os
from pathlib import Path

import numpy as np
import scipy.signal
from common import REPOSITORY_ROOT, Row, print_table, run_oplab, run_parts

import core
from core.tasks.ode_common.system import load_run_system

END_TIME_BY_BIOMODEL_ID = {3: 60, 10: 4000, 12: 400, 16: 72, 5: 100, 40: 100}
LARGE_FILE_BYTES = 5 * 10**9


def measure_biomodel(directory: Path, model_id: int) -> Row:
    path = directory / f"BIOMD{model_id:010}.xml"
    t_end = END_TIME_BY_BIOMODEL_ID[model_id]
    result = run_oplab("fit", path, "--t-end", t_end, "--out", "fit.npz")

    reference = core.solve(path, t_end=t_end).y
    absolute_errors = np.abs(np.load("fit.npz")["y"] - reference).max(axis=0)
    peaks = np.abs(reference).max(axis=0).clip(1e-300)

    state_count = load_run_system(core.show(result["run"])).state_count
    return [model_id, state_count, result["seconds"], result["status"], (absolute_errors / peaks).max()]


def benchmark_biomodels() -> None:
    """Fit files such as BIOMD0000000003.xml from biomodels.org, in the directory that BIOMODELS names."""
    if "BIOMODELS" not in os.environ:
        print("\nSet BIOMODELS to a directory of SBML files.")
        return

    directory = REPOSITORY_ROOT / os.environ["BIOMODELS"]
    columns = ["Model", "States", "Seconds", "Status", "Largest error, against the quantity's peak"]
    print_table(columns, (measure_biomodel(directory, model_id) for model_id in END_TIME_BY_BIOMODEL_ID))


def compare_with_builtin_data(model: str, path: str) -> Row:
    builtin_time = run_oplab("train", "ks", "--model", model, "--dt", 0.2)["metrics"]["hct_0.9"]
    file_time = run_oplab("train", path, "--model", model, "--dt", 0.2)["metrics"]["hct_0.9"]
    return [model, builtin_time, file_time, f"{file_time / builtin_time:.0%}"]


def benchmark_units() -> None:
    """Train on a bare array of KS on a domain of length 56 and 201 points, scaled by 1,000 and offset by 300."""
    trajectories = core.generate("ks", parameters={"L": 56}, trajectories=160, seed=0, t_end=200, progress=False)
    np.save("other.npy", 1000 * scipy.signal.resample(trajectories, 201, axis=-1) + 300)

    rows = (compare_with_builtin_data(model, "other.npy") for model in ("unet", "tied-fno"))
    print_table(["Model", "HCT 0.9 in 60 s: built in", "The file", "Share"], rows)


def measure_conditioning(model: str, condition_on: str) -> Row:
    metrics = run_oplab("train", "burgers.npz", "--model", model, "--condition-on", condition_on, "--seconds", 10)[
        "metrics"
    ]
    return [model, condition_on, metrics["one_step_error"], metrics["rollout_error"]]


def benchmark_conditioning() -> None:
    """Train on 60 trajectories of Burgers' equation, each with its own viscosity, with and without that input."""
    viscosities = np.random.default_rng(0).uniform(0.6, 2, 60)
    trajectories = [
        core.generate("burgers", parameters={"nu": nu}, trajectories=1, t_end=8, seed=seed, progress=False)
        for seed, nu in enumerate(viscosities)
    ]
    np.savez("burgers.npz", u=np.concatenate(trajectories), dt=0.2, nu=viscosities)

    rows = (measure_conditioning(model, names) for model in ("unet", "tied-fno") for names in ("none", "nu"))
    print_table(["Model", "Conditioned on", "One-step error", "Rollout error"], rows)


def write_large_file(path: Path) -> None:
    """Write `LARGE_FILE_BYTES` of shifted copies of a few trajectories, one copy at a time."""
    trajectories = np.array(core.generate("ks", trajectories=16, seed=0, progress=False))
    copy_count = LARGE_FILE_BYTES // trajectories.nbytes + 1
    shape = (copy_count * len(trajectories), *trajectories.shape[1:])

    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for shift in range(copy_count):
            np.roll(trajectories, shift, axis=-1).tofile(file)


def benchmark_large_file() -> None:
    path = Path("large.npy")
    write_large_file(path)

    result = run_oplab("train", path, "--dt", 0.2, "--seconds", 20)
    row = [result["seconds"], result["wall_seconds"], round(result["peak_megabytes"])]
    print_table(["Training (s)", "Whole command (s)", "Peak memory (MB)"], [row])


PARTS = {
    "biomodels": benchmark_biomodels,
    "units": benchmark_units,
    "conditioning": benchmark_conditioning,
    "large_file": benchmark_large_file,
}

if __name__ == "__main__":
    run_parts(__doc__, PARTS)
