"""Every kind of run, model and equation, by name. Entries are import paths, so reading a table imports nothing."""

import functools
import importlib.metadata
import pkgutil
from typing import TYPE_CHECKING, Any, NamedTuple

from core.errors import InputError, make_unknown_name_error

if TYPE_CHECKING:
    from core.tasks.base import TaskSpec


class Entry(NamedTuple):
    """A registered object: its display title, and its import path as "module:name"."""

    title: str
    target: str


# The `TaskSpec` of each kind of run. A kind has the name of the command that creates it.
TASKS = {
    "fit": "core.tasks.ode_fit.spec:SPEC",
    "family": "core.tasks.ode_family.spec:SPEC",
    "train": "core.tasks.pde_stepper.spec:SPEC",
}

TRAJECTORY_MODELS = {
    "mawno": Entry("MAWNO", "core.operators.mawno:MAWNO"),
    "wno": Entry("WNO", "core.operators.wno:WNO"),
    "fno": Entry("FNO", "core.operators.fno:FNO"),
    "pinn": Entry("PINN", "core.operators.pinn:PINN"),
}

BACKBONES = {
    "unet": Entry("U-Net", "core.operators.unet:BACKBONE"),
    "fno": Entry("FNO", "core.operators.fno:BACKBONE"),
    "tied-fno": Entry("Tied FNO", "core.operators.tied_fno:BACKBONE"),
    "wno": Entry("WNO", "core.operators.wno:BACKBONE"),
    "mawno": Entry("MAWNO", "core.operators.mawno:BACKBONE"),
    "resnet": Entry("ResNet", "core.operators.resnet:BACKBONE"),
}

EQUATIONS = {
    "ks": Entry("Kuramoto-Sivashinsky", "core.systems.pde.kuramoto_sivashinsky:KuramotoSivashinsky"),
    "burgers": Entry("Burgers", "core.systems.pde.burgers:Burgers"),
    "kdv": Entry("Korteweg-de Vries", "core.systems.pde.korteweg_de_vries:KortewegDeVries"),
    "brusselator-pde": Entry("Brusselator with diffusion", "core.systems.pde.reaction_diffusion:Brusselator"),
    "nikolaevskiy": Entry("Nikolaevskiy", "core.systems.pde.nikolaevskiy:Nikolaevskiy"),
}

# ODE systems from plug-ins, each the text of an equations file. The built-in ones are files in assets/systems.
SYSTEMS: dict[str, Entry] = {}

CUSTOM_MODEL_PREFIX = "custom:"  # Marks a model that is built by a user's factory function and is in no table.
WAVELET_MODELS = ("mawno", "wno")

# The table that each entry-point group `operator_lab.<key>` extends.
PLUGIN_TABLES = {"models": TRAJECTORY_MODELS, "backbones": BACKBONES, "equations": EQUATIONS, "systems": SYSTEMS}


def _register_plugins() -> None:
    """Add the entry points of installed packages to the tables. A plug-in cannot replace an existing entry."""
    entry_points = importlib.metadata.entry_points()
    for group, table in PLUGIN_TABLES.items():
        for entry_point in entry_points.select(group=f"operator_lab.{group}"):
            table.setdefault(entry_point.name, Entry(entry_point.name, entry_point.value))


def _collect_titles() -> dict[str, str]:
    titles = {}
    for table in PLUGIN_TABLES.values():
        for name, entry in table.items():
            titles[name] = entry.title
    return titles


_register_plugins()
TITLES = _collect_titles()


def get_title(name: str) -> str:
    """Return the display title of a model or an equation, or its name if it is not registered."""
    return TITLES.get(name, name.removeprefix(CUSTOM_MODEL_PREFIX))


def is_custom_model(name: str) -> bool:
    """Return whether the model `name` is built by a user's factory function."""
    return name.startswith(CUSTOM_MODEL_PREFIX)


def load_entry(table: dict[str, Entry], name: str, category: str) -> Any:
    """Import and return the object that `table` lists under `name`.

    Args:
        table: One of this module's tables.
        name: The entry's key.
        category: A noun for error messages, such as "model".

    Raises:
        InputError: If `name` is not in `table`, or its import fails.
    """
    if name not in table:
        raise make_unknown_name_error(category, name, table)

    try:
        return pkgutil.resolve_name(table[name].target)
    except (ImportError, AttributeError) as error:
        raise InputError(f"The {category} {name!r} cannot be loaded: {error}. Reinstall its package.") from error


def load_task_spec(kind: str) -> "TaskSpec[Any]":
    """Import and return the `TaskSpec` of `kind`, a key of `TASKS`. This does not import torch."""
    if kind not in TASKS:
        raise make_unknown_name_error("kind of run", kind, TASKS)
    return _import_task_spec(TASKS[kind])


@functools.cache
def _import_task_spec(import_path: str) -> "TaskSpec[Any]":
    return pkgutil.resolve_name(import_path)
