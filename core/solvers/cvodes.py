"""One call of CVODES, through CasADi, over a window of time in which the right-hand side is smooth.

CasADi fixes the output times and the tolerances when it constructs an integrator. So the integrator works in a local
time and on states divided by their scales, and the window's position, its length and the scales are parameters.
"""

import functools
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

import casadi
import numpy as np
from casadi import SX

from core.solvers.casadi_expressions import stack
from core.solvers.compiled_system import GRAPH_LOCK, CompiledSystem

# The length of every window in local time. CasADi takes output times that differ by under 1e-9 for equal.
LOCAL_DURATION = 2.0**40
MIN_STEPS_PER_WINDOW = 32
MAX_LOCAL_STEP = LOCAL_DURATION / MIN_STEPS_PER_WINDOW
MAX_STEPS_BETWEEN_OUTPUTS = 600
MAX_CACHED_INTEGRATORS = 128
MAX_JACOBIAN_ENTRY = 1e250
JACOBIAN_FACTOR = 1 + 1e-9  # For a step that is exactly the reciprocal of an eigenvalue.
DIAGONAL_PERTURBATION = 3e-15  # For a conservation law, and a step so long that the identity is rounded away.

# The cost of a step, beyond the evaluation of the equations, in instructions of CasADi's virtual machine.
STEP_OVERHEAD_INSTRUCTIONS = 500

INPUT_NAMES = casadi.integrator_in()
OUTPUT_NAMES = casadi.integrator_out()

Method = Literal["adams", "bdf"]


class WindowSolution(NamedTuple):
    """The result of `Cvodes.integrate`, at the output times that were reached.

    Attributes:
        values: The states, followed by their derivatives in each direction, shape (reached, 1 + directions, states).
        has_changed: Whether a monitor had changed at the end of a step, up to the step that covers each output
            time, shape (reached,).
        work: The number of steps, weighted by the cost of a step relative to that of a small system.
        step_count: The number of steps.
    """

    values: np.ndarray
    has_changed: np.ndarray
    work: float
    step_count: int


