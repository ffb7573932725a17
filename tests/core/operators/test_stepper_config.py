import pytest
import torch

from core.operators.stepper_config import StepperConfig
from core.systems.pde.boundary import NONPERIODIC

REQUIRED_ENTRIES = {
    "history": 2,
    "points": 40,
    "data_points": 64,
    "mean": [0.5],
    "spread": [2.0],
    "change": [0.1],
    "residual": True,
    "conserves_mean": False,
    "mirror": -1,
}
OPTIONAL_ENTRIES = {"boundary": "walls", "positions": True, "typical": [0.2, 0.3], "variation": [0.4, 0.0]}
FORMAT_2_DEFAULTS = {"refiner": False, "ranges": [], "clamps_input": False, "parameters": [], "nyquist": False}


def test_stepper_config_reads_and_writes_format_1_keys():
    config = StepperConfig(
        history=2,
        point_count=40,
        data_point_count=64,
        mean=[0.5],
        std=[2.0],
        increment_std=[0.1],
        is_residual=True,
        conserves_mean=False,
        reflection_sign=-1,
        boundary=NONPERIODIC,
        has_position_channels=True,
        typical_spacing=[0.2, 0.3],
        spacing_log_std=[0.4, 0.0],
    )
    stored = REQUIRED_ENTRIES | OPTIONAL_ENTRIES

    assert config.to_dict() == stored | FORMAT_2_DEFAULTS
    assert StepperConfig.from_dict(stored) == config


def test_stepper_config_uses_format_1_defaults_for_missing_keys():
    defaults = {"boundary": "periodic", "positions": False, "typical": [1.0, 1.0], "variation": [0.0, 0.0]}

    assert StepperConfig.from_dict(REQUIRED_ENTRIES).to_dict() == REQUIRED_ENTRIES | defaults | FORMAT_2_DEFAULTS


def test_to_model_grid_rejects_other_grid_for_nonperiodic_data():
    config = StepperConfig.from_dict(REQUIRED_ENTRIES | OPTIONAL_ENTRIES)

    with pytest.raises(ValueError, match="exactly 40 points; got 32"):
        config.to_model_grid(torch.zeros(1, 32))
