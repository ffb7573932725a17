"""The reference solution and the family's prediction, for one system at one set of parameter values."""

import contextlib
import functools
import time
from typing import NamedTuple

import numpy as np

from core.errors import InputError
from core.solvers.ode import integrate_ode
from core.systems.ode.system import ODESystem
from core.tasks.ode_common.prediction import predict_states
from core.tasks.ode_common.settings import NetworkSettings
from core.tasks.ode_common.system import load_run_system
from core.tasks.ode_family.spec import SPEC as FAMILY_SPEC
from core.tracking.run import Run
from core.tracking.run_format import RunStatus
from dashboard.services import background, run_cache

FAMILY_LABEL = "Family"
MAX_POINT_COUNT = 8192
# Sufficient for plotting. The workers score a fit against a more accurate solution.
SOLVER_TOLERANCE = 1e-9
# The solver runs in the server's thread, so it blocks every session for up to this time.
SOLVER_TIMEOUT_SECONDS = 3.0
MAX_CACHED_SCENES = 16


class Prediction(NamedTuple):
    """A family's trajectory `y`, of shape (points, states), and the time that its inference took."""

    y: np.ndarray
    seconds: float


class SceneRequest(NamedTuple):
    """Everything that a `Scene` depends on. It is hashable.

    Attributes:
        system: The system, with the values of its text.
        overrides: The name and the value of each slider that is not at its default.
        t_end: The end time.
        point_count: The size of the time grid, which is limited to `MAX_POINT_COUNT`.
        family_runs: The finished families that have the equations of `system`, newest first.
    """

    system: ODESystem
    overrides: frozenset[tuple[str, float]]
    t_end: float
    point_count: int
    family_runs: tuple[Run, ...]


class Scene:
    """The curves that depend only on the controls. The fits are drawn over them.

    Attributes:
        request: What the scene was computed from.
        system: The system, with the sliders' values.
        t: The time grid, of shape (points,).
        reference: The solver's solution, of shape (points, states).
        solver_error: Why `reference` ends early, or "".
        solver_seconds: The time that the solver took.
        family_run: The newest family that was trained on these values and times, or else the newest of the request.
        family_error: Why the family cannot predict this trajectory, or "".

    Raises:
        InputError: If the solver exceeds `SOLVER_TIMEOUT_SECONDS`.
    """

    def __init__(self, request: SceneRequest) -> None:
        self.request = request
        self.system = request.system.with_values(dict(request.overrides))
        self.t = np.linspace(self.system.t_start, request.t_end, min(request.point_count, MAX_POINT_COUNT))

        start_time = time.perf_counter()
        solution = integrate_ode(
            self.system, self.t, tolerance=SOLVER_TOLERANCE, timeout_seconds=SOLVER_TIMEOUT_SECONDS
        )
        self.solver_seconds = time.perf_counter() - start_time
        self.reference = solution.y
        self.solver_error = solution.failure.message if solution.failure else ""

        mismatches = {run: _describe_mismatch(run, self.system, request.t_end) for run in request.family_runs}
        self.family_run = min(mismatches, key=lambda run: bool(mismatches[run]), default=None)
        self.family_error = mismatches[self.family_run] if self.family_run else ""
        self._prediction: Prediction | None = None

    def get_varied_values(self, run: Run) -> list[float]:
        """Return the inputs with which the network of `run` predicts this trajectory. A fit has none."""
        return [self.system.constants[name] for name in _get_varied_ranges(run)]

    def get_prediction(self) -> Prediction | None:
        """Return the family's prediction. It is None without a family, with a `family_error`, or until torch loads."""
        if self.family_run is None or not background.is_torch_ready():
            return None

        self.family_error = self.family_error or find_model_error(self.family_run)
        if self.family_error:
            return None

        if self._prediction is None:
            start_time = time.perf_counter()
            y = predict_states(self.family_run, self.get_varied_values(self.family_run), self.t)
            self._prediction = Prediction(y, time.perf_counter() - start_time)
        return self._prediction

    def list_shown_runs(self, fit_runs: dict[str, Run]) -> dict[str, Run]:
        """Return `fit_runs`, preceded by the family's run if it has a prediction, by label."""
        if self.family_run is None or self.get_prediction() is None:
            return fit_runs
        return {FAMILY_LABEL: self.family_run} | fit_runs


@functools.lru_cache(maxsize=MAX_CACHED_SCENES)
def compute_scene(request: SceneRequest) -> Scene:
    """Return the `Scene` for `request`, from a cache that all sessions share."""
    return Scene(request)


def find_family_runs(system: ODESystem) -> tuple[Run, ...]:
    """Return the finished families that have the equations of `system`, in the same order of states, newest first."""
    family_runs = []
    for run, record in run_cache.scan_runs().records.items():
        if run.task_spec is not FAMILY_SPEC or record["status"] != RunStatus.FINISHED:
            continue
        with contextlib.suppress(InputError):
            if load_run_system(run).has_same_equations(system):
                family_runs.append(run)
    return tuple(family_runs)


def find_family_end_time(system: ODESystem, family_runs: tuple[Run, ...]) -> float | None:
    """Return the end time of the first of `family_runs` that was trained on the unedited text of `system`."""
    for run in family_runs:
        if load_run_system(run).text == system.text:
            return run.settings["t_end"]
    return None


def find_model_error(run: Run) -> str:
    """Load the model of `run` into the cache. Return the error message if that fails, or else ""."""
    try:
        run.load_cached_model()
    except InputError as error:
        return str(error)
    return ""


def _get_varied_ranges(run: Run) -> dict[str, list[float]]:
    return run.get_settings(NetworkSettings).get_varied_ranges()


def _describe_mismatch(family_run: Run, system: ODESystem, t_end: float) -> str:
    """Return why `family_run` was not trained on `system` up to `t_end`, or "" if it was."""
    family_t_end = family_run.settings["t_end"]
    if t_end > family_t_end:
        return f"trained only up to t = {family_t_end:g}"

    varied_values = {}
    for name, (low, high) in _get_varied_ranges(family_run).items():
        value = system.constants.get(name)
        if value is None or not low <= value <= high:
            return f"trained only on {name} from {low:g} to {high:g}"
        varied_values[name] = value

    # An initial value can depend on a varied parameter.
    trained_system = load_run_system(family_run).with_values(varied_values)
    for name, trained_value in trained_system.constants.items():
        if system.constants.get(name) != trained_value:
            return f"trained only on {name} = {trained_value:.9g}"
    return ""
