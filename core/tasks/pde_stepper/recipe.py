"""Resolve and validate the settings that say how a backbone is built and trained. Nothing here imports torch."""

from dataclasses import dataclass

from core import registry
from core.errors import SettingError
from core.tasks.pde_stepper.presets import resolve_preset
from core.tasks.pde_stepper.settings import TrainSettings

AUTO = "auto"
GAUSS_NEWTON = "gauss-newton"
MAX_UNET_DEPTH = 9  # Four halvings, which every model's grid allows.
MIN_PUSHFORWARD_UNROLL = 2


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The defaults of one network, and what else it supports.

    Attributes:
        depth: The default depth; None if the backbone chooses it.
        has_fixed_depth: Whether `depth` cannot be set.
        activations: The supported activations, the default first. "auto" is decided from the training data.
        optimizers: The supported optimizers, the default first.
        loss: The default loss. "auto" is decided from the training data.
    """

    depth: int | None = None
    has_fixed_depth: bool = False
    activations: tuple[str, ...] = (AUTO, "bilinear", "clamped", "gated", "gelu")
    optimizers: tuple[str, ...] = ("soap", "adam")
    loss: str = AUTO


BUILT_IN_RECIPES = {
    "unet": Recipe(depth=5),
    "fno": Recipe(depth=4),
    "wno": Recipe(depth=4),
    "mawno": Recipe(depth=4),
    "resnet": Recipe(depth=3),
    "tied-fno": Recipe(activations=("bilinear",), optimizers=(GAUSS_NEWTON, "soap", "adam")),
}
PAPER_RECIPE = Recipe(has_fixed_depth=True, activations=("gelu",), optimizers=("adam", "soap"), loss="mse")
FACTORY_RECIPE = Recipe(has_fixed_depth=True, activations=(AUTO,))
# A plug-in's `Backbone` declares its optimizer, and cannot be read without torch.
PLUGIN_RECIPE = Recipe(optimizers=(AUTO, "soap", "adam"))


def get_recipe(settings: TrainSettings) -> Recipe:
    """Return the defaults and the limits of the network that `model` and the resolved `size` describe."""
    if resolve_preset(settings).use_paper_network:
        return PAPER_RECIPE
    if registry.is_custom_model(settings.model):
        return FACTORY_RECIPE
    return BUILT_IN_RECIPES.get(settings.model, PLUGIN_RECIPE)


def resolve_recipe(settings: TrainSettings) -> TrainSettings:
    """Return `settings` with the network's defaults for `depth`, `activation`, `optimizer`, `loss` and `unroll`.

    Raises:
        SettingError: If the network or the scheme does not support a given value.
    """
    recipe = get_recipe(settings)
    _check_depth(settings, recipe)

    default_loss = "mse" if settings.scheme == "refiner" else recipe.loss
    return settings.replace(
        depth=settings.depth or recipe.depth,
        activation=_resolve_choice(settings, "activation", recipe.activations),
        optimizer=_resolve_choice(settings, "optimizer", recipe.optimizers),
        loss=default_loss if settings.loss == AUTO else settings.loss,
        unroll=_resolve_unroll(settings),
    )


def uses_gauss_newton(settings: TrainSettings) -> bool:
    """Return whether a built-in backbone is trained by Gauss-Newton. `settings` need not be resolved."""
    optimizer = get_recipe(settings).optimizers[0] if settings.optimizer == AUTO else settings.optimizer
    return optimizer == GAUSS_NEWTON


def _resolve_choice(settings: TrainSettings, name: str, supported_values: tuple[str, ...]) -> str:
    value = getattr(settings, name)
    if value == AUTO:
        return supported_values[0]
    if value in supported_values:
        return value

    raise SettingError(
        "$" + name + " must be {choices} for {network}; got {value!r}.",
        choices=" or ".join(supported_values),
        network=_describe_network(settings),
        value=value,
    )


def _check_depth(settings: TrainSettings, recipe: Recipe) -> None:
    depth = settings.depth
    if depth is None:
        return

    if recipe.has_fixed_depth:
        network = _describe_network(settings)
        raise SettingError("$depth does not apply to {network}; got {depth}. Omit it.", network=network, depth=depth)

    if settings.model == "unet" and (depth % 2 == 0 or depth > MAX_UNET_DEPTH):
        raise SettingError(
            "$depth must be odd and at most {maximum} for a U-Net; got {depth}.", maximum=MAX_UNET_DEPTH, depth=depth
        )


def _resolve_unroll(settings: TrainSettings) -> int:
    if settings.scheme == "pushforward":
        return max(settings.unroll, MIN_PUSHFORWARD_UNROLL)
    if settings.scheme == "refiner" and settings.unroll > 1:
        raise SettingError("$unroll must be 1 for $scheme 'refiner'; got {unroll}.", unroll=settings.unroll)
    return settings.unroll


def _describe_network(settings: TrainSettings) -> str:
    if resolve_preset(settings).use_paper_network:
        return "the paper's network"
    if registry.is_custom_model(settings.model):
        return "a network from a factory"
    return settings.model
