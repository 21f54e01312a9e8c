"""The tables of `predict`: named columns of numbers, each row a case."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.faults import named_faults
from oxywatch.formats.files.grids import Cells, Grid, read_grids
from oxywatch.models.oxygen import Column
from oxywatch.monitor.numerals import decimal_mark, parse_number


def read_numbers(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> tuple[dict[str, Column], list[str]]:
    """The named columns. An empty cell, or an optional column that is absent, reads as NaN.

    So does a cell that is no number, and the list says what is wrong with each.
    """
    wanted = [*required, *optional]

    def names_wanted(cells: Cells) -> int:
        return len(set(wanted).intersection(map(column_name, cells)))

    try:
        with named_faults(encoding_option=False):
            grids = [grid for grid in read_grids(path, names_wanted) if grid.header]
        if not grids:
            raise InputError(f"found no header with the columns {', '.join(required or wanted)}")
        if len(grids) > 1:
            raise InputError("several sheets hold such a table; save the one to score by itself")
        cells = _named_cells(grids[0], required, wanted)
        columns = {name: [row[at] for row in cells.values()] for at, name in enumerate(wanted)}
        return numbers_in(columns, [f"line {line}" for line in cells], grids[0].separator)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.lower())


def check_header(
    what: str, header: Sequence[str], required: Sequence[str], wanted: Sequence[str]
) -> None:
    if absent := [name for name in required if name not in header]:
        raise InputError(f"{what} lacks {', '.join(absent)}")
    if repeated := [name for name in wanted if header.count(name) > 1]:
        raise InputError(f"{what} repeats {', '.join(repeated)}")


def _named_cells(grid: Grid, required: Sequence[str], wanted: Sequence[str]) -> dict[int, Cells]:
    """Each row's cells, by its line and in order."""
    header = [column_name(cell) for cell in grid.header]
    check_header(f"the header on line {grid.header_line}", header, required, wanted)
    # An empty row among the others keeps its place, so that the output lines up with the table.
    last_line = max(grid.lines, default=0)
    rows = {line: ("",) * len(wanted) for line in grid.empty_lines if line < last_line}
    for line, cells in zip(grid.lines, grid.rows, strict=True):
        if grid.separator and any(cells[len(header) :]):
            raise InputError(
                f"line {line} has {len(cells)} cells under {len(header)} names; "
                "a decimal comma needs quotes, or semicolons between the cells"
            )
        named = dict(zip(header, cells, strict=False))
        rows[line] = tuple(named.get(name, "") for name in wanted)
    return dict(sorted(rows.items()))


def numbers_in(
    columns: Mapping[str, Sequence[str]], places: Sequence[str], separator: str = ""
) -> tuple[dict[str, Column], list[str]]:
    """The columns, and what is wrong with each cell that is no number. `places` names the rows."""
    # None of these quantities is written in thousands.
    commas = (cell for cells in columns.values() for cell in cells if "," in cell)
    mark = "either" if decimal_mark(commas, separator) in ("comma", "either") else None
    numbers, unreadable = {name: np.full(len(places), np.nan) for name in columns}, []
    for row, place in enumerate(places):
        for name, cells in columns.items():
            try:
                value, unit = parse_number(cells[row], mark)
                if unit and not (unit == "%" and name.endswith("_pct")):
                    raise ValueError(cells[row])
                numbers[name][row] = value
            except InputError as error:
                raise InputError(
                    f"{place}, {name}: {error}; write it with a decimal point and no grouping"
                ) from error
            except ValueError:
                unreadable.append(f"{place}: {name} is {cells[row][:40]!r}, which is not a number")
    return numbers, unreadable
