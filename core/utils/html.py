"""HTML fragments that pages and reports share. Arguments are HTML, so callers escape any user input."""

from collections.abc import Iterable


def render_table(caption: str, header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """Render a table.

    Args:
        caption: The table's accessible name.
        header: The column headings.
        rows: The cells of each row. In a row with fewer cells than `header`, the last one spans the other columns.
    """
    headings = list(header)
    header_html = "".join(f"<th>{heading}</th>" for heading in headings)
    body_html = "".join(_render_row(row, len(headings)) for row in rows)
    return f'<table aria-label="{caption}"><thead><tr>{header_html}</tr></thead><tbody>{body_html}</tbody></table>'


def _render_row(cells: Iterable[str], column_count: int) -> str:
    *leading_cells, last_cell = cells
    leading_html = "".join(f"<td>{cell}</td>" for cell in leading_cells)
    last_span = column_count - len(leading_cells)
    return f'<tr>{leading_html}<td colspan="{last_span}">{last_cell}</td></tr>'


def render_details(title: str, content: str) -> str:
    """Render a collapsed section. `title` is also its element id."""
    return f'<details id="{title}"><summary id="{title}-summary">{title}</summary>{content}</details>'


def format_metric(value: float | None, format_spec: str = ".1e") -> str:
    """Format `value` for a table cell, so that no line breaks at its exponent's sign. None becomes a dash."""
    if value is None:
        return "–"
    return f'<span class="number">{value:{format_spec}}</span>'
