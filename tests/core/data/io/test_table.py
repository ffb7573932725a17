"""One trajectory as a text table, as programs and spreadsheets save it."""

from pathlib import Path

import numpy as np
import pytest

import core
from tests.helpers.layouts import DT, make_positions, make_times, make_waves, open_file, read_all

U = make_waves(1, 30, 16)[0].round(6)
T = make_times(30).round(6)
X = 8 * make_positions(16)


def format_table(corner="t", *, header=X, first_column=T, values=U):
    rows = [list(row) for row in values]
    if first_column is not None:
        rows = [[label, *row] for label, row in zip(first_column, rows)]
    if header is not None:
        rows.insert(0, list(header) if first_column is None else [corner, *header])
    return "".join(",".join(str(cell) for cell in row) + "\n" for row in rows)


def write_table(content):
    Path("waves.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return "waves.csv"


TABLE = format_table()
TABLES_WITH_COORDINATES = {
    "plain": TABLE,
    "label with unit": format_table("Time (s)"),
    "label in another language": format_table("Zeit"),
    "empty first column": "".join(f",{line}\n" for line in TABLE.splitlines()),
    "empty corner": format_table(""),
    "numeric corner": format_table(0),
    "labeled positions": format_table(header=[f"x={x}" for x in X]),
    "byte order mark and CRLF": TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
    "decimal commas": "sep=;\n" + TABLE.replace(",", ";").replace(".", ","),
    "UTF-16 with tabs": TABLE.replace(",", "\t").encode("utf-16"),
    "title and empty cells": "Run 7,,\n,,\n" + TABLE.replace("\n", ",,\n") + ",,,\n",
    "numpy.savetxt": "# " + TABLE.replace(",", "  "),
    "row numbers": "".join(f"{index or ''},{line}\n" for index, line in enumerate(TABLE.splitlines())),
    "transposed": format_table("x", header=T, first_column=X, values=U.T),
}


@pytest.mark.parametrize("name", TABLES_WITH_COORDINATES)
def test_read_table_finds_values_and_coordinates(name):
    dataset = open_file(write_table(TABLES_WITH_COORDINATES[name]))

    np.testing.assert_array_equal(read_all(dataset)[0, :, 0], U)
    assert dataset.stored_dt == DT
    assert dataset.dx == 0.5


@pytest.mark.parametrize(
    ("table", "expected_dt", "expected_dx"),
    [
        (format_table(header=None, first_column=None), None, None),
        (format_table(first_column=None), None, 0.5),
        (format_table(header=[f"u{index}" for index in range(16)]), DT, None),
        (format_table("", header=range(16), first_column=range(30)), None, None),
    ],
    ids=["values only", "positions only", "times only", "pandas defaults"],
)
def test_read_table_invents_no_coordinate(table, expected_dt, expected_dx):
    dataset = open_file(write_table(table))

    np.testing.assert_array_equal(read_all(dataset)[0, :, 0], U)
    assert dataset.stored_dt == expected_dt
    assert dataset.dx == expected_dx


@pytest.mark.parametrize(
    ("replacement", "message_pattern"),
    [
        (',"1,234",', "may separate thousands"),
        (",oops,", "'oops' in line 6, column 5"),
        (",,", "missing value.*frame 4, point 3"),
        (",", "16 values in line 6"),
    ],
)
def test_read_table_locates_bad_cell(replacement, message_pattern):
    with pytest.raises(core.InputError, match=message_pattern):
        core.inspect(write_table(TABLE.replace(f",{U[4, 3]},", replacement)))
