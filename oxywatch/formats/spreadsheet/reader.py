"""Reads a spreadsheet export."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.blocks import Block
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.grids import Cells, grid_of
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.patient_choice import chosen
from oxywatch.formats.spreadsheet.case_list import at_their_starts, gives_durations, is_case_list
from oxywatch.formats.spreadsheet.chart import TimedSheet
from oxywatch.formats.spreadsheet.column_map import ColumnMap
from oxywatch.formats.spreadsheet.comments import said_in
from oxywatch.formats.spreadsheet.details import add_details, add_stated_cases, names_staff
from oxywatch.formats.spreadsheet.event_rows import add_event_rows
from oxywatch.formats.spreadsheet.flow_per_kg import with_whole_flows
from oxywatch.formats.spreadsheet.layout import Sheet, laid_out
from oxywatch.formats.spreadsheet.look_alikes import refuse_airway_as_artery
from oxywatch.formats.spreadsheet.measures import read_numbers
from oxywatch.formats.spreadsheet.parts import Part, is_large, regrouped, survey
from oxywatch.formats.spreadsheet.pump_time import look_ahead
from oxywatch.formats.spreadsheet.roster import NOBODY, Roster, reject_ownerless
from oxywatch.formats.spreadsheet.row_times import (
    read_row_times,
    time_columns,
)
from oxywatch.formats.spreadsheet.stays import stay_starts_ms
from oxywatch.formats.spreadsheet.tabs import (
    Tab,
    begins_after_midnight,
    case_names,
    hold_several_cases,
)
from oxywatch.formats.spreadsheet.whole_table import (
    WholeTable,
    header_score,
    read_tables,
    tables_in,
)
from oxywatch.formats.spreadsheet.words import WORD_ROLES
from oxywatch.models.oxygen import Column
from oxywatch.monitor.events import EVENT_FIELDS, LIVE
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import Integers
from oxywatch.monitor.validation import quoted

_DRAFT = "--map says what columns hold, and `oxywatch draft-map` writes one to edit"


def read(path: Path, options: ReadOptions, intake: FileIntake) -> None:
    names = ColumnMap(options)
    _add_tables(read_tables(path, names, intake), names, intake)


def read_rows(rows: Sequence[Cells], options: ReadOptions, intake: FileIntake) -> None:
    """A table that is no file, such as a DataFrame, with its header."""
    names = ColumnMap(options)
    _add_tables(_tables_of(rows, names, intake), names, intake)


def read_sheets(
    sheets: Mapping[str, Sequence[Cells]], options: ReadOptions, intake: FileIntake
) -> None:
    """Several such tables, as if they were a workbook's tabs."""
    names = ColumnMap(options)
    score = partial(header_score, names)
    grids = [replace(grid_of(rows, score), sheet=name) for name, rows in sheets.items()]
    _add_tables(tables_in(grids, names, intake), names, intake)


def place_rows(rows: Sequence[Cells], options: ReadOptions, intake: FileIntake) -> Tab:
    """Whose each row of such a table is, and when."""
    names = ColumnMap(options)
    (table,) = _usable(
        [_entire(whole, intake) for whole in _tables_of(rows, names, intake)], intake
    )
    return _placed_entire(table, intake)


def _tables_of(rows: Sequence[Cells], names: ColumnMap, intake: FileIntake) -> list[WholeTable]:
    return tables_in([grid_of(rows, partial(header_score, names))], names, intake)


def _add_tables(tables: Sequence[WholeTable], names: ColumnMap, intake: FileIntake) -> None:
    # Whose a tab is shows only beside the other tabs, so several are held together.
    if any(map(is_large, tables)) and (len(tables) == 1 or _need_no_comparing(tables)):
        for table in tables:
            _add_in_parts(table, intake)
    else:
        _add_tabs([_entire(table, intake) for table in tables], names, intake)
    labels = [
        label for table in tables for label in table.findings.gathered("labels", table.labels)
    ]
    if absent := names.absent(labels):
        intake.note(f"in the map but not in the file: {', '.join(map(quoted, absent))}")


