"""Helpers for the tests of the ODE solver."""

import numpy as np

from core.solvers.ode import integrate_ode
from core.systems.ode.parser import parse_system


def integrate_lines(*lines, times, **options):
    """Solve the equations file with these `lines` at `times`."""
    return integrate_ode(parse_system("\n".join(lines)), np.array(times, dtype=float), **options)
