"""Migrations: how the runs of each stored format are read by the current code. Stored runs are never rewritten.

To add or rename a setting, or to change a default:

1. Increment `FORMAT_VERSION`, and add the new version's table to `SETTING_DEFAULTS`. Never edit an existing table.
2. Add a function to `SETTINGS_MIGRATIONS` that converts the previous version's settings, so that an old run keeps
   its behavior.
3. Store a small run of each kind in tests/data/format-<version>.

A new kind of run needs no entry here until one of its settings changes.
"""

import copy
from collections.abc import Callable, Mapping
from typing import Any

from core import registry
from core.tracking.run_format import FORMAT_VERSION

SettingValues = dict[str, Any]
SettingsMigration = Callable[[str, SettingValues], SettingValues]

_FORMAT_1_COMMON: SettingValues = {
    "device": "auto",
    "seed": 0,
    "wavelet": "sym9",
    "parameters": {},
    "seconds": None,
    "steps": None,
}
_FORMAT_1_ODE: SettingValues = {
    **_FORMAT_1_COMMON,
    "system": "brusselator",
    "t_end": None,
    "points": 8192,
    "model": "mawno",
    "levels": None,
    "blocks": 4,
    "width": None,
}

# The default of every setting, by format version and kind of run.
SETTING_DEFAULTS: dict[int, dict[str, SettingValues]] = {
    1: {
        "fit": {
            **_FORMAT_1_ODE,
            "recipe": "fast",
            "ramps": True,
            "residual_weight": None,
            "halving": None,
        },
        "family": {
            **_FORMAT_1_ODE,
            "vary": {},
        },
        "train": {
            **_FORMAT_1_COMMON,
            "data": "ks",
            "data_dt": None,
            "axes": None,
            "fields": None,
            "periodic": "auto",
            "symmetries": None,
            "split": None,
            "grid": None,
            "noise": 0.0,
            "model": "unet",
            "history": 1,
            "mixing": "mono",
            "dt": None,
            "size": None,
            "prediction": "residual",
            "experts": "shared",
            "expert_devices": None,
            "unroll": 1,
            "grow": None,
            "history_noise": 0.0,
            "trajectories": None,
        },
    },
}

SETTING_DEFAULTS[2] = {
    **SETTING_DEFAULTS[1],
    "family": {**SETTING_DEFAULTS[1]["family"], "model": "auto"},
    "fit": {**SETTING_DEFAULTS[1]["fit"], "grid": "adaptive", "refit_output": True},
    "train": {
        **SETTING_DEFAULTS[1]["train"],
        "depth": None,
        "activation": "auto",
        "expert_input": "auto",
        "scheme": "one-step",
        "optimizer": "auto",
        "learning_rate": None,
        "batch_size": None,
        "loss": "auto",
        "sampling": "balanced",
        "safeguards": True,
        "condition_on": None,
        "reader": "current",
    },
}

_FORMAT_1_DEPTHS = {"unet": 5, "fno": 4, "wno": 4, "mawno": 4, "resnet": 3}
_FORMAT_1_OPTIMIZERS = {**dict.fromkeys(_FORMAT_1_DEPTHS, "soap"), "tied-fno": "gauss-newton"}
_FORMAT_1_SIZES = dict.fromkeys(["fno", "wno", "mawno", "resnet"], 15_000)
_FORMAT_1_PAPER_RECIPE: SettingValues = {"depth": None, "activation": "gelu", "optimizer": "adam", "loss": "mse"}


def _migrate_format_1(kind: str, settings: SettingValues) -> SettingValues:
    """Spell out the network and training choices that were fixed for the time steppers of format 1."""
    if kind == "fit":
        return settings | {"grid": "adaptive", "refit_output": True}  # Only the full recipe reads them.
    if kind != "train":
        return settings

    model = settings["model"]
    added_settings = {
        "depth": _FORMAT_1_DEPTHS.get(model),
        "activation": "bilinear" if model in _FORMAT_1_OPTIMIZERS else "auto",
        "expert_input": "frame",
        "scheme": "one-step",
        "optimizer": _FORMAT_1_OPTIMIZERS.get(model, "auto"),
        "learning_rate": None,
        "batch_size": None,
        "loss": "spectral",
        "sampling": "uniform",
        "safeguards": False,
        "condition_on": None,
        "reader": "current" if settings["data"] in registry.EQUATIONS else "0.1",
    }
    if settings["size"] == "paper":
        added_settings |= _FORMAT_1_PAPER_RECIPE
    return settings | added_settings | {"size": settings["size"] or _FORMAT_1_SIZES.get(model)}


# By version n: a function of (kind, complete settings of format n) that returns those of format n + 1.
SETTINGS_MIGRATIONS: dict[int, SettingsMigration] = {1: _migrate_format_1}


def migrate_settings(kind: str, format_version: int, stored_settings: Mapping[str, Any]) -> SettingValues:
    """Convert the settings of a stored run to the current format.

    Args:
        kind: The kind of run.
        format_version: The format in which the run was stored.
        stored_settings: The stored values. A missing setting gets its default in `format_version`.
    """
    settings = dict(stored_settings)
    for name, default in SETTING_DEFAULTS[format_version].get(kind, {}).items():
        if name not in settings:
            settings[name] = copy.deepcopy(default)

    for version in range(format_version, FORMAT_VERSION):
        settings = SETTINGS_MIGRATIONS[version](kind, settings)
    return settings
