"""Lays a wide or a long table out the same way: labelled series of cells, each with its rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from statistics import median_low

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.coded.flags import doubt_in
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.grids import Cells, Grid, read_grids
from oxywatch.formats.spreadsheet.column_map import ColumnMap
from oxywatch.formats.spreadsheet.title import SIZES, Statement, statements
from oxywatch.formats.spreadsheet.vocabulary import Heading, is_unit
from oxywatch.monitor.numerals import count_values, is_missing
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import Integers

TIME_ROLES = ("time", "date", "elapsed")
UNKNOWN = Heading("")
_OF_A_TITLE = {*SIZES, "date", "born", "sex", "patient", "record_number", "patient_name"}
_PRESSURE = re.compile(r"(\d+) ?/ ?(\d+)(?: ?[(/] ?(\d+)\)?)?")
_PRESSURE_PARTS = ("systolic", "diastolic", "mean")


@dataclass(frozen=True, slots=True)
class Series:
    """A wide table's column, or a long table's values of one parameter."""

    label: str
    meaning: Heading
    rows: Integers
    cells: Sequence[str]

    @property
    def name(self) -> str:
        return self.meaning.name


@dataclass(frozen=True, slots=True)
class Sheet:
    columns: list[Series]
    parameters: list[Series]
    """Empty for a wide table."""
    lines: Integers
    separator: str
    sheet: str
    title: Sequence[Statement]
    source: str
    """The file, and the tab if it has several."""

    @property
    def series(self) -> list[Series]:
        return self.columns + self.parameters

    def column(self, role: str) -> Series | None:
        """The first column in this role."""
        found = (column for column in self.columns if column.name == role and any(column.cells))
        return min(found, key=lambda column: column.meaning.rank, default=None)

    def stated(self, role: str) -> str:
        """What the title first gives in this role, or ''."""
        return next((each.cell for each in self.title if each.meaning.name == role), "")


def read_tables(path: Path, names: ColumnMap, intake: FileIntake) -> list[Sheet]:
    score, encoding = partial(header_score, names), names.options.text_encoding
    grids = read_grids(path, score, encoding, lambda done: intake.report(done / 2))
    return tables_in(grids, names, intake)


def header_score(names: ColumnMap, cells: Cells) -> int:
    found = {meaning.name for cell in cells if cell and (meaning := names.meaning(cell))}
    found.discard("ignore")
    if len(found) > 1:
        # A block of the patient's details may have more names than the chart below it.
        count = 2 if found <= _OF_A_TITLE else 1 + len(found)
        return 1000 * count * (1 + bool(found.intersection(TIME_ROLES)))
    # With no names to go by, the header is the first of the widest rows of words.
    words = sum(cell[:1].isalpha() for cell in cells)
    return min(words, 999) if words > 1 else 0


def tables_in(grids: Sequence[Grid], names: ColumnMap, intake: FileIntake) -> list[Sheet]:
    for grid in grids:
        if grid.sheet and not grid.header:
            intake.skip("sheets", grid.sheet, count_values(chain.from_iterable(grid.title)))
    if not any(grid.header for grid in grids):
        raise InputError("found no row of column names in its first 100 lines")
    grids = [grid for grid in grids if grid.header]
    tables = []
    for grid in grids:
        with intake.within(f"{intake.source}[{grid.sheet}]" if len(grids) > 1 else intake.source):
            tables.append(_table(grid, names, intake))
    return tables


def _table(grid: Grid, names: ColumnMap, intake: FileIntake) -> Sheet:
    units: Cells = ()
    if grid.rows and _is_row_of_units(grid.rows[0]):
        units = tuple(cell.strip("()[] ") for cell in grid.rows[0])
        grid = replace(grid, rows=grid.rows[1:], lines=grid.lines[1:])
    seen: Counter[str] = Counter()
    labels, meanings = [], []
    for position, (label, unit) in enumerate(zip_longest(grid.header, units, fillvalue=""), 1):
        label = label or f"column {position}"
        seen[label] += 1
        labels.append(label if seen[label] == 1 else f"{label} #{seen[label]}")
        meanings.append(names.meaning(label, unit, seen[label]) or UNKNOWN)
    if grid.separator:
        grid = _without_misfits(grid, meanings, intake)
    rows = np.arange(len(grid.rows))
    width = max(len(labels), max(map(len, grid.rows), default=0))
    labels += [f"column {position + 1}" for position in range(len(labels), width)]
    meanings += [UNKNOWN] * (width - len(meanings))
    columns = [
        Series(label, meaning, rows, [row[at] if at < len(row) else "" for row in grid.rows])
        for at, (label, meaning) in enumerate(zip(labels, meanings, strict=True))
    ]
    lines = np.array(grid.lines, dtype=np.int64)
    title = statements(grid.title)
    table = Sheet(
        _split(columns, names), [], lines, grid.separator, grid.sheet, title, intake.source
    )
    return replace(table, parameters=_split(_parameters(table, names, intake), names))


def _split(group: Iterable[Series], names: ColumnMap) -> list[Series]:
    """With each blood pressure that is written as 80/45 (57) made into three series."""
    result = []
    for series in group:
        name, bracket, unit = series.label.partition("(")
        labels = [f"{name.strip()} {part} {bracket}{unit}".strip() for part in _PRESSURE_PARTS]
        meanings = [] if series.name else [m for label in labels if (m := names.meaning(label))]
        if len(meanings) < len(labels) or not any(map(_PRESSURE.fullmatch, series.cells)):
            result.append(series)
            continue
        # Any other text goes to the first, to be rejected there. A lone number names no part.
        cells = [
            found.groups("") if (found := _PRESSURE.fullmatch(cell)) else (_no_number(cell), "", "")
            for cell in series.cells
        ]
        for label, meaning, part in zip(labels, meanings, zip(*cells, strict=True), strict=True):
            result.append(Series(label, meaning, series.rows, part))
    return result


def _no_number(cell: str) -> str:
    return cell if is_missing(cell) else f"{cell}/"


def _is_row_of_units(cells: Cells) -> bool:
    return not any(cell[:1].isdigit() and not is_unit(cell) for cell in cells) and any(
        is_unit(cell) for cell in cells if cell
    )


def _without_misfits(grid: Grid, meanings: Sequence[Heading], intake: FileIntake) -> Grid:
    """Rejects rows with too few or too many cells, in which values may lie under other names."""
    named = max(position for position, label in enumerate(grid.header, 1) if label)
    widths = list(map(len, grid.rows))
    if set(widths) <= {len(grid.header)}:
        return grid
    usual = median_low(widths)
    # Some programs leave out the empty cells that end a row, and then no row ends with one.
    trimmed = all(row[-1] for row in grid.rows)
    shortest = named
    while trimmed and shortest > 1:
        at = shortest - 1
        filled = [row[at] for row in grid.rows if len(row) > at]
        numeric = meanings[at].name in SIGNALS or any(c.lstrip("-")[:1].isdigit() for c in filled)
        if numeric and not (filled and at >= usual):
            break
        shortest = at
    rows, lines = [], []
    for line, row in zip(grid.lines, grid.rows, strict=True):
        overflows = len(row) > max(usual, len(grid.header)) and not row[named - 1]
        if len(row) < shortest or overflows or any(row[len(grid.header) :]):
            intake.reject(
                f"{len(row)} cells under {named} names, so its values may be in the wrong columns; "
                + (
                    "end it with a separator for each empty cell"
                    if len(row) < named
                    else "a decimal comma needs quotes, or semicolons between the cells"
                ),
                intake.source,
                line,
            )
        else:
            rows.append(row)
            lines.append(line)
    return replace(grid, rows=rows, lines=lines)


def _parameters(table: Sheet, names: ColumnMap, intake: FileIntake) -> Iterator[Series]:
    values, units = table.column("value"), table.column("unit")
    candidates = [column for column in table.columns if column.name == "parameter"]
    if not values or not candidates:
        return
    # "Name" may be the patient's.
    labels = max(candidates, key=lambda c: sum(bool(names.meaning(cell)) for cell in set(c.cells)))
    groups: dict[tuple[str, str], list[int]] = defaultdict(list)
    flags = [column.cells for column in table.columns if column.name == "flag"]
    for row, label in enumerate(labels.cells):
        if flags and (doubt := doubt_in(cells[row] for cells in flags)):
            intake.skip(f"values {doubt}", label, not is_missing(values.cells[row]))
        else:
            groups[label, units.cells[row] if units else ""].append(row)
    for (label, unit), rows in groups.items():
        meaning = names.meaning(label, unit or values.meaning.unit) or UNKNOWN
        yield Series(label, meaning, np.array(rows), [values.cells[row] for row in rows])
