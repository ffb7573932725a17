"""The Kuramoto-Sivashinsky equation, with the data generation settings of the MoNO paper."""

import numpy as np

from core.systems.pde import PDE, Parameter, Symmetries, even_grid


class KuramotoSivashinsky(PDE):
    """u_t + u u_x + u_xx + u_xxxx = 0, a model of chaotic flame fronts."""

    formula = "uₜ + u uₓ + uₓₓ + uₓₓₓₓ = 0"
    parameters = {"L": Parameter(value=64.0, low=16.0, high=128.0, label="domain length")}
    symmetries = Symmetries(shift=True, reflection=-1, conserves_mean=True)
    warm_up = 72.0

    def resolution(self) -> tuple[int, float]:
        point_count = even_grid(2.5 * self.length)
        max_time_step = 0.0125
        return point_count, max_time_step

    def linear(self, k: np.ndarray) -> np.ndarray:
        return (k**2 - k**4)[None]
