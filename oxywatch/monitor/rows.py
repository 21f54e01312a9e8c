"""The rows that the monitor works with. `tables.py` describes their columns to users."""

from typing import Any, ClassVar, Literal, get_args

import msgspec

from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import Who
from oxywatch.monitor.times import rfc3339

Priority = Literal["high", "medium", "technical", "low"]
PRIORITIES: tuple[str, ...] = get_args(Priority)
"""The most urgent first."""

Cells = dict[str, Any]
"""Numbers and text by column, for the columns that come from the signal table or from a model."""


class TableRow(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    table: ClassVar[str]

    def as_row(self, who: Who) -> Row:
        """As it leaves the monitor: `start_ms` becomes the text `start`, and None is left out."""
        run, patient = who
        row: Row = {"table": self.table}
        if patient:  # a rejection may belong to nobody
            row |= {"run": run, "patient": patient}
        for name, value in msgspec.structs.asdict(self).items():
            if isinstance(value, dict):
                row |= value
            elif value is not None and name.endswith("_ms"):
                row[name.removesuffix("_ms")] = rfc3339(value)
            elif value is not None:
                row[name] = int(value) if isinstance(value, bool) else value
        return row


class Alert(TableRow, frozen=True):
    """One episode of one rule."""

    table: ClassVar[str] = "alerts"
    id: str
    rule: str
    priority: Priority
    start_ms: int
    message: str
    latching: bool
    profile: str
    severity: int = 0
    revision: int = 1
    end_ms: int | None = None
    superseded_by: str | None = None
    acknowledged_ms: int | None = None
    acknowledged_by: str | None = None
    paused_until_ms: int | None = None
    paused_by: str | None = None
    retracted_ms: int | None = None


class GasRow(TableRow, frozen=True, tag="gases"):
    table: ClassVar[str] = "gases"
    time_ms: int
    index: int
    received_ms: int
    site: str | None
    sample: str | None
    cells: Cells
    revision: int = 1


class GlennRow(GasRow, frozen=True, tag="glenn"):
    table: ClassVar[str] = "glenn"


class VqRow(GasRow, frozen=True, tag="vq"):
    table: ClassVar[str] = "vq"


class EventRow(TableRow, frozen=True):
    table: ClassVar[str] = "events"
    time_ms: int
    index: int
    received_ms: int
    kind: str
    what: str
    text: str | None = None
    by: str | None = None
    reason: str | None = None
    entry_id: str | None = None
    fields: str | None = None
    replaces: str | None = None
    replaced_by: str | None = None


class CaseRow(TableRow, frozen=True):
    table: ClassVar[str] = "cases"
    time_ms: int
    revision: int
    profile: str
    cells: Cells


class Rejection(TableRow, frozen=True):
    table: ClassVar[str] = "rejected"
    reason: str
    source: str = "monitor"
    line: int | None = None
