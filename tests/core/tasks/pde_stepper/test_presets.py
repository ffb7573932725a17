import pytest

from core.errors import SettingError
from core.tasks.pde_stepper.presets import resolve_preset, resolve_size
from core.tasks.pde_stepper.settings import TrainSettings
from core.tasks.pde_stepper.spec import SPEC


def test_resolve_preset_passes_ordinary_settings_through():
    preset = resolve_preset(TrainSettings(size=5000, experts="separate"))
    assert preset.parameter_count == 5000
    assert preset.experts == "separate"


def test_paper_preset_sets_defaults_and_keeps_stored_size():
    settings, _ = SPEC.resolve_settings(TrainSettings(size="paper", history=4))
    assert settings.size == "paper"
    assert settings.trajectories == 2048
    assert settings.grow == 0


@pytest.mark.parametrize(
    ("size", "model_name", "message"),
    [
        ("paper", "wno", "requires model unet or fno; got 'wno'"),
        ("large", "unet", "from 100 to 200,000,000 for unet; got 'large'"),
        (7000, "tied-fno", "from 100 to 6,000 for tied-fno; got 7000"),
    ],
)
def test_resolve_size_rejects_invalid_size(size, model_name, message):
    with pytest.raises(SettingError, match=message):
        resolve_size(size, model_name)
