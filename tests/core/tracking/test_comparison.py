from core.execution.launch import create_run, resolve_run_settings
from core.tasks.ode_family.settings import FamilySettings
from core.tasks.ode_fit.settings import FitSettings
from core.tracking.comparison import make_run_key, make_settings_key


def test_settings_key_compares_numbers_by_value():
    assert make_settings_key(FitSettings(parameters={"B": 5})) == make_settings_key(FitSettings(parameters={"B": 5.0}))


def test_settings_key_ignores_only_inactive_settings():
    pinn = FitSettings(model="pinn")
    assert make_settings_key(pinn.replace(wavelet="db2")) == make_settings_key(pinn)

    wno = FitSettings(model="wno")
    assert make_settings_key(wno.replace(wavelet="db2")) != make_settings_key(wno)


def test_run_key_compares_equations_by_text(write_equations, tmp_path):
    path = write_equations("x' = -x", "x(0) = 1", "t_end = 1")
    run_key = make_run_key(create_run(FitSettings(system=path)))

    moved_path = path.rename(tmp_path / "moved.ode")
    assert make_settings_key(*resolve_run_settings(FitSettings(system=moved_path))) == run_key

    path = write_equations("x' = -2*x", "x(0) = 1", "t_end = 1")
    assert make_settings_key(*resolve_run_settings(FitSettings(system=path))) != run_key


def test_has_same_settings_compares_kind_and_named_settings():
    run = create_run(FitSettings(seed=1))
    assert run.has_same_settings(FitSettings(seed=2), ["model", "points"])
    assert not run.has_same_settings(FitSettings(seed=2), ["model", "seed"])
    assert not run.has_same_settings(FamilySettings(seed=1), ["model", "seed"])
