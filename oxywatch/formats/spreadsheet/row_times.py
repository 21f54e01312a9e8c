"""When each row of a table was measured."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from functools import partial

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.clocks import NOMINAL_DAY, elapsed_to_ms, local_to_ms, place
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.stamps import Stamps, midnight_ms, parse_stamps
from oxywatch.formats.files.texts import Texts
from oxywatch.formats.spreadsheet.dates import day_order_of, with_titled_date
from oxywatch.formats.spreadsheet.layout import Series, Sheet
from oxywatch.formats.spreadsheet.roster import NOBODY, filled_down
from oxywatch.formats.spreadsheet.written_times import (
    clock_spelling,
    misdated,
    past_midnight,
    past_noon,
    with_colons,
)
from oxywatch.formats.vocabulary.names import key, track_of
from oxywatch.formats.vocabulary.units import known_as
from oxywatch.models.oxygen import Column
from oxywatch.monitor.numerals import (
    is_missing,
    parse_number,
)
from oxywatch.monitor.times import DAY_MS, Integers
from oxywatch.monitor.validation import EARLIEST_MS, LATEST_MS

TIME_UNITS_MS = {"ms": 1, "s": 1000, "min": 60_000, "h": 3_600_000, "days": 86_400_000}
_EXCEL_EPOCH = date(1899, 12, 30)
_UNIX_S = (6e8, 4e9)  # 1989 to 2096
_MIDNIGHT = re.compile(r"[ T]00:00(:00)?$")
_MINUTES = re.compile(r"^(\d+):(?=\d\d(\.\d+)?$)")
_UNDATED = re.compile(r"\d{1,4}:\d\d.*|\d{1,4}([.,]\d*)?")
_EXCEL_DAYS_ZERO = ("1899-12-30 ", "1899-12-31 ", "1900-01-01 ")
_SERIAL_DAY = re.compile(r"(\d{5})([.,]0+)?")
_SURELY_SERIAL = range(43_200, 50_000)
"""2018 to 2036. Unlike 40127, none of these is a date such as 04/01/27 without its first zero."""
_SHARE_OF_A_DAY = r"^0([.,]\d+)?$"


def _as_date(day: Series, cell: str) -> str:
    serial = _SERIAL_DAY.fullmatch(cell)
    if serial and (int(serial[1]) in _SURELY_SERIAL or key(day.meaning.unit) == "excel"):
        return str(_EXCEL_EPOCH + timedelta(int(serial[1])))
    return _MIDNIGHT.sub("", cell)


def _holds_shares(day: Series, clock: Series) -> bool:
    """Beside its serial days, a spreadsheet gives each time as a share of a day."""
    serial = _SERIAL_DAY.fullmatch(day.cells.first)
    return bool(serial and clock.cells.matching(_SHARE_OF_A_DAY).mean() > 0.5)


def _as_clock(cell: str) -> str:
    if not re.match(_SHARE_OF_A_DAY, cell):
        return cell
    return str(timedelta(seconds=min(round(float(cell.replace(",", ".")) * 86_400), 86_399)))


def _spelt_out(table: Sheet, clock: Series) -> Texts:
    """With a colon in each time of day, and without the date that Excel may give it."""
    if spelling := table.findings.settled(("clock", clock.label), lambda: clock_spelling(clock)):
        return with_colons(clock.cells, spelling)
    if not clock.cells.any_starts_with(*_EXCEL_DAYS_ZERO):
        return clock.cells
    return clock.cells.replaced(f"^({'|'.join(_EXCEL_DAYS_ZERO)})", "")


def _carried_down(cells: Texts, table: Sheet, patients: Mapping[str, Integers]) -> Texts:
    """For each patient whose cells are mostly blank, as merged ones are, with the blanks filled."""
    if cells.filled.all():
        return cells
    sources = np.arange(len(cells))
    for rows in patients.values():
        if 0 < 2 * cells.filled[rows].sum() <= len(rows):
            above = filled_down(np.where(cells.filled[rows], rows, NOBODY))
            sources[rows] = np.where(above == NOBODY, rows, above)
            table.findings.needs_whole_stays = True
    return cells.at(sources)


def time_columns(table: Sheet) -> list[Series]:
    """The column that gives times, after the one that gives their dates if that is separate."""
    labels = table.findings.settled("times", lambda: [c.label for c in _time_columns(table)])
    return [*map(table.labelled, labels)]


def _time_columns(table: Sheet) -> list[Series]:
    day = table.column("date")
    clocks = [c for c in table.columns if c.name == "time" and c.cells.first]
    if clock := max(clocks, key=lambda column: column.cells.lengths.max(), default=None):
        undated = day and _spelt_out(table, clock).matching(r"^\d\d?:\d\d").any()
        return [day, clock] if day and (undated or _holds_shares(day, clock)) else [clock]
    elapsed = table.column("elapsed")
    if day and any(":" in _MIDNIGHT.sub("", cell) for cell in day.cells.distinct):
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
    findings, texts = table.findings, _spelt_out(table, clock)
    if table.parameters and clock.name != "received":
        texts = _carried_down(texts, table, patients)
    first = findings.settled(("first time", clock.label), lambda: texts.first)
    if not days and not options.date and _UNDATED.fullmatch(first):
        options = with_titled_date(table, options, intake)
    if days:
        # A row without its date must not pass as a time of day.
        dates = _carried_down(days[0].cells, table, patients)
        if findings.settled("shares of a day", partial(_holds_shares, days[0], clock)):
            texts = texts.mapped(_as_clock)
        texts = dates.mapped(lambda cell: _as_date(days[0], cell) or "no date").beside(texts)
    if key(clock.meaning.unit) == "mmss":
        texts = texts.mapped(partial(_MINUTES.sub, _as_hours))
    with_others = partial(findings.gathered, ("days", clock.label))
    stamps = parse_stamps(texts, options, day_order_of(table, intake), with_others)
    if clock.name == "time":
        findings.needs_whole_stays |= past_noon(stamps, patients)
    if days:
        findings.needs_whole_stays |= past_midnight(stamps, days[0].cells.filled, patients)
    no_clock, no_day = findings.settled(
        ("stamps", clock.label),
        lambda: (np.isnan(stamps.clock_ms).all(), np.isnan(stamps.day_ms).all()),
    )
    time_ms = np.full(len(texts), np.nan)
    if no_clock and not days:
        time_ms = _from_numbers(table, clock, options, intake)
    elif clock.name == "elapsed" and no_day:
        if not clock.meaning.unit and texts.matching("^[^:]*:[^:]*$").any():
            raise InputError(
                f"{clock.label!r} could be hours and minutes, or minutes and seconds; "
                f'give --unit "{clock.label}=hh:mm" or --unit "{clock.label}=mm:ss"'
            )
        _reject(table, np.isnan(stamps.clock_ms), "its time is missing or not readable", intake)
        time_ms = elapsed_to_ms(stamps.clock_ms, options, intake)
    else:
        findings.needs_whole_stays |= bool(no_day)
        if no_day:
            findings.first_day = options.date or NOMINAL_DAY
        for rows in patients.values():
            own = Stamps(*(part[rows] for part in stamps))
            time_ms[rows] = place(own, options, intake, table.lines[rows], findings.starts_next_day)
    if not table.parameters:
        wrong = misdated(time_ms, patients)
        _reject(table, wrong, "its date is not that of the rows on both sides", intake)
        time_ms[wrong] = np.nan
        _note_jump(table, time_ms, patients, intake)
    untimely = (time_ms < EARLIEST_MS) | (time_ms > LATEST_MS)
    _reject(table, untimely, "time is outside the years 1900 to 9000", intake)
    return np.where(untimely, np.nan, np.rint(time_ms))


def _note_jump(
    table: Sheet, time_ms: Column, patients: Mapping[str, Integers], intake: FileIntake
) -> None:
    """Rows may come in any order, but a rare step back among rows in order is a clock's fault."""
    topic = "steps back", table.source
    for rows in () if topic in intake.notes else patients.values():
        timed = rows[~np.isnan(time_ms[rows])]
        steps_ms = np.diff(time_ms[timed])
        back = np.flatnonzero(steps_ms < 0)
        if 0 < 3 * len(back) <= np.count_nonzero(steps_ms > 0):
            intake.note(
                f"its times step back by {-steps_ms[back[0]] / 1000:.10g} s on line "
                f"{table.lines[timed[back[0] + 1]]}, and were taken as written; if the clock "
                "jumped, split the file there and give --offset",
                topic,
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
    mark = options.decimal or table.decimal_mark([clock], by_separator=True)
    numbers = clock.cells.plain_numbers(partial(parse_number, mark=mark))
    for at in np.flatnonzero(np.isnan(numbers)).tolist():
        with suppress(ValueError):
            number, suffix = parse_number(clock.cells.distinct[at], mark)
            numbers[at] = np.nan if suffix else number
    numbers = numbers[clock.cells.codes]
    middle = table.findings.settled(("middle", clock.label), lambda: _middle(numbers, clock))
    _reject(table, np.isnan(numbers), "its time is missing or not readable", intake)
    unit = known_as(clock.meaning.unit, TIME_UNITS_MS)
    for unix_unit, scale in (("s", 1000), ("ms", 1)):
        if unit in (None, unix_unit) and _UNIX_S[0] < middle * scale / 1000 < _UNIX_S[1]:
            return numbers * scale
    if key(clock.meaning.unit) == "excel":
        wall_ms = np.rint(numbers * 86_400) * 1000 + midnight_ms(_EXCEL_EPOCH)
        wall_ms = wall_ms.clip(EARLIEST_MS - DAY_MS, LATEST_MS + DAY_MS)
        return local_to_ms(wall_ms, options, intake, table.lines)
    if unit is None and any(s.name and track_of(s.label) for s in table.series):
        unit = "s"  # as Vital Recorder exports it
    if unit is None:
        raise InputError(
            f'{clock.label!r} holds numbers with no unit; give --unit "{clock.label}=UNIT", '
            f"with one of {', '.join(TIME_UNITS_MS)}, or excel for a spreadsheet's serial dates"
        )
    return elapsed_to_ms(numbers * TIME_UNITS_MS[unit], options, intake)


def _middle(numbers: Column, clock: Series) -> float:
    if np.isnan(numbers).all():
        example = next((cell for cell in clock.cells.distinct if not is_missing(cell)), "")
        raise InputError(
            f"{clock.label!r} holds {example[:40]!r}, which is not a time such as "
            "2027-01-04 08:00, 08:00:30 or a number of seconds"
        )
    return float(np.nanmedian(numbers))


def _reject(table: Sheet, rows: np.ndarray, reason: str, intake: FileIntake) -> None:
    for line in table.lines[rows].tolist():
        intake.reject(reason, intake.source, line)
