"""The ODE system that a run stores."""

from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from core.errors import InputError
from core.systems.ode.catalog import load_stored_system
from core.tracking.run import Run
from core.tracking.run_format import EQUATIONS_FILE

if TYPE_CHECKING:
    from core.systems.ode.system import ODESystem

# By `Run` object rather than by path, because a deleted run's directory name can be reused.
_systems_by_run: "WeakKeyDictionary[Run, ODESystem]" = WeakKeyDictionary()


def load_run_system(run: Run) -> "ODESystem":
    """Return the run's own copy of its equations, with its `parameters` applied. The result is cached.

    Raises:
        InputError: If the run's equations file is missing or damaged.
    """
    if run not in _systems_by_run:
        _systems_by_run[run] = _read_run_system(run)
    return _systems_by_run[run]


def _read_run_system(run: Run) -> "ODESystem":
    system_name = Path(run.settings["system"]).stem
    try:
        system = load_stored_system(run.folder / EQUATIONS_FILE, system_name)
        return system.with_values(run.settings["parameters"])
    except InputError as error:
        raise run.make_damaged_file_error(EQUATIONS_FILE) from error
