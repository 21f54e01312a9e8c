"""Stores one HL7 v2 message, and only then writes its acknowledgement."""

import logging
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo

from oxywatch.errors import InputError
from oxywatch.formats.hl7.messages import translate
from oxywatch.formats.hl7.segments import FRAMING, Segment, arriving, parse
from oxywatch.formats.pseudonyms import Pseudonyms
from oxywatch.monitor.events import MAX_NAME
from oxywatch.streams.host import Host
from oxywatch.streams.listeners.live_feed import LiveFeed
from oxywatch.streams.listeners.notices import Notices
from oxywatch.streams.listeners.submission import refusal_events, submit_events

MAX_SEPARATORS = 50_000
"""A megabyte of nothing else would take the parser many seconds, and hold up other beds."""

_MAX_REASONS = 20
_MAX_FIELD = 200
_ESCAPES = str.maketrans(
    {mark: f"\\{letter}\\" for mark, letter in zip("|^~&\\", "FSRTE", strict=True)}
    | dict.fromkeys(map(chr, range(32)), "")
)

_logger = logging.getLogger(__name__)


class Hl7Receiver:
    def __init__(
        self, host: Host, pseudonyms: Pseudonyms, zone: tzinfo | None, feed: LiveFeed | None = None
    ) -> None:
        self._host, self._pseudonyms, self._zone = host, pseudonyms, zone
        self._feed = feed or LiveFeed(host)
        self._notices = Notices(_logger, "HL7")

    def receive(self, data: bytes) -> bytes | None:
        """The answer, unless the sender asks for none. Raises HostUnavailableError."""
        now = datetime.fromtimestamp(self._host.now_ms() / 1000, UTC)
        try:
            if _separators(data) > MAX_SEPARATORS:
                raise InputError(f"more than the limit of {MAX_SEPARATORS} fields and segments")
            message = parse(data)
            if message[0].get(9).upper() == "ACK":
                return None
            source = message[0].get(3)[:MAX_NAME] or "hl7"
            with self._feed.reading(afresh=message[0].get(9).upper() == "ADT") as feed:
                found = translate(message, self._pseudonyms, arriving(self._zone, now), feed)
            events = [event for event in found.events if "patient" in event]
            receipt = self._feed.submit(events, found.skipped, source, "hl7")
        except InputError as error:
            self._refuse([str(error)])
            return _acknowledgement(_header(data), "R", [str(error)], now)
        if len(events) < len(found.events):
            found.refusals.append("the message names no patient in PID-3")
        self._refuse(found.refusals)
        reasons = found.refusals + receipt.reasons
        verdict = "E" if reasons and not receipt.stored else "A"
        return _acknowledgement(message[0], verdict, [*reasons, found.ignored], now)

    def _refuse(self, reasons: Sequence[str]) -> None:
        for reason in reasons:
            self._notices.warn(reason)
        submit_events(self._host, refusal_events(reasons, "HL7"), "hl7")


def _separators(data: bytes) -> int:
    """A message names its own, straight after `MSH`."""
    return sum(map(data.count, {*data.lstrip(FRAMING)[3:8], *b"\r\n"}))


def _header(data: bytes) -> Segment | None:
    """A refusal that names the message lets its sender move on to the next."""
    with suppress(InputError):
        return parse(re.split(rb"[\r\n]", data[:4096].lstrip(FRAMING))[0])[0]
    return None


def _acknowledgement(
    header: Segment | None, verdict: str, reasons: Sequence[str], now: datetime
) -> bytes | None:
    def field(number: int) -> str:
        return "^".join(map(_escaped, header.parts(number)[:3])) if header else ""

    # In enhanced mode, MSH-15 says when to confirm storage, and MSH-16 when to confirm use.
    wanted = ("AL", "SU" if verdict == "A" else "ER")
    if field(15) in wanted:
        code = f"C{verdict}"
    elif field(16) in wanted or field(16) not in ("NE", "SU", "ER"):
        code = f"A{verdict}"
    else:
        return None
    texts = [_escaped(reason) for reason in dict.fromkeys(reasons) if reason][:_MAX_REASONS]
    version = field(12) or "2.5"
    trigger = _escaped(header.get(9, 2)) if header else ""
    segments = [
        f"MSH|^~\\&|{field(5) or 'oxywatch'}|{field(6)}|{field(3)}|{field(4)}|"
        f"{now:%Y%m%d%H%M%S%z}||ACK^{trigger}{'^ACK' if version >= '2.4' else ''}|"
        f"{secrets.token_hex(10)}|{field(11) or 'P'}|{version}",
        f"MSA|{code}|{field(10)}" + (f"|{texts[0]}" if texts else ""),
    ]
    if version >= "2.5":  # ERR had other fields before
        severity = "W" if verdict == "A" else "E"
        segments += [f"ERR|||207^Application error^HL70357|{severity}||||{text}" for text in texts]
    return "".join(f"{segment}\r" for segment in segments).encode("ascii", errors="replace")


def _escaped(text: str) -> str:
    return text[:_MAX_FIELD].translate(_ESCAPES)
