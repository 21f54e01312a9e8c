"""Rows of the result tables as InfluxDB points: a measurement for each table."""

import re
import time
from hashlib import blake2b
from math import isfinite
from typing import Any, NamedTuple

from oxywatch.monitor.columns import Row
from oxywatch.monitor.tables import TABLES
from oxywatch.monitor.times import parse_ms

OPEN = "open"
"""A field, 1 or 0, since InfluxDB 3 has no way to ask for the points that lack another."""
CLOSED_BY = {"alerts": "end", "events": "replaced_by"}
"""The tables that have it, each with the column that makes it 0."""

_UNWRITABLE = re.compile(r"[\\\x00-\x1f\x7f]|%(?=[0-9A-F]{2})")
_TAG_ESCAPES = str.maketrans({",": r"\,", "=": r"\=", " ": r"\ "})
_TEXT_ESCAPES = str.maketrans({"\\": "\\\\", '"': r"\"", "\n": "␊"})
"""Line protocol has no way to write a newline in a value."""
_LARGEST_NS = 2**63 - 2

_FIELD_KINDS = {
    table.name: {f.name: f.kind for f in table.fields if f.name not in (*table.tags, "time")}
    for table in TABLES.values()
}


class Key(NamedTuple):
    """What tells one point from another."""

    table: str
    tags: tuple[tuple[str, str], ...]
    time_ns: int

    @property
    def storable(self) -> bool:
        """InfluxDB's time runs from the year 1677 to 2262."""
        return abs(self.time_ns) <= _LARGEST_NS


def tag_value(text: str) -> str:
    """A name as stored. Line protocol cannot carry a backslash or a newline in a tag.

    Those become `%5C` and `%0A`, in a way that never gives two names the same tag.
    """
    return _UNWRITABLE.sub(lambda match: f"%{ord(match[0]):02X}", text)


def key(row: Row) -> Key:
    table = TABLES[row["table"]]
    tags = tuple((tag, tag_value(str(row[tag]))) for tag in table.tags if tag in row)
    time_ns = parse_ms(row[table.time]) * 1_000_000 if table.time else _rejection_ns(row)
    return Key(table.name, tags, time_ns)


def line(row: Row, point: Key | None = None) -> str:
    """With the time in nanoseconds. Other times are RFC 3339 text, as in the CSV."""
    table, tags, time_ns = point or key(row)
    kinds = _FIELD_KINDS[table]
    series = "".join(f",{name}={value.translate(_TAG_ESCAPES)}" for name, value in tags)
    fields = ",".join(
        f"{name}={text}"
        for name, value in row.items()
        if name in kinds and (text := _field(kinds[name], value))
    )
    if table in CLOSED_BY:
        fields += f",{OPEN}={int(CLOSED_BY[table] not in row)}i"
    return f"{table}{series} {fields} {time_ns}"


def _field(kind: str, value: Any) -> str:
    """The column's type decides, since InfluxDB refuses a 7 where it first saw a 7.5."""
    if kind == "number":
        return repr(float(value)) if isfinite(value) else ""
    if kind == "integer":
        return f"{int(value)}i"
    return quoted(value)


def quoted(text: str) -> str:
    return f'"{text.translate(_TEXT_ESCAPES)}"'


def _rejection_ns(row: Row) -> int:
    """The second of its receipt, and a fraction that comes from its text.

    A rejection has no time of its own. This keeps those of one second apart, and lets a repeat
    overwrite itself, without a tag that a faulty device could give millions of values.
    """
    second = parse_ms(row["received"]) // 1000 if "received" in row else int(time.time())
    text = repr((row["source"], row.get("line"), row["reason"]))
    fraction = int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) % 10**9
    return second * 10**9 + fraction
