"""What holds for a whole case: the size above the header, a date of birth, a perfusionist."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.clocks import is_undated, zone
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.unstated_units import converted
from oxywatch.formats.spreadsheet.column_map import ColumnMap
from oxywatch.formats.spreadsheet.dates import birthdays
from oxywatch.formats.spreadsheet.layout import Series, Sheet
from oxywatch.formats.spreadsheet.title import SIZES, Statement
from oxywatch.formats.vocabulary.names import key
from oxywatch.formats.vocabulary.units import conversions, known_as
from oxywatch.models.oxygen import Column
from oxywatch.monitor.numerals import parse_number, without_point_zero
from oxywatch.monitor.times import Integers, rfc3339
from oxywatch.monitor.validation import quoted

_Stay = tuple[str, int]
"""A patient, and when it began."""
_MOST_VALUES = 3
"""Staff may hand over during a case. A column with more values than this is a series."""
_OF_STAFF = re.compile(
    r"(lead|primary|first|second|assistant|consultant|attending)?"
    r"(perfusionist|surgeon|ana?esthe(tist|siologist)|operator|staff)s?(\d|name|initials|id)?"
)
_OF_THE_OPERATION = re.compile(
    r"(procedure|operation|diagnosis|hospital|oxygenator)(name|type)?"
    r"|(stat|rachs|aristotle|eacts|prais|risk)\d?(mortality)?(cat|category|class|score|level)?"
)
_SERIAL = re.compile(r"(\d[ /-]?){6}")
"""Such as a record number or a date, whatever its label."""


def add_stated_cases(
    table: Sheet,
    patients: Mapping[str, Integers],
    starts_ms: Column,
    names: ColumnMap,
    intake: FileIntake,
) -> None:
    """Adds what the title states beyond doubt, and names the rest. A column overrules it."""
    findings = table.findings
    in_columns = findings.gathered("filled", (s.name for s in table.series if s.cells.first))
    count = len(findings.gathered("patients", patients))
    fields = dict(_titled(table, in_columns, count, names, intake))
    stays = [
        (patient, int(start_ms))
        for patient, rows in patients.items()
        for start_ms in np.unique(starts_ms[rows]).tolist()
        if start_ms == start_ms and findings.is_first(("stated", patient, start_ms))
    ]
    ages = {}
    if "age_days" not in in_columns:
        ages = dict(_ages(table, patients, count, stays, names.options, intake))
    for stay in stays:
        if own := fields | ({"age_days": ages[stay]} if stay in ages else {}):
            patient, start_ms = stay
            case = {"type": "case", "patient": patient, "time": rfc3339(start_ms), **own}
            intake.add(case, intake.source, None)


def add_details(
    table: Sheet, patients: Mapping[str, Integers], asked: Sequence[str], intake: FileIntake
) -> None:
    """Keeps what cases may be grouped by. Any label that is not known may stand over a child's
    name, so it has to be asked for."""
    named = {key(name) for name in asked}
    for label, cell in ((s.label, s.cell) for s in table.title if s.label and not s.meaning.name):
        kept = _is_for_grouping(label, named) and _is_no_serial(label, cell)
        for patient in patients if kept else ():
            intake.details[patient].setdefault(label, cell)
    for column in (c for c in table.columns if not c.name and _is_for_grouping(c.label, named)):
        counts = table.findings.carried.setdefault(("details", column.label), {})
        if counts is not None and not _add_column(column, patients, counts, intake):
            table.findings.carried["details", column.label] = None
            for patient in counts:
                intake.details.get(patient, {}).pop(column.label, None)


def _add_column(
    column: Series,
    patients: Mapping[str, Integers],
    counts: dict[str, Counter[str]],
    intake: FileIntake,
) -> bool:
    """`counts` has each patient's cells so far. Says whether nobody yet has too many values."""
    for patient, rows in patients.items():
        cells = counts.setdefault(patient, Counter())
        cells.update(column.cells.at(rows).counts())
        del cells[""]
        # Of one word's spellings, the commonest stands.
        values = {_word(cell): cell for cell, _ in reversed(cells.most_common())}
        if len(values) > _MOST_VALUES:
            return False
        if values and all(_is_no_serial(column.label, cell) for cell in values.values()):
            spellings = sorted(map(without_point_zero, values.values()))
            intake.details[patient][column.label] = " / ".join(spellings)
    return True


def _word(cell: str) -> str:
    return key(cell) if cell[:1].isalpha() else cell


def names_staff(label: str) -> bool:
    return bool(_OF_STAFF.fullmatch(key(label)))


def _is_for_grouping(label: str, named: set[str]) -> bool:
    name = key(label.replace("#", " number"))
    return key(label) in named or names_staff(label) or bool(_OF_THE_OPERATION.fullmatch(name))


def _is_no_serial(label: str, cell: str) -> bool:
    return names_staff(label) or not _SERIAL.search(cell.partition(".")[0])


def _titled(
    table: Sheet, in_columns: set[str], patients: int, names: ColumnMap, intake: FileIntake
) -> Iterator[tuple[str, Any]]:
    given: dict[str, Any] = {}
    for statement in table.title:
        name, label = statement.meaning.name, quoted(statement.label)
        if name in in_columns or name not in (*SIZES, "sex", "circulation"):
            continue
        value = size_in(statement) if name in SIZES else names.choice(name, statement.cell)
        if value is None or patients > 1:
            needs = "a plain number and its unit" if name in SIZES else "a word that is known"
            intake.note(
                f"{label} above the header was not used: it needs {needs}, "
                "in a table of one patient"
            )
        elif given.setdefault(name, value) != value:
            intake.note(f"{label} is given twice above the header; the first was used")
    yield from given.items()


def size_in(statement: Statement) -> float | None:
    _, meaning, cell, following = statement
    # The comma in 3,2 kg may have been taken to separate cells.
    if following[:1].isdigit():
        return None
    try:
        value, written = parse_number(cell, None)
    except (InputError, ValueError):
        return None
    known = conversions(meaning.name)
    unit = known_as(written or meaning.unit or following, known)
    if len(known) == 1 and not written and not meaning.unit:
        (unit,) = known
    return converted(meaning.name, np.array(value), unit).item() if unit else None


def _ages(
    table: Sheet,
    patients: Mapping[str, Integers],
    count: int,
    stays: Sequence[_Stay],
    options: ReadOptions,
    intake: FileIntake,
) -> Iterator[tuple[_Stay, int]]:
    """In days, when each stay starts. The date of birth itself is never kept."""
    if column := table.column("born"):
        cells = {p: column.cells.at(patients[p]).first for p, _ in stays}
    else:
        cells = {p: table.stated("born") if count == 1 else "" for p, _ in stays}
    if not any(cells.values()):
        return
    try:
        born = birthdays(cells.values(), table, options, intake)
    except InputError:
        intake.note("a date of birth was not used: it needs --day-order dmy or --day-order mdy")
        return
    for patient, start_ms in stays:
        cell = cells[patient]
        start = datetime.fromtimestamp(start_ms / 1000, zone(options.timezone or "UTC"))
        if cell in born and born[cell] <= start.date() and not is_undated(start_ms):
            yield (patient, start_ms), (start.date() - born[cell]).days
        elif cell:
            intake.note(
                "a date of birth was not used: it must be readable, and before a dated record"
            )
