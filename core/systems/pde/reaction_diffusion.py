"""The Brusselator reaction-diffusion equations."""

from typing import TYPE_CHECKING

import numpy as np

from core.systems.pde import PDE, Parameter, Symmetries, even_grid

if TYPE_CHECKING:
    from torch import Tensor

DIFFUSION_COEFFICIENTS = (1.0, 0.5)  # Of X and Y.
INITIAL_PERTURBATION_SCALE = 0.3
REFERENCE_B = 3  # Above this value of B the resolution is refined.


class Brusselator(PDE):
    """X_t = X_xx + A - (B + 1) X + X² Y and Y_t = Y_xx / 2 + B X - X² Y. The waves steepen as B increases."""

    formula = "Xₜ = Xₓₓ + A − (B + 1) X + X²Y,   Yₜ = ½ Yₓₓ + B X − X²Y"
    fields = ("X", "Y")
    parameters = {
        "B": Parameter(value=3.0, low=1.0, high=5.0, label="steepness"),
        "A": Parameter(value=1.0, low=0.8, high=1.5, label="supply"),
        "L": Parameter(value=32.0, low=8.0, high=32.0, label="domain length"),
    }
    symmetries = Symmetries(shift=True, reflection=1)
    t_train = 40.0
    t_test = 80.0

    def resolution(self) -> tuple[int, float]:
        refinement = max(self.values["B"], REFERENCE_B) / REFERENCE_B
        point_count = even_grid(6 * self.length * refinement**2)
        max_time_step = 0.0125 / refinement**3
        return point_count, max_time_step

    def linear(self, k: np.ndarray) -> np.ndarray:
        return -np.array(DIFFUSION_COEFFICIENTS)[:, None] * k**2

    def nonlinear(self, k: np.ndarray) -> np.ndarray:
        return np.ones((len(self.fields), len(k)))

    def product(self, u: "Tensor") -> "Tensor":
        """Overwrite `u` with the reaction terms."""
        x, y = u.unbind(1)
        y.mul_(x).neg_().add_(self.values["B"]).mul_(x)  # y ← (B - X Y) X
        x.add_(y).neg_().add_(self.values["A"])  # x ← A - X - y
        return u

    def start(self, random: np.random.Generator, points: int) -> np.ndarray:
        """Return the steady state (A, B / A) times the exponential of random waves, which keeps it positive."""
        steady_state = np.array([[self.values["A"]], [self.values["B"] / self.values["A"]]])
        waves = super().start(random, points)
        return steady_state * np.exp(INITIAL_PERTURBATION_SCALE * waves)
