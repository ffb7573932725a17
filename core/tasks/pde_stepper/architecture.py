"""Assemble a stepper of a given size from a backbone and a way of mixing its history."""

import bisect
import functools
from dataclasses import dataclass

import torch
from torch import nn

from core import registry
from core.errors import InputError
from core.operators.backbone import Backbone, BackboneSpec
from core.operators.factory_adapter import ModelFactory, make_backbone
from core.operators.history import HistoryNetwork
from core.operators.layers.activation import Activation
from core.operators.mono import MoNO, count_experts
from core.operators.parameters import count_parameters
from core.operators.stacked import Stacked
from core.operators.stepper import Stepper
from core.operators.stepper_config import StepperConfig
from core.tasks.pde_stepper.presets import resolve_preset
from core.tasks.pde_stepper.recipe import AUTO, GAUSS_NEWTON
from core.tasks.pde_stepper.settings import TrainSettings
from core.utils.progress import check_cancellation

MIN_WIDTH = 2
# Larger candidates of the width search are built on the meta device, which allocates no memory.
MAX_ALLOCATED_PARAMETER_COUNT = 1_000_000

# By the value of the `activation` setting.
ACTIVATIONS: dict[str, Activation] = {"bilinear": "product", "clamped": "clamped", "gated": "gated", "gelu": "gelu"}


def load_backbone(model_name: str, factory: ModelFactory | None) -> Backbone:
    """Return the registered backbone `model_name`, or that of `factory` if the name is a custom one.

    The files of a run never decide what is imported: a model is in the registry, or the caller passes its factory.
    """
    if not registry.is_custom_model(model_name):
        target = registry.load_entry(registry.BACKBONES, model_name, "model")
        return target if isinstance(target, Backbone) else make_backbone(target)

    if factory is None:
        raise InputError(
            f"Model {registry.get_title(model_name)!r} is not registered; in Python, pass its factory again, "
            "as in core.evaluate(run, model=factory)."
        )
    return factory if isinstance(factory, Backbone) else make_backbone(factory)


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """Everything that defines a stepper's network, except its width and the data's `StepperConfig`.

    Attributes:
        backbone: The network that takes a step.
        mixing: "mono" for one expert per frame under a gate, or "stack" for the frames as channels.
        experts: Whether MoNO's experts are "shared" or "separate".
        wavelet: The wavelet of WNO and MAWNO.
        reflection_sign: The sign s of a symmetry u(x) → s·u(-x) that the backbone may build in, or 0.
        depth: The number of blocks, or None for the backbone's own.
        activation: The activation of the blocks.
        optimizer: The training algorithm, which determines the dtype.
        reads_pairs: Whether each of MoNO's experts reads two consecutive frames.
        use_paper_network: Build the network with `Backbone.build_paper`.
    """

    backbone: Backbone
    mixing: str
    experts: str
    wavelet: str
    reflection_sign: int
    depth: int | None
    activation: Activation
    optimizer: str
    reads_pairs: bool = False
    use_paper_network: bool = False

    def build_stepper(self, config: StepperConfig, width: int) -> Stepper:
        """Build a stepper with freshly initialized weights: float64 for Gauss-Newton, and otherwise float32."""
        stepper = Stepper(self._build_network(config, width), config)
        if self.optimizer == GAUSS_NEWTON:
            return stepper.double()
        return stepper

    def find_width(self, config: StepperConfig, parameter_count: int) -> int:
        """Return the width at which the stepper's size is closest to `parameter_count`."""
        device = "meta" if parameter_count > MAX_ALLOCATED_PARAMETER_COUNT else "cpu"

        @functools.cache
        def count_at_width(width: int) -> int:
            check_cancellation()
            with torch.device(device), torch.random.fork_rng([]):
                return count_parameters(self.build_stepper(config, width))

        max_width = 2 * MIN_WIDTH
        while count_at_width(max_width) < parameter_count:
            max_width *= 2

        upper_width = bisect.bisect_left(range(max_width + 1), parameter_count, lo=MIN_WIDTH + 1, key=count_at_width)
        return min(upper_width - 1, upper_width, key=lambda width: abs(count_at_width(width) - parameter_count))

    def _build_network(self, config: StepperConfig, width: int) -> HistoryNetwork:
        history = config.history
        if history == 1 or self.mixing == "stack":
            return Stacked(self._build_backbone(config, width, in_frame_count=history))

        channel_count = _count_frame_channels(config)
        expert_count = count_experts(history, reads_pairs=self.reads_pairs)
        build_expert = functools.partial(
            self._build_backbone, config, width, in_frame_count=2 if self.reads_pairs else 1
        )
        if self.experts == "shared":
            shared_experts = build_expert(out_frame_count=expert_count)
            return MoNO(shared_experts, channel_count, history, reads_pairs=self.reads_pairs)

        experts = [build_expert() for _ in range(expert_count)]
        return MoNO(experts, channel_count, reads_pairs=self.reads_pairs)

    def _build_backbone(
        self, config: StepperConfig, width: int, *, in_frame_count: int = 1, out_frame_count: int = 1
    ) -> nn.Module:
        if config.is_residual:
            increment_scales = [increment_std / std for increment_std, std in zip(config.increment_std, config.std)]
        else:
            increment_scales = [0.0] * config.field_count

        channel_count = _count_frame_channels(config)
        spec = BackboneSpec(
            in_channels=in_frame_count * channel_count,
            out_channels=out_frame_count * channel_count,
            points=config.network_point_count,
            reflection_sign=self.reflection_sign,
            wavelet=self.wavelet,
            increment_scales=increment_scales,
            depth=self.depth,
            activation=self.activation,
        )
        build = self.backbone.build_paper if self.use_paper_network else self.backbone.build
        assert build is not None
        return build(spec, width)


def make_architecture(
    settings: TrainSettings,
    factory: ModelFactory | None,
    *,
    reflection_sign: int,
    is_stationary: bool,
    requires_pairs: bool,
) -> Architecture:
    """Return the architecture that resolved `settings` describe.

    Args:
        settings: The resolved settings.
        factory: That of a custom model, if any.
        reflection_sign: See `Architecture.reflection_sign`.
        is_stationary: Whether the data is. It then covers the states that a rollout visits, and the more exact
            "clamped" activation is safe. Transients need the "gated" one.
        requires_pairs: Whether the data needs experts that read two frames. The paper's experts never do by default.
    """
    default_activation: Activation = "clamped" if is_stationary else "gated"
    backbone = load_backbone(settings.model, factory)
    preset = resolve_preset(settings)
    # The experts of a network from a factory are always separate.
    experts = "separate" if backbone.size is None else preset.experts
    default_expert_input = "pair" if requires_pairs and not preset.use_paper_network else "frame"
    expert_input = default_expert_input if settings.expert_input == AUTO else settings.expert_input
    return Architecture(
        backbone=backbone,
        mixing=settings.mixing,
        experts=experts,
        wavelet=settings.wavelet,
        reflection_sign=reflection_sign,
        depth=settings.depth,
        activation=default_activation if settings.activation == AUTO else ACTIVATIONS[settings.activation],
        optimizer=backbone.optimizer if settings.optimizer == AUTO else settings.optimizer,
        reads_pairs=expert_input == "pair",
        use_paper_network=preset.use_paper_network,
    )


def _count_frame_channels(config: StepperConfig) -> int:
    return config.context_channel_count + config.field_count
