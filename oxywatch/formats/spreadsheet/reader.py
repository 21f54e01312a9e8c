"""Reads a spreadsheet export."""

from pathlib import Path

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.spreadsheet.chart import WORD_ROLES, TimedSheet
from oxywatch.formats.spreadsheet.column_map import ColumnMap
from oxywatch.formats.spreadsheet.event_rows import add_event_rows
from oxywatch.formats.spreadsheet.layout import Sheet, read_tables
from oxywatch.formats.spreadsheet.look_alikes import refuse_airway_as_artery
from oxywatch.formats.spreadsheet.measures import read_numbers, to_measures
from oxywatch.formats.spreadsheet.row_times import (
    patient_column,
    read_row_times,
    rows_by_patient,
    time_columns,
)
from oxywatch.formats.spreadsheet.title import add_titled_case
from oxywatch.monitor.events import EVENT_FIELDS
from oxywatch.monitor.numerals import count_values
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.validation import quoted

_DRAFT = "--map says what columns hold, and `oxywatch draft-map` writes one to edit"


def read(path: Path, options: ReadOptions, intake: FileIntake) -> None:
    names = ColumnMap(options)
    tables = read_tables(path, names, intake)
    faults = [_fault(table) for table in tables]
    if all(faults):
        rejected = [row["reason"] for row in intake.rejected if not len(tables[0].lines)]
        raise InputError(rejected[0] if rejected else faults[0])
    for table, fault in zip(tables, faults, strict=True):
        if fault:
            intake.note(f"the sheet {table.sheet!r} was not used: {fault}")
        else:
            _add(table, names, intake)
    if absent := names.absent([series.label for table in tables for series in table.series]):
        intake.note(f"in the map but not in the file: {', '.join(map(quoted, absent))}")


def _fault(table: Sheet) -> str:
    labels = ", ".join(quoted(series.label) for series in table.series[:20])
    if not len(table.lines):
        return "it has a header and no rows"
    if not time_columns(table):
        return f"found no times among {labels}; {_DRAFT}"
    if not any(series.name in (*SIGNALS, "phase") for series in table.series):
        return f"found no measurement among {labels}; {_DRAFT}"
    return ""


def _add(table: Sheet, names: ColumnMap, intake: FileIntake) -> None:
    options, timing = names.options, time_columns(table)
    owners = patient_column(table)
    patients = rows_by_patient(table, owners, intake)
    time_ms = read_row_times(table, timing, patients, options, intake)
    received_ms = None
    if received := table.column("received"):
        # A row may leave it empty, so its rejections are not kept.
        aside = FileIntake(intake.source, intake.patient)
        received_ms = read_row_times(table, [received], patients, options, aside)
    types = next((set(c.cells) for c in table.columns if c.label.lower() == "type"), {""})
    if types <= EVENT_FIELDS.keys():
        add_event_rows(table, patients, time_ms, received_ms, options, intake)
        return
    refuse_airway_as_artery(table)
    numbers = read_numbers(table, options, intake)
    chart = TimedSheet(table, patients, time_ms, received_ms, names, intake)
    chart.add(to_measures(numbers, table, intake))
    add_titled_case(table, patients, time_ms, intake)

    roles = ("received", *(("parameter", "value", "unit", "flag") if table.parameters else ()))
    used = [owners, *timing, *map(table.column, roles), *(each.series for each in numbers)]
    labels = {series.label for series in used if series}
    for what, group in (("columns", table.columns), ("parameters", table.parameters)):
        for series in group:
            if series.label not in labels and series.name not in (*WORD_ROLES, "ignore"):
                intake.skip(what, series.label, count_values(series.cells))
