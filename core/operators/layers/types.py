"""Shape annotations of the tensors that networks and layers exchange."""

from jaxtyping import Float
from torch import Tensor

# The input or output of a network.
Field = Float[Tensor, "batch _channels points"]

# The input or output of a layer.
Hidden = Float[Tensor, "_points batch _width"]

# Consecutive frames of a trajectory, oldest first.
Frames = Float[Tensor, "batch history fields points"]
