"""The members of a family: which values are sampled, and their reference solutions."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from scipy.stats.qmc import Sobol

from core.errors import SettingError
from core.solvers.ode import integrate_ode
from core.systems.ode.system import ODESystem
from core.utils.progress import advance_progress

Split = Literal["valid", "test"]

HELD_OUT_COUNTS = {"valid": 8, "test": 32}
HELD_OUT_SEEDS = {"valid": 0, "test": 1}
TRAINING_SEED = 2
TOLERANCE = 1e-9


class Family:
    """The systems that result from varying some values of `system`, each over a range.

    A member is identified by its coordinates: its values, with each range mapped to [-1, 1].

    Args:
        system: The equations, and the values that are not varied.
        ranges: (low, high) of each varied parameter or initial value, by name.
        t_end: The end time.
        has_log_scale: For each range, whether the coordinate is linear in the logarithm of the value. By default it
            is for every positive range.
    """

    def __init__(
        self,
        system: ODESystem,
        ranges: Mapping[str, Sequence[float]],
        t_end: float,
        has_log_scale: Sequence[bool] | None = None,
    ) -> None:
        self.system = system
        self.t_start = system.t_start
        self.t_end = t_end
        self.varied_names = list(ranges)
        self._bounds = np.array(list(ranges.values()), dtype=float).T
        self.has_log_scale = self._bounds[0] > 0 if has_log_scale is None else np.array(has_log_scale)

    @property
    def duration(self) -> float:
        """The length of the time span."""
        return self.t_end - self.t_start

    def to_values(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the varied values at `coordinates`. Both have the shape (..., varied values)."""
        low, high = np.log(self._bounds, out=self._bounds.copy(), where=self.has_log_scale)
        values = low + (coordinates + 1) / 2 * (high - low)
        return np.exp(values, out=values, where=self.has_log_scale)

    def make_training_coordinates(self, member_count: int) -> np.ndarray:
        """Return a Sobol sample, of shape (members, varied values), in the order of its first coordinate.

        Along each axis its coordinates are the `member_count` Chebyshev points, which must be a power of 2 in number.
        Their density keeps a polynomial fit accurate up to the ends of the ranges.
        """
        sample = Sobol(len(self.varied_names), seed=TRAINING_SEED).random(member_count)
        strata = np.floor(member_count * sample)
        coordinates = -np.cos(np.pi * (strata + 0.5) / member_count)
        return coordinates[coordinates[:, 0].argsort()]

    def make_held_out_coordinates(self, split: Split) -> np.ndarray:
        """Return a fixed Latin hypercube sample for `split`, of shape (members, varied values).

        The sample shares no member with the training sample or with the other split.
        """
        member_count = HELD_OUT_COUNTS[split]
        rng = np.random.default_rng(HELD_OUT_SEEDS[split])
        strata = np.transpose([rng.permutation(member_count) for _ in self.varied_names])
        return 2 * (strata + rng.random(strata.shape)) / member_count - 1

    def build_member(self, member_coordinates: np.ndarray) -> ODESystem:
        """Return the system at `member_coordinates`, of shape (varied values,)."""
        values = self.to_values(member_coordinates).tolist()
        return self.system.with_values(dict(zip(self.varied_names, values)))

    def format_values(self, member: ODESystem) -> str:
        """Return the varied values of `member` as display text."""
        return ", ".join(f"{name} = {member.constants[name]:.4g}" for name in self.varied_names)

    def solve_member(self, member: ODESystem, t: np.ndarray, *, may_fail_after_end: bool = False) -> np.ndarray:
        """Solve one member with the reference solver.

        Args:
            member: A result of `build_member`.
            t: Increasing times, of shape (points,).
            may_fail_after_end: Whether the rows after `t_end` may be NaN.

        Returns:
            The states, of shape (points, states).

        Raises:
            SettingError: If the solver fails.
        """
        solution = integrate_ode(member, t, tolerance=TOLERANCE)

        failure = solution.failure
        if failure is not None and not (may_fail_after_end and failure.time > self.t_end):
            raise SettingError(
                "With {values}: {cause} Narrow the range in $vary, or reduce $t_end.",
                values=self.format_values(member),
                cause=failure.message,
            )
        return solution.y

    def solve_members(self, coordinates: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Solve the members at `coordinates`, of shape (members, varied values), as (members, points, states)."""
        solutions = []
        for member_coordinates in coordinates:
            solutions.append(self.solve_member(self.build_member(member_coordinates), t))
            advance_progress()
        return np.array(solutions)
