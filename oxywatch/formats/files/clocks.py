"""Times as devices and spreadsheets write them, to milliseconds since 1970 UTC.

Each function takes one patient's times in the file's order. A time that cannot be placed is
rejected, and is NaN in the result. What only the user can settle raises InputError.
"""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.stamps import Stamps, midnight_ms, parse_stamps
from oxywatch.models.oxygen import Column
from oxywatch.monitor.times import DAY_MS, HOUR_MS, MINUTE_MS, Flags, Integers
from oxywatch.monitor.validation import EARLIEST_MS, LATEST_MS

Lines = Sequence[int] | Integers
NOMINAL_DAY = date(2000, 1, 1)
_LONGEST_UNDATED_MS = 90 * DAY_MS
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 - a wall clock's
_QUARTER_MS = 15 * MINUTE_MS


def read_times(
    texts: Sequence[str], options: ReadOptions, intake: FileIntake, lines: Lines = ()
) -> Column:
    """Dates with times, with or without offsets, or times of day alone."""
    return place(parse_stamps(texts, options), options, intake, lines)


def place(
    stamps: Stamps,
    options: ReadOptions,
    intake: FileIntake,
    lines: Lines = (),
    starts_next_day: bool = False,
) -> Column:
    day_ms, clock_ms, offset_ms = stamps
    timed = ~np.isnan(clock_ms)
    dated = timed & ~np.isnan(day_ms)
    wall_ms = day_ms + clock_ms
    if timed.any() and not dated.any():
        _reject(~timed, "its time is missing or not readable", intake, lines)
        if clock_ms[timed].max() > DAY_MS:
            return elapsed_to_ms(clock_ms, options, intake)
        strays = np.zeros_like(timed)
        strays[timed] = _strays(clock_ms[timed])
        _reject(strays, "its time is hours from those of the rows on both sides", intake, lines)
        timed &= ~strays
        wall_ms[timed] = _across_midnight(clock_ms[timed]) + DAY_MS * starts_next_day
        if options.date is None:
            return elapsed_to_ms(wall_ms, options, intake)
        wall_ms += midnight_ms(options.date)
    else:
        reason = "its date and time are missing or not readable; write them like 2027-01-04 08:00"
        _reject(~dated, reason, intake, lines)
    local = np.isnan(offset_ms)
    zoned_ms = local_to_ms(np.where(local, wall_ms, np.nan), options, intake, lines)
    return np.where(local, zoned_ms, wall_ms - offset_ms)


def elapsed_to_ms(elapsed_ms: Column, options: ReadOptions, intake: FileIntake) -> Column:
    """Counts from the midnight that begins `--date`, or else a nominal day."""
    if options.date is None:
        intake.note(
            f"its times have no date, so they count from {NOMINAL_DAY}T00:00Z; "
            "--date and --timezone give the real ones"
        )
        return elapsed_ms + midnight_ms(NOMINAL_DAY)
    start = datetime.combine(options.date, _EPOCH.time(), zone(options.timezone or "UTC"))
    return elapsed_ms + start.timestamp() * 1000


def is_undated(time_ms: float) -> bool:
    """Whether it counts from the nominal day, so is a clock's reading that no zone may shift."""
    return 0 <= time_ms - midnight_ms(NOMINAL_DAY) < _LONGEST_UNDATED_MS


