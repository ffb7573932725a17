"""Operator Lab: train neural operators on dynamical systems, and compare them fairly.

Each `oplab` command calls the function of the same name here. `help(core.fit)` lists a function's keywords.
The exports are imported on first use, because importing torch takes seconds.
"""

import pkgutil
from typing import TYPE_CHECKING

__all__ = [
    "InputError",
    "Run",
    "evaluate",
    "export",
    "family",
    "fit",
    "generate",
    "inspect",
    "operators",
    "plot",
    "plots",
    "predict",
    "resume",
    "rollout",
    "runs",
    "serve",
    "show",
    "solve",
    "stop",
    "study",
    "train",
]

if TYPE_CHECKING:
    from core import operators, plots
    from core.api.manage import evaluate, resume, runs, show, stop
    from core.api.odes import family, fit, predict
    from core.api.pde_data import generate, inspect
    from core.api.plotting import plot
    from core.api.server import serve
    from core.api.solving import solve
    from core.api.steppers import export, rollout, train
    from core.api.studies import study
    from core.errors import InputError
    from core.tracking.run import Run
else:
    # Hidden from type checkers, which would otherwise accept any attribute of `core`.
    _IMPORT_PATHS = {
        "InputError": "core.errors:InputError",
        "Run": "core.tracking.run:Run",
        "evaluate": "core.api.manage:evaluate",
        "export": "core.api.steppers:export",
        "family": "core.api.odes:family",
        "fit": "core.api.odes:fit",
        "generate": "core.api.pde_data:generate",
        "inspect": "core.api.pde_data:inspect",
        "operators": "core.operators:",
        "plot": "core.api.plotting:plot",
        "plots": "core.plots:",
        "predict": "core.api.odes:predict",
        "resume": "core.api.manage:resume",
        "rollout": "core.api.steppers:rollout",
        "runs": "core.api.manage:runs",
        "serve": "core.api.server:serve",
        "show": "core.api.manage:show",
        "solve": "core.api.solving:solve",
        "stop": "core.api.manage:stop",
        "study": "core.api.studies:study",
        "train": "core.api.steppers:train",
    }

    def __getattr__(name: str) -> object:
        if name not in _IMPORT_PATHS:
            raise AttributeError(f"module 'core' has no attribute {name!r}")
        return pkgutil.resolve_name(_IMPORT_PATHS[name])

    def __dir__() -> list[str]:
        return __all__
