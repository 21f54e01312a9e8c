"""Splits written times into day, time of day and offset, and settles the day-month order."""

import re
from collections.abc import Callable, Collection, Sequence
from datetime import date
from functools import lru_cache
from math import nan
from typing import NamedTuple

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.options import DAY_ORDERS, ReadOptions
from oxywatch.models.oxygen import Column
from oxywatch.monitor.times import DAY_MS, HOUR_MS, MINUTE_MS

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# A stamp is read in three pieces, each of which has few different values: up to its first colon,
# the minute, and the rest.
_DAY_AND_HOUR = re.compile(r"(?:([^:]{6,30}?)(?:T|,?\s+|_))?(\d{1,4})", re.IGNORECASE)
_MINUTE = re.compile(r"[0-5]\d")
_AFTER_MINUTE = re.compile(
    r"(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?P<utc>Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?",
    re.IGNORECASE,
)
_COMPACT = r"^(\d{4})(\d\d)(\d\d)[T_ ]?(\d\d)(\d\d)"
_COMPACT_FORMS = {
    _COMPACT + r"(\d\d(?:\.\d+)?(?:Z|[+-]\d{4})?)$": r"\1-\2-\3 \4:\5:\6",
    _COMPACT + r"(Z|[+-]\d{4})?$": r"\1-\2-\3 \4:\5\6",
}
_DAY = re.compile(r"(?:[a-z]{3,9},? )?(\w+)[-/., ]+(\w+)[-/., ]+(\d+)\.?", re.ASCII | re.IGNORECASE)

SettleOrder = Callable[[Sequence[str]], Sequence[str]]
"""Hears the orders of day and month that some dates allow, and may know which of them holds."""


class Stamps(NamedTuple):
    """Each is NaN where a text does not give it."""

    day_ms: Column
    clock_ms: Column
    offset_ms: Column


def parse_stamps(
    texts: Sequence[str],
    options: ReadOptions,
    settle: SettleOrder = list,
    with_others: Callable[[set[str]], set[str]] = set,
) -> Stamps:
    """`with_others` adds the dates of the table's other parts to those found here."""
    # Here, since servers import this module's neighbours and need no Arrow.
    from oxywatch.formats.files.texts import Texts

    cells = Texts.of(texts).stripped()
    heads, tails = cells.around(":")
    if (cells.filled & ~heads.filled).any():
        for compact, spelt_out in _COMPACT_FORMS.items():
            cells = cells.replaced(compact, spelt_out)
        heads, tails = cells.around(":")
    minutes, rests = tails.cut(2)
    split = [_day_and_hour(head) for head in heads.distinct]
    hour = np.array([hour for _, hour in split])[heads.codes]
    minute = minutes.each(lambda text: int(text) if _MINUTE.fullmatch(text) else nan, float)
    second_ms, noon_h, offset_ms = rests.each(_after_minute, float).reshape(-1, 3).T
    on_a_dial = np.where((hour >= 1) & (hour <= 12), hour % 12 + noon_h, nan)
    clock_ms = (
        np.where(np.isnan(noon_h), hour, on_a_dial) * HOUR_MS + minute * MINUTE_MS + second_ms
    )
    timed = ~np.isnan(clock_ms)
    written = {split[code][0] for code in np.bincount(heads.codes[timed]).nonzero()[0]} - {""}
    days = read_days(with_others(written), options, settle)
    day_ms = np.array([midnight_ms(days[day]) if day in days else nan for day, _ in split])
    # A date that cannot be read must not leave its time to pass as one that has no date.
    unread = np.array([bool(day) and day not in days for day, _ in split], dtype=bool)
    clock_ms[unread[heads.codes]] = nan
    return Stamps(
        np.where(timed, day_ms[heads.codes], nan), clock_ms, np.where(timed, offset_ms, nan)
    )


def midnight_ms(day: date) -> int:
    return (day - date(1970, 1, 1)).days * DAY_MS


def _day_and_hour(text: str) -> tuple[str, float]:
    found = _DAY_AND_HOUR.fullmatch(text)
    if not found or (found[1] and int(found[2]) > 24):
        return "", nan
    return found[1] or "", float(found[2])


@lru_cache(maxsize=1 << 16)
def _after_minute(text: str) -> tuple[float, float, float]:
    """The seconds in ms, the hour at which a.m. or p.m. begins, and the offset."""
    if not (found := _AFTER_MINUTE.fullmatch(text)):
        return nan, nan, nan
    second, half, utc, sign, zone_hours, zone_minutes = found.groups("")
    offset_ms = 0.0 if utc else nan
    if sign:
        offset_ms = int(sign + "1") * (int(zone_hours) * 60 + int(zone_minutes or 0)) * MINUTE_MS
    noon_h = {"a": 0, "p": 12}.get(half.lower(), nan)
    return round(float(second.replace(",", ".") or 0) * 1000), noon_h, offset_ms


def read_days(texts: Collection[str], options: ReadOptions, settle: SettleOrder) -> dict[str, date]:
    """Each readable date. One order of day and month holds for them all."""
    orders = [options.day_order] if options.day_order else DAY_ORDERS
    readings = [{t: day for t in sorted(texts) if (day := _day(t, order))} for order in orders]
    first, last = readings[0], readings[-1]
    if first.keys() - last.keys() and last.keys() - first.keys():
        raise InputError(
            f"it writes both {min(first.keys() - last.keys())} and "
            f"{min(last.keys() - first.keys())}; say which is right with --day-order dmy or mdy"
        )
    if len(first) != len(last):
        settle([orders[len(last) > len(first)]])
    elif first != last:
        by_order = dict(zip(orders, readings, strict=True))
        readings = [days for days in readings if min(days.values()) == options.date]
        readings = readings or [by_order[order] for order in settle(orders)]
        if len(readings) != 1:
            example = next(text for text in first if first[text] != last[text])
            raise InputError(
                f"the date {example} could have the day or the month first; "
                "give --day-order dmy or --day-order mdy"
            )
    return max(readings, key=len)


def _day(text: str, order: str) -> date | None:
    found = _DAY.fullmatch(text.strip()) or re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text)
    if not found:
        return None
    first, second, last = found.groups()
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, last
    elif first.isalpha() or (order == "mdy" and not second.isalpha()):
        month, day, year = first, second, last
    else:
        day, month, year = first, second, last
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
        # Two-digit years pivot as in POSIX.
        century = {2: 1900 if int(year) > 68 else 2000, 4: 0}[len(year)]
        return date(century + int(year), number, int(day))
    except (ValueError, KeyError, OverflowError):
        return None
