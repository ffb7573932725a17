"""This machine's CPU against its GPU: the time of each kind of work, and whether the results agree."""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from common import Row, print_table, run_oplab, run_parts

import core
from core import registry
from core.tracking.run import Run
from core.utils.devices import list_usable_gpus

DATA_FILE = "train.h5"
ROLLOUT_STEP_COUNT = 100
COMPARED_FRAME_COUNT = 10  # Chaos amplifies rounding differences in later frames.


class Measurement(NamedTuple):
    """A time in seconds, and the result that is compared between the devices."""

    seconds: float
    result: np.ndarray


def compare_devices(work: str, measure: Callable[[str], Measurement], *, tolerance: float) -> Row:
    """Run `measure` on both devices. Their results agree if the relative L2 difference is below `tolerance`."""
    on_cpu = measure("cpu")
    on_gpu = measure("cuda")

    difference = np.linalg.norm(on_gpu.result - on_cpu.result) / np.linalg.norm(on_cpu.result)
    verdict = "yes" if difference < tolerance else "NO"
    speedup = on_cpu.seconds / on_gpu.seconds
    return [work, 1000 * on_cpu.seconds, 1000 * on_gpu.seconds, speedup, f"{difference:.0e}", verdict]


def get_step_seconds(run: Run) -> float:
    """Return the mean time of a training step, warm-up included."""
    record = run.read_record()
    return record["seconds"] / record["steps"]


def measure_generation(device: str) -> Measurement:
    core.generate("ks", trajectories=1, seed=0, t_end=1, device=device, progress=False)

    start_time = time.perf_counter()
    u = core.generate("ks", trajectories=128, seed=0, t_end=20, device=device, progress=False)
    return Measurement(time.perf_counter() - start_time, u[:, :COMPARED_FRAME_COUNT])


def measure_ode_step(device: str, *, train: Callable[..., Run], **settings: Any) -> Measurement:
    train("brusselator", device=device, progress=False, **settings | {"steps": 3})
    run = train("brusselator", device=device, progress=False, **settings)
    return Measurement(get_step_seconds(run), core.predict(run).y)


def compare_backbone(model: str) -> Iterator[Row]:
    """Each device samples its own batches, so the trained models are compared by the next frames that they predict."""
    start_frames = core.generate("ks", trajectories=128, t_end=0.2, seed=1, device="cpu", progress=False)
    step_count = 40 if model == "tied-fno" else 300
    runs = {}

    def measure_training_step(device: str) -> Measurement:
        runs[device] = core.train(DATA_FILE, model=model, steps=step_count, device=device, progress=False)
        next_frames = core.rollout(runs[device], start=start_frames, steps=1, device="cpu")
        return Measurement(get_step_seconds(runs[device]), next_frames)

    def measure_rollout_step(device: str) -> Measurement:
        start_time = time.perf_counter()
        u = core.rollout(runs["cpu"], start=start_frames, steps=ROLLOUT_STEP_COUNT, device=device)
        return Measurement((time.perf_counter() - start_time) / ROLLOUT_STEP_COUNT, u[:, :COMPARED_FRAME_COUNT])

    yield compare_devices(f"`{model}`: a training step", measure_training_step, tolerance=2e-2)
    yield compare_devices(f"`{model}`: a step of 128 rollouts", measure_rollout_step, tolerance=1e-4)


def compare_all_work() -> Iterator[Row]:
    yield compare_devices("128 KS trajectories to t = 20", measure_generation, tolerance=1e-5)

    measure_fit = functools.partial(measure_ode_step, train=core.fit)
    yield compare_devices("`fast` fit: a step", functools.partial(measure_fit, steps=600), tolerance=1e-4)

    measure_paper_fit = functools.partial(measure_fit, recipe="paper", steps=200)
    yield compare_devices("`paper` fit: a step", measure_paper_fit, tolerance=5e-2)

    measure_family = functools.partial(measure_ode_step, train=core.family, vary={"B": (2, 4)}, t_end=5, steps=500)
    yield compare_devices("A family: a step", measure_family, tolerance=1e-2)

    core.generate("ks", trajectories=10, seed=0, t_end=20, out=DATA_FILE, progress=False)
    for model in registry.BACKBONES:
        yield from compare_backbone(model)


def benchmark_agreement() -> None:
    if not list_usable_gpus():
        raise SystemExit("This benchmark requires a CUDA GPU.")
    print_table(["Work", "CPU (ms)", "GPU (ms)", "Speedup", "Difference", "Agree"], compare_all_work())


def run_paper_recipes() -> Iterator[Row]:
    for system, model in [("goodwin", "mawno"), ("brusselator", "mawno"), ("brusselator", "wno")]:
        summary = run_oplab("fit", system, "--model", model, "--recipe", "paper")
        errors = [f"{summary['metrics'][name]:.1e}" for name in ("nmse", "relative_l2")]
        yield [system, model, f"{summary['steps']:,}", round(summary["seconds"]), summary["status"], *errors]


def benchmark_paper_recipe() -> None:
    """Run the paper's recipe in full, on the GPU if there is one."""
    print_table(["System", "Model", "Steps", "Seconds", "Status", "NMSE", "Relative L2"], run_paper_recipes())


if __name__ == "__main__":
    run_parts(__doc__, {"agreement": benchmark_agreement, "paper_recipe": benchmark_paper_recipe})
