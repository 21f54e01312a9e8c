"""When each row of a table was measured, and whose it is."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import groupby, pairwise

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.clocks import elapsed_to_ms, local_to_ms, place
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.stamps import Stamps, midnight_ms, parse_stamps
from oxywatch.formats.pseudonyms import load_pseudonyms
from oxywatch.formats.spreadsheet.dates import day_order_of, with_titled_date
from oxywatch.formats.spreadsheet.layout import Series, Sheet
from oxywatch.formats.vocabulary.names import key, track_of
from oxywatch.formats.vocabulary.units import known_as
from oxywatch.models.oxygen import Column
from oxywatch.monitor.events import MAX_NAME
from oxywatch.monitor.numerals import (
    decimal_mark,
    is_missing,
    parse_number,
    record_number,
    without_point_zero,
)
from oxywatch.monitor.times import DAY_MS, Integers
from oxywatch.monitor.validation import EARLIEST_MS, LATEST_MS
from oxywatch.settings import load_settings

TIME_UNITS_MS = {"ms": 1, "s": 1000, "min": 60_000, "h": 3_600_000, "days": 86_400_000}
_EXCEL_EPOCH = date(1899, 12, 30)
_UNIX_S = (6e8, 4e9)  # 1989 to 2096
_MIDNIGHT = re.compile(r"[ T]00:00(:00)?$")
_UNDATED = re.compile(r"\d{1,4}:\d\d.*|\d{1,4}([.,]\d*)?")
_EXCEL_DAY_ZERO = re.compile(r"^(1899-12-3[01]|1900-01-01) ")


def patient_column(table: Sheet) -> Series | None:
    """The column that tells patients apart, with record numbers turned into pseudonyms."""
    if column := table.column("patient"):
        return replace(column, cells=_down_their_blocks([*map(without_point_zero, column.cells)]))
    records = table.column("record_number")
    if records and len(numbers := set(records.cells) - {""}) > 1:
        pseudonyms = load_pseudonyms(load_settings())
        names = {number: pseudonyms.patient(record_number(number)) for number in numbers}
        cells = [names.get(cell, "") for cell in records.cells]
        return replace(records, cells=_down_their_blocks(cells))
    for column in table.columns:
        # In a long table, "Name" is the parameter's.
        bare = key(column.label) == "name" and column.name == "parameter" and not table.parameters
        if (bare or column.name == "patient_name") and len(set(column.cells) - {""}) > 1:
            raise InputError(
                f"{column.label!r} shows several patients, but names stay out of events; add a "
                'column `patient` of pseudonyms, or map it to "patient" or "ignore" with --map'
            )
    return None


def _filled_down(cells: list[str]) -> list[str]:
    above = ""
    return [above := cell or above for cell in cells]


def _down_their_blocks(names: list[str]) -> list[str]:
    """A name that only heads its rows, as a merged cell does, is that of the blank rows below it.

    Where a name is written on row after row, or patients take turns, a blank could be anyone's.
    """
    if all(names):
        return names
    blocks = [name for name, _ in groupby(filter(None, names))]
    if len(blocks) > len(set(blocks)):
        return names
    repeated = {name for name, below in pairwise(names) if name == below}
    filled = _filled_down(names)
    return [own if name in repeated else name for own, name in zip(names, filled, strict=True)]


def _carried_down(cells: Sequence[str], patients: Mapping[str, Integers]) -> list[str]:
    """For each patient whose cells are mostly blank, as merged ones are, with the blanks filled."""
    filled = list(cells)
    for rows in () if all(cells) else patients.values():
        own = [cells[row] for row in rows.tolist()]
        if 2 * own.count("") >= len(own):
            for row, cell in zip(rows.tolist(), _filled_down(own), strict=True):
                filled[row] = cell
    return filled


def _past_midnight(stamps: Stamps, dates: Sequence[str], patients: Mapping[str, Integers]) -> None:
    """Moves on a date that was carried down, wherever the clock has since come round."""
    written = np.array([bool(cell) for cell in dates])
    for rows in () if written.all() else patients.values():
        timed = rows[~np.isnan(stamps.clock_ms[rows])]
        turns = (np.diff(stamps.clock_ms[timed], prepend=0) < -DAY_MS / 2).cumsum()
        stamps.day_ms[timed] += DAY_MS * (turns - np.maximum.accumulate(turns * written[timed]))


def rows_by_patient(table: Sheet, column: Series | None, intake: FileIntake) -> dict[str, Integers]:
    if column is None:
        return {intake.patient: np.arange(len(table.lines))}
    named = set(column.cells) - {""}
    only = next(iter(named)) if len(named) == 1 else ""
    rows = defaultdict(list)
    for row, cell in enumerate(column.cells):
        if 0 < len(cell or only) <= MAX_NAME:
            rows[cell or only].append(row)
        else:
            reason = f"its patient is missing or longer than {MAX_NAME} characters"
            intake.reject(reason, intake.source, int(table.lines[row]))
    return {patient: np.array(own) for patient, own in rows.items()}


def time_columns(table: Sheet) -> list[Series]:
    """The column that gives times, after the one that gives their dates if that is separate."""
    day = table.column("date")
    clocks = [column for column in table.columns if column.name == "time" and any(column.cells)]
    if clock := max(clocks, key=lambda column: max(map(len, column.cells)), default=None):
        texts = (_EXCEL_DAY_ZERO.sub("", cell) for cell in clock.cells if cell)
        undated = (re.match(r"\d\d?:\d\d", text) for text in texts)
        return [day, clock] if day and any(undated) else [clock]
    elapsed = table.column("elapsed")
    if day and any(":" in _MIDNIGHT.sub("", cell) for cell in day.cells):
        return [day]
    return [elapsed] if elapsed else []


def read_row_times(
    table: Sheet,
    columns: Sequence[Series],
    patients: Mapping[str, Integers],
    options: ReadOptions,
    intake: FileIntake,
) -> Column:
    """NaN for a row that was rejected."""
    *days, clock = columns
    options = _with_hints(options, columns)
    texts = [_EXCEL_DAY_ZERO.sub("", cell) for cell in clock.cells]
    if table.parameters and clock.name != "received":
        texts = _carried_down(texts, patients)
    if not days and not options.date and _UNDATED.fullmatch(next(filter(None, texts), "")):
        options = with_titled_date(table, options, intake)
    if days:
        # A row without its date must not pass as a time of day.
        carried = _carried_down(days[0].cells, patients)
        dates = (_MIDNIGHT.sub("", cell) or "no date" for cell in carried)
        texts = [f"{day} {text}" for day, text in zip(dates, texts, strict=True)]
    if key(clock.meaning.unit) == "mmss":
        texts = [re.sub(r"^(\d+):(?=\d\d(\.\d+)?$)", _as_hours, text) for text in texts]
    stamps = parse_stamps(texts, options, day_order_of(table, intake))
    if days:
        _past_midnight(stamps, days[0].cells, patients)
    time_ms = np.full(len(texts), np.nan)
    if np.isnan(stamps.clock_ms).all() and not days:
        time_ms = _from_numbers(table, clock, options, intake)
    elif clock.name == "elapsed" and np.isnan(stamps.day_ms).all():
        if not clock.meaning.unit and any(text.count(":") == 1 for text in texts):
            raise InputError(
                f"{clock.label!r} could be hours and minutes, or minutes and seconds; "
                f'give --unit "{clock.label}=hh:mm" or --unit "{clock.label}=mm:ss"'
            )
        _reject(table, np.isnan(stamps.clock_ms), "its time is missing or not readable", intake)
        time_ms = elapsed_to_ms(stamps.clock_ms, options, intake)
    else:
        for rows in patients.values():
            own = Stamps(*(part[rows] for part in stamps))
            time_ms[rows] = place(own, options, intake, table.lines[rows].tolist())
    if not table.parameters:
        _note_jump(table, time_ms, patients, intake)
    untimely = (time_ms < EARLIEST_MS) | (time_ms > LATEST_MS)
    _reject(table, untimely, "time is outside the years 1900 to 9000", intake)
    return np.where(untimely, np.nan, np.rint(time_ms))


def _note_jump(
    table: Sheet, time_ms: Column, patients: Mapping[str, Integers], intake: FileIntake
) -> None:
    """Rows may come in any order, but a rare step back among rows in order is a clock's fault."""
    for rows in patients.values():
        timed = rows[~np.isnan(time_ms[rows])]
        steps_ms = np.diff(time_ms[timed])
        back = np.flatnonzero(steps_ms < 0)
        if 0 < 3 * len(back) <= np.count_nonzero(steps_ms > 0):
            intake.note(
                f"its times step back by {-steps_ms[back[0]] / 1000:g} s on line "
                f"{table.lines[timed[back[0] + 1]]}, and were taken as written; if the clock "
                "jumped, split the file there and give --offset"
            )
            return


