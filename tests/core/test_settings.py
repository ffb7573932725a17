import math
from pathlib import Path

import numpy as np
import pytest

from core.errors import InputError, SettingError
from core.settings import format_flag, parse_number, split_names
from tests.helpers.toy_task import ToySettings


@pytest.mark.parametrize(
    ("name", "value", "expected_text"),
    [
        ("seconds", -1, "--seconds must be a number above 0 and below 1e+15; got -1."),
        ("seconds", math.inf, "got inf."),
        ("steps", 1.5, "--steps must be an integer from 1 to 1,000,000,000; got 1.5."),
        ("target", "1", "--target must be a number from 0 to 100; got '1'."),
        ("wavelet", "sym99", "Unknown --wavelet 'sym99'. Did you mean 'sym9'?"),
        ("device", 3, "--device cannot be 3."),
        ("parameters", {"B": math.nan}, "In --set, B must be a finite number"),
    ],
)
def test_settings_error_names_setting_and_value(name, value, expected_text):
    with pytest.raises(SettingError) as raised:
        ToySettings(**{name: value})
    assert raised.value.setting_names == [name]
    assert expected_text in raised.value.format_message(format_flag)


def test_settings_reject_unknown_name():
    with pytest.raises(InputError, match="Did you mean 'seconds'"):
        ToySettings(second=1)


def test_settings_hold_json_types():
    settings = ToySettings(problem=Path("a.txt"), steps=np.int64(3), target=2, device=["cpu", "cuda"])
    assert settings.problem == "a.txt"
    assert type(settings.steps) is int
    assert type(settings.target) is float
    assert settings.device == "cpu,cuda"


def test_replace_leaves_original_unchanged():
    original = ToySettings(seed=1, steps=2)
    changed = original.replace(seed=5)
    assert changed.to_dict() == original.to_dict() | {"seed": 5}
    assert original.seed == 1


@pytest.mark.parametrize(("text", "expected"), [("3", 3), ("−2.5", -2.5), ("1e3", 1000.0), ("paper", "paper")])
def test_parse_number_keeps_type(text, expected):
    assert repr(parse_number(text)) == repr(expected)


def test_split_names_drops_blanks():
    assert split_names(" u, v,,") == ["u", "v"]
    assert split_names(None) == []
