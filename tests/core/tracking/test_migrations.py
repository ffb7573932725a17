import pytest

import core
from core import registry
from core.tracking import migrations
from core.tracking.migrations import SETTING_DEFAULTS, SETTINGS_MIGRATIONS, migrate_settings
from core.tracking.run_format import FORMAT_VERSION, SETTINGS_FILE
from tests.helpers.stored_runs import copy_stored_run, read_json


@pytest.mark.parametrize("kind", SETTING_DEFAULTS[FORMAT_VERSION])
def test_declared_defaults_match_current_format(kind):
    declarations = registry.load_task_spec(kind).settings_class.get_declarations()
    declared_defaults = {name: declaration.default for name, declaration in declarations.items()}
    assert declared_defaults == SETTING_DEFAULTS[FORMAT_VERSION][kind], (
        "A changed setting or default needs a new format version; see core/tracking/migrations.py."
    )


def test_every_format_has_defaults_and_migration():
    assert list(SETTING_DEFAULTS) == list(range(1, FORMAT_VERSION + 1))
    assert list(SETTINGS_MIGRATIONS) == list(range(1, FORMAT_VERSION))


def test_missing_setting_gets_default_of_its_format(monkeypatch):
    directory = copy_stored_run("train", "stored")
    assert "noise" not in read_json(directory / SETTINGS_FILE)["settings"]

    declarations = registry.load_task_spec("train").settings_class.get_declarations()
    monkeypatch.setattr(declarations["noise"], "default", 0.5)
    assert core.show(directory).typed_settings.noise == 0.0


def test_migrate_settings_applies_only_later_migrations(monkeypatch):
    monkeypatch.setattr(migrations, "FORMAT_VERSION", 2)
    monkeypatch.setitem(SETTING_DEFAULTS, 2, {"fit": {"blocks": 8, "dropout": 0.1}})
    monkeypatch.setitem(SETTINGS_MIGRATIONS, 1, lambda kind, settings: settings | {"dropout": 0.0})

    migrated = migrate_settings("fit", 1, {})
    assert migrated["blocks"] == 4
    assert migrated["dropout"] == 0.0
    assert migrate_settings("fit", 2, {}) == {"blocks": 8, "dropout": 0.1}


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ({"model": "unet"}, {"depth": 5, "activation": "bilinear", "loss": "spectral", "safeguards": False}),
        ({"model": "fno"}, {"depth": 4, "size": 15_000, "optimizer": "soap", "sampling": "uniform"}),
        ({"model": "tied-fno"}, {"depth": None, "size": None, "optimizer": "gauss-newton"}),
        ({"model": "fno", "size": "paper"}, {"depth": None, "activation": "gelu", "optimizer": "adam", "loss": "mse"}),
        ({"model": "custom:network"}, {"depth": None, "activation": "auto", "optimizer": "auto"}),
    ],
)
def test_migrate_settings_keeps_format_1_stepper_recipe(stored, expected):
    migrated = migrate_settings("train", 1, stored)
    assert {name: migrated[name] for name in expected} == expected
