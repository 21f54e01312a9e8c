"""Reads a spreadsheet export."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.grids import Cells, grid_of
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.patient_choice import chosen
from oxywatch.formats.spreadsheet.chart import WORD_ROLES, TimedSheet
from oxywatch.formats.spreadsheet.column_map import ColumnMap
from oxywatch.formats.spreadsheet.comments import said_in
from oxywatch.formats.spreadsheet.details import add_details, add_stated_cases
from oxywatch.formats.spreadsheet.event_rows import add_event_rows
from oxywatch.formats.spreadsheet.layout import Sheet, header_score, read_tables, tables_in
from oxywatch.formats.spreadsheet.look_alikes import refuse_airway_as_artery
from oxywatch.formats.spreadsheet.measures import read_numbers, to_measures
from oxywatch.formats.spreadsheet.row_times import (
    patient_column,
    read_row_times,
    rows_by_patient,
    time_columns,
)
from oxywatch.formats.spreadsheet.tabs import Tab, case_names, hold_several_cases
from oxywatch.monitor.events import EVENT_FIELDS, LIVE
from oxywatch.monitor.numerals import count_values
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.validation import quoted

_DRAFT = "--map says what columns hold, and `oxywatch draft-map` writes one to edit"


def read(path: Path, options: ReadOptions, intake: FileIntake) -> None:
    names = ColumnMap(options)
    _add_tables(read_tables(path, names, intake), names, intake)


def read_rows(rows: Sequence[Cells], options: ReadOptions, intake: FileIntake) -> None:
    """A table that is no file, such as a DataFrame, with its header."""
    names = ColumnMap(options)
    _add_tables(_tables_of(rows, names, intake), names, intake)


def place_rows(rows: Sequence[Cells], options: ReadOptions, intake: FileIntake) -> Tab:
    """Whose each row of such a table is, and when."""
    names = ColumnMap(options)
    (table,) = _usable(_tables_of(rows, names, intake), intake)
    return _placed(table, names.options, intake)


def _tables_of(rows: Sequence[Cells], names: ColumnMap, intake: FileIntake) -> list[Sheet]:
    return tables_in([grid_of(rows, partial(header_score, names))], names, intake)


def _placed(table: Sheet, options: ReadOptions, intake: FileIntake) -> Tab:
    owners = patient_column(table)
    patients = rows_by_patient(table, owners, intake)
    time_ms = read_row_times(table, time_columns(table), patients, options, intake)
    return Tab(table, patients, owners is not None, time_ms)


def _add_tables(tables: Sequence[Sheet], names: ColumnMap, intake: FileIntake) -> None:
    """In a workbook of several cases, a tab that cannot be read costs only itself."""
    failures: list[str] = []
    tabs = []
    for table in _usable(tables, intake):
        with _reading(table, failures, intake):
            tabs.append(_placed(table, names.options, intake))
    several = len(tabs) > 1 and hold_several_cases(tabs)
    for tab in _as_cases(tabs, names.options, intake) if several else _as_one(tabs, intake):
        with _reading(tab.table, failures, intake):
            _add(tab, names, intake)
        _own_rejections(tab, intake)
    if failures and not (several and intake.accepted):
        raise InputError(failures[0])
    intake.failures += failures
    if absent := names.absent([series.label for table in tables for series in table.series]):
        intake.note(f"in the map but not in the file: {', '.join(map(quoted, absent))}")


def _usable(tables: Sequence[Sheet], intake: FileIntake) -> Iterator[Sheet]:
    faults = [_fault(table) for table in tables]
    if all(faults):
        rejected = [row["reason"] for row in intake.rejected if not len(tables[0].lines)]
        raise InputError(rejected[0] if rejected else faults[0])
    for table, fault in zip(tables, faults, strict=True):
        if fault:
            intake.note(f"the sheet {table.sheet!r} was not used: {fault}")
        else:
            yield table


def _fault(table: Sheet) -> str:
    labels = ", ".join(quoted(series.label) for series in table.series[:20])
    if not len(table.lines):
        return "it has a header and no rows"
    if not time_columns(table):
        return f"found no times among {labels}; {_DRAFT}"
    comments = (cell for s in table.series if s.name == "comment" for cell in set(s.cells))
    measured = any(series.name in (*SIGNALS, "phase") for series in table.series)
    if not measured and not any(map(said_in, comments)):
        return f"found no measurement among {labels}; {_DRAFT}"
    return ""


@contextmanager
def _reading(table: Sheet, failures: list[str], intake: FileIntake) -> Iterator[None]:
    try:
        with intake.within(table.source):
            yield
    except InputError as error:
        failures.append(
            f"the sheet {table.sheet!r}: " * (table.source != intake.source) + str(error)
        )


def _as_one(tabs: Sequence[Tab], intake: FileIntake) -> Iterator[Tab]:
    """Where one tab names the child, the others are that child's too."""
    named = {patient for tab in tabs if tab.named for patient in tab.patients}
    patient = named.pop() if len(named) == 1 else intake.patient
    return (tab if tab.named else _given_to(patient, tab) for tab in tabs)


