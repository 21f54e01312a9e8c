"""Tables about cases, such as STAT category, perfusionist or outcome, as spreadsheets save them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from oxywatch.dashboards.report.answers import Kind, is_answer, kind_of, tidy, value_of
from oxywatch.errors import InputError
from oxywatch.formats.files.faults import named_faults
from oxywatch.formats.files.grids import Grid, read_grids
from oxywatch.formats.pseudonyms import load_pseudonyms
from oxywatch.formats.spreadsheet.vocabulary import meaning_of
from oxywatch.monitor.numerals import record_number
from oxywatch.settings import load_settings

MAX_BYTES = 20_000_000
_KEYS = ("patient", "patient_id", "patientid", "record_id", "recordid", "case", "case_id", "id")
_TOTALS = ("total", "totals", "sum", "mean", "median", "average")

Cells = dict[str, str]


@dataclass(frozen=True, slots=True)
class AttributeTable:
    source: str
    columns: list[str]
    by_patient: dict[str, Cells]
    """An unknown value is left out."""
    by_record_number: bool = False


@dataclass(frozen=True, slots=True)
class Joined:
    columns: list[str]
    by_patient: dict[str, Cells]
    """For every patient of the recording."""
    notes: list[str]
    """What did not match, or does not fit its column."""

    def cells(self, column: str) -> dict[str, str]:
        """By patient, where it is known."""
        return {name: row[column] for name, row in self.by_patient.items() if column in row}

    def kind(self, column: str) -> Kind:
        return kind_of(column, self.cells(column).values())


def column_key(name: str) -> str:
    """Equal for spellings of one name, such as `STAT category` and `stat_category`."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def find_column(name: str, columns: Sequence[str]) -> str:
    for column in columns:
        if column_key(column) == column_key(name):
            return column
    raise InputError(f"there is no column {name!r}; the columns are {', '.join(columns) or 'none'}")


def read_attributes(path: Path, key: str | None = None) -> AttributeTable:
    """`key` names the column of patients, where it has none of the usual names.

    Every sheet of a workbook that has such a column is read.
    """
    try:
        with named_faults(encoding_option=False):
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"it is larger than {MAX_BYTES // 1_000_000} MB")
            grids = [grid for grid in read_grids(path, partial(_width, key)) if grid.header]
        if not grids:
            raise InputError(
                f"found no header with a column named {key or _KEYS[0]} and at least one other; "
                "name the column of patients with --key"
            )
        return _table(path.name, grids, key)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def join(
    tables: Sequence[AttributeTable],
    patients: Sequence[str],
    details: Mapping[str, Mapping[str, str]] = {},
) -> Joined:
    """`details` is what the recordings say of each patient. A table overrules it."""
    joined = Joined([], {patient: {} for patient in patients}, [])
    for table in tables:
        if both := set(map(column_key, joined.columns)) & set(map(column_key, table.columns)):
            raise InputError(f"{table.source}: an earlier table also has {', '.join(sorted(both))}")
        joined.columns.extend(table.columns)
        rows = _pseudonymous(table, patients)
        # A spreadsheet drops leading zeros. Match loosely only where that is unambiguous.
        ours, theirs = (Counter(map(_loose, ids)) for ids in (joined.by_patient, rows))
        loose = {_loose(n): n for n in rows if theirs[_loose(n)] == ours[_loose(n)] == 1}
        unused, absent = dict(rows), []
        for patient, cells in joined.by_patient.items():
            name = patient if patient in unused else loose.get(_loose(patient))
            if name is None:
                absent.append(patient)
            else:
                cells.update(unused.pop(name))
        if absent:
            joined.notes.append(f"Cases with no row in {table.source}: {_some(absent)}")
        if unused:
            joined.notes.append(f"Rows of {table.source} with no recording: {_some(list(unused))}")
    _add_details(joined, details)
    for column in joined.columns:
        if (kind := joined.kind(column)) != "text":
            strays = [c for c in joined.cells(column).values() if value_of(c, kind) is None]
            if strays:
                joined.notes.append(f"Values of {column} left out of its counts: {_some(strays)}")
    return joined


def _add_details(joined: Joined, details: Mapping[str, Mapping[str, str]]) -> None:
    names = {column_key(name): name for name in joined.columns}
    columns: dict[str, Cells] = {}
    for patient in joined.by_patient:
        for label, cell in details.get(patient, {}).items():
            columns.setdefault(names.setdefault(column_key(label), label), {})[patient] = cell
    for name, cells in columns.items():
        if name not in joined.columns:
            joined.columns.append(name)
        spellings = {cell.casefold(): cell for cell in joined.cells(name).values()}
        for patient, cell in zip(cells, tidy(name, list(cells.values())), strict=True):
            if cell:
                joined.by_patient[patient].setdefault(name, spellings.get(cell.casefold(), cell))


