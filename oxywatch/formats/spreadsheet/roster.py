"""Whose each row of a table is."""

import re
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.spill import Kept, Spill
from oxywatch.formats.pseudonyms import load_pseudonyms
from oxywatch.formats.spreadsheet.layout import positions_by
from oxywatch.formats.spreadsheet.whole_table import WholeTable
from oxywatch.formats.vocabulary.names import key
from oxywatch.monitor.events import MAX_NAME
from oxywatch.monitor.numerals import record_number, without_point_zero
from oxywatch.monitor.times import Integers
from oxywatch.settings import load_settings

NOBODY = -1
_OF_CASES = re.compile(
    r"id|(patient|case|subject|study|encounter|visit|admission|episode|stay|icustay|hadm|op|"
    r"operation|participant|child|infant|pt|record)(id|no|nr|number|code|ref)?"
)
_ROWS_OF_A_CASE = 3


class Roster:
    """A table's patients, numbered as they first appear. Record numbers become pseudonyms."""

    def __init__(self, table: WholeTable, unnamed: str) -> None:
        column = _patient_column(table)
        self.named = column is not None
        """A column gives its patients."""
        self._written: list[Kept[Integers]] = []
        numbers, spill = {} if column else {unnamed: 0}, Spill()
        for block in table.blocks():
            written = np.zeros(len(block), np.int64)
            if column:
                cells = block.column(column[0])
                names = map(column[1], cells.distinct)
                own = [numbers.setdefault(n, len(numbers)) if n else NOBODY for n in names]
                written = np.array(own, np.int64)[cells.codes]
            self._written.append(spill.keep(written, written.nbytes))
        self.patients = list(numbers)
        self._heads_blanks = self._heading_blanks()

    def owners(self) -> Iterator[Integers]:
        """For each of the table's blocks, each row's patient or `NOBODY`."""
        usable = np.array([len(patient) <= MAX_NAME for patient in self.patients] + [False])
        above = NOBODY
        for kept in self._written:
            written = kept()
            heads = filled_down(np.append(above, written))
            above, heads = heads[-1], heads[1:]
            owner = np.where(self._heads_blanks[heads], heads, written)
            if len(self.patients) == 1:
                owner = np.zeros_like(owner)
            yield np.where(usable[owner], owner, NOBODY)

    def rows_by_patient(self, owner: Integers) -> dict[str, Integers]:
        return {self.patients[n]: rows for n, rows in positions_by(owner).items() if n != NOBODY}

    def _heading_blanks(self) -> np.ndarray:
        """A name that only heads its rows, as a merged cell does, is that of the blanks below it.

        Where a name is written on row after row, or patients take turns, a blank could be anyone's.
        """
        heads = np.ones(len(self.patients) + 1, dtype=bool)
        above, latest = NOBODY, NOBODY
        for kept in self._written:
            written = np.append(above, kept())
            heads[written[1:][np.diff(written) == 0]] = False
            names = np.append(latest, written[written != NOBODY])
            if (np.diff(names) < 0).any():
                return np.zeros_like(heads)
            above, latest = written[-1], names[-1]
        return heads


def filled_down(numbers: Integers) -> Integers:
    """With each `NOBODY` replaced by the last number above it, where there is one."""
    return numbers[np.maximum.accumulate(np.arange(len(numbers)) * (numbers != NOBODY))]


def reject_ownerless(lines: Integers, owner: Integers, source: str, intake: FileIntake) -> None:
    for line in lines[owner == NOBODY].tolist():
        intake.reject(f"its patient is missing or longer than {MAX_NAME} characters", source, line)


def _patient_column(table: WholeTable) -> tuple[int, Callable[[str], str]] | None:
    """The column that tells patients apart, and the patient that each of its cells names."""
    if (at := table.position("patient")) is not None:
        return at, without_point_zero
    if (at := table.position("record_number")) is not None and _holds_several(table, at):
        pseudonyms = load_pseudonyms(load_settings())
        return at, cache(lambda cell: cell and pseudonyms.patient(record_number(cell)))
    for at, (label, meaning) in enumerate(zip(table.labels, table.meanings, strict=True)):
        # In a long table, "Name" is the parameter's.
        bare = key(label) == "name" and meaning.name == "parameter" and not table.is_long
        if (bare or meaning.name == "patient_name") and _holds_several(table, at):
            raise InputError(
                f"{label!r} shows several patients, but names stay out of events; add a "
                'column `patient` of pseudonyms, or map it to "patient" or "ignore" with --map'
            )
        if not meaning.name and _OF_CASES.fullmatch(key(label)) and _groups_rows(table, at):
            raise InputError(
                f"{label!r} may tell patients apart; call it `patient`, or map it to "
                '"patient", "record_number" or "ignore" with --map'
            )
    return None


def _groups_rows(table: WholeTable, at: int) -> bool:
    """Unlike a number that each row has for itself."""
    cells = next(table.blocks()).column(at) if _holds_several(table, at) else None
    return cells is not None and _ROWS_OF_A_CASE * len(cells.distinct) <= cells.filled.sum()


def _holds_several(table: WholeTable, at: int) -> bool:
    seen: set[str] = set()
    for block in table.blocks():
        seen.update(filter(None, block.column(at).distinct))
        if len(seen) > 1:
            return True
    return False
