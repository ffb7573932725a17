"""The ODE solver: the libraries that it could be built on, repeated solves against libRoadRunner, and large systems.

The part `libraries` needs `pip install scikit-sundae`.
"""

import itertools
from pathlib import Path

import antimony
import casadi
import numpy as np
import roadrunner
from common import Row, measure_median_seconds, measure_seconds, print_table, run_parts
from scipy.integrate import odeint, solve_ivp

from core.solvers.ode import integrate_ode
from core.systems.ode.catalog import load_system
from core.systems.ode.parser import parse_system
from core.systems.ode.system import ODESystem

RELATIVE_TOLERANCE = 1e-8
ABSOLUTE_TOLERANCE = 1e-12
POINT_COUNT = 101
REPEAT_COUNT = 31
STATE_COUNTS = (150, 300, 600, 1200, 2000)

COMPARTMENTS = """
    absorption: gut -> C; ka*gut
    elimination: C -> ; ke*C
    exchange: C -> P; k12*C - k21*P
    binding: C -> B; kon*C*(1 - B) - koff*B
    gut = 10; C = 0; P = 0; B = 0
    ka = 1.2; ke = 0.3; k12 = 0.4; k21 = 0.2; kon = 0.5; koff = 0.8
"""

# By name: the Antimony text, the parameter that changes between solves, and the end time.
MODELS = {
    "brusselator": ("X' = 1 + X^2*Y - (B + 1)*X; Y' = B*X - X^2*Y; X = 1; Y = 1; B = 3", "B", 20),
    "robertson": (
        "a' = -k*a + 1e4*b*c; b' = k*a - 1e4*b*c - 3e7*b^2; c' = 3e7*b^2; a = 1; b = 0; c = 0; k = 0.04",
        "k",
        1e4,
    ),
    "compartments": (COMPARTMENTS, "ke", 36),
    "compartments-bolus": (COMPARTMENTS + "at (time >= 12): gut = gut + 10", "ke", 36),
    "compartments-infusion": (COMPARTMENTS + "dose: -> gut; piecewise(10, time >= 12 && time < 13, 0)", "ke", 36),
    "compartments-threshold": (COMPARTMENTS + "at (C < 1): gut = gut + 10", "ke", 36),
}


def write_model(name: str) -> Path:
    """Write the model `name` as SBML."""
    antimony.clearPreviousLoads()
    antimony.loadAntimonyString(MODELS[name][0])
    path = Path(f"{name}.xml")
    path.write_text(antimony.getSBMLString(antimony.getMainModuleName()), encoding="utf-8")
    return path


def make_diffusion_system(state_count: int) -> ODESystem:
    """Return Fisher's equation on `state_count` points, whose stiffness grows with the square of that number."""
    lines = [f"D = {state_count**2 / 100}", "t_end = 10"]
    for index in range(state_count):
        left = f"u{index - 1}" if index else "1"
        right = f"u{min(index + 1, state_count - 1)}"
        lines.append(f"u{index}' = D*({left} - 2*u{index} + {right}) + u{index}*(1 - u{index})")
        lines.append(f"u{index}(0) = 0.1")
    return parse_system("\n".join(lines))


def measure_libraries(name: str, system: ODESystem, t_end: float, *, bandwidth: int | None = None) -> Row:
    """Time a bare call of each library. The three that need a Python callback get the same compiled one."""
    from sksundae.cvode import CVODE

    t = np.linspace(0, t_end, POINT_COUNT)
    y0 = system.initial_state
    rhs = system.compile_rhs(np)
    constants = list(system.constants.values())
    tolerances = {"rtol": RELATIVE_TOLERANCE, "atol": ABSOLUTE_TOLERANCE}

    def compute_rates(time: float, y: np.ndarray) -> list:
        return rhs(time, *y.tolist(), *constants)

    def store_rates(time: float, y: np.ndarray, rates: np.ndarray) -> None:
        rates[:] = compute_rates(time, y)

    states = casadi.SX.sym("y", system.state_count)
    equations = {"x": states, "ode": casadi.vcat(rhs(0, *casadi.vertsplit(states), *constants))}
    options = {"reltol": RELATIVE_TOLERANCE, "abstol": ABSOLUTE_TOLERANCE}
    cvodes = casadi.integrator("cvodes", "cvodes", equations, 0, t[1:].tolist(), options)

    band = {} if bandwidth is None else {"lband": bandwidth, "uband": bandwidth}
    sundae = CVODE(store_rates, max_num_steps=10**6, linsolver="band" if band else "dense", **band, **tolerances)
    seconds = measure_median_seconds(
        lambda: cvodes(x0=y0),
        lambda: sundae.solve(t, y0),
        lambda: odeint(compute_rates, y0, t, tfirst=True, ml=bandwidth, mu=bandwidth, mxstep=10**6, **tolerances),
        lambda: solve_ivp(compute_rates, (0, t_end), y0, "LSODA", t, **band, **tolerances),
        repeat_count=5,
    )
    return [name, *[1e3 * value for value in seconds]]