def _some(names: list[str]) -> str:
    shown = ", ".join(name[:40] for name in names[:5])
    return f"{len(names)} ({shown}{', …' if len(names) > 5 else ''})"


def _loose(patient: str) -> str:
    return re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", patient.removeprefix("'").casefold())


def _pseudonymous(table: AttributeTable, patients: Sequence[str]) -> dict[str, Cells]:
    """A recording's record numbers became pseudonyms as it was read, so a table's must too."""
    if not table.by_record_number or set(map(_loose, patients)) & set(
        map(_loose, table.by_patient)
    ):
        return table.by_patient
    pseudonyms = load_pseudonyms(load_settings())
    return {pseudonyms.patient(number): cells for number, cells in table.by_patient.items()}


def _role(name: str) -> str:
    return meaning.name if (meaning := meaning_of(name)) else ""


def _key_column(header: Sequence[str], key: str | None) -> str | None:
    named = {column_key(name): name for name in header}
    if key:
        return named.get(column_key(key))
    usual = [named[name] for name in _KEYS if name in named]
    others = (n for role in ("patient", "record_number") for n in header if _role(n) == role)
    return usual[0] if usual else next(others, None)


def _width(key: str | None, cells: Sequence[str]) -> int:
    """The header is the widest early row with a column of patients."""
    width = sum(map(bool, cells))
    return width if width > 1 and _key_column(cells, key) else 0


def _rows(grid: Grid, key_column: str) -> Iterator[tuple[str, str, Cells]]:
    """Each row's place, patient and cells."""
    header = [" ".join(name.split()) for name in grid.header]
    key, sheet = header[grid.header.index(key_column)], grid.sheet and f" of {grid.sheet!r}"
    names = Counter(column_key(name) for name in header if name)
    if repeated := [name for name in header if names[column_key(name)] > 1]:
        raise InputError(f"the header on line {grid.header_line}{sheet} repeats {repeated[0]}")
    begun = False
    for line, cells in zip(grid.lines, grid.rows, strict=True):
        place = f"line {line}{sheet}"
        if grid.separator and any(cells[len(header) :]):
            raise InputError(
                f"{place} has {len(cells)} cells under {len(header)} names; "
                f"put quotes around a cell that holds {grid.separator!r}"
            )
        if grid.separator and any(
            inner.count(grid.separator) >= len(header) - 1 for inner in cells[-1].splitlines()[1:]
        ):
            raise InputError(f"the quotation mark on {place} is never closed")
        row = dict.fromkeys(filter(None, header), "")
        row |= {n: " ".join(cell.split()) for n, cell in zip(header, cells, strict=False) if n}
        if (patient := row.pop(key)).casefold().rstrip(":") in _TOTALS:
            continue
        if patient:
            begun = True
            yield place, record_number(patient), row
        # Above the first case, a row with no answer in it gives units or explains the names.
        elif any(row.values()) and (begun or any(map(is_answer, row.values()))):
            raise InputError(f"{place} has no {key}; name the patient or delete the line")


def _table(source: str, grids: Sequence[Grid], key: str | None) -> AttributeTable:
    keys = [str(_key_column(grid.header, key)) for grid in grids]
    rows = [row for grid, name in zip(grids, keys, strict=True) for row in _rows(grid, name)]
    if not rows:
        raise InputError("it has no rows under its header")
    columns: dict[str, tuple[str, list[tuple[str, str, str]]]] = {}
    for name in dict.fromkeys(name for _, _, row in rows for name in row):
        entries = columns.setdefault(column_key(name), (name, []))[1]
        entries += [(place, patient, row[name]) for place, patient, row in rows if name in row]
    by_patient: dict[str, Cells] = {patient: {} for _, patient, _ in rows}
    for name, entries in columns.values():
        cells = tidy(name, [cell for _, _, cell in entries], grids[0].separator)
        for (place, patient, _), cell in zip(entries, cells, strict=True):
            if cell and by_patient[patient].setdefault(name, cell) != cell:
                raise InputError(f"{place} disagrees with an earlier {name} for {patient!r}")
    names = [name for name, _ in columns.values()]
    return AttributeTable(source, names, by_patient, _role(keys[0]) == "record_number")