def local_to_ms(
    wall_ms: Column, options: ReadOptions, intake: FileIntake, lines: Lines = ()
) -> Column:
    """Takes a wall clock's readings, counted as if they were UTC, to true time."""
    known = ~np.isnan(wall_ms)
    if not known.any():
        return wall_ms
    if options.timezone is None:
        raise InputError(
            "its times name no time zone; give the clock's, as in --timezone Europe/London "
            "or --timezone UTC"
        )
    where = zone(options.timezone)
    # Zones change on the quarter hour, so one look-up serves every row in it.
    quarters, index = np.unique(wall_ms[known] // _QUARTER_MS, return_inverse=True)
    offsets_ms = np.full((len(wall_ms), 2), np.nan)
    offsets_ms[known] = np.array([_offsets_ms(q * _QUARTER_MS, where) for q in quarters])[index]
    before, after = offsets_ms.T
    time_ms: Column = wall_ms - before
    time_ms[before < after] = np.nan
    _reject(before < after, f"its time never occurred in {where}: summer time began", intake, lines)
    repeated = np.flatnonzero(before > after)
    for day in np.unique(wall_ms[repeated] // DAY_MS):
        rows = repeated[wall_ms[repeated] // DAY_MS == day]
        newest_first = np.sign(np.diff(wall_ms[known])).sum() < 0
        rows = rows[::-1] if newest_first else rows
        steps_back = np.flatnonzero(np.diff(wall_ms[rows]) < 0)
        if len(steps_back) == 1:
            second = rows[steps_back[0] + 1 :]
            time_ms[second] = wall_ms[second] - after[second]
        elif len(steps_back) or not _ends_within(wall_ms[known], wall_ms[rows]):
            time_ms[rows] = np.nan
    _reject(
        (before > after) & np.isnan(time_ms),
        f"its time occurred twice in {where}, and the order of rows does not show which; "
        "give the clock's offset, as in --timezone +01:00",
        intake,
        lines,
    )
    return time_ms


def zone(name: str) -> tzinfo:
    """A zone by its IANA name, or a fixed offset such as +01:00."""
    if fixed := re.fullmatch(r"(?:UTC)?([+-])(0?\d|1[0-4]):?([0-5]\d)?", name):
        offset = timedelta(hours=int(fixed[2]), minutes=int(fixed[3] or 0))
        return timezone(-offset if fixed[1] == "-" else offset)
    try:
        return UTC if name.upper() in ("UTC", "Z") else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(
            f"--timezone {name} is not known; write it like Europe/London, UTC or +01:00"
        ) from error


def _offsets_ms(wall_ms: float, where: tzinfo) -> list[float]:
    """The offsets before and after a change of the clocks; equal at any other time."""
    wall = _EPOCH + timedelta(milliseconds=min(max(wall_ms, EARLIEST_MS), LATEST_MS))
    offsets = (where.utcoffset(wall.replace(fold=fold)) or timedelta() for fold in (0, 1))
    return [offset.total_seconds() * 1000 for offset in offsets]


def _ends_within(wall_ms: Column, repeated_ms: Column) -> bool:
    """Whether a steady recording runs into the repeated hour and stops, so never saw it again."""
    earlier_ms = wall_ms[wall_ms < repeated_ms[0]]
    steps_ms = np.diff(np.append(earlier_ms.max(initial=-np.inf), repeated_ms))
    steady = (steps_ms > 0) & (steps_ms <= 5 * MINUTE_MS)
    return bool(steady.all() and repeated_ms[-1] == wall_ms.max())


def _strays(clock_ms: Column) -> Flags:
    """Single rows of a steady record that are so far out that they would add a day to the rest."""
    onward_ms = np.diff(clock_ms) % DAY_MS
    strays = np.zeros(len(clock_ms), np.bool_)
    if len(clock_ms) > 2 and np.mean(onward_ms <= HOUR_MS) >= 0.8:
        neighbours_agree = (clock_ms[2:] - clock_ms[:-2]) % DAY_MS <= HOUR_MS
        strays[1:-1] = neighbours_agree & (abs(onward_ms[:-1] - DAY_MS / 2) <= 6 * HOUR_MS)
    return strays


def _across_midnight(clock_ms: Column) -> Column:
    """Times of day, counted from the first day's midnight."""
    steps_ms = np.diff(clock_ms)
    if ((steps_ms >= 0) & (steps_ms < 18 * HOUR_MS)).all():
        return clock_ms
    # Times that fit in half a day need no order: the recording starts after the longest gap.
    seen_ms = np.unique(clock_ms)
    gaps_ms = np.diff(seen_ms, prepend=seen_ms[-1] - DAY_MS)
    if gaps_ms.max() > DAY_MS / 2:
        return np.where(clock_ms < seen_ms[gaps_ms.argmax()], clock_ms + DAY_MS, clock_ms)
    moving_ms = steps_ms[steps_ms != 0]
    for direction in (1, -1):
        # A step back of up to two hours is a clock being set; a longer one is the next day.
        onward_ms = (direction * moving_ms + 2 * HOUR_MS) % DAY_MS - 2 * HOUR_MS
        if np.mean((onward_ms > 0) & (onward_ms < DAY_MS / 2)) >= 0.8:
            steps_ms = (direction * steps_ms + 2 * HOUR_MS) % DAY_MS - 2 * HOUR_MS
            counted_ms = clock_ms[0] + direction * np.cumsum(np.append(0, steps_ms))
            return np.asarray(counted_ms - counted_ms.min() // DAY_MS * DAY_MS)
    raise InputError(
        "its times of day span more than 12 hours and are in no order, so their days are not "
        "known; sort the rows or add a Date column"
    )


def _reject(rows: np.ndarray, reason: str, intake: FileIntake, lines: Lines) -> None:
    for row in np.flatnonzero(rows).tolist():
        intake.reject(reason, intake.source, int(lines[row]) if len(lines) else None)
