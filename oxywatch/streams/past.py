"""Every stay that is kept, wherever its rows are, read apart from the live ward."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from oxywatch.monitor.columns import Row
from oxywatch.monitor.times import NEVER_MS

SPANNING = ("minutes", "gases", "cases")
"""The tables whose times say how long a stay lasted."""


@dataclass(frozen=True, slots=True)
class KeptStay:
    run: str
    patient: str
    first_ms: int
    last_ms: int
    beds: tuple[str, ...]
    """In the order that the patient came to them."""

    @classmethod
    def of(
        cls, run: str, patient: str, first_ms: int, measured_ms: int | None, beds: Iterable[str]
    ) -> "KeptStay":
        """It ends with its last minute or gas, since a new profile restates even a silent case."""
        return cls(run, patient, first_ms, measured_ms or first_ms, tuple(dict.fromkeys(beds)))


class Past(Protocol):
    """Any thread may call it. It holds nothing open between calls, and fails with InputError."""

    def stays(self) -> list[KeptStay]:
        """Of every run, finished or not, in no order."""

    def read(self, run: str, patient: str, table: str, last: int = -1) -> list[Row]:
        """Last revisions, in order of time: all of them, or only the `last` so many."""


@dataclass(frozen=True, slots=True)
class Search:
    name: str = ""
    """Any part of the pseudonym."""
    bed: str = ""
    """Any part of a bed's name, though bed 1 is not bed 12."""
    since_ms: int = -NEVER_MS
    before_ms: int = NEVER_MS
    """The stay must touch this period."""

    def among(self, stays: Iterable[KeptStay]) -> list[KeptStay]:
        """Those that fit, the latest first."""
        name = _plain(self.name)
        bed = re.compile(_whole_numbers(_plain(self.bed)))
        found = (
            stay
            for stay in stays
            if stay.last_ms >= self.since_ms and stay.first_ms < self.before_ms
            if not name or name in _plain(stay.patient)
            if not bed.pattern or any(bed.search(_plain(each)) for each in stay.beds)
        )
        return sorted(found, key=lambda stay: (-stay.first_ms, stay.run, stay.patient))


def _plain(text: str) -> str:
    """Without case or spacing, except that two numbers stay apart."""
    return re.sub(r"[\s_-]+", "", re.sub(r"(?<=\d)[\s_-]+(?=\d)", "/", text.casefold()))


def _whole_numbers(text: str) -> str:
    """A pattern for the text, in which 7 is also 07, but no part of 17 or 70."""
    return re.sub(r"0*(\d+)", r"(?<!\\d)0*\1(?!\\d)", re.escape(text))
