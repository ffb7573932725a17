"""The Korteweg-de Vries equation."""

import numpy as np

from core.systems.pde import PDE, Parameter, Symmetries, even_grid


class KortewegDeVries(PDE):
    """u_t + u u_x + u_xxx = 0. Solitons pass through each other. Reflection reverses time, so it is no symmetry."""

    formula = "uₜ + u uₓ + uₓₓₓ = 0"
    parameters = {"L": Parameter(value=64.0, low=32.0, high=96.0, label="domain length")}
    symmetries = Symmetries(shift=True, conserves_mean=True)
    t_train = 50.0
    t_test = 100.0

    def resolution(self) -> tuple[int, float]:
        point_count = even_grid(4 * self.length)
        max_time_step = 0.0125
        return point_count, max_time_step

    def linear(self, k: np.ndarray) -> np.ndarray:
        return 1j * k[None] ** 3
