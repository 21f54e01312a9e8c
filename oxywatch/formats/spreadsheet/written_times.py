"""Times as people write them on a chart: without a colon, or under a date that is not theirs."""

import re
from collections.abc import Mapping

import numpy as np

from oxywatch.formats.files.stamps import Stamps
from oxywatch.formats.files.texts import Texts
from oxywatch.formats.spreadsheet.layout import Series
from oxywatch.formats.vocabulary.names import key
from oxywatch.models.oxygen import Column
from oxywatch.monitor.numerals import is_missing
from oxywatch.monitor.times import DAY_MS, HOUR_MS, Flags, Integers

# A spreadsheet drops the zeros of 0005 and of 8.30.
_MARKED = re.compile(r"(\d\d?)(?:[.,h](\d\d?)?)?")
_BARE = re.compile(r"(\d*?)(\d\d?)")
_SLOWEST_CHART_MIN, _SHOW_A_CLOCK, _MOST = 20, 6, 0.9
_NOON_MS = 12 * HOUR_MS


def clock_spelling(clock: Series) -> re.Pattern[str] | None:
    """How a column writes times of day such as 0830, 8.30 or 8h30, if that is what it holds.

    Elapsed time would pass through 60 to 99 on its way to the next hundred.
    """
    hint = key(clock.meaning.unit)
    if clock.name != "time" or hint not in ("", "hhmm") or clock.cells.matching(":").any():
        return None
    cells = [cell for cell in clock.cells.distinct if not is_missing(cell)]
    spelling = _BARE if sum(map(str.isdigit, cells)) >= _MOST * len(cells) else _MARKED
    minutes = np.unique([m for cell in cells if (m := _minute(spelling, cell)) is not None])
    if not len(minutes) or len(minutes) < _MOST * len(cells):
        return None
    if hint or "h" in clock.cells.first[1:-1]:
        return spelling
    if len(minutes) < _SHOW_A_CLOCK:
        return None
    close = np.diff(minutes) <= _SLOWEST_CHART_MIN
    new_hour = np.diff(minutes // 60) == 1
    return spelling if close.mean() > 0.7 and (close & new_hour).any() else None


def with_colons(cells: Texts, spelling: re.Pattern[str]) -> Texts:
    def written(cell: str) -> str:
        minute = _minute(spelling, cell)
        return cell if minute is None else "{:02}:{:02}".format(*divmod(minute, 60))

    return cells.mapped(written)


def _minute(spelling: re.Pattern[str], cell: str) -> int | None:
    if not (found := spelling.fullmatch(cell)):
        return None
    hour, minute = found.groups("")
    hours, minutes = int(hour or 0), int(minute if spelling is _BARE else minute.ljust(2, "0"))
    return 60 * hours + minutes if minutes < 60 and 60 * hours + minutes <= 24 * 60 else None


def past_noon(stamps: Stamps, patients: Mapping[str, Integers]) -> bool:
    """Moves on the times after a 12-hour clock goes from 12:55 to 1:00. Says whether any was."""
    moved, day_ms = False, np.nan_to_num(stamps.day_ms)
    for rows in patients.values():
        timed = rows[~np.isnan(stamps.clock_ms[rows]) & np.isnan(stamps.offset_ms[rows])]
        steps_ms = np.diff(stamps.clock_ms[timed]) + _NOON_MS
        for at in np.flatnonzero((steps_ms > 0) & (steps_ms <= HOUR_MS)).tolist():
            days_own = timed[day_ms[timed] == day_ms[timed[at]]]
            earlier, later = days_own[days_own <= timed[at]], days_own[days_own > timed[at]]
            morning_ms, afternoon_ms = stamps.clock_ms[earlier], stamps.clock_ms[later]
            on_the_dial = len(later) and afternoon_ms.min() >= HOUR_MS > morning_ms.max() - _NOON_MS
            if on_the_dial and afternoon_ms.max() < morning_ms.min():
                stamps.clock_ms[later] += _NOON_MS
                moved = True
    return moved


def past_midnight(stamps: Stamps, written: Flags, patients: Mapping[str, Integers]) -> bool:
    """Moves on a date that was carried or copied down, where the clock has since come round.

    Says whether any was.
    """
    before_ms = stamps.day_ms.copy()
    for rows in patients.values():
        timed = rows[~np.isnan(stamps.clock_ms[rows])]
        turned = np.diff(stamps.clock_ms[timed], prepend=0) < -DAY_MS / 2
        if turned.any():
            own = written[timed] & ~_copied(Stamps(*(part[timed] for part in stamps)), turned)
            turns = turned.cumsum()
            stamps.day_ms[timed] += DAY_MS * (turns - np.maximum.accumulate(turns * own))
    return bool((stamps.day_ms > before_ms).any())


def _copied(stamps: Stamps, turned: Flags) -> Flags:
    """The rows of one date that run on in order through midnight, and for less than a day."""
    copied, new_day = np.zeros_like(turned), np.diff(stamps.day_ms, prepend=np.nan) != 0
    if (np.diff(stamps.day_ms) < 0).any():
        return copied
    days = new_day.cumsum()
    for day in np.unique(days[turned & ~new_day]):
        rows = np.flatnonzero(days == day)
        onward_ms = np.diff(stamps.clock_ms[rows]) % DAY_MS
        steady = max(np.median(onward_ms), *onward_ms[turned[rows[1:]]]) <= HOUR_MS
        copied[rows[1:]] = steady and len(rows) >= _SHOW_A_CLOCK and onward_ms.sum() < DAY_MS
    return copied


def misdated(time_ms: Column, patients: Mapping[str, Integers]) -> Flags:
    """Rows whose time of day lies between those of close neighbours, but on another date."""
    wrong = np.zeros(len(time_ms), np.bool_)
    for rows in patients.values():
        timed = rows[~np.isnan(time_ms[rows])]
        before, own, after = (time_ms[each] for each in (timed[:-2], timed[1:-1], timed[2:]))
        days = np.rint((own - before) / DAY_MS)
        # Summer time may lie between the two dates.
        near = abs(own - days * DAY_MS - before) <= 2 * HOUR_MS
        steady = (after > before) & (after - before <= HOUR_MS)
        wrong[timed[1:-1]] = (days != 0) & near & steady
        # Among rows in no order, or two days' rows that take turns, a neighbour shows nothing.
        if wrong[timed].any():
            onward = np.diff(time_ms[timed[~wrong[timed]]]) >= 0
            wrong[timed] &= onward.mean() >= _MOST and wrong[timed].mean() <= 1 - _MOST
    return wrong