def _as_hours(minutes: re.Match[str]) -> str:
    return "{}:{:02}:".format(*divmod(int(minutes[1]), 60))


def _with_hints(options: ReadOptions, columns: Sequence[Series]) -> ReadOptions:
    """Takes what headers such as `Time (UTC)` and `Date (dd/mm/yyyy)` state."""
    for hint in (key(column.meaning.unit) for column in columns):
        if hint in ("utc", "gmt"):
            options = replace(options, timezone="UTC")
        elif order := {"ddmm": "dmy", "mmdd": "mdy"}.get(hint[:4]):
            options = replace(options, day_order=options.day_order or order)
    return options


def _from_numbers(table: Sheet, clock: Series, options: ReadOptions, intake: FileIntake) -> Column:
    mark = options.decimal or decimal_mark(clock.cells, table.separator)
    numbers: Column = np.full(len(clock.cells), np.nan)
    for row, cell in enumerate(clock.cells):
        with suppress(ValueError):
            number, suffix = parse_number(cell, mark)
            numbers[row] = np.nan if suffix else number
    if np.isnan(numbers).all():
        example = next((cell for cell in clock.cells if not is_missing(cell)), "")
        raise InputError(
            f"{clock.label!r} holds {example[:40]!r}, which is not a time such as "
            "2027-01-04 08:00, 08:00:30 or a number of seconds"
        )
    _reject(table, np.isnan(numbers), "its time is missing or not readable", intake)
    unit, middle = known_as(clock.meaning.unit, TIME_UNITS_MS), np.nanmedian(numbers)
    for unix_unit, scale in (("s", 1000), ("ms", 1)):
        if unit in (None, unix_unit) and _UNIX_S[0] < middle * scale / 1000 < _UNIX_S[1]:
            return numbers * scale
    if key(clock.meaning.unit) == "excel":
        wall_ms = np.rint(numbers * 86_400) * 1000 + midnight_ms(_EXCEL_EPOCH)
        wall_ms = wall_ms.clip(EARLIEST_MS - DAY_MS, LATEST_MS + DAY_MS)
        return local_to_ms(wall_ms, options, intake, table.lines.tolist())
    if unit is None and any(s.name and track_of(s.label) for s in table.series):
        unit = "s"  # as Vital Recorder exports it
    if unit is None:
        raise InputError(
            f'{clock.label!r} holds numbers with no unit; give --unit "{clock.label}=UNIT", '
            f"with one of {', '.join(TIME_UNITS_MS)}, or excel for a spreadsheet's serial dates"
        )
    return elapsed_to_ms(numbers * TIME_UNITS_MS[unit], options, intake)


def _reject(table: Sheet, rows: np.ndarray, reason: str, intake: FileIntake) -> None:
    for line in table.lines[rows].tolist():
        intake.reject(reason, intake.source, line)
