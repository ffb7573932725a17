"""Loading and saving ODE systems."""

import numpy as np
import pytest

import core
from core.errors import InputError
from core.systems.ode.catalog import load_stored_system, load_system, save_system

DECAY_EQUATIONS = "x' = -x\nx(0) = 1\nt_end = 1"


def test_load_system_ignores_byte_order_mark(write_equations):
    path = write_equations("\ufeffx' = -x", "x(0) = 2")

    assert load_system(path).initial_state.tolist() == [2]


def test_save_system_makes_name_loadable():
    save_system("my decay", DECAY_EQUATIONS)

    assert core.solve("my decay").y[-1, 0] == pytest.approx(np.exp(-1))


@pytest.mark.parametrize(
    ("name", "message"),
    [("my decay", "exists"), ("goodwin", "exists"), ("../outside", "Invalid system name")],
)
def test_save_system_rejects_used_or_invalid_name(name, message):
    save_system("my decay", DECAY_EQUATIONS)

    with pytest.raises(InputError, match=message):
        save_system(name, "x' = 1\nx(0) = 1")


@pytest.mark.parametrize(("line", "advice"), [("tmax = 50", "t_end = tmax"), ("dt = 0.1", "its own steps")])
def test_load_system_warns_once_of_unused_setting_like_name(write_equations, caplog, line, advice):
    path = write_equations("x' = -x*tf", "tf = 2", "x(0) = 1", line)

    load_system(path)
    load_system(path)

    assert len(caplog.messages) == 1
    assert advice in caplog.messages[0]


def test_load_stored_system_keeps_unused_t_start_of_format_1_as_parameter(tmp_path):
    path = tmp_path / "equations.ode"
    path.write_text("x' = -x\nx(0) = 1\nt_start = 5")

    system = load_stored_system(path, "decay")

    assert system.t_start == 0
    assert system.parameters == {"t_start": 5}
