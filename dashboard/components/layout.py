"""Grid and accordion layouts."""

from collections.abc import Iterable

import panel as pn
import panel_material_ui as ui
from panel.viewable import Viewable

FULL_WIDTH = {"sizing_mode": "stretch_width", "margin": 0}
DEFAULT_GAP = "10px 14px"


def make_grid_styles(columns: str, *, gap: str = DEFAULT_GAP) -> dict[str, str]:
    """Return the CSS of a grid whose `columns` are space-separated track sizes, such as "1fr 90px"."""
    tracks = []
    for size in columns.split():
        # A plain `fr` track never shrinks below the width of its content.
        tracks.append(f"minmax(0, {size})" if size.endswith("fr") else size)
    return {"display": "grid", "grid-template-columns": " ".join(tracks), "gap": gap, "align-content": "start"}


def make_grid(
    *items: Viewable,
    columns: str = "1fr",
    gap: str = DEFAULT_GAP,
    margin: int | tuple[int, ...] = 0,
    width: int | None = None,
) -> pn.Column:
    """Lay out `items` in a CSS grid, row by row.

    Args:
        *items: The cells.
        columns: The track sizes, such as "1fr 90px".
        gap: The CSS gap between the cells.
        margin: The outer margin in pixels.
        width: The width in pixels; by default the container's.
    """
    sizing_mode = "stretch_width" if width is None else None
    styles = make_grid_styles(columns, gap=gap)
    return pn.Column(*items, sizing_mode=sizing_mode, width=width, margin=margin, styles=styles)


def make_accordion(title: str, items: Iterable[Viewable]) -> ui.Accordion:
    """Return a collapsed section. The browser does not build `items` until it is first expanded."""
    deferred_items = list(items)
    content = make_grid(gap="14px", margin=(6, 0))
    accordion = ui.Accordion(
        (title, content),
        title_variant="body2",
        disable_gutters=True,
        elevation=0,
        variant="outlined",
        **FULL_WIDTH,
    )

    def add_items(_event: object) -> None:
        if not content.objects:
            content.extend(deferred_items)

    accordion.param.watch(add_items, "active")
    return accordion
