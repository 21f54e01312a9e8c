"""The tables of `predict`: numbers in from a spreadsheet, rows out as a CSV."""

import csv
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.faults import named_faults
from oxywatch.formats.files.grids import Cells, Grid, read_grids
from oxywatch.models.oxygen import Column
from oxywatch.monitor.columns import Row
from oxywatch.monitor.numerals import decimal_mark, parse_number

_SHOWN = 5


def read_numbers(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, Column]:
    """The named columns. An empty cell, or an optional column that is absent, reads as NaN.

    So does a cell that is no number, and standard error names it.
    """
    wanted = [*required, *optional]

    def names_wanted(cells: Cells) -> int:
        return len(set(wanted).intersection(map(_column_name, cells)))

    try:
        with named_faults(encoding_option=False):
            grids = [grid for grid in read_grids(path, names_wanted) if grid.header]
        if not grids:
            raise InputError(f"found no header with the columns {', '.join(required or wanted)}")
        if len(grids) > 1:
            raise InputError("several sheets hold such a table; save the one to score by itself")
        cells = _named_cells(grids[0], required, wanted)
        # None of these quantities is written in thousands.
        commas = (cell for row in cells.values() for cell in row if "," in cell)
        mark = "either" if decimal_mark(commas, grids[0].separator) in ("comma", "either") else None
        table, unreadable = _numbers(cells, wanted, mark)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if unreadable:
        print(f"{path}: cells taken as missing: {len(unreadable)}", file=sys.stderr)
        print(*(f"  {fault}" for fault in unreadable[:_SHOWN]), sep="\n", file=sys.stderr)
    return dict(zip(wanted, table.T, strict=True))


def print_rows(header: Sequence[str], rows: Iterable[Row]) -> None:
    """Prints a CSV. What a row leaves out is an empty cell."""
    writer = csv.DictWriter(sys.stdout, header, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)


def _column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.lower())


def _named_cells(grid: Grid, required: Sequence[str], wanted: Sequence[str]) -> dict[int, Cells]:
    """Each row's cells, by its line and in order."""
    header = [_column_name(cell) for cell in grid.header]
    if absent := [name for name in required if name not in header]:
        raise InputError(f"the header on line {grid.header_line} lacks {', '.join(absent)}")
    if repeated := [name for name in wanted if header.count(name) > 1]:
        raise InputError(f"the header on line {grid.header_line} repeats {', '.join(repeated)}")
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


def _numbers(
    cells: Mapping[int, Cells], names: Sequence[str], mark: str | None
) -> tuple[Column, list[str]]:
    """The table, and what is wrong with each cell that is no number."""
    table, unreadable = np.full((len(cells), len(names)), np.nan), []
    for values, (line, row) in zip(table, cells.items(), strict=True):
        for at, (name, cell) in enumerate(zip(names, row, strict=True)):
            try:
                value, unit = parse_number(cell, mark)
                if unit and not (unit == "%" and name.endswith("_pct")):
                    raise ValueError(cell)
                values[at] = value
            except InputError as error:
                raise InputError(
                    f"line {line}, {name}: {error}; write it with a decimal point and no grouping"
                ) from error
            except ValueError:
                unreadable.append(f"line {line}: {name} is {cell[:40]!r}, which is not a number")
    return table, unreadable
