"""The color of each model, which is the same in every plot.

The palette follows Okabe and Ito, so that readers with a color vision deficiency can distinguish the colors.
"""

import colorsys
from collections.abc import Iterable

REFERENCE_LABEL = "Reference"

NEUTRAL_COLOR = "#8a8f98"
BLUE = "#1f83c4"
ORANGE = "#e69f00"
GREEN = "#009e73"
PINK = "#cc79a7"
SKY_BLUE = "#56b4e9"
RED = "#d55e00"
VIOLET = "#7b61d9"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY_BLUE, RED, VIOLET)

# The hues beyond the palette advance by the golden angle, so that no two coincide.
HUE_STEP = 0.381966
EXTRA_COLOR_LIGHTNESSES = (0.38, 0.62)
EXTRA_COLOR_SATURATION = 0.55

COLORS_BY_FIRST_WORD = {
    REFERENCE_LABEL: NEUTRAL_COLOR,
    "Truth": NEUTRAL_COLOR,
    "Persistence": NEUTRAL_COLOR,
    "Family": BLUE,
    "MAWNO": RED,
    "WNO": VIOLET,
    "FNO": GREEN,
    "PINN": PINK,
    "U-Net": BLUE,
    "Tied": VIOLET,
    "MoNO": ORANGE,
    "Stacked": PINK,
}


def get_indexed_color(index: int) -> str:
    """Return a hexadecimal RGB color that differs from those of the other indices."""
    if index < len(PALETTE):
        return PALETTE[index]

    lightness = EXTRA_COLOR_LIGHTNESSES[index % len(EXTRA_COLOR_LIGHTNESSES)]
    channels = colorsys.hls_to_rgb(index * HUE_STEP % 1, lightness, EXTRA_COLOR_SATURATION)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def assign_colors(labels: Iterable[str]) -> dict[str, str]:
    """Assign a color to each label.

    A label gets the color of its first word, unless it has none or an earlier label took it. It then gets a palette
    color that no label prefers. No color is repeated.

    Args:
        labels: The labels of the curves in one plot.

    Returns:
        A hexadecimal RGB color for each label, in the order of `labels`.
    """
    preferred_colors = {}
    for label in labels:
        first_word = label.partition(" ")[0]
        preferred_colors[label] = COLORS_BY_FIRST_WORD.get(first_word)
    unused_colors = [color for color in PALETTE if color not in preferred_colors.values()]

    colors: dict[str, str] = {}
    for index, (label, preferred_color) in enumerate(preferred_colors.items()):
        if preferred_color is not None and preferred_color not in colors.values():
            colors[label] = preferred_color
        elif unused_colors:
            colors[label] = unused_colors.pop(0)
        else:
            colors[label] = get_indexed_color(len(PALETTE) + index)
    return colors
