"""A tab with no times, whose rows give the size and other facts of the other tabs' cases."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.spreadsheet.layout import Series, Sheet
from oxywatch.formats.spreadsheet.roster import Roster
from oxywatch.formats.spreadsheet.row_times import time_columns
from oxywatch.formats.spreadsheet.tabs import CASE_WORDS, Tab
from oxywatch.formats.spreadsheet.title import SIZES
from oxywatch.formats.spreadsheet.whole_table import UNKNOWN
from oxywatch.formats.vocabulary.names import key
from oxywatch.monitor.signals import SIGNALS

_FACTS = {name: name for name in (*SIZES, "sex", "circulation")} | {"born": "age_days"}
_OF_A_MOMENT = {*SIGNALS, "phase", "comment", "site", "received", "elapsed"} - _FACTS.keys()
_OF_A_RUN = re.compile(r"(?i)bypass|cpb|pump")
_NUMBERED = re.compile(rf"^(?:{CASE_WORDS})?0*(?=\d+$)")


def is_case_list(table: Sheet) -> bool:
    return gives_durations(table) or (not time_columns(table) and any(map(table.column, _FACTS)))


def gives_durations(table: Sheet) -> bool:
    """With one row for each case, "Bypass time" is how long it took, and times nothing."""
    clocks, cases = time_columns(table), table.column("patient") or table.column("record_number")
    if not (cases and any(c.name == "elapsed" and _OF_A_RUN.search(c.label) for c in clocks)):
        return False
    return bool(
        1 < len(set(cases.cells.distinct) - {""}) == cases.cells.filled.sum() > len(table.lines) / 2
    )


def at_their_starts(table: Sheet, cases: Sequence[Tab], intake: FileIntake) -> Tab:
    """With each row at the start of its case. What a case's own tabs state overrules it."""
    starts_ms: dict[str, float] = {}
    stated: dict[str, set[str]] = defaultdict(set)
    for tab in cases:
        for patient, rows in tab.patients.items():
            first_ms = np.fmin.reduce(tab.time_ms[rows])
            starts_ms[patient] = np.fmin(first_ms, starts_ms.get(patient, np.nan))
            stated[patient] |= {f for role, f in _FACTS.items() if _states(tab, patient, role)}

    roster = Roster(table.whole, intake.patient)
    listed = roster.rows_by_patient(np.concatenate([*roster.owners()]))
    unnamed = not roster.named or intake.patient in starts_ms
    alone = unnamed and len(starts_ms) == len(table.lines) == 1
    namesakes, rows_of = defaultdict[str, list[str]](list), defaultdict[str, list[int]](list)
    for patient in starts_ms:
        namesakes[_loose(patient)].append(patient)
    for name, rows in listed.items():
        found = list(starts_ms) if alone else [name] if name in starts_ms else []
        if len(found := found or namesakes[_loose(name)]) == 1:
            rows_of[found[0]] += rows.tolist()
    row_of = {patient: rows[0] for patient, rows in rows_of.items() if len(rows) == 1}
    kind = "rows that are not the only row of a charted case"
    intake.skip(kind, table.sheet, len(table.lines) - len(row_of) if row_of else 0)

    def unstated(column: Series) -> Series:
        if column.name in _OF_A_MOMENT:
            return replace(column, meaning=UNKNOWN)
        wanted = np.ones(len(table.lines), dtype=bool)
        wanted[[row for p, row in row_of.items() if _FACTS.get(column.name) in stated[p]]] = False
        return replace(column, cells=column.cells.at_or_empty(column.rows, wanted))

    time_ms = np.full(len(table.lines), np.nan)
    time_ms[list(row_of.values())] = [starts_ms[patient] for patient in row_of]
    patients = {patient: np.array([row]) for patient, row in row_of.items()}
    facts = replace(table, columns=[*map(unstated, table.columns)], parameters=[])
    return Tab(facts, patients, roster.named, time_ms)


def _states(tab: Tab, patient: str, role: str) -> bool:
    column = tab.table.column(role)
    return bool(column.cells.at(tab.patients[patient]).first if column else tab.table.stated(role))


def _loose(patient: str) -> str:
    """Equal for `Case 07` and `7`."""
    return _NUMBERED.sub("", key(patient))
