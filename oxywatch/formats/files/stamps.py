"""Splits written times into day, time of day and offset, and settles the day-month order."""

import re
from collections.abc import Callable, Collection, Sequence
from datetime import date
from math import nan
from typing import NamedTuple

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.options import DAY_ORDERS, ReadOptions
from oxywatch.models.oxygen import Column
from oxywatch.monitor.times import DAY_MS, HOUR_MS, MINUTE_MS

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_STAMP = re.compile(
    r"(?:(?P<day>[^:]{6,30}?)(?:T|,?\s+|_))?"
    r"(?P<hour>\d{1,4}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?P<utc>Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?",
    re.IGNORECASE,
)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)[T_ ]?(\d\d)(\d\d)(\d\d(?:\.\d+)?)?(Z|[+-]\d{4})?")
_DAY = re.compile(r"(?:[a-z]{3,9},? )?(\w+)[-/., ]+(\w+)[-/., ]+(\d+)\.?", re.ASCII | re.IGNORECASE)

SettleOrder = Callable[[Sequence[str]], Sequence[str]]
"""Hears the orders of day and month that some dates allow, and may know which of them holds."""


class Stamps(NamedTuple):
    """Each is NaN where a text does not give it."""

    day_ms: Column
    clock_ms: Column
    offset_ms: Column


def parse_stamps(texts: Sequence[str], options: ReadOptions, settle: SettleOrder = list) -> Stamps:
    parts = {text: _split(text.strip()) for text in dict.fromkeys(texts)}
    days = read_days({day for day, _, _ in parts.values() if day}, options, settle)
    days_ms = {text: midnight_ms(day) for text, day in days.items()}
    numbers = {
        # A date that cannot be read must not leave its time to pass as one that has no date.
        text: (days_ms.get(day, nan), clock_ms if not day or day in days_ms else nan, offset_ms)
        for text, (day, clock_ms, offset_ms) in parts.items()
    }
    return Stamps(*np.array([numbers[text] for text in texts]).reshape(-1, 3).T)


def midnight_ms(day: date) -> int:
    return (day - date(1970, 1, 1)).days * DAY_MS


def _split(text: str) -> tuple[str, float, float]:
    if ":" not in text and (compact := _COMPACT.fullmatch(text)):
        text = "{}-{}-{} {}:{}:{}".format(*compact.groups("00")[:6]) + (compact[7] or "")
    found = _STAMP.fullmatch(text)
    if not found:
        return "", nan, nan
    day, hours, minute, second, half, utc, sign, zone_hours, zone_minutes = found.groups("")
    hour = int(hours)
    if (half and not 1 <= hour <= 12) or (day and hour > 24):
        return "", nan, nan
    if half:
        hour = hour % 12 + (12 if half in "pP" else 0)
    second_ms = round(float(second.replace(",", ".") or 0) * 1000)
    offset_ms = 0.0 if utc else nan
    if sign:
        offset_ms = int(sign + "1") * (int(zone_hours) * 60 + int(zone_minutes or 0)) * MINUTE_MS
    return day, hour * HOUR_MS + int(minute) * MINUTE_MS + second_ms, offset_ms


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