class Cvodes:
    """The CVODES integrators of `compiled`, with a sparse direct linear solver. Any thread may use them."""

    def __init__(self, compiled: CompiledSystem) -> None:
        time, states, parameters = compiled.arguments
        inner_outputs = [compiled.rates, compiled.has_changed, compiled.jacobian]
        evaluate = casadi.Function("evaluate", compiled.arguments, inner_outputs)

        state_count = states.numel()
        scales = SX.sym("scales", state_count)
        origin = SX.sym("origin")
        time_scale = SX.sym("time_scale")
        with_time_offset = stack([parameters[:-1], time_scale * time])
        rates, has_changed, jacobian = evaluate(origin, scales * states, with_time_offset)

        rate_scales = time_scale / scales
        local_jacobian = _regularize(casadi.diag(rate_scales) @ jacobian @ casadi.diag(scales))

        # CSparse keeps the given order, in which a state that all others depend on would fill in the factors.
        pattern = compiled.jacobian.sparsity()
        order = list((pattern + pattern.T + casadi.Sparsity.diag(state_count)).amd())
        self._order = np.array(order)
        self._inverse_order = np.argsort(order)
        local_rates = (rate_scales * rates)[order]
        local_jacobian = local_jacobian[order, order]

        empty = SX(0, 1)
        inputs = [time, states[order], empty, stack([parameters, scales, origin, time_scale]), empty]
        outputs = [casadi.densify(local_rates), empty, has_changed, empty]
        self._equations = casadi.Function("dae", inputs, outputs, casadi.dyn_in(), casadi.dyn_out())

        # The functions that CasADi would otherwise derive anew for each integrator, under its names for them.
        jacobian_outputs = [local_jacobian, SX(0, state_count), SX(state_count, 0), SX(0, 0)]
        jacobian_names = ["jac_ode_x", "jac_alg_x", "jac_ode_z", "jac_alg_z"]
        self._functions = {"jacF": casadi.Function("jacF", inputs, jacobian_outputs, casadi.dyn_in(), jacobian_names)}

        self._is_monitored = has_changed.numel() > 0
        self._step_cost = 1 + (self._equations.n_instructions() + 10 * state_count) / STEP_OVERHEAD_INSTRUCTIONS
        self._get_integrator = functools.lru_cache(MAX_CACHED_INTEGRATORS)(self._build_integrator)

    def integrate(
        self,
        *,
        start_time: float,
        times: np.ndarray,
        values: np.ndarray,
        parameters: np.ndarray,
        scales: np.ndarray,
        tolerance: float,
        method: Method,
    ) -> WindowSolution:
        """Integrate from `start_time` until the last of `times`, or until CVODES fails.

        Args:
            start_time: The time of `values`.
            times: The output times, increasing and after `start_time`, shape (points,).
            values: The states, followed by their derivatives in each direction, shape (1 + directions, states).
            parameters: The parameter vector, followed by each direction, shape (1 + directions, parameters).
            scales: Powers of two. A state's absolute tolerance is its scale times `tolerance`, shape (states,).
            tolerance: The relative tolerance.
            method: The linear multistep method. Both use Newton's iteration.
        """
        row_count, state_count = values.shape
        time_scale = (times[-1] - start_time) / LOCAL_DURATION
        local_times = _snap_to_nodes((times - start_time) / time_scale, np.spacing(np.abs(times)) / time_scale)
        with GRAPH_LOCK:
            integrator = self._get_integrator(local_times.tobytes(), tolerance, method, row_count - 1)

        local_parameters = np.zeros((row_count, parameters.shape[1] + state_count + 2))
        local_parameters[:, : parameters.shape[1]] = parameters
        local_parameters[0, parameters.shape[1] : -2] = scales
        local_parameters[0, -2:] = (start_time, time_scale)
        initial_values = (values / scales).take(self._order, axis=1)

        # The rows before a failure stay in these buffers, which an ordinary call would discard.
        results = np.full((len(times), row_count, state_count), np.nan)
        change_integrals = np.zeros((len(times), row_count))
        buffer, evaluate = integrator.buffer()
        buffer.set_arg(INPUT_NAMES.index("x0"), initial_values.data)
        buffer.set_arg(INPUT_NAMES.index("p"), local_parameters.data)
        buffer.set_res(OUTPUT_NAMES.index("xf"), results.data)
        if self._is_monitored:
            buffer.set_res(OUTPUT_NAMES.index("qf"), change_integrals.data)

        step_count = 0
        with _defer_keyboard_interrupt():
            try:
                evaluate()
            except RuntimeError:
                step_count = MAX_STEPS_BETWEEN_OUTPUTS  # The statistics end at the last output time that was reached.

        results = results.take(self._inverse_order, axis=2) * scales
        reached_count = len(times)
        if not np.isfinite(results).all():
            reached_count = int(np.isfinite(results).all(axis=(1, 2)).argmin())
        if reached_count:
            step_count += buffer.stats()["nsteps"]

        return WindowSolution(
            values=results[:reached_count],
            has_changed=change_integrals[:reached_count, 0] != 0,
            work=step_count * self._step_cost * row_count,
            step_count=step_count,
        )

    def _build_integrator(
        self, local_times: bytes, tolerance: float, method: Method, direction_count: int
    ) -> casadi.Function:
        options = {
            "reltol": tolerance,
            "abstol": tolerance,
            "linear_multistep_method": method,
            "linear_solver": "csparse",  # LU. The default, QR, is inaccurate if the scales differ by many decades.
            "max_num_steps": MAX_STEPS_BETWEEN_OUTPUTS,
            "max_step_size": MAX_LOCAL_STEP,
            "nfwd": direction_count,
            "second_order_correction": False,
            "disable_internal_warnings": True,
            "show_eval_warnings": False,
            "cache": self._functions,
        }
        output_times = np.frombuffer(local_times).tolist()
        integrator = casadi.integrator("cvodes", "cvodes", self._equations, 0.0, output_times, options)

        for name in integrator.get_function():
            if name not in self._functions:
                self._functions[name] = integrator.get_function(name)
        return integrator


def _regularize(jacobian: SX) -> SX:
    """Keep Newton's matrix I - γJ finite and not exactly singular, either of which CasADi would print as an error.

    The Jacobian only affects how quickly Newton's iteration converges, not what it converges to.
    """
    is_finite = SX.binary(casadi.OP_LT, SX.unary(casadi.OP_FABS, jacobian), SX(MAX_JACOBIAN_ENTRY))
    finite_jacobian = SX.binary(casadi.OP_IF_ELSE_ZERO, is_finite, jacobian)
    finite_jacobian = casadi.project(finite_jacobian, jacobian.sparsity())
    return JACOBIAN_FACTOR * finite_jacobian + DIAGONAL_PERTURBATION * SX.eye(jacobian.size1()) * finite_jacobian


def _snap_to_nodes(local_times: np.ndarray, rounding_errors: np.ndarray) -> np.ndarray:
    """Remove the rounding error from evenly spaced times, so that windows of any position share an integrator."""
    nodes = np.rint(local_times / MAX_LOCAL_STEP) * MAX_LOCAL_STEP
    return np.where(np.abs(local_times - nodes) < 0.75 * rounding_errors, nodes, local_times)


@contextmanager
def _defer_keyboard_interrupt() -> Iterator[None]:
    """Deliver SIGINT after the block. CasADi would print the `KeyboardInterrupt`, and report a solver failure."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    received_signals = []
    previous_handler = signal.signal(signal.SIGINT, lambda number, _frame: received_signals.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
        if received_signals:
            signal.raise_signal(signal.SIGINT)
