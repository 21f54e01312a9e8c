"""Lays a wide or a long table out the same way: labelled series of cells, each with its rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from oxywatch.formats.coded.flags import doubt_in
from oxywatch.formats.files.blocks import Block
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.texts import Texts
from oxywatch.formats.spreadsheet.findings import Findings
from oxywatch.formats.spreadsheet.title import Statement
from oxywatch.formats.spreadsheet.vocabulary import Heading
from oxywatch.formats.spreadsheet.whole_table import UNKNOWN, WholeTable
from oxywatch.models.oxygen import Column
from oxywatch.monitor.numerals import decimal_mark, is_missing
from oxywatch.monitor.times import Integers

_PRESSURE = re.compile(r"(\d+) ?/ ?(\d+)(?: ?[(/] ?(\d+)\)?)?")
_PRESSURE_PARTS = ("systolic", "diastolic", "mean")


@dataclass(frozen=True, slots=True)
class Series:
    """A wide table's column, or a long table's values of one parameter."""

    label: str
    meaning: Heading
    rows: Integers
    cells: Texts

    @property
    def name(self) -> str:
        return self.meaning.name


@dataclass(frozen=True, slots=True)
class Sheet:
    """All the rows of a small table, or a part of a large one."""

    whole: WholeTable
    columns: list[Series]
    parameters: list[Series]
    """Empty for a wide table."""
    lines: Integers
    owner: Integers
    """Each row's place in the table's roster, or -1 where it is nobody's."""
    stands_for: Column | None = None
    """In a survey: how many of the table's rows each one stands for."""

    @property
    def series(self) -> list[Series]:
        return self.columns + self.parameters

    @property
    def sheet(self) -> str:
        return self.whole.grid.sheet

    @property
    def title(self) -> Sequence[Statement]:
        return self.whole.title

    @property
    def source(self) -> str:
        """The file, and the tab if it has several."""
        return self.whole.source

    @property
    def findings(self) -> Findings:
        return self.whole.findings

    def column(self, role: str) -> Series | None:
        """The first column in this role that holds anything, here or in another part."""
        at = self.whole.position(role)
        return None if at is None else self.labelled(self.whole.labels[at])

    def count(self, rows: Integers) -> float:
        """How many of the table's rows these are, or stand for."""
        return len(rows) if self.stands_for is None else float(self.stands_for[rows].sum())

    def labelled(self, label: str) -> Series:
        return next(column for column in self.columns if column.label == label)

    def stated(self, role: str) -> str:
        """What the title first gives in this role, or ''."""
        return next((each.cell for each in self.title if each.meaning.name == role), "")

    def decimal_mark(self, group: Iterable[Series], *, by_separator: bool) -> str | None:
        """What these series' cells show, here and in the parts before."""
        telling: set[str] = set()
        for series in group:
            shapes = (shape for shape in series.cells.shapes.distinct if decimal_mark([shape]))
            telling |= self.findings.gathered(("marks", series.label), shapes)
        return decimal_mark(telling, self.whole.grid.separator * by_separator)


def laid_out(whole: WholeTable, block: Block, intake: FileIntake) -> Sheet:
    rows = np.arange(len(block))
    columns = [
        Series(label, meaning, rows, block.column(at))
        for at, (label, meaning) in enumerate(zip(whole.labels, whole.meanings, strict=True))
    ]
    table = Sheet(whole, _split(columns, whole), [], block.lines, np.zeros_like(rows))
    return replace(table, parameters=_split(_parameters(table, intake), whole))


def positions_by(keys: Integers) -> dict[int, Integers]:
    """Where each key stands, from the least."""
    if not len(keys):
        return {}
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order])) + 1
    return {keys.item(each[0]): each for each in np.split(order, starts)}


def _split(group: Iterable[Series], whole: WholeTable) -> list[Series]:
    """With each blood pressure that is written as 80/45 (57) made into three series."""
    result = []
    for series in group:
        name, bracket, unit = series.label.partition("(")
        labels = [f"{name.strip()} {part} {bracket}{unit}".strip() for part in _PRESSURE_PARTS]
        meanings = [] if series.name else [m for each in labels if (m := whole.names.meaning(each))]
        if len(meanings) < len(labels) or not _holds_pressures(series, whole.findings):
            result.append(series)
            continue
        for part, (label, meaning) in enumerate(zip(labels, meanings, strict=True)):
            cells = series.cells.mapped(partial(_part_of_pressure, part))
            result.append(Series(label, meaning, series.rows, cells))
    return result


def _holds_pressures(series: Series, findings: Findings) -> bool:
    here = any(map(_PRESSURE.fullmatch, series.cells.shapes.distinct))
    return True in findings.gathered(("pressures", series.label), [here])


def _part_of_pressure(part: int, cell: str) -> str:
    if found := _PRESSURE.fullmatch(cell):
        return found.groups("")[part]
    # Any other text goes to the first, to be rejected there. A lone number names no part.
    return "" if part else cell if is_missing(cell) else f"{cell}/"


def _parameters(table: Sheet, intake: FileIntake) -> Iterator[Series]:
    names, values, units = table.whole.names, table.column("value"), table.column("unit")
    if not values or not table.whole.is_long:
        return

    def naming_column() -> str:
        # "Name" may be the patient's.
        candidates = (column for column in table.columns if column.name == "parameter")
        return max(candidates, key=lambda c: sum(map(is_known, c.cells.distinct))).label

    def is_known(cell: str) -> bool:
        return bool(names.meaning(cell))

    labels = table.labelled(table.findings.settled("parameters", naming_column)).cells
    sound = np.ones(len(labels), dtype=bool)
    for flags in (column.cells for column in table.columns if column.name == "flag"):
        doubted = np.flatnonzero(sound & flags.each(lambda flag: bool(doubt_in([flag]))))
        sound[doubted] = False
        cells = (column.at(doubted) for column in (flags, labels, values.cells))
        for flag, label, value in zip(*cells, strict=True):
            intake.skip(f"values {doubt_in([flag])}", label, not is_missing(value))
    kinds = labels.codes * len(labels) + (units.cells.codes if units else 0)
    groups = positions_by(np.where(sound, kinds, -1))
    for rows in sorted((rows for kind, rows in groups.items() if kind >= 0), key=lambda r: r[0]):
        label, unit = labels[rows[0]], units.cells[rows[0]] if units else ""
        meaning = names.meaning(label, unit or values.meaning.unit) or UNKNOWN
        yield Series(label, meaning, rows, values.cells.at(rows))
