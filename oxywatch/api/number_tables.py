"""The tables of `predict`: named columns of numbers, each row a case."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from oxywatch.api.model_inputs import in_models_unit, inputs_among, is_not_arterial, positions_of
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
        return len(inputs_among(cells, wanted))

    try:
        with named_faults(encoding_option=False):
            grids = [grid for grid in read_grids(path, names_wanted) if grid.header]
        if not grids:
            raise InputError(f"found no header with the columns {', '.join(required or wanted)}")
        if len(grids) > 1:
            raise InputError("several sheets hold such a table; save the one to score by itself")
        (grid,) = grids
        what = f"the header on line {grid.header_line}"
        positions, rows = positions_of(what, grid.header, required, optional), _rows(grid)
        columns = {
            name: (grid.header[at], [row[at] for row in rows.values()])
            for name, at in positions.items()
        }
        places = [f"line {line}" for line in rows]
        return inputs_in(columns, required, optional, places, grid.separator)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def inputs_in(
    columns: Mapping[str, tuple[str, Sequence[str] | Column]],
    required: Sequence[str],
    optional: Sequence[str],
    places: Sequence[str],
    separator: str = "",
) -> tuple[dict[str, Column], list[str]]:
    """From each input's label and cells: its numbers, and why any cell is taken as missing."""
    texts = {name: c for name, (_, c) in columns.items() if not isinstance(c, np.ndarray)}
    sites = texts.pop("site", ())
    parsed, faults = _numbers_in(texts, places, separator)
    numbers = {name: np.full(len(places), np.nan) for name in (*required, *optional)}
    for name, (label, cells) in (each for each in columns.items() if each[0] in numbers):
        written = cells if isinstance(cells, np.ndarray) else parsed[name]
        try:
            numbers[name] = in_models_unit(name, label, written)
        except InputError as error:
            if name in required:
                raise
            faults += [str(error)] * np.count_nonzero(~np.isnan(written))
    venous = set(filter(is_not_arterial, set(sites)))
    for row in (row for row, site in enumerate(sites) if site in venous):
        numbers["po2_mmhg"][row] = np.nan
        faults.append(f"{places[row]}: its PO2 is not arterial")
    return numbers, faults


def _rows(grid: Grid) -> dict[int, Cells]:
    """Each row's cells, by its line and in order."""
    header = grid.header
    # An empty row among the others keeps its place, so that the output lines up with the table.
    last_line = max(grid.lines, default=0)
    rows = {line: ("",) * len(header) for line in grid.empty_lines if line < last_line}
    for line, cells in zip(grid.lines, grid.rows, strict=True):
        if grid.separator and any(cells[len(header) :]):
            raise InputError(
                f"line {line} has {len(cells)} cells under {len(header)} names; "
                "a decimal comma needs quotes, or semicolons between the cells"
            )
        rows[line] = (*cells, *[""] * (len(header) - len(cells)))
    return dict(sorted(rows.items()))


def _numbers_in(
    columns: Mapping[str, Sequence[str]], places: Sequence[str], separator: str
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
