"""What a user may tell a reader that its file does not."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from oxywatch.errors import InputError

# Stated again here, since importing the core would slow every `--help`.
CIRCULATIONS = ("biventricular", "glenn", "fontan", "mixing")
SITES = ("arterial", "svc", "mixed_venous", "other")
DAY_ORDERS = ("dmy", "mdy")
DECIMAL_MARKS = ("point", "comma")
MAX_OFFSET_S = 100 * 366 * 86_400


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadOptions:
    format: str | None = None
    map: Path | None = None
    patient: str | None = None
    circulation: str | None = None
    timezone: str | None = None
    date: datetime.date | None = None
    day_order: str | None = None
    site: str | None = None
    """Of gases whose file does not say where they were drawn."""
    encoding: str | None = None
    decimal: str | None = None
    units: Mapping[str, str] = field(default_factory=dict)
    """By column or channel, the unit that its file does not state."""
    offsets_s: Mapping[str, float] = field(default_factory=dict)
    """By a file's path or name, what to add to each of its times."""
    all_unused: bool = False
    """Name everything that is skipped, however long the list."""
    details: tuple[str, ...] | None = None
    """Given where cases will be described by their own columns: those asked for by name."""

    def __post_init__(self) -> None:
        for option, value, choices in (
            ("--circulation", self.circulation, CIRCULATIONS),
            ("--day-order", self.day_order, DAY_ORDERS),
            ("--site", self.site, SITES),
            ("--decimal", self.decimal, DECIMAL_MARKS),
        ):
            if value not in (None, *choices):
                raise InputError(f"{option} must be one of {', '.join(choices)}")
        if not all(abs(seconds) <= MAX_OFFSET_S for seconds in self.offsets_s.values()):
            raise InputError("--offset must be a number of seconds, within 100 years")
        try:
            "".encode(self.text_encoding)
        except LookupError as error:
            raise InputError(f"--encoding {self.encoding} is not a text encoding") from error

    @property
    def text_encoding(self) -> str:
        return self.encoding or "utf-8-sig"