def _need_no_comparing(tables: Sequence[WholeTable]) -> bool:
    """Whether they are one text's under one title, and each names its patients or none does."""
    if not all(table.grid.separator and table.title == tables[0].title for table in tables):
        return False
    roles = ("patient", "record_number", "patient_name", "born")
    named = [[table.position(role) is not None for role in roles] for table in tables]
    return all(each[0] for each in named) or not any(map(any, named))


def _entire(whole: WholeTable, intake: FileIntake) -> Sheet:
    return laid_out(whole, Block.joined([*whole.checked_blocks(intake)]), intake)


def _placed_entire(table: Sheet, intake: FileIntake) -> Tab:
    roster = Roster(table.whole, intake.patient)
    owner = np.concatenate([*roster.owners()])
    reject_ownerless(table.lines, owner, table.source, intake)
    return _placed(table, roster, owner, intake)


def _placed(table: Sheet, roster: Roster, owner: Integers, intake: FileIntake) -> Tab:
    table, options = replace(table, owner=owner), table.whole.names.options
    patients = roster.rows_by_patient(owner)
    time_ms = read_row_times(table, time_columns(table), patients, options, intake)
    return Tab(table, patients, roster.named, time_ms)


def _add_tabs(tables: Sequence[Sheet], names: ColumnMap, intake: FileIntake) -> None:
    """In a workbook of several cases, a tab that cannot be read costs only itself."""
    failures: list[str] = []
    tabs, charts = [], [table for table in tables if not is_case_list(table)] or tables
    for table in _usable(charts, intake):
        with _reading(table, failures, intake):
            tabs.append(_placed_entire(table, intake))
    intake.report(0.5)
    several = len(tabs) > 1 and hold_several_cases(tabs)
    cases = _as_cases(tabs, names.options, intake) if several else list(_as_one(tabs, intake))
    cases = [_a_day_later(t, intake) if begins_after_midnight(t, cases) else t for t in cases]
    for tab in cases:
        with _reading(tab.table, failures, intake):
            _add(tab, names, intake)
        _own_rejections(tab.table.source, tab.table.lines, tab.patients, intake)
    intake.report(0.9)
    if failures and not (several and intake.accepted):
        raise InputError(failures[0])
    intake.failures += failures
    for table in filter(is_case_list, tables):
        _add_case_list(table, cases, intake)


def _a_day_later(tab: Tab, intake: FileIntake) -> Tab:
    table, options = tab.table, tab.table.whole.names.options
    table.findings.starts_next_day = True
    time_ms = read_row_times(table, time_columns(table), tab.patients, options, intake.aside())
    return replace(tab, time_ms=time_ms)


def _add_case_list(table: Sheet, cases: Sequence[Tab], intake: FileIntake) -> None:
    try:
        with intake.within(table.source):
            tab = at_their_starts(table, cases, intake)
            if not tab.patients:
                raise InputError(_fault(table))
            _add(tab, table.whole.names, intake)
        _own_rejections(table.source, table.lines, tab.patients, intake)
    except InputError as error:
        intake.note(f"the sheet {table.sheet!r} was not used: {error}")


def _add_in_parts(whole: WholeTable, intake: FileIntake) -> None:
    """Each part is read as a small table is, under what the survey has settled."""
    roster, done = Roster(whole, intake.patient), 0
    _settle(whole, roster, intake)
    in_order = _owned_rows(whole, roster, intake)
    for block, owner in regrouped(whole, roster, in_order, partial(_wall_times_ms, whole, intake)):
        tab = _placed(laid_out(whole, block, intake), roster, owner, intake)
        _add(tab, whole.names, intake)
        _own_rejections(whole.source, block.lines, tab.patients, intake)
        intake.put_away()
        done += len(block)
        intake.report(0.5 + done / whole.grid.widths.total() / 2)


