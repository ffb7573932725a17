"""The reader for one trajectory as a text table: a row per frame, and a column per point.

The table may have a first column of times and a header of positions. A header that begins with x transposes it.
"""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from core.data.io.array_names import DEFAULT_FIELD_NAME, match_coordinate_name
from core.data.io.lazy_array import LazyArray
from core.errors import InputError

DELIMITERS = ("\t", ";", ",")  # In order of precedence, because a comma may be the decimal separator.
UTF16_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff")
COMMENT_PREFIXES = "#%"
MISSING_VALUE_TEXTS = ("", "na", "n/a", "#n/a", "null", "none")
LABEL_WORD = re.compile(r"[^\W\d_]+")  # The first word of a label such as "Time (s)" or "t \ x".
POSITION_PREFIX = re.compile(r"^[xt]\s*=\s*", re.IGNORECASE)
NUMBER_IN_LABEL = re.compile(r"[-+−]?\d[\d.,]*(?:[eE][-+]?\d+)?")
GROUPED_INTEGER = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+")
MIN_ROW_COUNT = 3
MAX_LONG_TABLE_WIDTH = 8

# An unlabeled row or column is a coordinate if it is monotonic, and the step from it to the next one is larger than
# the following step by this factor.
MIN_COORDINATE_JUMP_RATIO = 4
EVEN_SPACING_TOLERANCE = 0.02


class _Row(NamedTuple):
    line_number: int
    cells: list[str]


def read_table(path: Path) -> dict[str, LazyArray]:
    """Load a comma-, semicolon-, tab- or space-separated table.

    Returns:
        The field, of shape (frames, points), and those of "t" and "x" that the table has.

    Raises:
        InputError: If a cell is not a number, the rows differ in length, or the first row or column is ambiguous.
    """
    header, rows = _split_header(_read_rows(path), path.name)
    _check_decimal_separator(rows, path.name)
    labels = [_match_label(cell) for cell in header]
    if {"t", "x"} <= set(labels) and len(header) <= MAX_LONG_TABLE_WIDTH:
        raise InputError(
            f"{path.name} has a row per time and position, which is not supported; pivot it to a row per frame and a "
            "column per point."
        )

    has_index_column = bool(header) and header[0] == "" and labels[1] is not None
    first_column = 1 if has_index_column else 0
    values = np.array([_parse_row(row, first_column, path.name) for row in rows])
    header = header[first_column:]
    axes = "xt" if header and labels[first_column] == "x" else "tx"
    row_axis = axes[0]
    column_axis = axes[1]

    coordinates = {}
    if _has_corner_label(header) or _starts_with_coordinate(values[1:].T, "column", path.name):
        is_row_index = header[:1] == [""] and _is_default_index(values[:, 0])
        if not is_row_index:
            coordinates[row_axis] = values[:, 0]
        values = values[:, 1:]
        header = header[1:]

    header_values = _parse_header(header, path.name)
    if header_values is not None:
        coordinates[column_axis] = header_values
    elif not header and _starts_with_coordinate(values, "row", path.name):
        coordinates = {name: coordinate[1:] for name, coordinate in coordinates.items()}
        coordinates[column_axis] = values[0]
        values = values[1:]

    arrays = {name: LazyArray.from_array(coordinate) for name, coordinate in coordinates.items()}
    arrays[DEFAULT_FIELD_NAME] = LazyArray.from_array(values).with_axes(axes)
    return arrays


