"""The ways in which the solution of an ODE system can end before its end time."""

import enum
from dataclasses import dataclass

import numpy as np

from core.systems.ode.system import ODESystem

OVERFLOW_MAGNITUDE = 1e200
# A state blows up if it would double within this multiple of the smallest window that the solver tried.
BLOW_UP_WINDOW_COUNT = 1e5


class FailureKind(enum.StrEnum):
    """The cause of a failure."""

    BLOW_UP = "blow-up"
    NON_FINITE_RATE = "non-finite rate"
    CHATTERING = "chattering"
    TOO_MUCH_WORK = "too much work"
    CONSTRAINT = "violated constraint"


@dataclass(frozen=True)
class Failure:
    """The reason why a solution ends at `time`. `message` is a full sentence for users, which includes the time."""

    kind: FailureKind
    time: float
    message: str


class IntegrationError(Exception):
    """Ends an integration. `template` has the field `{at}` for the time, and one for each of `values`."""

    def __init__(self, kind: FailureKind, template: str, **values: object) -> None:
        super().__init__(template)
        self.kind = kind
        self.template = template
        self.values = values

    def to_failure(self, system: ODESystem, time: float) -> Failure:
        """Return the failure of `system` at `time`."""
        message = self.template.format(at=f"{system.time_name} = {time:.6g}", **self.values)
        return Failure(self.kind, time, message)


def diagnose_stall(
    system: ODESystem, *, states: np.ndarray, rates: np.ndarray, next_rates: np.ndarray, duration: float
) -> IntegrationError:
    """Name the reason why the solver cannot advance.

    Args:
        system: The system.
        states: The last states, shape (states,).
        rates: Their rates, shape (states,).
        next_rates: The rates a little further along the tangent, shape (states,).
        duration: The length of the shortest window that failed.
    """
    magnitudes = np.abs(states)
    is_doubling = np.sign(states) * rates * duration * BLOW_UP_WINDOW_COUNT > magnitudes
    is_blowing_up = (magnitudes > OVERFLOW_MAGNITUDE) | (is_doubling & (magnitudes > np.abs(system.initial_state)))
    if is_blowing_up.any():
        index = np.argmax(magnitudes * is_blowing_up)
        template = "The solution blows up at {at}, where {state} reaches {value:.3g}; choose an earlier end time."
        return IntegrationError(FailureKind.BLOW_UP, template, state=system.states[index], value=states[index])

    relative_changes = np.abs(next_rates - rates) / (magnitudes + np.abs(system.initial_state) + np.finfo(float).tiny)
    index = np.argmax(np.where(np.isfinite(relative_changes), relative_changes, np.inf))
    return IntegrationError(
        FailureKind.NON_FINITE_RATE,
        "The rate of {state} is not finite at {at}, where {state} = {value:.6g}; check its equation for a division "
        "by zero, or a root or logarithm of a negative number.",
        state=system.states[index],
        value=states[index],
    )
