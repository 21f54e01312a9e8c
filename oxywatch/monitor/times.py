"""Time in the core: whole milliseconds, or whole minutes, since 1970 UTC."""

from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
NEVER_MS = 1 << 62
"""Later than any time. Its negative is earlier than any."""

GRACE_MS = 5_000
"""A minute closes this long after its end. Later samples are gathered in steps of this length."""

HORIZON_MS = DAY_MS
"""How far an event's time may lie from its receipt, and so how far back rows are revised."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_ms(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def parse_ms(text: str) -> int:
    """The inverse of `rfc3339`."""
    return to_ms(datetime.fromisoformat(text))


def rfc3339(time_ms: int) -> str:
    moment = _EPOCH + timedelta(milliseconds=int(time_ms))
    return moment.isoformat(timespec="milliseconds" if time_ms % 1000 else "seconds")[:-6] + "Z"


def open_minute(clock_ms: int) -> int:
    """The first minute that has not closed."""
    return (clock_ms - GRACE_MS) // MINUTE_MS


def closing_ms(minute: int) -> int:
    return (minute + 1) * MINUTE_MS + GRACE_MS


def last_by(minutes: Integers, minute: Integers) -> Integers:
    """For each minute, the last of `minutes` up to it, or else a time long ago."""
    return np.append(-NEVER_MS, minutes)[minutes.searchsorted(minute, side="right")]


def end_of_recording_ms(last_ms: int) -> int:
    """The clock that closes the minute of a recording's last event."""
    return closing_ms(last_ms // MINUTE_MS)
