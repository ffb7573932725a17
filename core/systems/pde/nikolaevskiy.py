"""The Nikolaevskiy equation."""

import numpy as np

from core.systems.pde import PDE, Parameter, Symmetries, even_grid


class Nikolaevskiy(PDE):
    """u_t + u u_x = -∂²/∂x² (r - (1 + ∂²/∂x²)²) u. Unstable short waves couple to neutral long ones, giving chaos."""

    formula = "uₜ + u uₓ = −∂ₓ² (r − (1 + ∂ₓ²)²) u"
    parameters = {
        "r": Parameter(value=0.3, low=0.1, high=0.5, label="growth rate"),
        "L": Parameter(value=64.0, low=32.0, high=96.0, label="domain length"),
    }
    symmetries = Symmetries(shift=True, reflection=-1, conserves_mean=True)
    warm_up = 72.0

    def resolution(self) -> tuple[int, float]:
        point_count = even_grid(2 * self.length)
        max_time_step = 0.002 / self.values["r"]
        return point_count, max_time_step

    def linear(self, k: np.ndarray) -> np.ndarray:
        return k[None] ** 2 * (self.values["r"] - (1 - k**2) ** 2)
