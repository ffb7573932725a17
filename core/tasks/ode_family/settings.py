"""The settings of a family."""

import param

from core import registry
from core.tasks.ode_common.settings import NetworkSettings
from core.tasks.ode_family.sizes import FAMILY_SIZES


class FamilySettings(NetworkSettings):
    """The settings of `core.family`."""

    kind = "family"

    model = param.Selector(
        default="auto",
        objects=["auto", *registry.TRAJECTORY_MODELS],
        doc="The network. auto is mawno for one or two varied values, and pinn for more.",
    )
    vary = param.Dict({}, doc="The range of a parameter or an initial value; up to six of them.")

    def get_varied_ranges(self) -> dict[str, list[float]]:
        return self.vary

    def resolve_model(self) -> str:
        """Return `model`, with "auto" replaced by the default for the number of varied values if that is valid."""
        if self.model == "auto" and len(self.vary) in FAMILY_SIZES:
            return FAMILY_SIZES[len(self.vary)].model
        return self.model

    def get_inactive_settings(self) -> list[str]:
        return NetworkSettings.get_inactive_settings(self.replace(model=self.resolve_model()))
