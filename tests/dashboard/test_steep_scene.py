import pytest

from core.systems.ode.catalog import load_system, parse_system_cached
from dashboard.pages.steep.scene import Scene, SceneRequest, find_family_end_time, find_family_runs
from dashboard.services import run_cache


@pytest.fixture(autouse=True)
def invalidate_scan():
    run_cache.invalidate_scan()


def edit_brusselator(old_text, new_text):
    return parse_system_cached(load_system("brusselator").text.replace(old_text, new_text))


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_error"),
    [
        ("B = 3 ", "B = 4 ", ""),
        ("A = 1 ", "A = 1.5 ", "trained only on A = 1"),
        ("X(0) = 0.36071119", "X(0) = 1", "trained only on X(0) = 0.36071119"),
        ("B = 3 ", "B = 30 ", "trained only on B from 2 to 8"),
        ("t_end = 17", "t_end = 40", "trained only up to t = 25"),
    ],
)
def test_scene_rejects_a_family_that_was_trained_on_other_values(old_text, new_text, expected_error):
    system = edit_brusselator(old_text, new_text)
    scene = Scene(SceneRequest(system, frozenset(), system.t_end, 64, find_family_runs(system)))

    assert scene.family_run.name == "brusselator-family"
    assert scene.family_error == expected_error


def test_find_family_runs_requires_the_same_order_of_states():
    x_equation, y_equation = load_system("brusselator").text.splitlines()[1:3]
    system = edit_brusselator(f"{x_equation}\n{y_equation}", f"{y_equation}\n{x_equation}")

    assert find_family_runs(system) == ()


def test_find_family_end_time_applies_only_to_the_unedited_text():
    system = load_system("brusselator")
    family_runs = find_family_runs(system)

    assert find_family_end_time(system, family_runs) == 25
    assert find_family_end_time(edit_brusselator("t_end = 17", "t_end = 20"), family_runs) is None
