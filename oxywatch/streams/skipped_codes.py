"""For each source of HL7 or FHIR, the codes whose values have reached no signal."""

import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from oxywatch.formats.coded.labels import Skipped, printable
from oxywatch.streams.for_doctor import leave_for_doctor

SKIPPED_FILE = "skipped.json"
MAX_SOURCES, MAX_CODES = 32, 300
REST = "(the rest)"
"""Counts what comes beyond either limit."""

_SAVE_EVERY_MS = 10_000


@dataclass(frozen=True, slots=True)
class SkippedCode:
    source: str
    code: str
    """As a map spells it."""
    label: str
    why: str
    count: int
    example: str
    """Its last value, if that was a number. It is of no named patient, but stays out of logs."""
    last_ms: int


class SkippedCodes:
    """Any thread may use it. It counts from the server's start."""

    def __init__(self, folder: Path) -> None:
        self._path, self._lock = folder / SKIPPED_FILE, threading.Lock()
        self._codes: dict[str, dict[tuple[str, str], SkippedCode]] = defaultdict(dict)
        self._saved_ms = 0

    def note(self, source: str, values: Sequence[Skipped], now_ms: int) -> None:
        if not values:
            return
        with self._lock:
            source = printable(source)
            source = source if source in self._codes or len(self._codes) < MAX_SOURCES else REST
            codes, known = self._codes[source], len(self._codes[source])
            for label, why, example in values:
                new = SkippedCode(source, label.key, label.text, why, 0, example, now_ms)
                # Each bed may have channels of its own, which must not crowd out other codes.
                if (new.code, why) not in codes and len(codes) >= MAX_CODES // 2:
                    new = replace(new, code=label._replace(channel="").key)
                if (new.code, why) not in codes and len(codes) >= MAX_CODES:
                    new = replace(new, code=REST, label="", why="too many to list", example="")
                old = codes.get((new.code, new.why), new)
                codes[new.code, new.why] = replace(
                    new, count=old.count + 1, example=new.example or old.example
                )
            if len(codes) > known or abs(now_ms - self._saved_ms) >= _SAVE_EVERY_MS:
                leave_for_doctor(self._path, self._listed())
                self._saved_ms = now_ms

    def listed(self) -> list[SkippedCode]:
        """By source, the commonest first."""
        with self._lock:
            return self._listed()

    def counts(self) -> Counter[tuple[str, str, str]]:
        """By source, code and reason. Channels are left out, since one may name a bed."""
        counts: Counter[tuple[str, str, str]] = Counter()
        for each in self.listed():
            counts[each.source, each.code.partition("@")[0], each.why] += each.count
        return counts

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def _listed(self) -> list[SkippedCode]:
        every = (code for codes in self._codes.values() for code in codes.values())
        return sorted(every, key=lambda code: (code.source, -code.count, code.code))


def saved_codes(folder: Path) -> list[SkippedCode]:
    """What the server that uses this folder last listed."""
    try:
        return msgspec.json.decode((folder / SKIPPED_FILE).read_bytes(), type=list[SkippedCode])
    except (OSError, msgspec.DecodeError):
        return []
