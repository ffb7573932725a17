"""The settings of a fit."""

import param

from core.settings import MAX_STEPS, declare_positive_number
from core.tasks.ode_common.settings import NetworkSettings


class FitSettings(NetworkSettings):
    """The settings of `core.fit`."""

    kind = "fit"

    recipe = param.Selector(
        objects=["fast", "full", "paper"],
        doc="fast: Gauss-Newton, without attention. full: SOAP on every weight. paper: Adam, for hours.",
    )
    grid = param.Selector(
        objects=["adaptive", "uniform"],
        doc="The grid on which the full recipe's operator acts: spaced from the residual, or the evenly spaced points.",
    )
    refit_output = param.Boolean(True, doc="End the full recipe with least squares for the output layer.")
    ramps = param.Boolean(True, doc="Let the fast recipe add smooth steps in time as inputs, where the fit is steep.")
    residual_weight = declare_positive_number("The paper recipe's weight on the residual; by default the paper's.")
    halving = param.Integer(
        None,
        bounds=(1, MAX_STEPS),
        doc="Steps between halvings of the paper recipe's learning rate; by default the paper's.",
    )

    @property
    def has_adaptive_grid(self) -> bool:
        """Whether the operator acts on a grid of its own, so that `points` only samples its output."""
        return self.recipe == "full" and self.grid == "adaptive"

    def get_inactive_settings(self) -> list[str]:
        names = super().get_inactive_settings()
        if self.recipe != "full":
            names += ["grid", "refit_output"]
        if self.recipe != "fast":
            names.append("ramps")
        return names
