"""A checkpoint stores weights under their `state_dict` keys, and optimizer state in parameter order.

Changing a key or the order therefore requires a new run format and a migration.
"""

import pytest
from torch import nn

from core.operators import FNO, MAWNO, PINN, WNO, ModernUNet, MoNO, Stacked, TiedFNO, UNet
from core.operators.family import FamilyNetwork
from core.operators.family_config import FamilyConfig
from core.operators.resnet import ResNet
from core.operators.stepper import Stepper
from core.operators.stepper_config import StepperConfig
from core.operators.trajectory import TrajectoryNetwork


def list_affine_keys(*module_names):
    keys = []
    for name in module_names:
        keys.extend([f"{name}.weight", f"{name}.bias"])
    return keys


def list_residual_block_keys(name):
    return [*list_affine_keys(f"{name}.convolve"), f"{name}.project.weight"]


def list_wide_block_keys(name, *, has_shortcut):
    keys = list_affine_keys(f"{name}.layers.0.0", f"{name}.layers.0.2", f"{name}.layers.1.0", f"{name}.layers.1.2")
    if has_shortcut:
        keys.extend(list_affine_keys(f"{name}.shortcut"))
    return keys


def list_block_operator_keys(spectral_keys):
    return [
        *list_affine_keys("lift"),
        *(f"blocks.0.spectral.{key}" for key in spectral_keys),
        *list_affine_keys("blocks.0.pointwise", "head.0", "output"),
    ]


def build_stepper():
    config = StepperConfig(
        history=1,
        point_count=32,
        data_point_count=32,
        mean=[0.0],
        std=[1.0],
        increment_std=[0.1],
        is_residual=True,
        conserves_mean=False,
        reflection_sign=0,
    )
    return Stepper(Stacked(nn.Conv1d(1, 1, 1)), config)


WAVELET_MIXING_KEYS = ["mix_approximation.weight", "mix_detail.weight"]
WRAPPED_PINN_KEYS = [f"operator.{key}" for key in list_block_operator_keys([])]
TIED_FNO_KEYS = ["from_input.weight", "feedback.weight", "direct.weight", "readout.weight"]
GATE_KEYS = list_affine_keys("gate.hidden", "gate.logits")

BUILDERS_AND_KEYS = {
    "pinn": (lambda: PINN(1, 1, blocks=1), list_block_operator_keys([])),
    "fno": (lambda: FNO(1, 1, blocks=1), list_block_operator_keys(["weight"])),
    "fno-bilinear": (
        lambda: FNO(1, 1, blocks=1, head=0, term_count=4, activation="product"),
        [
            *list_affine_keys("lift"),
            "blocks.0.spectral.weight",
            *list_affine_keys("blocks.0.pointwise", "blocks.0.project", "output"),
        ],
    ),
    "wno": (lambda: WNO(1, 1, 64, blocks=1), list_block_operator_keys(WAVELET_MIXING_KEYS)),
    "wno-periodic": (
        lambda: WNO(1, 1, 64, blocks=1, periodic=True),
        list_block_operator_keys(list_affine_keys("mix_approximation", "mix_detail")),
    ),
    "mawno": (
        lambda: MAWNO(1, 1, 64, blocks=1),
        list_block_operator_keys(["on_detail.query_key_value.weight", *WAVELET_MIXING_KEYS]),
    ),
    "tied-fno": (lambda: TiedFNO(1, 1, 32), TIED_FNO_KEYS),
    "tied-fno-half-steps": (lambda: TiedFNO(1, 1, 32, increment_scales=[0.1]), TIED_FNO_KEYS),
    "unet": (
        lambda: UNet(1, 1, level_count=1),
        [
            *list_affine_keys("lift"),
            *list_residual_block_keys("before.0"),
            "down.0.weight",
            *list_residual_block_keys("bottom"),
            "up.0.weight",
            *list_residual_block_keys("after.0"),
            *list_affine_keys("output"),
        ],
    ),
    "resnet": (
        lambda: ResNet(1, 1, block_count=1),
        [*list_affine_keys("lift", "output"), *list_residual_block_keys("blocks.0")],
    ),
    "modern-unet": (
        lambda: ModernUNet(1, 1, width=2, multipliers=(1, 2), block_count=1),
        [
            *list_affine_keys("lift"),
            *list_wide_block_keys("down.0", has_shortcut=False),
            *list_affine_keys("down.1"),
            *list_wide_block_keys("down.2", has_shortcut=True),
            *list_wide_block_keys("up.0", has_shortcut=True),
            *list_wide_block_keys("up.1.0", has_shortcut=True),
            *list_affine_keys("up.1.2"),
            *list_wide_block_keys("up.2", has_shortcut=True),
            *list_wide_block_keys("up.3.0", has_shortcut=True),
            *list_wide_block_keys("middle.0", has_shortcut=False),
            *list_wide_block_keys("middle.1", has_shortcut=False),
            *list_affine_keys("output.0", "output.2"),
        ],
    ),
    "mono-separate": (
        lambda: MoNO([nn.Conv1d(1, 1, 1), nn.Conv1d(1, 1, 1)]),
        ["_extra_state", *list_affine_keys("experts.0", "experts.1"), *GATE_KEYS],
    ),
    "mono-shared": (
        lambda: MoNO(nn.Conv1d(1, 2, 1), history=2),
        ["_extra_state", *list_affine_keys("experts.0"), *GATE_KEYS],
    ),
    "stacked": (lambda: Stacked(nn.Conv1d(2, 1, 1)), ["_extra_state", *list_affine_keys("backbone")]),
    "stepper": (build_stepper, ["network._extra_state", *list_affine_keys("network.backbone")]),
    "trajectory": (
        lambda: TrajectoryNetwork(PINN(1, 2, blocks=1), t_end=1.0, point_count=16),
        ["ramp_weight", "reached", "logarithmic", "shift", "ramp_shapes", *WRAPPED_PINN_KEYS],
    ),
    "family": (
        lambda: FamilyNetwork(
            PINN(12, 3, blocks=1),
            FamilyConfig.from_dict({"states": 2}, 1),
            ranges={"k": (0.0, 1.0)},
            t_start=0.0,
            t_end=1.0,
        ),
        ["correction", "origin", "unit", "logarithmic", *WRAPPED_PINN_KEYS],
    ),
}


@pytest.mark.parametrize("name", BUILDERS_AND_KEYS)
def test_state_dict_keys_match_format_1(name):
    build_network, expected_keys = BUILDERS_AND_KEYS[name]

    assert list(build_network().state_dict()) == expected_keys
