"""Reads a journal back as events, received when the monitor took them, so that `score` agrees.

They are put in order in a private database on disk, so memory does not grow with the export.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec.structs import replace

from oxywatch.errors import InputError
from oxywatch.monitor import journal
from oxywatch.monitor.engine import Engine
from oxywatch.monitor.events import Frame, Who
from oxywatch.monitor.inbox import Batch
from oxywatch.monitor.journal import Entry, Selection
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.lane import Lane
from oxywatch.monitor.samples import Samples
from oxywatch.monitor.times import NEVER_MS, parse_ms
from oxywatch.replay.event_files import tick_event, to_events

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE heard (run TEXT, patient TEXT, frame BLOB);
CREATE INDEX heard_of ON heard (run, patient);
CREATE TABLE lines (received_ms INTEGER, line BLOB);
"""


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise InputError(
            f"cannot sort the export in a temporary file ({error}): set TMPDIR"
        ) from None


class Export:
    """Gathers the selected patients from a journal, given entry by entry."""

    def __init__(self, kit: Kit, selection: Selection, *, pending: bool = False) -> None:
        """Input that a patient's clock has not reached is `pending`. `score` would run on to it."""
        self.kit, self._selection, self._pending = kit, selection, pending
        self._engine = Engine(kit, tap=self._hear)
        self._takes: dict[Who, str] = {}
        self._lanes: dict[Who, Lane] = {}
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)
        self.close = self._db.close
        self.patients = 0
        self.left_out = 0
        """How many values and events were pending."""

    def add_earlier(self, frame: Frame) -> None:
        """Takes what was kept from before the journal's first entry."""
        self._begin(frame.who, frame.take)
        self._put(frame)

    def add(self, entry: Entry) -> None:
        frames = [f for f in entry.frames if self._selection.covers(f.run, f.patient)]
        self._engine.advance(replace(entry, frames=frames, edition=None))
        if forget := entry.forget:
            for who in [who for who in self._takes if forget.covers(*who)]:
                self._drop(who)

    @_on_disk()
    def end_partition(self) -> None:
        """Whatever is added next has a clock of its own."""
        for lane in self._engine.lanes.values():
            self._follow(lane)
        for who in sorted(self._takes):
            self._write_lines(who)
            self._drop(who)
            self.patients += 1
        self._engine = Engine(self.kit, tap=self._hear)

    def lines(self) -> Iterator[bytes]:
        """JSON Lines in order of receipt, then how far each patient's clock had got."""
        with _on_disk():
            for (line,) in self._db.execute("SELECT line FROM lines ORDER BY received_ms, rowid"):
                yield line + b"\n"

    def _hear(self, lane: Lane, batch: Batch) -> None:
        self._follow(lane)
        self._put(
            Frame(run=lane.run, patient=lane.patient, samples=batch.samples, events=batch.events)
        )

    def _follow(self, lane: Lane) -> None:
        self._begin(lane.who, lane.take)
        self._lanes[lane.who] = lane

    def _begin(self, who: Who, take: str) -> None:
        """A run that was played again starts afresh."""
        if self._takes.get(who, take) != take:
            self._drop(who)
        self._takes[who] = take

    @_on_disk()
    def _put(self, frame: Frame) -> None:
        if _size(frame):
            self._db.execute(
                "INSERT INTO heard VALUES (?,?,?)", (*frame.who, journal.encode(frame))
            )

    def _drop(self, who: Who) -> None:
        self._db.execute("DELETE FROM heard WHERE run = ? AND patient = ?", who)
        del self._takes[who]
        self._lanes.pop(who, None)

    def _write_lines(self, who: Who) -> None:
        clock_ms, insert = NEVER_MS, "INSERT INTO lines VALUES (?,?)"
        if lane := self._lanes.get(who):
            clock_ms, samples = lane.inbox.clock_ms, Samples.joined(lane.inbox.samples)
            waiting = Frame(run=who[0], patient=who[1], samples=samples, events=lane.inbox.events)
            self._put(waiting)
            if clock_ms > 0:
                tick = tick_event(replace(waiting, clock_ms=clock_ms))
                self._db.execute(insert, (NEVER_MS, msgspec.json.encode(tick)))
        query = "SELECT frame FROM heard WHERE run = ? AND patient = ? ORDER BY rowid"
        for (stored,) in self._db.execute(query, who):
            frame = journal.decode_as(Frame, stored)
            wanted = frame if self._pending else _due(frame, clock_ms)
            self.left_out += _size(frame) - _size(wanted)
            lines = (
                (parse_ms(event.get("received", event["time"])), msgspec.json.encode(event))
                for event in to_events([wanted])
            )
            self._db.executemany(insert, lines)


def _due(frame: Frame, clock_ms: int) -> Frame:
    samples = frame.samples.where(frame.samples.received_ms < clock_ms)
    return replace(frame, samples=samples, events=[e for e in frame.events if e.due_ms < clock_ms])


def _size(frame: Frame) -> int:
    return len(frame.samples) + len(frame.events)
