import pytest
import torch

from core.execution.launch import create_run
from core.tasks.pde_stepper.jacobian_sketch import sketch_jacobian
from core.tasks.pde_stepper.settings import TrainSettings
from core.tasks.pde_stepper.task import StepperTask


def build_trainer(data, **settings):
    run = create_run(TrainSettings(data=data, model="tied-fno", safeguards=False, **settings))
    return StepperTask(run, torch.device("cpu")).trainer


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"history": 2, "experts": "separate"},
        {"history": 3},
        {"history": 3, "expert_input": "pair"},
        {"history": 2, "mixing": "stack"},
    ],
)
def test_sketch_jacobian_row_equals_sample_gradient(ks_file, settings):
    objective = build_trainer(ks_file, grow=0, **settings).sketch_objective
    batch = objective.sample_batch(3)
    errors = objective.compute_errors(batch)
    projection = torch.randn_like(errors)

    projected_error = (errors * projection)[1].sum()
    gradients = torch.autograd.grad(projected_error, list(objective.model.parameters()), materialize_grads=True)
    expected = torch.cat([gradient.flatten() for gradient in gradients])

    row = sketch_jacobian(objective, batch, projection)[1]
    assert (row - expected).norm() < 1e-4 * expected.norm()


def test_gauss_newton_input_noise_does_not_grow_with_loss(ks_file):
    trainer = build_trainer(ks_file, dt=0.8)
    for _ in range(40):
        trained_loss = trainer.step(0.0)["loss"]
    trained_error = trainer.objective.recent_error
    assert trained_error < 0.01

    trainer.weights = 2 * trainer.weights
    perturbed_loss = trainer.step(0.0)["loss"]

    assert perturbed_loss > 10 * trained_loss
    assert trainer.objective.recent_error == trained_error
