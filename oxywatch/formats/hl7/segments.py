"""The segments, fields and times of an HL7 v2 message."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from oxywatch.errors import InputError
from oxywatch.monitor.intake import MAX_MESSAGE_BYTES

Localise = Callable[[datetime], datetime]
"""Gives a zone to a time that was written without one, or raises InputError."""

FRAMING = b"\x01\x02\x03\x04\x0b\x1c\x1a\xef\xbb\xbf\r\n\t "
"""What may surround a message: MLLP's and Radiometer's frames, a byte-order mark, white space."""

# Mindray leaves out the point before the fraction of a second.
_TIME = re.compile(r"(\d{12})(?:(\d\d)\.?(\d{0,6}))?(?:([+-])(\d\d):?([0-5]\d)|(Z))?")


class Segment:
    """Fields and components count from 1, as in the standard. An absent one is empty."""

    def __init__(self, separators: str, fields: list[str]) -> None:
        """`separators` are as MSH gives them: `|^~\\&`."""
        self.name = fields[0] if fields else ""
        self._separators = separators
        self._fields = fields
        self._parts: dict[int, list[str]] = {}

    def repeats(self, field: int) -> list[list[str]]:
        """The components of each repeat of a field."""
        if field >= len(self._fields) or self._separators[2] not in self._fields[field]:
            return [self.parts(field)]
        return [self._components(one) for one in self._fields[field].split(self._separators[2])]

    def parts(self, field: int) -> list[str]:
        """The components of its first repeat."""
        if field >= len(self._fields) or not (text := self._fields[field]):
            return [""]
        if not (parts := self._parts.get(field)):
            parts = self._parts[field] = self._components(text.partition(self._separators[2])[0])
        return parts

    def get(self, field: int, component: int = 1) -> str:
        parts = self.parts(field)
        return parts[component - 1] if component <= len(parts) else ""

    def as_sent(self, *fields: int) -> tuple[str, ...]:
        """The separators, then the text of each field."""
        count = len(self._fields)
        return self._separators, *[self._fields[at] if at < count else "" for at in fields]

    def _components(self, text: str) -> list[str]:
        parts = text.split(self._separators[1])
        if self._separators[3] in text or '""' in text:
            return [*map(self._plain, parts)]
        return [*map(str.strip, parts)]

    def _plain(self, text: str) -> str:
        escape = self._separators[3]
        for letter, separator in zip("FSRET", self._separators, strict=True):
            text = text.replace(f"{escape}{letter}{escape}", separator)
        return "" if text == '""' else text.strip()


def parse(data: bytes) -> list[Segment]:
    """The segments of one message, MSH first. Lines may end in CR, LF or both."""
    if len(data) > MAX_MESSAGE_BYTES:
        raise InputError(f"longer than the limit of {MAX_MESSAGE_BYTES} bytes")
    lines = [line for text in data.splitlines() if (line := text.strip(FRAMING))]
    start = re.match(rb"MSH([^\w\s]{5})[^\w\s]", lines[0]) if lines else None
    if start is None or len(set(start[1])) < 5 or not start[1].isascii():
        raise InputError("not an HL7 v2 message: it must start with MSH and its five separators")
    encoding = "latin-1" if b"8859/" in lines[0] else "utf-8"
    separators = start[1].decode()
    rows = [line.decode(encoding, errors="replace").split(separators[0]) for line in lines]
    rows[0].insert(1, separators[0])  # MSH-1 is the separator itself
    return [Segment(separators, fields) for fields in rows]


def first(segments: list[Segment], name: str) -> Segment:
    """The first segment of that name, or an empty one."""
    for segment in segments:
        if segment.name == name:
            return segment
    return Segment(segments[0]._separators, [])


def groups(segments: list[Segment], *leaders: str) -> list[list[Segment]]:
    """Splits before each run of leaders, given in their order: ORC then OBR start one order."""
    found: list[list[Segment]] = [[]]
    seen = -1
    for segment in segments:
        if segment.name in leaders:
            position = leaders.index(segment.name)
            if position <= seen:
                found.append([])
            seen = position
        found[-1].append(segment)
    return found


def parse_time(text: str) -> datetime:
    """An HL7 time of at least a minute's precision, with its offset if it states one."""
    try:
        if (parts := _TIME.fullmatch(text)) is None:
            raise ValueError
        digits, seconds, fraction, sign, hours, minutes, utc = parts.groups("")
        offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
        zone = timezone(-offset if sign == "-" else offset) if sign or utc else None
        month, day, hour, minute = (int(digits[at : at + 2]) for at in (4, 6, 8, 10))
        moment = datetime(int(digits[:4]), month, day, hour, minute, int(seconds or 0), tzinfo=zone)
        if not 1900 <= moment.year < 9000:
            raise ValueError
        return moment.replace(microsecond=int(fraction.ljust(6, "0")))
    except ValueError:
        raise InputError("a time is not of the form YYYYMMDDHHMM[SS[.SSS]][+HHMM]") from None


def arriving(zone: tzinfo | None, now: datetime) -> Localise:
    """For a live feed. In the hour that repeats each autumn, the time nearer to now is meant."""

    def localise(moment: datetime) -> datetime:
        if zone is None:
            raise InputError("a time states no offset; set `timezone` to the sender's zone")
        readings = (moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
        nearest = min(readings, key=lambda reading: abs(reading.timestamp() - now.timestamp()))
        return datetime.fromtimestamp(nearest.timestamp(), UTC)

    return localise
