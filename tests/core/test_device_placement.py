"""Device handling without a GPU: torch's meta device stands in for one."""

import numpy as np
import pytest
import torch

from core import registry
from core.data.datasets.simulated import load_equation
from core.execution.launch import create_run
from core.operators import MoNO, UNet
from core.solvers.etdrk4 import solve_pde


def build_task(kind, **values):
    spec = registry.load_task_spec(kind)
    run = create_run(spec.settings_class(**values))
    return spec.load_task_class()(run, torch.device("cpu"))


@pytest.mark.parametrize("model", registry.BACKBONES)
@pytest.mark.parametrize(("mixing", "experts"), [("stack", "shared"), ("mono", "shared"), ("mono", "separate")])
def test_stepper_follows_device(ks_file, model, mixing, experts):
    task = build_task("train", data=ks_file, model=model, history=2, mixing=mixing, experts=experts, size=600, grow=0)
    stepper = task.model.to("meta")

    stepper(torch.empty(3, 2, 1, 256, device="meta")).sum().backward()

    assert all(parameter.grad.is_meta for parameter in stepper.parameters())


@pytest.mark.parametrize("name", registry.EQUATIONS)
def test_solve_pde_follows_device(name):
    equation = load_equation(name, {})
    initial_state = torch.empty(2, len(equation.fields), 256, device="meta")

    assert solve_pde(equation, initial_state, frame_count=2, dt=0.01, warm_up=0.02).is_meta


@pytest.mark.parametrize(
    ("kind", "values", "step_count"),
    [
        ("fit", {"system": "robertson"}, 9),
        ("fit", {"model": "fno"}, 9),
        ("fit", {"recipe": "full", "points": 512}, 9),
        ("fit", {"recipe": "paper", "points": 512}, 9),
        ("family", {"vary": {"B": (2, 3)}, "t_end": 1}, 9),
        ("train", {"history": 2, "grow": 0.2, "unroll": 2}, 3),
        ("train", {"model": "tied-fno"}, 3),
    ],
)
def test_trainer_creates_no_tensor_on_default_device(ks_file, small_family_config, kind, values, step_count):
    if kind == "train":
        values = {"data": ks_file, **values}
    task = build_task(kind, **values)

    # These fill the caches of constant tensors.
    task.trainer.step(0.0)
    task.trainer.export_weights()
    task.evaluate_preview()

    # A tensor that is created without a device argument now breaks the step.
    with torch.device("meta"):
        losses = [task.trainer.step(step / 10)["loss"] for step in range(1, 1 + step_count)]
        task.finalize_training()
        task.trainer.export_weights()

    assert np.isfinite(losses).all()


def test_mono_place_keeps_output_and_assigns_devices():
    model = MoNO([UNet(1, 1, width=4) for _ in range(3)])
    frames = torch.randn(2, 3, 1, 16)
    expected = model(frames)

    torch.testing.assert_close(model.place(["cpu"])(frames), expected)

    model.place(["cpu", "meta"])
    assert [expert.lift.weight.is_meta for expert in model.experts] == [False, True, False]
