"""The settings of `solve`, and those that fits and families share."""

from typing import TypeVar

import param

from core import registry
from core.settings import MAX_NUMBER, ParameterSettings, RunSettings

TIME_BOUNDS = (-MAX_NUMBER, MAX_NUMBER)


class SolveSettings(ParameterSettings):
    """An ODE system, and the time grid on which its trajectory is computed."""

    subject_name = "system"

    system = param.String("brusselator", doc="A built-in system, or the path of an equations file.")
    t_end = param.Number(None, bounds=TIME_BOUNDS, doc="The end time; by default the system's own.", label="End time")
    points = param.Integer(8192, bounds=(4, 2**20), doc="The number of times on the grid, including both ends.")


class NetworkSettings(SolveSettings, RunSettings):
    """A run that trains a network on an ODE system."""

    model = param.Selector(default="mawno", objects=list(registry.TRAJECTORY_MODELS), doc="The network.")
    levels = param.Integer(None, bounds=(1, 20), doc="Wavelet levels; by default 8, or as many as the grid allows.")
    blocks = param.Integer(4, bounds=(1, 16), doc="The number of blocks between the lift and the head.")
    width = param.Integer(None, bounds=(2, 256), doc="Channels in a block; by default 16, and more for many states.")

    def get_varied_ranges(self) -> dict[str, list[float]]:
        """Return [low, high] for each parameter or initial value that is an input of the network, by name."""
        return {}


SolveSettingsT = TypeVar("SolveSettingsT", bound=SolveSettings)
NetworkSettingsT = TypeVar("NetworkSettingsT", bound=NetworkSettings)
