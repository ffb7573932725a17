"""The settings of generating PDE data, reading it, and training and rolling out a time stepper."""

from typing import Any

import param

from core import registry
from core.settings import (
    MAX_SEED,
    DeviceSettings,
    ParameterSettings,
    RunSettings,
    SeedSettings,
    declare_optional_text,
    declare_positive_number,
)

MAX_HISTORY = 8
MAX_DEPTH = 32
DEFAULT_BATCH_SIZE = 16
MAX_BATCH_SIZE = 4096
EQUATION_NAMES = ", ".join(registry.EQUATIONS)
CURRENT_READER = "current"
FORMAT_1_READER = "0.1"  # The release that stored runs of format 1.


class GenerateSettings(ParameterSettings, SeedSettings):
    """The settings of `core.generate`."""

    subject_name = "equation"

    equation = param.Selector(objects=list(registry.EQUATIONS), doc=f"One of {EQUATION_NAMES}.")
    trajectories = param.Integer(128, bounds=(1, 100_000), doc="The number of trajectories.")
    t_end = declare_positive_number("The duration of a trajectory; by default that of the equation's training data.")
    dt = declare_positive_number("The time between frames; by default 0.2.")
    seed = param.Integer(
        None, bounds=(0, MAX_SEED), doc="The seed of the initial conditions; by default a new one, which is recorded."
    )


class DataSettings(ParameterSettings):
    """The source of trajectories, and how to read it."""

    subject_name = "data"

    data = param.String("ks", doc=f"One of {EQUATION_NAMES}, or the path of a trajectory file.")
    data_dt = declare_positive_number(
        "The time between a file's frames; by default from its time axis, or else the model's step.", "Frame spacing"
    )
    axes = declare_optional_text(
        "The order of a file's axes, such as ntx: n trajectories, t frames, c fields, x (and y) points."
    )
    fields = declare_optional_text("The fields that the model reads, such as u,v; by default all.")
    periodic = param.Selector(
        objects=["auto", "yes", "no"], doc="Whether a file's last grid point is adjacent to its first."
    )
    symmetries = declare_optional_text(
        "A file's symmetries, instead of the inferred ones: any of shift, even, odd and mean, or none."
    )
    split = declare_optional_text(
        "A file's proportions of training, validation and test data; by default its sibling files, or 80,10,10."
    )
    condition_on = declare_optional_text(
        "The per-trajectory parameters of a file that the model receives, or none; by default all that vary."
    )
    reader = param.Selector(
        objects=[CURRENT_READER, FORMAT_1_READER], doc="0.1: read a file as release 0.1 did, to repeat its runs."
    )
    grid = param.Integer(None, bounds=(8, 2**20), doc="Downsample the data to this many points.")
    noise = param.Number(0.0, bounds=(0, 1), doc="Add noise to the data, relative to its standard deviation.")


class RolloutSettings(DeviceSettings):
    """The settings of `core.rollout`."""

    parameters = param.Dict({}, doc="The value of a parameter on which the model is conditioned, such as nu=0.01.")
    dt = declare_positive_number("The step, for a model trained on several; by default the typical one.")
    dx = declare_positive_number("The grid spacing, for a model trained on several; by default the typical one.")


class BackboneSelector(param.Selector):
    """A selector that also accepts the name of a custom model, which is not in the registry."""

    def _validate(self, value: Any) -> None:
        if not registry.is_custom_model(str(value)):
            super()._validate(value)


class TrainSettings(DataSettings, RunSettings):
    """The settings of `core.train`."""

    kind = "train"

    model = BackboneSelector(objects=list(registry.BACKBONES), label="Backbone", doc="The network that takes a step.")
    depth = param.Integer(
        None, bounds=(1, MAX_DEPTH), doc="The number of blocks: odd for a U-Net; by default the backbone's own."
    )
    activation = param.Selector(
        objects=["auto", "bilinear", "clamped", "gated", "gelu"],
        doc="bilinear: the product a·b of two halves of the channels. clamped, gated: with b bounded.",
    )
    history = param.Integer(
        1, bounds=(1, MAX_HISTORY), label="History length", doc="The number of past frames that the model reads."
    )
    mixing = param.Selector(
        objects=["mono", "stack"], doc="mono: one expert per frame, weighted by a gate. stack: the frames as channels."
    )
    dt = declare_positive_number("The model's step, a multiple of the data's; by default the data's.", "Step size")
    size = param.ClassSelector(
        class_=(int, str),
        doc="The approximate number of parameters, or 'paper' for the paper's 50 million and its recipe.",
    )
    prediction = param.Selector(
        objects=["residual", "direct"], doc="residual: predict a frame's increment. direct: predict the next frame."
    )
    experts = param.Selector(objects=["shared", "separate"], doc="Whether MoNO's experts share all but the last layer.")
    expert_input = param.Selector(
        objects=["auto", "frame", "pair"],
        doc="What each of MoNO's experts reads. pair: two consecutive frames, which a hidden field may require.",
    )
    expert_devices = declare_optional_text("The devices for MoNO's separate experts, such as cuda:0,cuda:1.")
    scheme = param.Selector(
        objects=["one-step", "pushforward", "refiner"],
        doc="pushforward: also train on the model's own predictions. refiner: denoise each step three times.",
    )
    optimizer = param.Selector(objects=["auto", "adam", "soap", "gauss-newton"], doc="auto: the backbone's own.")
    learning_rate = declare_positive_number("The peak learning rate; by default chosen for the optimizer and size.")
    batch_size = param.Integer(
        None, bounds=(1, MAX_BATCH_SIZE), doc="The predictions per training step; by default about 16."
    )
    loss = param.Selector(
        objects=["auto", "spectral", "l2", "mse"],
        doc="spectral: an error norm that favors long waves. l2: the unweighted norm. mse: its square, without noise.",
    )
    sampling = param.Selector(
        objects=["balanced", "uniform"],
        doc="balanced: draw fast transients more often, and consecutive frames for MoNO's shared experts.",
    )
    safeguards = param.Boolean(
        True, doc="Clip gradient outliers, roll back after a loss spike, and keep the best weights on validation data."
    )
    unroll = param.Integer(1, bounds=(1, 16), doc="The number of steps over which the loss unrolls the model.")
    grow = param.Number(
        None,
        bounds=(0, 0.9),
        doc="The fraction of the budget spent first as a single-frame model; by default 0.7 if one frame suffices on "
        "validation data, and otherwise 0.",
    )
    history_noise = param.Number(
        0.0, bounds=(0, 1), doc="Training noise on the older frames, relative to the data's standard deviation."
    )
    trajectories = param.Integer(
        None, bounds=(1, 1_000_000), doc="The number of training trajectories; by default chosen from the budget."
    )

    def get_inactive_settings(self) -> list[str]:
        names = super().get_inactive_settings()
        if self.history == 1:
            return [*names, "mixing", "experts", "expert_input", "grow", "history_noise"]
        if self.mixing != "mono":
            return [*names, "experts", "expert_input"]
        return names
