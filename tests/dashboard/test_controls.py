import pytest

from core.errors import SettingError
from core.systems.parameter import Parameter
from core.tasks.pde_stepper.settings import TrainSettings
from dashboard.components.controls import Controls


def make_controls(query):
    return Controls(query, settings_class=TrainSettings, on_change=lambda key: None)


@pytest.mark.parametrize(
    ("setting_name", "expected_label"),
    [
        pytest.param("seconds", "Budget (s)", id="control"),
        pytest.param("history", "History B", id="control with the prefix"),
        pytest.param("data_dt", "Frame spacing", id="declared setting without a control"),
        pytest.param("vary", "vary", id="undeclared setting"),
    ],
)
def test_format_error_names_setting_by_label(setting_name, expected_label):
    controls = make_controls({})
    controls.add_setting("seconds", label="Budget (s)")
    controls.add_setting("history", key_prefix="a.", label="History A")
    controls.add_setting("history", key_prefix="b.", label="History B")
    error = SettingError(f"${setting_name} is invalid.")

    assert controls.format_error(error, key_prefix="b.") == f"{expected_label} is invalid."


def test_to_query_restores_the_values_that_differ_from_defaults():
    changed_values = {"seconds": "2.5", "axes": "ntx", "prediction": "direct", "set.L": "32"}
    controls = make_controls(changed_values | {"seed": "0"})
    for name in ("seconds", "axes", "prediction", "seed"):
        controls.add_setting(name)
    controls.replace_sliders({"L": Parameter(64, 16, 128, "length")})

    assert controls.query_errors == []
    assert controls.to_query() == changed_values


@pytest.mark.parametrize(
    ("new_parameter", "expected_value"),
    [
        pytest.param(Parameter(64, 16, 256, ""), 32, id="wider range"),
        pytest.param(Parameter(64, 48, 128, ""), 64, id="range without the value"),
        pytest.param(Parameter(100, 16, 128, ""), 100, id="new default"),
    ],
)
def test_replace_sliders_keeps_a_value_unless_the_declaration_overrides_it(new_parameter, expected_value):
    controls = make_controls({"set.L": "32"})
    controls.replace_sliders({"L": Parameter(64, 16, 128, "")})
    sliders = controls.replace_sliders({"L": new_parameter}, keep_values=True)

    assert sliders["L"].value == expected_value
    assert controls.query_errors == []


def test_list_neighboring_overrides_predicts_the_overrides_after_a_step():
    controls = make_controls({"set.B": "3.05", "set.A": "2"})
    controls.replace_sliders({"A": Parameter(1, 0, 2, ""), "B": Parameter(3, 2, 8, "")})

    assert controls.list_neighboring_overrides("set.B", [1, -1]) == [{"A": 2, "B": 3.1}, {"A": 2}]


def test_mark_error_replaces_the_hint_until_the_error_is_removed():
    controls = make_controls({})
    select = controls.add_setting("prediction")
    controls.set_hint("prediction", "A hint")

    controls.mark_error(controls.locate_error(SettingError("$prediction is invalid.")))
    assert select.helper_text == f"{select.label} is invalid."
    controls.mark_error(None)
    assert select.helper_text == "A hint"