def _read_rows(path: Path) -> list[_Row]:
    """Return the rows that have any text, without their trailing empty cells and the empty leading columns."""
    content = path.read_bytes()
    encoding = "utf-16" if content.startswith(UTF16_BYTE_ORDER_MARKS) else "utf-8-sig"
    lines = content.decode(encoding, errors="replace").splitlines()
    longest_line = max(lines[len(lines) // 2 :], key=len, default="")
    delimiter = next((delimiter for delimiter in DELIMITERS if delimiter in longest_line), " ")

    rows = []
    reader = csv.reader((line.strip(" ") for line in lines), delimiter=delimiter, skipinitialspace=True)
    for raw_cells in reader:
        cells = [cell.strip() for cell in raw_cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(_Row(reader.line_num, cells))

    while rows and not any(row.cells[0] for row in rows):
        rows = [_Row(row.line_number, row.cells[1:]) for row in rows]
    return rows


def _split_header(rows: list[_Row], file_name: str) -> tuple[list[str], list[_Row]]:
    """Return the header's cells, if any, and the rows of values. Titles and notes around the table are dropped."""
    numeric_indices = [index for index, row in enumerate(rows) if _parse_number(row.cells[0]) is not None]
    wide_indices = [index for index in numeric_indices if len(rows[index].cells) > 1]
    if len(wide_indices) < MIN_ROW_COUNT:
        raise InputError(
            f"{file_name} must have at least {MIN_ROW_COUNT} rows of numbers, one per frame, with a column per point; "
            f"got {len(wide_indices)}. Times must be numbers, not dates."
        )

    width = max(len(rows[index].cells) for index in wide_indices)
    leading_rows = [_strip_comment_prefix(row.cells) for row in rows[: wide_indices[0]]]
    headers = [cells for cells in leading_rows if len(cells) == width]
    header = headers[0] if headers else []

    value_rows = []
    for row in rows[wide_indices[0] :]:
        is_note = _parse_number(row.cells[0]) is None and len(row.cells) < width and row.cells[0] != ""
        if not is_note and _strip_comment_prefix(row.cells) != header:
            value_rows.append(row)

    for row in value_rows:
        if len(row.cells) != width:
            raise InputError(
                f"{file_name} has {len(row.cells)} values in line {row.line_number}, but {width} in another; "
                "give every row one value per point."
            )
    return header, value_rows


def _strip_comment_prefix(cells: Sequence[str]) -> list[str]:
    """Remove the comment sign with which `numpy.savetxt` begins a header."""
    if cells[0] and cells[0] in COMMENT_PREFIXES:
        return list(cells[1:])
    return [cells[0].lstrip(COMMENT_PREFIXES + " "), *cells[1:]]


def _check_decimal_separator(rows: list[_Row], file_name: str) -> None:
    """Raise an `InputError` if the commas within cells may separate thousands instead of decimals."""
    cells = [cell for row in rows for cell in row.cells[1:]]
    comma_cells = [cell for cell in cells if "," in cell]
    has_points = any("." in cell for cell in cells)
    if comma_cells and (has_points or all(GROUPED_INTEGER.fullmatch(cell) for cell in comma_cells)):
        raise InputError(
            f"{file_name} has {comma_cells[0]!r}, whose comma may separate thousands or decimals; "
            "save it with decimal points and without thousands separators."
        )


def _has_corner_label(header: list[str]) -> bool:
    """Return whether the first cell of `header` labels a coordinate, by its name or by differing from the others."""
    if not header:
        return False
    if _match_label(header[0]) is not None or header[0] == "":
        return True
    templates = [NUMBER_IN_LABEL.sub("#", cell) for cell in header]
    return "#" in templates[1] and len(set(templates[1:])) == 1 and templates[0] != templates[1]


def _parse_header(header: list[str], file_name: str) -> np.ndarray | None:
    """Return the coordinate that `header` lists, or None if it has only names or default column numbers."""
    numbers = [_parse_number(POSITION_PREFIX.sub("", cell)) for cell in header]
    if all(number is None for number in numbers):
        return None
    if None in numbers:
        raise InputError(f"{file_name} has {header[numbers.index(None)]!r} among the numbers of its header.")

    coordinate = np.array(numbers)
    has_default_labels = all(cell.isdigit() for cell in header) and _is_default_index(coordinate)
    return None if has_default_labels else coordinate


def _match_label(cell: str) -> str | None:
    """Return "t" or "x" if `cell` is the label of a column of times or positions."""
    word = LABEL_WORD.match(cell)
    if word is None or any(character.isdigit() for character in cell):
        return None
    coordinate = match_coordinate_name(word[0])
    return coordinate if coordinate in ("t", "x") else None


def _parse_number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def _parse_row(row: _Row, first_column: int, file_name: str) -> np.ndarray:
    values = []
    for column_number, cell in enumerate(row.cells[first_column:], start=first_column + 1):
        value = np.nan if cell.lower() in MISSING_VALUE_TEXTS else _parse_number(cell)
        if value is None:
            raise InputError(
                f"{file_name} has {cell!r} in line {row.line_number}, column {column_number}; expected a number."
            )
        values.append(value)
    return np.array(values)


def _is_default_index(values: np.ndarray) -> bool:
    """Return whether `values` are the row or column numbers that pandas and R write by default."""
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _is_evenly_spaced(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return np.allclose(steps, steps.mean(), rtol=EVEN_SPACING_TOLERANCE, atol=0)


def _starts_with_coordinate(lines: np.ndarray, line_name: str, file_name: str) -> bool:
    """Return whether the unlabeled `lines[0]` holds a coordinate, as opposed to values like those that follow it."""
    if len(lines) < MIN_ROW_COUNT:
        return False

    steps = np.diff(lines[0])
    if not ((steps > 0).all() or (steps < 0).all()):
        return False

    first_jump, second_jump = np.linalg.norm(np.diff(lines[:MIN_ROW_COUNT], axis=0), axis=1)
    if first_jump > MIN_COORDINATE_JUMP_RATIO * second_jump:
        return True

    if _is_evenly_spaced(lines[0]) and not _is_evenly_spaced(lines[1]):
        raise InputError(
            f"{file_name} is ambiguous: its first {line_name} is evenly spaced, so it may hold coordinates or values. "
            "Add a header, and a first column of times named t."
        )
    return False
