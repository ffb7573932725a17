"""The viscous Burgers equation."""

import numpy as np

from core.systems.pde import PDE, Parameter, Symmetries, even_grid

# The resolution follows the front width, which is proportional to the viscosity, but is never coarser than at this one.
MAX_RESOLUTION_VISCOSITY = 0.8


class Burgers(PDE):
    """u_t + u u_x = ν u_xx. Waves steepen into fronts and then decay."""

    formula = "uₜ + u uₓ = ν uₓₓ"
    parameters = {
        "nu": Parameter(value=0.4, low=0.2, high=2.0, label="viscosity"),
        "L": Parameter(value=64.0, low=16.0, high=64.0, label="domain length"),
    }
    symmetries = Symmetries(shift=True, reflection=-1, conserves_mean=True)
    t_train = 40.0
    t_test = 80.0

    def resolution(self) -> tuple[int, float]:
        viscosity = min(self.values["nu"], MAX_RESOLUTION_VISCOSITY)
        point_count = even_grid(2.4 * self.length / viscosity)
        max_time_step = viscosity / 16
        return point_count, max_time_step

    def linear(self, k: np.ndarray) -> np.ndarray:
        return -self.values["nu"] * k[None] ** 2