def benchmark_libraries() -> None:
    rows = []
    for name in ("brusselator", "robertson", "compartments"):
        rows.append(measure_libraries(name, load_system(str(write_model(name))), MODELS[name][2]))
    rows.append(measure_libraries("600 stiff states", make_diffusion_system(600), 10, bandwidth=1))
    print_table(["System", "CasADi, ms", "scikit-sundae, ms", "SciPy odeint, ms", "SciPy solve_ivp, ms"], rows)


def measure_repeated_solve(path: Path, parameter_name: str, t_end: float) -> Row:
    """Time a solve with a new value of `parameter_name` in both programs, at equal tolerances."""
    system = load_system(str(path))
    t = np.linspace(0, t_end, POINT_COUNT)
    runner = roadrunner.RoadRunner(str(path))
    runner.integrator.relative_tolerance = RELATIVE_TOLERANCE
    runner.integrator.absolute_tolerance = ABSOLUTE_TOLERANCE
    runner.timeCourseSelections = system.states

    values = (system.constants[parameter_name] * (1 + 1e-3 * index) for index in itertools.count())
    our_values, peer_values, sensitivity_values = itertools.tee(values, 3)
    tolerances = {"tolerance": RELATIVE_TOLERANCE, "absolute_tolerance": ABSOLUTE_TOLERANCE}

    def solve() -> None:
        integrate_ode(system.with_values({parameter_name: next(our_values)}), t, **tolerances)

    def solve_with_roadrunner() -> None:
        runner.reset()
        runner[parameter_name] = next(peer_values)
        runner.simulate(0, t_end, POINT_COUNT)

    def solve_with_sensitivities() -> None:
        member = system.with_values({parameter_name: next(sensitivity_values)})
        integrate_ode(member, t, sensitivity_names=list(system.parameters), **tolerances)

    seconds = measure_median_seconds(solve, solve_with_roadrunner, solve_with_sensitivities, repeat_count=REPEAT_COUNT)
    ours, peer, with_sensitivities = 1e3 * np.array(seconds)
    return [path.stem, ours, peer, ours / peer, len(system.parameters), with_sensitivities]


def benchmark_repeated_solves() -> None:
    rows = (measure_repeated_solve(write_model(name), *MODELS[name][1:]) for name in MODELS)
    print_table(["Model", "Ours, ms", "libRoadRunner, ms", "Ratio", "Parameters", "With sensitivities, ms"], rows)


def measure_large_system(state_count: int) -> Row:
    systems = []
    parse_seconds = measure_seconds(lambda: systems.append(make_diffusion_system(state_count)))
    solve_seconds = measure_seconds(lambda: integrate_ode(systems[0], np.linspace(0, 10, 8192)))
    return [state_count, parse_seconds, solve_seconds]


def benchmark_large_systems() -> None:
    rows = (measure_large_system(state_count) for state_count in STATE_COUNTS)
    print_table(["States", "Parsing, s", "Compiling and solving at 8,192 times, s"], rows)


if __name__ == "__main__":
    parts = {"libraries": benchmark_libraries, "repeat": benchmark_repeated_solves, "states": benchmark_large_systems}
    run_parts(__doc__, parts)
