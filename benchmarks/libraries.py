"""This project's SOAP against pytorch-optimizer's, timed alternately."""

import functools
from collections.abc import Callable, Iterator

import pytorch_optimizer
import torch
from common import measure_median_seconds, print_table, run_parts

from core.execution.launch import create_run
from core.settings import RunSettings
from core.tasks.ode_family.settings import FamilySettings
from core.tasks.pde_stepper.settings import TrainSettings
from core.training.loop import Trainer
from core.training.optimizers import soap
from core.utils.devices import use_thread_count
from core.utils.torch_state import isolate_torch_state

CPU = torch.device("cpu")

# A sample spans one basis update, whose cost the median of single steps would omit.
STEPS_PER_SAMPLE = soap.BASIS_UPDATE_INTERVAL
SOAP_REPEAT_COUNT = 15
TRAINING_PROGRESS = 0.5


def build_trainer(settings: RunSettings) -> Trainer:
    """Return the trainer of a new run, on the CPU. Every call starts from the same weights."""
    run = create_run(settings)
    task_class = run.task_spec.load_task_class()
    with isolate_torch_state(CPU, seed=0):
        return task_class(run, CPU).trainer


def build_library_soap(optimizer: soap.SOAP) -> pytorch_optimizer.SOAP:
    """Return pytorch-optimizer's SOAP, with the parameters and hyperparameters of `optimizer`."""
    (group,) = optimizer.param_groups
    return pytorch_optimizer.SOAP(
        group["params"],
        lr=group["lr"],
        betas=group["betas"],
        weight_decay=0,
        precondition_frequency=soap.BASIS_UPDATE_INTERVAL,
        max_precondition_dim=soap.MAX_PRECONDITIONED_AXIS_LENGTH,
        precondition_1d=True,
        eps=soap.EPSILON,
    )


def run_sample(step: Callable[[], object]) -> None:
    for _ in range(STEPS_PER_SAMPLE):
        step()


def compare_steps(own_step: Callable[[], object], library_step: Callable[[], object]) -> list[float]:
    """Return the milliseconds per step of each, and the percentage of the library's time that is saved."""
    own_seconds, library_seconds = measure_median_seconds(
        functools.partial(run_sample, own_step),
        functools.partial(run_sample, library_step),
        repeat_count=SOAP_REPEAT_COUNT,
    )
    return summarize_times(own_seconds / STEPS_PER_SAMPLE, library_seconds / STEPS_PER_SAMPLE)


def summarize_times(own_seconds: float, library_seconds: float) -> list[float]:
    """Return both times in milliseconds, and the percentage of the library's time that is saved."""
    saved_fraction = 1 - own_seconds / library_seconds
    return [1000 * own_seconds, 1000 * library_seconds, 100 * saved_fraction]


def measure_soap_rows() -> Iterator[list[object]]:
    settings_by_network = {
        "U-Net": TrainSettings(data="ks", model="unet", trajectories=8, steps=1),
        "Family operator": FamilySettings(system="brusselator", vary={"B": (2.5, 6)}, steps=1),
    }

    for network_name, settings in settings_by_network.items():
        own_trainer = build_trainer(settings)
        library_trainer = build_trainer(settings)
        library_trainer.optimizer = build_library_soap(library_trainer.optimizer)

        with use_thread_count(1):
            own_step = functools.partial(own_trainer.step, TRAINING_PROGRESS)
            library_step = functools.partial(library_trainer.step, TRAINING_PROGRESS)
            training_times = compare_steps(own_step, library_step)

            # These steps reuse the gradients of the last training step.
            optimizer_times = compare_steps(own_trainer.optimizer.step, library_trainer.optimizer.step)

        yield [network_name, "Training step", *training_times]
        yield [network_name, "Optimizer step", *optimizer_times]


def benchmark_soap() -> None:
    """Time the default networks on one thread, as they are trained."""
    columns = ["Network", "Timed", "Operator Lab (ms)", "pytorch-optimizer (ms)", "Time saved (%)"]
    print_table(columns, measure_soap_rows())


if __name__ == "__main__":
    run_parts(__doc__, {"soap": benchmark_soap})
