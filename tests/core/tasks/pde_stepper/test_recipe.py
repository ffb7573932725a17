import pytest
import torch

from core.errors import SettingError
from core.execution.launch import create_run
from core.tasks.pde_stepper.settings import TrainSettings
from core.tasks.pde_stepper.spec import SPEC
from core.tasks.pde_stepper.task import StepperTask
from tests.helpers.steppers import train_stepper


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"depth": 5, "activation": "auto", "optimizer": "soap"}),
        ({"history": 4}, {"grow": None}),
        ({"history": 4, "size": "paper"}, {"grow": 0}),
        ({"model": "tied-fno"}, {"depth": None, "activation": "bilinear", "optimizer": "gauss-newton"}),
        ({"size": "paper"}, {"depth": None, "activation": "gelu", "optimizer": "adam", "loss": "mse"}),
        ({"scheme": "pushforward"}, {"unroll": 2}),
    ],
)
def test_resolve_recipe_fills_in_defaults(settings, expected):
    resolved, _ = SPEC.resolve_settings(TrainSettings(**settings))
    assert {name: getattr(resolved, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"depth": 2}, "depth must be odd and at most 9 for a U-Net; got 2"),
        ({"size": "paper", "depth": 3}, "depth does not apply to the paper's network"),
        ({"optimizer": "gauss-newton"}, "optimizer must be soap or adam for unet"),
        ({"model": "tied-fno", "activation": "gelu"}, "activation must be bilinear for tied-fno"),
        ({"scheme": "refiner", "unroll": 2}, "unroll must be 1"),
    ],
)
def test_resolve_recipe_rejects_unsupported_value(settings, message):
    with pytest.raises(SettingError, match=message):
        SPEC.resolve_settings(TrainSettings(**settings))


def test_recipe_settings_reach_network_and_trainer(wave_trajectories):
    settings = TrainSettings(
        dt=0.1, depth=3, activation="gelu", optimizer="adam", learning_rate=0.002, batch_size=5, loss="mse"
    )
    task = StepperTask(create_run(settings, array=wave_trajectories), torch.device("cpu"))
    trainer = task.trainer.trainer

    assert len(task.model.network.backbone.down) == 1
    assert task.model.network.backbone.bottom.activation == "gelu"
    assert isinstance(trainer.optimizer, torch.optim.Adam)
    assert trainer.peak_learning_rate == 0.002
    assert trainer.config.batch_size == 5
    assert trainer.config.use_squared_loss
    assert trainer.objective.mode_weights.unique().numel() == 1
    assert not trainer.objective.is_noisy_mode.any()


def test_adam_trains_network_with_complex_parameters(wave_trajectories):
    class ComplexGain(torch.nn.Module):
        def __init__(self, in_channels, out_channels):
            super().__init__()
            self.gain = torch.nn.Parameter(torch.zeros(17, dtype=torch.complex64))

        def forward(self, u):
            return torch.fft.irfft(self.gain * torch.fft.rfft(u))

    run = train_stepper(wave_trajectories, dt=0.1, model=ComplexGain, optimizer="adam", learning_rate=0.1, steps=100)
    assert run.status == "finished"