def _settle(whole: WholeTable, roster: Roster, intake: FileIntake) -> None:
    ((block, owner), stands_for), aside = survey(whole, roster), intake.aside()
    (table,) = _usable([replace(laid_out(whole, block, aside), stands_for=stands_for)], aside)
    try:
        _add(_placed(table, roster, owner, aside), whole.names, aside)
    except InputError:
        # Rows that lean on the rows above may clash only because the survey left those out.
        if not whole.findings.needs_whole_stays:
            raise
    whole.findings.carried.clear()


def _owned_rows(whole: WholeTable, roster: Roster, intake: FileIntake) -> Iterator[Part]:
    """In the file's order. The other rows are rejected."""
    blocks = zip(whole.checked_blocks(intake), roster.owners(), strict=True)
    for done, (block, owner) in enumerate(blocks):
        intake.report((1 + done / len(whole.grid.kept)) / 4)
        reject_ownerless(block.lines, owner, whole.source, intake)
        if intake.rejected:
            _own_rejections(whole.source, block.lines, roster.rows_by_patient(owner), intake)
            intake.put_away()
        yield Part(block, owner).at(np.flatnonzero(owner != NOBODY))


def _wall_times_ms(whole: WholeTable, intake: FileIntake, part: Part) -> Column:
    """Of some rows of one long stay. Summer time can be settled only once they are together."""
    aside, options = intake.aside(), replace(whole.names.options, timezone="UTC")
    table = replace(laid_out(whole, part.block, aside), owner=part.owner)
    everyone = {"": np.arange(len(part.block))}
    wall_ms = read_row_times(table, time_columns(table), everyone, options, aside)
    look_ahead(table, wall_ms)
    return wall_ms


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
    if gives_durations(table):
        return "it has one row for each case, so is no chart; a report joins it by --attributes"
    comments = (cell for s in table.series if s.name == "comment" for cell in s.cells.distinct)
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
        received_ms = read_row_times(table, [received], patients, options, intake.aside())
    types = next((c.cells.distinct for c in table.columns if c.label.lower() == "type"), [""])
    table.findings.gathered("labels", (series.label for series in table.series))
    if table.findings.settled("of events", lambda: set(types) <= EVENT_FIELDS.keys()):
        add_event_rows(table, patients, time_ms, received_ms, options, intake)
        return
    refuse_airway_as_artery(table)
    numbers = read_numbers(table, options, intake)
    chart = TimedSheet(table, patients, time_ms, received_ms, names, intake)
    starts_ms = stay_starts_ms(patients, time_ms, table.findings)
    chart.add(with_whole_flows(numbers, table, intake), starts_ms)
    add_stated_cases(table, patients, starts_ms, names, intake)
    add_details(table, patients, options.details or (), intake)

    roles = ("received", "born", *(("parameter", "value", "unit", "flag") * bool(table.parameters)))
    owners = (table.column("patient") or table.column("record_number")) if tab.named else None
    used = [owners, *time_columns(table), *map(table.column, roles), *(n.series for n in numbers)]
    labels = {series.label for series in used if series}
    labels |= {column.label for column in table.columns if names_staff(column.label)}
    for what, group in (("columns", table.columns), ("parameters", table.parameters)):
        for series in group:
            if series.label not in labels and series.name not in (*WORD_ROLES, "comment", "ignore"):
                intake.skip(what, series.label, series.cells.count_values())


def _own_rejections(
    source: str, lines: Integers, patients: Mapping[str, Integers], intake: FileIntake
) -> None:
    """Says whose each rejected line is. One that never became a row goes by those around it."""
    owners = np.full(len(lines), "", dtype=object)
    for patient, rows in patients.items():
        owners[rows] = patient
    for row in intake.rejected:
        if row["source"] == source and "patient" not in row:
            if "line" not in row:
                around = set(patients)
            else:
                at = int(lines.searchsorted(row["line"]))
                is_row = at < len(lines) and lines[at] == row["line"]
                # At either end too, only two rows can show that patients do not take turns.
                above = max(min(at - 1, len(lines) - 2), 0)
                around = {owners[at]} if is_row else set(owners[above : above + 2])
            if len(around) == 1 and (owner := around.pop()):
                row |= {"run": LIVE, "patient": owner}