def _as_cases(tabs: Sequence[Tab], options: ReadOptions, intake: FileIntake) -> list[Tab]:
    cases = []
    for tab, name in zip(tabs, case_names(tabs), strict=True):
        if tab.named or name:
            cases.append(tab if tab.named else _given_to(name, tab))
        else:
            intake.failures.append(
                f"the sheet {tab.table.sheet!r} names no patient, among sheets of several; "
                "add a column `patient`, or put its case in its name"
            )
    by_tab = {patient for tab in cases if not (tab.named or tab.titled) for patient in tab.patients}
    intake.named_by_tab = by_tab
    if options.patient and by_tab:
        found = {patient for tab in cases for patient in tab.patients}
        patient = chosen(found, [options.patient], intake)
        cases = [tab for tab in cases if patient in tab.patients]
    return cases


def _given_to(patient: str, tab: Tab) -> Tab:
    return replace(tab, patients={patient: np.arange(len(tab.table.lines))})


def _add(tab: Tab, names: ColumnMap, intake: FileIntake) -> None:
    table, patients, time_ms, options = tab.table, tab.patients, tab.time_ms, names.options
    received_ms = None
    if received := table.column("received"):
        # A row may leave it empty, so its rejections are not kept.
        aside = FileIntake(intake.source, intake.patient, conventions=intake.conventions)
        received_ms = read_row_times(table, [received], patients, options, aside)
    types = next((set(c.cells) for c in table.columns if c.label.lower() == "type"), {""})
    if types <= EVENT_FIELDS.keys():
        add_event_rows(table, patients, time_ms, received_ms, options, intake)
        return
    refuse_airway_as_artery(table)
    numbers = read_numbers(table, options, intake)
    chart = TimedSheet(table, patients, time_ms, received_ms, names, intake)
    chart.add(to_measures(numbers, table, intake))
    add_stated_cases(table, patients, time_ms, names, intake)
    add_details(table, patients, intake)

    roles = ("received", "born", *(("parameter", "value", "unit", "flag") * bool(table.parameters)))
    owners = (table.column("patient") or table.column("record_number")) if tab.named else None
    used = [owners, *time_columns(table), *map(table.column, roles), *(n.series for n in numbers)]
    labels = {series.label for series in used if series}
    for what, group in (("columns", table.columns), ("parameters", table.parameters)):
        for series in group:
            if series.label not in labels and series.name not in (*WORD_ROLES, "comment", "ignore"):
                intake.skip(what, series.label, count_values(series.cells))


def _own_rejections(tab: Tab, intake: FileIntake) -> None:
    """Says whose each rejected line is. One that never became a row goes by those around it."""
    lines, owners = tab.table.lines, np.full(len(tab.table.lines), "", dtype=object)
    for patient, rows in tab.patients.items():
        owners[rows] = patient
    for row in intake.rejected:
        if row["source"] == tab.table.source and "patient" not in row:
            around = set(tab.patients)
            if "line" in row:
                above = int(lines.searchsorted(row["line"], side="right")) - 1
                around = set(owners[max(above, 0) : int(lines.searchsorted(row["line"])) + 1])
            if len(around) == 1 and (owner := around.pop()):
                row |= {"run": LIVE, "patient": owner}
